"""Next Sample."""

from typing import Any

from fastapi import Request

from ribvert.analysis import TASKS
from ribvert.errors import ArchiveError, NotFoundError
from ribvert.server.routes.common import Body, FreshApp, annotator, known_task, new_router
from ribvert.server.strategies import ANY, STRATEGIES
from ribvert.studies.labels import checked_text

router = new_router()


@router.post("/activelearning/{name}")
def next_sample(name: str, app: FreshApp, request: Request, body: Body) -> Any:
    if (strategy := STRATEGIES.get(name)) is None:
        raise NotFoundError(f"The strategy must be one of {', '.join(STRATEGIES)}.")
    task = strategy.task or checked_text("task", body.get("task") or ANY)
    tasks, only = TASKS if task == ANY else (known_task(task),), checked_text("scan", body.get("scan") or "")
    offer = app.worklist.next(strategy.order, tasks, annotator(request, body), only, body.get("archive_only") is True)
    app.scoring.prefer(tasks, offer and offer.scan)
    if offer is None and app.watch.fault:
        raise ArchiveError(app.watch.fault)
    if offer is None:
        return {}
    app.watch.handed(offer.scan)
    if not body.get("archive_only"):
        app.passes.give(request, offer.scan)
    info = app.datastore().get_image_info(offer.scan)
    reply = {"id": offer.scan, "task": offer.task, "doubt": offer.doubt, "reason": offer.reason}
    # The plugin shows nothing of the reply but this key, as the volume's name.
    shown = f"{info.get('PatientID') or offer.scan} ({offer.reason})"
    return reply | info | ({"PatientID": shown} if offer.returned_at or offer.doubt is not None else {})
