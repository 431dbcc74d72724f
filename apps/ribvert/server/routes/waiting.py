"""For requests that wait their turn at the models, of which there may be hundreds."""

import asyncio
from collections.abc import AsyncIterator

from anyio import to_thread
from fastapi import Depends, Request

from ribvert.server.worker import is_abandoned


async def _in_line(request: Request) -> AsyncIterator[None]:
    """It brings a thread of its own, so that other routes keep theirs, and loses its turn if its client goes."""

    async def disconnection() -> None:
        while (await request.receive())["type"] != "http.disconnect":
            pass

    threads, gone = to_thread.current_default_thread_limiter(), asyncio.create_task(disconnection())
    is_abandoned.set(gone.done)
    threads.total_tokens += 1
    try:
        yield
    finally:
        threads.total_tokens -= 1
        gone.cancel()


IN_LINE = [Depends(_in_line)]  # it reads on past the body, so the route must take that as a form, or not at all
