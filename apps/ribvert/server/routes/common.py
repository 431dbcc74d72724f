"""What the routes share: the app, who may call them, uploads, parameters and refusals."""

import errno
import json
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Form, HTTPException, Request, UploadFile
from monailabel.config import settings
from monailabel.endpoints.user.auth import RBAC
from monailabel.interfaces.utils.app import app_instance

from ribvert.analysis import TASKS
from ribvert.errors import ArchiveError, ConflictError, InputError, NotFoundError
from ribvert.studies.labels import checked_text
from ribvert.studies.scans import EXTENSIONS, extension_of
from ribvert.studies.worklist import Annotator

AS_ANNOTATOR = [Depends(RBAC(settings.MONAI_LABEL_AUTH_ROLE_ANNOTATOR))]
AS_ADMIN = [Depends(RBAC(settings.MONAI_LABEL_AUTH_ROLE_ADMIN))]


async def _refusals() -> Any:
    """Input that cannot be used is answered with its reason."""
    try:
        yield
    except InputError as error:
        raise HTTPException({NotFoundError: 404, ConflictError: 409}.get(type(error), 422), str(error)) from error
    except ArchiveError as error:
        raise HTTPException(503, str(error)) from error
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EACCES, errno.EROFS):
            raise
        raise HTTPException(507, f"The server could not read or write a file: {error.strerror}.") from error


def new_router() -> APIRouter:
    as_user = Depends(RBAC(settings.MONAI_LABEL_AUTH_ROLE_USER))
    return APIRouter(dependencies=[as_user, Depends(_refusals)], include_in_schema=False)


def _scratch_folder() -> Iterator[Path]:
    """A private folder that lasts until the reply is sent."""
    with tempfile.TemporaryDirectory(prefix="ribvert-") as folder:
        yield Path(folder)


def _app() -> Any:
    return app_instance()


def _form_params(params: Annotated[str, Form()] = "{}") -> dict[str, Any]:
    return _parsed(params, "params")


async def _body_params(request: Request) -> dict[str, Any]:
    return _parsed(await request.body() or "{}", "The body")


def _parsed(text: str | bytes, name: str) -> dict[str, Any]:
    try:
        given = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{name} is not valid JSON.") from error
    if not isinstance(given, dict | None):
        raise InputError(f"{name} must be a JSON object.")
    return given or {}


def _caught_up() -> Any:
    (app := app_instance()).watch.catch_up()
    return app


App = Annotated[Any, Depends(_app)]
FreshApp = Annotated[Any, Depends(_caught_up)]  # with what has lately come into its archive
Scratch = Annotated[Path, Depends(_scratch_folder)]
# Clients send many keys as a matter of course. A route reads those that it knows, and passes no others on.
Params = Annotated[dict[str, Any], Depends(_form_params)]
Body = Annotated[dict[str, Any], Depends(_body_params)]


def annotator(request: Request, params: dict[str, Any]) -> Annotator:
    name = checked_text("client_id", params.get("client_id") or "unknown")
    return Annotator(name, request.client.host if request.client else "")


def known_task(name: str, kind: str = "task") -> str:
    if name not in TASKS:
        raise NotFoundError(f"The {kind} must be one of {', '.join(TASKS)}, got {name!r}.")
    return name


def receive(upload: UploadFile, folder: Path, known: tuple[str, ...] = EXTENSIONS, is_label: bool = False) -> Path:
    """A label is taken whatever its name, so that one that is refused can be kept."""
    extension = extension_of(upload.filename or "", known)
    if not extension and not is_label:
        raise InputError(f"An uploaded file's name must end in one of {', '.join(known)}.")
    with (path := folder / f"upload{extension}").open("wb") as file:
        shutil.copyfileobj(upload.file, file)
    return path
