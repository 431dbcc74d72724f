"""`/info/`, which clients poll, and which must answer however busy the server is."""

import asyncio
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import Any

from fastapi.responses import JSONResponse

from ribvert.server.routes.common import App, new_router

PATIENCE_S = 0.08

router = new_router()
_thread = ThreadPoolExecutor(1, "info")  # the requests' own threads may all be waiting for the models
_asked: list[Future[JSONResponse]] = []  # the last that was answered, and those since


@router.get("/info/")
async def info(app: App) -> Any:
    """While a scan is being analysed, the last answer stands in for one that is slow to come."""
    app.watch.nudge(stale_s=2)
    if not _asked or _asked[-1].running() or _asked[-1].done():
        _asked.append(_thread.submit(lambda: JSONResponse(app.info())))
    newest = asyncio.wrap_future(_asked[-1])
    answered = [at for at, one in enumerate(_asked) if one.done() and not one.exception()]
    del _asked[: max(answered, default=0)]
    last = _asked[0]
    with suppress(TimeoutError):
        return await asyncio.wait_for(asyncio.shield(newest), PATIENCE_S if answered and app.worker.is_busy else None)
    return last.result()
