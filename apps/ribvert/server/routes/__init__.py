"""Our own versions of the routes, which go before upstream's.

Upstream's let a client name any path, block the server while they work, and leave the upload behind when they fail.
These are plain functions, so they run in threads.
"""

from ribvert.server.routes import datastore, infer, labels, ohif, pages, proxy, samples, training
from ribvert.server.routes.common import App, new_router

router = new_router()


@router.get("/info/")
def info(app: App) -> object:
    app.watch.nudge(stale_s=2)
    return app.info()


ROUTES = [
    route
    for own in (router, *(one.router for one in (infer, datastore, labels, ohif, pages, proxy, samples, training)))
    for route in own.routes
]
