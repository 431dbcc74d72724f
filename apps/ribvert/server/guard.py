"""Turns away requests from other machines and other web pages, and for routes that ribvert does not offer."""

import re
from collections.abc import Iterable
from ipaddress import ip_address

from starlette.requests import HTTPConnection
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

LOOPBACK_NAMES = frozenset({"127.0.0.1", "localhost", "::1"})
SESSION_ID = "[0-9a-f-]{36}"
HOST_HEADER = re.compile(r"(?:\[(?P<bracketed>[0-9a-f:.]+)\]|(?P<plain>[\w.-]+))(?::\d+)?")

# The rest of upstream's routes delete data, replace weights or hand out logs.
OPEN_ROUTES = re.compile(
    "|".join(
        [
            "GET /(info/?|weights/|train/jobs|worklist/|review/|openapi.json)?",
            "POST /review/(open|preview|save)",
            "GET /ohif(/.*)?",
            "GET /proxy/dicom/(qido|wado)/.+",
            "POST /proxy/dicom/(wado|stow)/studies(/[0-9.]+)?",
            "(GET|POST|DELETE) /train/?",
            "GET /labels/(versions|itk-snap)?",
            "POST /labels/(restore|review)",
            "(GET|POST) /auth/[a-z/]*",
            "POST /(infer|activelearning|train)/[^/]+",
            "PUT /session/",
            f"(GET|DELETE) /session/{SESSION_ID}",
            "(GET|HEAD|PUT) /datastore/(image|label)?",
            "GET /datastore/(image|label)/info",
        ]
    )
)


class Guard:
    """ASGI middleware. It goes outside upstream's CORS middleware, which allows every origin."""

    def __init__(self, app: ASGIApp, *, hosts: Iterable[str], local_only: bool) -> None:
        self._app = app
        self._hosts = LOOPBACK_NAMES | {host.lower() for host in hosts}
        self._local_only = local_only

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        reason = self.refusal(HTTPConnection(scope))
        answer = JSONResponse({"detail": reason}, status_code=403) if reason else self._app
        await answer(scope, receive, send)

    def refusal(self, request: HTTPConnection) -> str | None:
        """Why this request is refused, or None."""
        address = request.scope["server"][0]
        host = request.headers.get("host", "").lower()
        origin = request.headers.get("origin")
        route = f"{request.get('method')} {request['path'].removeprefix(request.get('root_path', ''))}"
        if self._local_only and not ip_address(address).is_loopback:
            return "This server answers its own machine only."
        if _host_name(host) not in self._hosts | {address}:
            return "This server does not go by that name: use 127.0.0.1, or start it with --conf hosts NAME."
        if origin is not None and origin.lower().partition("://")[2] != host:
            return "Other web pages may not use this server."
        if not OPEN_ROUTES.fullmatch(route):
            return "ribvert does not offer this route."
        if "uncompress" in request.query_params:
            return "This server does not unpack archives: upload the scan's own files."
        return None


def _host_name(header: str) -> str | None:
    match = HOST_HEADER.fullmatch(header)
    return (match["bracketed"] or match["plain"]) if match else None
