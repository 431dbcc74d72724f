"""Turns away requests from other machines and web pages, for routes that are not offered, and past the limits."""

import re
from collections.abc import Iterable
from ipaddress import ip_address

from starlette.exceptions import HTTPException
from starlette.requests import HTTPConnection
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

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

PAGES = re.compile("GET /(review/|ohif(/[a-z-]*)?)?")  # to which another site may link
# The most bytes in a request's body. The largest scan has 8 GB as floats, and a store is held in memory.
LIMITS = {
    re.compile("PUT .*|POST /infer/.*"): 16 * 10**9,
    re.compile("POST /proxy/.*"): 10**9,
    re.compile(".*", re.DOTALL): 2 * 10**6,
}


class Guard:
    """ASGI middleware. It goes outside upstream's CORS middleware, which allows every origin."""

    def __init__(self, app: ASGIApp, *, hosts: Iterable[str], local_only: bool) -> None:
        self._app = app
        self._hosts = LOOPBACK_NAMES | {host.lower() for host in hosts}
        self._local_only = local_only

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = HTTPConnection(scope)
        room = next(most for routes, most in LIMITS.items() if routes.fullmatch(route_of(request)))
        too_large = HTTPException(413, f"The request is past the limit of {room // 10**6:,} MB.")

        async def within_limit() -> Message:
            nonlocal room
            message = await receive()
            if (room := room - len(message.get("body", b""))) < 0:
                raise too_large
            return message

        try:
            if reason := self.refusal(request):
                raise HTTPException(403, reason)
            if int(request.headers.get("content-length", 0)) > room:
                raise too_large
            await self._app(scope, within_limit, send)
        except HTTPException as error:
            await JSONResponse({"detail": error.detail}, error.status_code)(scope, receive, send)

    def refusal(self, request: HTTPConnection) -> str | None:
        """Why this request is refused, or None."""
        address = request.scope["server"][0]
        host = request.headers.get("host", "").lower()
        origin = request.headers.get("origin")
        route, site = route_of(request), request.headers.get("sec-fetch-site", "none")
        is_link = request.headers.get("sec-fetch-dest") == "document" and PAGES.fullmatch(route)
        if self._local_only and not ip_address(address).is_loopback:
            return "This server answers its own machine only."
        if _host_name(host) not in self._hosts | {address}:
            return "This server does not go by that name: use 127.0.0.1, or start it with --conf hosts NAME."
        if origin is not None and origin.lower().partition("://")[2] != host:
            return "Other web pages may not use this server."
        if site not in ("none", "same-origin") and not is_link:  # an image or a script sends no Origin
            return "Other web pages may not use this server."
        if not OPEN_ROUTES.fullmatch(route):
            return "ribvert does not offer this route."
        if "uncompress" in request.query_params:
            return "This server does not unpack archives: upload the scan's own files."
        return None


def route_of(request: HTTPConnection) -> str:
    return f"{request.get('method')} {request['path'].removeprefix(request.get('root_path', ''))}"


def _host_name(header: str) -> str | None:
    match = HOST_HEADER.fullmatch(header)
    return (match["bracketed"] or match["plain"]) if match else None
