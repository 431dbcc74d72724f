"""A label's history, its review, and its export for ITK-SNAP."""

import shutil
from typing import Any

from fastapi import Request
from fastapi.responses import FileResponse

from ribvert.formats.itk_snap import export_landmarks
from ribvert.server.routes.common import AS_ANNOTATOR, App, Body, FreshApp, Scratch, author, known_task, new_router
from ribvert.studies.labels import checked_text
from ribvert.studies.submissions import read_bodies, restore_version

router = new_router()


@router.get("/labels/")
def listing(app: FreshApp, state: str = "") -> Any:
    rows = ({"image": name, "tag": tag, **one.summary()} for name, tag, one in app.folder.latest(quick=True))
    return [row for row in rows if state in ("", row["state"])]


@router.get("/labels/versions")
def versions(app: FreshApp, image: str, tag: str) -> Any:
    return [one.summary() for one in app.folder.labels(image).versions(tag)]


@router.post("/labels/restore", dependencies=AS_ANNOTATOR)
def restore(app: App, request: Request, body: Body, image: str, tag: str, version: int) -> Any:
    return restore_version(app.folder, image, tag, version, author(request, body.get("by", "unknown"))).summary()


@router.post("/labels/review", dependencies=AS_ANNOTATOR)
def review(app: App, request: Request, body: Body, image: str, tag: str, version: int | None = None) -> Any:
    texts = {key: checked_text(key, body.get(key, "")) for key in ("decision", "by", "comment", "to")}
    texts["by"] = author(request, texts["by"])
    return app.folder.labels(image).review(known_task(tag, "tag"), **texts, version=version).summary()


@router.get("/labels/itk-snap")
def export(app: App, scratch: Scratch, image: str) -> FileResponse:
    markups = app.models["vertebrae"].current(image, scratch)
    export_landmarks(app.folder.scans.read(image), read_bodies(markups), scratch / "export")
    return FileResponse(
        shutil.make_archive(str(scratch / "export"), "zip", scratch / "export"), filename="itk-snap.zip"
    )
