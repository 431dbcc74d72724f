"""Running a model."""

import re
from pathlib import Path
from typing import Any, Literal

from fastapi import BackgroundTasks, Request, UploadFile
from monailabel.endpoints import session as upstream
from monailabel.endpoints.infer import send_response

from ribvert.errors import InputError, NotFoundError
from ribvert.server.guard import SESSION_ID
from ribvert.server.routes.common import App, Params, Scratch, annotator, new_router, receive
from ribvert.server.routes.waiting import IN_LINE

router = new_router()


@router.post("/infer/{model}", dependencies=IN_LINE)
def infer(
    model: str,
    app: App,
    request: Request,
    params: Params,
    scratch: Scratch,
    background_tasks: BackgroundTasks,
    image: str = "",
    session_id: str = "",
    output: Literal["all", "image", "json"] = "all",
    file: UploadFile | None = None,
) -> Any:
    task, who = app.models.get(model), annotator(request, params)
    if task is None:
        raise NotFoundError(f"The model must be one of {', '.join(app.models)}, got {model!r}.")
    is_json = request.headers.get("content-type", "").startswith("application/json")
    if is_json and int(request.headers.get("content-length", 0)) > len("null"):
        raise InputError("A JSON body is not read: send the parameters as the form field `params`.")
    job = {key: params[key] for key in ("result_extension", *task.config()) if key in params}
    # A program may send a model's `config` back as it came, and the first of each list is the default.
    job |= {key: own[0] for key, own in task.config().items() if isinstance(own, list) and job.get(key) == own}
    if session_id:
        job |= {"image": _session_scan(app, session_id), "reopened": job.get("source") == "auto"}
    elif file:
        job["image"] = receive(file, scratch)
    else:
        job["stored"] = app.worklist.meant(who, image)
        job["reopened"] = app.worklist.reopened(who, job["stored"], task.task)
    if "client_id" in params:
        app.runs.check_shifts(who, session_id or image, job)
    result, findings = task(job | {"scratch": scratch})
    app.runs.ran(who, findings["scan_id"], task.task)
    return send_response(None, {"file": result, "params": findings}, output, background_tasks)


@router.put("/session/")
def create_session(app: App, scratch: Scratch, files: list[UploadFile], expiry: int = 0) -> Any:
    """Upstream's keeps and logs the files' own names."""
    for count, one in enumerate(files):
        (folder := scratch / "scan" / str(count)).mkdir(parents=True)
        last = receive(one, folder, any_name=True)
    session_id, session = app.sessions().add_session(str(last if len(files) == 1 else scratch / "scan"), expiry)
    return {"session_id": session_id, "session_info": session.to_json()}


@router.get("/session/{session_id}")
def get_session(app: App, session_id: str, update_ts: bool = False, image: bool = False) -> Any:
    if image and Path(_session_scan(app, session_id)).is_dir():
        raise InputError("That upload has several files, so it cannot be downloaded as one.")
    return upstream.get_session(session_id, update_ts, image)


def _session_scan(app: Any, session_id: str) -> str:
    session = app.sessions().get_session(session_id) if re.fullmatch(SESSION_ID, session_id) else None
    if session is None:
        raise NotFoundError("That upload has expired or never existed: open the volume again.")
    return str(session.image)
