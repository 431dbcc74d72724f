"""The OHIF that MONAI Label bundles, with our own mode, and with nothing from third parties."""

import json
import re
from pathlib import Path

import monailabel
from fastapi.responses import FileResponse, RedirectResponse, Response

from ribvert.formats.masks import SEGMENT_COLOURS
from ribvert.server.routes.common import new_router
from ribvert.server.routes.proxy import OwnArchive
from ribvert.studies.segs import CONFIRMED

BUNDLED = Path(monailabel.__file__).parent / "endpoints" / "static" / "ohif"
OURS = Path(__file__).parents[1] / "ohif"
FILES = {
    **{file.relative_to(BUNDLED).as_posix(): file for file in BUNDLED.rglob("*.*") if file.suffix != ".html"},
    **{f"ribvert/{file.name}": file for file in OURS.iterdir()},
    "app-config.js": OURS / "config.js",
}
HEADERS = {
    "Content-Security-Policy": "default-src 'self' 'unsafe-inline' 'unsafe-eval' data: blob:; frame-ancestors 'none'",
    "Cache-Control": "no-cache",
}
# Its web fonts, and a service worker that would load a third party's script.
OUTSIDE = re.compile(
    r"<link [^>]*https://[^>]*>|@import url\(.?https://[^)]*\);|<script [^>]*init-service-worker[^>]*></script>"
)

router = new_router()


@router.get("/ohif")
def without_slash() -> RedirectResponse:
    return RedirectResponse("ohif/")


@router.get("/ohif/ribvert/constants.js")
def constants() -> Response:
    script = f"export const COLOURS = {json.dumps(SEGMENT_COLOURS)}, CONFIRMED = {json.dumps(CONFIRMED)};"
    return Response(script, headers=HEADERS, media_type="text/javascript")


@router.get("/ohif/{path:path}")
def file(_archive: OwnArchive, path: str) -> Response:
    """Any other path is one of the page's own routes."""
    if (found := FILES.get(path, BUNDLED / "index.html")).suffix not in (".html", ".css"):
        return FileResponse(found, headers=HEADERS)
    own = OUTSIDE.sub("", found.read_text(encoding="utf-8"))
    return Response(own, headers=HEADERS, media_type=f"text/{found.suffix[1:]}")
