"""Next Sample."""

from typing import Any

from fastapi import Request

from ribvert.analysis import TASKS
from ribvert.errors import NotFoundError
from ribvert.server.routes.common import App, Body, annotator, known_task, new_router
from ribvert.server.strategies import ANY, STRATEGIES
from ribvert.studies.labels import checked_text

router = new_router()


@router.post("/activelearning/{name}")
def next_sample(name: str, app: App, request: Request, body: Body) -> Any:
    if (strategy := STRATEGIES.get(name)) is None:
        raise NotFoundError(f"The strategy must be one of {', '.join(STRATEGIES)}.")
    task = strategy.task or checked_text("task", body.get("task") or ANY)
    tasks, only = TASKS if task == ANY else (known_task(task),), checked_text("scan", body.get("scan") or "")
    offer = app.worklist.next(strategy.order, tasks, annotator(request, body), only)
    app.scoring.prefer(tasks, offer and offer.scan)
    if offer is None:
        return {}
    reply = {"id": offer.scan, "task": offer.task, "doubt": offer.doubt, "reason": offer.reason}
    # The plugin shows nothing of the reply but this key, as the volume's name.
    shown = {"PatientID": f"{offer.scan} ({offer.reason})"} if offer.returned_at or offer.doubt is not None else {}
    return reply | shown | app.datastore().get_image_info(offer.scan)
