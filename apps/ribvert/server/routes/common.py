"""What the routes share: the app, who may call them, uploads, parameters and refusals."""

import errno
import json
import logging
import shutil
import tempfile
from collections.abc import Callable, Coroutine, Iterator
from concurrent.futures import CancelledError
from pathlib import Path
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Form, Request, Response, UploadFile
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.routing import APIRoute
from monailabel.config import settings
from monailabel.endpoints.user.auth import RBAC
from monailabel.interfaces.utils.app import app_instance
from pydicom.misc import is_dicom
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from ribvert.analysis import TASKS
from ribvert.errors import ArchiveError, ConflictError, DamagedError, InputError, NotFoundError
from ribvert.studies.labels import checked_text
from ribvert.studies.scans import UPLOADS, extension_of
from ribvert.studies.worklist import Annotator

AS_ANNOTATOR = [Depends(RBAC(settings.MONAI_LABEL_AUTH_ROLE_ANNOTATOR))]
AS_ADMIN = [Depends(RBAC(settings.MONAI_LABEL_AUTH_ROLE_ADMIN))]
logger = logging.getLogger(__name__)


class _Route(APIRoute):
    """Whatever goes wrong, the client gets one sentence."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handler = super().get_route_handler()

        async def explained(request: Request) -> Response:
            try:
                return await handler(request)
            except Exception as error:
                raise _as_refusal(error) from error

        return explained


class _Json(JSONResponse):
    """In ASCII, as a file's name need not be UTF-8."""

    def render(self, content: Any) -> bytes:
        return json.dumps(content, allow_nan=False, separators=(",", ":")).encode()


def _as_refusal(error: BaseException) -> HTTPException:
    match error:
        case HTTPException(status_code=400, __cause__=OSError() | HTTPException() as cause):  # in reading an upload
            return _as_refusal(cause)
        case InputError(__cause__=OSError(errno=errno.ENOSPC | errno.EDQUOT) as full):
            return _as_refusal(full)
        case HTTPException():
            return HTTPException(error.status_code, error.detail, error.headers)
        case CancelledError() | ClientDisconnect():
            return HTTPException(400, "The client has gone.")
        case RequestValidationError():
            fault = error.errors()[0]
            return HTTPException(422, f"The request's {fault['loc'][-1]!r} cannot be used: {fault['msg'][:200]}.")
        case InputError():
            return HTTPException({NotFoundError: 404, ConflictError: 409}.get(type(error), 422), str(error))
        case DamagedError():
            return HTTPException(500, str(error))
        case ArchiveError():
            return HTTPException(503, str(error))
        case OSError(errno=errno.ENOSPC | errno.EDQUOT | errno.EACCES | errno.EROFS):
            return HTTPException(507, f"The server could not read or write a file: {error.strerror}.")
        case MemoryError():
            return HTTPException(507, "The server has too little memory for this scan.")
    logger.error("A request failed", exc_info=error)
    return HTTPException(500, f"ribvert failed on this request ({type(error).__name__}); the server's log says where.")


def new_router() -> APIRouter:
    as_user = Depends(RBAC(settings.MONAI_LABEL_AUTH_ROLE_USER))
    return APIRouter(dependencies=[as_user], route_class=_Route, default_response_class=_Json, include_in_schema=False)


def _scratch_folder() -> Iterator[Path]:
    """A private folder that lasts until the reply is sent."""
    with tempfile.TemporaryDirectory(prefix="ribvert-") as folder:
        yield Path(folder)


async def _app() -> Any:
    return app_instance()


def _form_params(params: Annotated[str, Form()] = "{}") -> dict[str, Any]:
    return _parsed(params.encode(errors="surrogatepass"), "params")


async def _body_params(request: Request) -> dict[str, Any]:
    return _parsed(await request.body() or b"{}", "The body")


def _parsed(text: bytes, name: str) -> dict[str, Any]:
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


def author(request: Request, stated: Any) -> Any:
    """Whoever has logged in, or else whoever the client says."""
    return getattr(request.state, "user", stated)


def annotator(request: Request, params: dict[str, Any]) -> Annotator:
    name = author(request, checked_text("client_id", params.get("client_id") or "unknown"))
    return Annotator(name, request.client.host if request.client else "")


def known_task(name: str, kind: str = "task") -> str:
    if name not in TASKS:
        raise NotFoundError(f"The {kind} must be one of {', '.join(TASKS)}, got {name!r}.")
    return name


def receive(upload: UploadFile, folder: Path, known: tuple[str, ...] = UPLOADS, any_name: bool = False) -> Path:
    """`any_name` suits DICOM files, and labels, which are kept even if they are refused."""
    extension = extension_of(upload.filename or "", known)
    with (path := folder / f"upload{extension}").open("wb") as file:
        shutil.copyfileobj(upload.file, file)
    if extension or any_name:
        return path
    if not is_dicom(path):  # archives export it with no suffix
        raise InputError(f"An uploaded file's name must end in one of {', '.join(known)}.")
    return path.rename(path.with_suffix(".dcm"))
