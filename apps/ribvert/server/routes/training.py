"""Starting, watching and stopping training, and the weights that it has made."""

from typing import Any

from fastapi import HTTPException

from ribvert.analysis import TASKS
from ribvert.errors import NotFoundError
from ribvert.retraining.steps import checked_steps
from ribvert.server.routes.common import AS_ADMIN, App, Body, FreshApp, known_task, new_router

router = new_router()


@router.get("/train/")
def status(app: App, check_if_running: bool = False, all: bool = False) -> Any:  # noqa: A002 - upstream's name
    if (job := app.jobs.current() or (None if check_if_running else app.jobs.last())) is None:
        raise NotFoundError("No training is running.")
    return [one.to_dict() for one in app.jobs.all] if all and not check_if_running else job.to_dict()


@router.get("/train/jobs")
def jobs(app: App) -> Any:
    return [one.to_dict() for one in app.jobs.all]


@router.post("/train/", dependencies=AS_ADMIN)
def train_all(app: FreshApp, body: Body) -> Any:
    """What OHIF's Update Model sends, with each trainer's options under its name."""
    steps = {task: checked_steps(own.get("steps")) for task in TASKS if isinstance(own := body.get(task), dict)}
    return {
        task: {"result": app.jobs.add(task, steps.get(task), queue=True).to_dict(), "detail": None} for task in TASKS
    }


@router.post("/train/{model}", dependencies=AS_ADMIN)
def train(model: str, app: FreshApp, body: Body, enqueue: bool = False, run_sync: bool = False) -> Any:
    if (job := app.jobs.add(known_task(model, "trainer"), checked_steps(body.get("steps")), enqueue)) is None:
        raise HTTPException(429, "A model is already being trained: wait for it, or stop it.")
    if run_sync:
        job.ended.wait()
    return job.to_dict()


@router.delete("/train/", dependencies=AS_ADMIN)
def stop(app: App) -> Any:
    job = app.jobs.stop()
    return job and job.to_dict()


@router.get("/weights/")
def weights(app: App) -> Any:
    return {task: app.folder.versions(task).to_dict() for task in TASKS}
