"""MONAI Label's datastore routes: scans and labels, in and out."""

from pathlib import Path
from typing import Any, Literal

from fastapi import Request, UploadFile
from fastapi.responses import FileResponse
from monailabel.endpoints import datastore as upstream
from monailabel.utils.others.generic import get_mime_type

from ribvert.errors import ArchiveError, InputError
from ribvert.server.routes.common import AS_ANNOTATOR, App, FreshApp, Params, Scratch, annotator, new_router, receive
from ribvert.studies.labels import FILES
from ribvert.studies.scans import UPLOADS, extension_of, sendable
from ribvert.studies.submissions import scan_id_in, submit
from ribvert.studies.understanding import BY_CONTENT, LABEL_EXTENSIONS, Submission

router = new_router()


@router.get("/datastore/")
def listing(app: FreshApp, output: Literal["stats", "all", "train"] = "stats") -> Any:
    store = app.datastore()
    return {"stats": store.status, "all": store.json, "train": store.datalist}[output]()


@router.put("/datastore/", dependencies=AS_ANNOTATOR)
@router.put("/datastore/image", dependencies=AS_ANNOTATOR)
def add_image(app: App, request: Request, file: UploadFile, params: Params, scratch: Scratch, image: str = "") -> Any:
    upload, who = receive(file, scratch), annotator(request, params)
    sent_as = Path(str(file.filename)).name
    image = image or sent_as[: -len(extension_of(sent_as, UPLOADS)) or None]
    stored_as = app.folder.scans.add(image, upload, rename="client_id" in params or params.get("rename") is True)
    app.worklist.uploaded(who, image if "client_id" in params else stored_as, stored_as)
    app.worker.wake()
    app.folder.scans.identity(stored_as)
    return {"image": stored_as}


@router.get("/datastore/image")
def download_image(app: App, image: str) -> FileResponse:
    file = app.folder.scans.file(image)
    return FileResponse(file, media_type=get_mime_type(file.name), filename=sendable(file.name))


@router.head("/datastore/image")
def check_image(image: str, check_sum: str | None = None) -> Any:
    return upstream.download_image(image, check_only=True, check_sum=check_sum)


@router.get("/datastore/image/info")
def image_info(app: App, image: str) -> Any:
    return app.datastore().get_image_info(image)


@router.put("/datastore/label", dependencies=AS_ANNOTATOR)
def save_label(
    app: App, request: Request, label: UploadFile, params: Params, scratch: Scratch, image: str, tag: str = ""
) -> Any:
    who, file = annotator(request, params), receive(label, scratch, LABEL_EXTENSIONS, any_name=True)
    name = app.worklist.meant(who, image)
    try:
        if file.suffix == ".json":  # two windows may each have a scan of this name
            name = app.folder.scans.namesake(image, scan_id_in(file), preferred=name)
        last_run = app.runs.last_detector(who, app.folder.scans.identity(name).scan_id)
    except InputError, ArchiveError:  # `submit` finds the same fault, if it matters, and keeps the file
        last_run = ""
    sent = Submission(
        scan=name,
        file=file,
        by=who.name,
        tag=tag.lower() if tag.lower() in (*FILES, *BY_CONTENT) else tag,
        label_info=params.get("label_info"),
        confirmed=params.get("confirmed") is not False,
        last_run=str(params.get("model") or last_run),  # later plugins say which model is selected
    )
    stored = submit(app.folder, sent)
    app.worklist.submitted(name)
    return {"image": name, "label": name, "stored": {key: one.summary() for key, one in stored.items()}}


@router.api_route("/datastore/label", methods=["GET", "HEAD"])
def download_label(app: FreshApp, label: str, tag: str, version: int | None = None) -> FileResponse:
    file = app.datastore().label(label, tag, version)[0]
    return FileResponse(file, filename=file.name)


@router.get("/datastore/label/info")
def label_info(app: FreshApp, label: str, tag: str, version: int | None = None) -> Any:
    return app.datastore().label(label, tag, version)[1]
