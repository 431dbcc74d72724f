"""Our own versions of the routes, which go before upstream's.

Upstream's let a client name any path, block the server while they work, and leave the upload behind when they fail.
Those that work are plain functions, so they run in threads.
"""

from ribvert.server.routes import datastore, infer, info, labels, ohif, pages, proxy, samples, training

MODULES = (info, infer, datastore, labels, ohif, pages, proxy, samples, training)
ROUTES = [route for module in MODULES for route in module.router.routes]
