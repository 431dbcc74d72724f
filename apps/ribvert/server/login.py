"""A login that browsers and the stock Slicer plugin can both use: HTTP Basic, which the plugin gets as its token."""

import base64
import time
from urllib.parse import parse_qs

from anyio import CapacityLimiter, to_thread
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from ribvert.errors import DamagedError, InputError
from ribvert.server.guard import LOOPBACK_NAMES, route_of
from ribvert.studies.users import FILE, Users

PASS_S = 120
CHALLENGE = {"WWW-Authenticate": 'Basic realm="ribvert", charset="UTF-8"'}


def login_is_needed(host: str, users: Users, has_another: bool) -> bool:
    """A server that needs one and has no users does not start."""
    if host in LOOPBACK_NAMES or has_another:
        return False
    if not users.are_required:
        raise InputError(
            "Serving other machines needs a login: run `ribvert users add NAME --studies DIR`, "
            "or give `--conf login outside` if a reverse proxy has one."
        )
    return True


class Login:
    """ASGI middleware. It asks nothing while the studies folder has no users, unless it is `always` to."""

    def __init__(self, app: ASGIApp, users: Users, passes: Passes, always: bool) -> None:
        self._app, self._users, self._passes, self._always = app, users, passes, always
        self._hashing = CapacityLimiter(4)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        is_on = self._always or self._users.are_required
        try:
            answer = await self._answer(Request(scope, receive)) if is_on else None
        except DamagedError:
            answer = JSONResponse({"detail": f"Nobody can log in, as the server's {FILE} is not valid JSON."}, 500)
        await (answer or self._app)(scope, receive, send)

    async def _answer(self, request: Request) -> Response | None:
        """None lets the request through, with its user's name in its state."""
        route = route_of(request)
        if route == "GET /auth/":
            return JSONResponse({"enabled": True})
        if route == "GET /datastore/image" and self._passes.has(request, request.query_params.get("image", "")):
            return None
        if route == "POST /auth/token":
            form = parse_qs((await request.body()).decode(errors="replace"))
            name, password = (form.get(key, [""])[0] for key in ("username", "password"))
        else:
            name, password = _basic(request.headers.get("authorization", ""))
        if not name or not await to_thread.run_sync(self._users.admits, name, password, limiter=self._hashing):
            return JSONResponse({"detail": "This server needs a user's name and password."}, 401, CHALLENGE)
        if route.partition(" ")[2].startswith("/auth/"):
            token = base64.b64encode(f"{name}:{password}".encode()).decode()
            return JSONResponse({"token_type": "Basic", "access_token": token}, headers={"Cache-Control": "no-store"})
        request.state.user = name
        return None


class Passes:
    """The plugin downloads its next sample with no login, so that one scan is briefly open to that one machine."""

    def __init__(self) -> None:
        self._given: dict[tuple[str, str], float] = {}

    def give(self, request: Request, scan: str) -> None:
        now = time.monotonic()
        self._given = {key: end for key, end in self._given.items() if end > now} | {_key(request, scan): now + PASS_S}

    def has(self, request: Request, scan: str) -> bool:
        return self._given.get(_key(request, scan), 0) > time.monotonic()


def _key(request: Request, scan: str) -> tuple[str, str]:
    return request.client.host if request.client else "", scan


def _basic(header: str) -> tuple[str, str]:
    scheme, _, token = header.partition(" ")
    try:
        name, _, password = base64.b64decode(token).decode().partition(":")
    except ValueError:
        return "", ""
    return (name, password) if scheme.lower() == "basic" else ("", "")
