"""Our own versions of the routes, which go before upstream's.

Upstream's let a client name any path, block the server while they work, and leave the upload behind when they fail.
These are plain functions, so they run in threads.
"""

from fastapi.responses import RedirectResponse

from ribvert.server.routes import datastore, infer, labels, samples, training
from ribvert.server.routes.common import App, new_router

router = new_router()


@router.get("/")
def home() -> RedirectResponse:
    """Upstream's home page runs a third party's script, which would have full use of the server."""
    return RedirectResponse("info/")


@router.get("/info/")
def info(app: App) -> object:
    return app.info()


ROUTES = [
    route
    for own in (router, *(one.router for one in (infer, datastore, labels, samples, training)))
    for route in own.routes
]
