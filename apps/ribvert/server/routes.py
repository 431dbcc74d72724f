"""Our own versions of the routes that take files.

Upstream's let a client name any path, block the server while they work, and leave the upload behind when they fail.
These are plain functions, so they run in threads.
"""

import json
import re
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Literal

from fastapi import APIRouter, BackgroundTasks, Depends, Form, HTTPException, UploadFile
from fastapi.responses import RedirectResponse
from monailabel.config import settings
from monailabel.endpoints.infer import send_response
from monailabel.endpoints.user.auth import RBAC
from monailabel.interfaces.utils.app import app_instance

from ribvert.errors import InputError
from ribvert.server.datastore import EXTENSIONS, extension_of
from ribvert.server.guard import SESSION_ID


def _scratch_folder() -> Iterator[Path]:
    """A private folder that lasts until the reply is sent. Input that cannot be used is answered with its reason."""
    with tempfile.TemporaryDirectory(prefix="ribvert-") as folder:
        try:
            yield Path(folder)
        except InputError as error:
            raise HTTPException(422, str(error)) from error


Scratch = Annotated[Path, Depends(_scratch_folder)]
Params = Annotated[str, Form()]
AS_USER = [Depends(RBAC(settings.MONAI_LABEL_AUTH_ROLE_USER))]
AS_ANNOTATOR = [Depends(RBAC(settings.MONAI_LABEL_AUTH_ROLE_ANNOTATOR))]

router = APIRouter()


@router.get("/", include_in_schema=False)
def home() -> RedirectResponse:
    """Upstream's home page runs a third party's script, which would have full use of the server."""
    return RedirectResponse("info/")


@router.post("/infer/{model}", dependencies=AS_USER, include_in_schema=False)
def infer(
    model: str,
    scratch: Scratch,
    background_tasks: BackgroundTasks,
    image: str = "",
    session_id: str = "",
    output: Literal["all", "image", "json"] = "all",
    params: Params = "{}",
    file: UploadFile | None = None,
) -> Any:
    app = app_instance()
    models = app.info()["models"]
    if model not in models:
        raise HTTPException(404, f"The model must be one of {', '.join(models)}, got {model!r}.")
    options = _only(params, "result_extension", *models[model]["config"])
    if session_id:
        scan = _session_scan(session_id)
    elif file:
        scan = _receive(file, scratch)
    else:
        scan = _stored_scan(image)
    result = app.infer({**options, "model": model, "image": scan, "scratch": str(scratch)})
    return send_response(app.datastore(), result, output, background_tasks)


@router.put("/datastore/", dependencies=AS_ANNOTATOR, include_in_schema=False)
@router.put("/datastore/image", dependencies=AS_ANNOTATOR, include_in_schema=False)
def add_image(file: UploadFile, scratch: Scratch, image: str = "", params: Params = "{}") -> dict[str, str]:
    upload = _receive(file, scratch)
    image = image or Path(str(file.filename)).name[: -len(extension_of(upload))]
    return {"image": app_instance().datastore().add_image(image, upload, _only(params, "client_id"))}


@router.put("/datastore/label", dependencies=AS_ANNOTATOR, include_in_schema=False)
def save_label(label: UploadFile, scratch: Scratch, image: str, tag: str = "", params: Params = "{}") -> dict[str, str]:
    _stored_scan(image)
    if str(label.filename).lower().endswith(".json"):
        raise InputError(
            "This version does not store boxes or landmarks: keep them with Slicer's Save. "
            "To submit ribs, select the ribs model."
        )
    info = _only(params, "client_id", "label_info")
    label_id = app_instance().datastore().save_label(image, _receive(label, scratch), tag or "final", info)
    return {"image": image, "label": label_id}


def _only(params: str, *keys: str) -> dict[str, Any]:
    """The listed keys of a client's parameters. Clients send others as a matter of course, so those are dropped."""
    try:
        given = json.loads(params)
    except (ValueError, RecursionError) as error:
        raise InputError("params is not valid JSON.") from error
    if not isinstance(given, dict):
        raise InputError("params must be a JSON object.")
    return {key: given[key] for key in keys if key in given}


def _receive(upload: UploadFile, folder: Path) -> str:
    extension = extension_of(upload.filename or "")
    if not extension:
        raise InputError(f"An uploaded file's name must end in one of {', '.join(EXTENSIONS)}.")
    with (folder / f"upload{extension}").open("wb") as file:
        shutil.copyfileobj(upload.file, file)
    return file.name


def _stored_scan(image_id: str) -> str:
    path: str = app_instance().datastore().get_image_uri(image_id)
    if not path:
        raise HTTPException(404, f"The studies folder has no scan called {image_id!r}.")
    return path


def _session_scan(session_id: str) -> str:
    session = app_instance().sessions().get_session(session_id) if re.fullmatch(SESSION_ID, session_id) else None
    if session is None:
        raise HTTPException(404, "That upload has expired or never existed: open the volume again.")
    return str(session.image)
