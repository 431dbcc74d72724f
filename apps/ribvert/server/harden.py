"""Makes MONAI Label's server safe with no options, whichever script started it."""

import argparse
import logging
import os
import socket
import sys
import traceback
from collections.abc import Iterable

import uvicorn
from monailabel.app import app
from monailabel.config import settings

from ribvert.errors import InputError
from ribvert.server.guard import Guard
from ribvert.server.login import Login, Passes, login_is_needed
from ribvert.server.logs import keep_private
from ribvert.server.routes import ROUTES
from ribvert.studies.users import Users

logger = logging.getLogger(__name__)


def harden(extra_hosts: Iterable[str], users: Users, passes: Passes, has_outside_login: bool) -> None:
    """Bind loopback unless the command names a host, guard every request, and put our routes before upstream's."""
    config, host = _starting_config(), _chosen_host()
    if config.workers > 1:
        raise InputError("ribvert serves from one process: leave out --workers and unset WEB_CONCURRENCY.")
    config.host = host or "127.0.0.1"
    needs_login = login_is_needed(config.host, users, has_outside_login or settings.MONAI_LABEL_AUTH_ENABLE)
    _check_free(config.host, config.port)
    keep_private()
    inner = Login(app.middleware_stack, users, passes, always=needs_login)
    app.middleware_stack = Guard(inner, hosts=[config.host, *extra_hosts], local_only=host is None)
    app.router.routes[:0] = ROUTES
    logger.info("ribvert listens on %s, port %d", config.host, config.port)
    name = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(config.host, config.host)
    scheme, name = "https" if config.is_ssl else "http", f"[{name}]" if ":" in name else name
    logger.info("The worklist is at %s://%s:%d/", scheme, name, config.port)


def _check_free(host: str, port: int) -> None:
    """uvicorn finds out only once the models are loading."""
    try:
        socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET).close()
    except OSError as error:
        cause = "no such host" if (error.errno or 0) <= 0 else os.strerror(error.errno or 0).lower()
        raise InputError(f"ribvert cannot listen on {host}, port {port}: {cause}.") from error


def _starting_config() -> uvicorn.Config:
    """Upstream keeps no handle on uvicorn's settings, but uvicorn's start-up is further up this call stack."""
    for frame, _ in traceback.walk_stack(None):
        config = getattr(frame.f_locals.get("self"), "config", None)
        if isinstance(config, uvicorn.Config):
            return config
    raise RuntimeError("ribvert cannot choose its address here: start it with `monailabel start_server`.")


def _chosen_host() -> str | None:
    """Only the command line tells a user's 0.0.0.0 from upstream's default."""
    parser = argparse.ArgumentParser(add_help=False)
    parser.add_argument("-i", "--host")
    host: str | None = parser.parse_known_args(sys.argv[1:])[0].host
    return host
