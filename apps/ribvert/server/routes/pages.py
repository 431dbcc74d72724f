"""The worklist and the reader's page, and what they ask for."""

from typing import Any

from fastapi import Request
from fastapi.responses import HTMLResponse, JSONResponse

from ribvert.analysis import serving_weights
from ribvert.errors import InputError
from ribvert.review.description import described, provenance
from ribvert.review.edits import edited
from ribvert.review.page import page
from ribvert.server.routes.common import AS_ANNOTATOR, App, Body, author, new_router
from ribvert.server.routes.waiting import IN_LINE
from ribvert.studies.labels import checked_text
from ribvert.studies.overview import overview

# No other site may frame a page, and no scan stays in the browser's cache.
HEADERS = {"Content-Security-Policy": "frame-ancestors 'none'", "Cache-Control": "no-store"}

router = new_router()


@router.get("/")
def worklist_page() -> HTMLResponse:
    """Upstream's home page runs a third party's script, which would have full use of the server."""
    return HTMLResponse(page("worklist"), headers=HEADERS)


@router.get("/worklist/")
def worklist(app: App) -> JSONResponse:
    weights = {task: one.name for task, one in serving_weights(app.folder.folder).items()}
    app.watch.nudge(stale_s=10)
    return JSONResponse(
        {"scans": overview(app.folder), "notice": app.watch.notice, **provenance(weights)}, headers=HEADERS
    )


@router.get("/review/")
def reader_page() -> HTMLResponse:
    return HTMLResponse(page("reader"), headers=HEADERS)


@router.post("/review/open", dependencies=IN_LINE)
def open_scan(app: App, image: str, key: str = "") -> JSONResponse:
    """Not a GET, which another site could send, as it may run the models."""
    return JSONResponse(app.desk.open(image, key), headers=HEADERS)


@router.post("/review/preview")
def preview(app: App, body: Body, image: str, key: str) -> JSONResponse:
    return JSONResponse(described(edited(app.desk.get(image, key).reading, body.get("edits"))))


@router.post("/review/save", dependencies=AS_ANNOTATOR)
def save(app: App, request: Request, body: Body, image: str, key: str) -> Any:
    if not (by := checked_text("name", author(request, body.get("by", "")))):
        raise InputError("A label needs the name of whoever made it.")
    own = app.desk.get(image, key)
    own.save(app.folder, body.get("edits"), by, str(body.get("overrule")))
    app.worklist.submitted(image)
    return JSONResponse(app.desk.shown(own.refreshed(app.folder)))
