"""Who may ask, for how long, and what a browser may do with the answer."""

import asyncio
import secrets
from http import HTTPStatus

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

PUBLIC = "/static"  # the package's own files, which hold nothing of a project
SECONDS_A_REQUEST = 30  # until the answer starts

_HOSTS = ("127.0.0.1", "localhost")  # with any port, since SSH may forward another
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'"
)
_HEADERS = {
    "Content-Security-Policy": _POLICY,
    "X-Frame-Options": "DENY",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-store",
}


class Guard:
    """The token comes in a header or in the address. A cookie would go to every local port."""

    def __init__(self, app: ASGIApp, token: str) -> None:
        self._app = app
        self._token = token.encode()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        deadline = asyncio.timeout(SECONDS_A_REQUEST)

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        async def send_in_time(message: Message) -> None:
            deadline.reschedule(None)
            await send_with_headers(message)

        if reason := self._why_refused(Request(scope)):
            await _closing(reason, HTTPStatus.FORBIDDEN)(scope, receive, send_with_headers)
            return
        try:
            async with deadline:
                await self._app(scope, receive, send_in_time)
        except TimeoutError:
            late = _closing("The request took too long.", HTTPStatus.REQUEST_TIMEOUT)
            await late(scope, receive, send_with_headers)

    def _why_refused(self, request: Request) -> str:
        host = request.headers.get("host", "")
        name, _, port = host.partition(":")
        if name not in _HOSTS or not (port.isdecimal() or not port):
            return "This page answers only as 127.0.0.1 or localhost."
        if request.headers.get("origin", f"http://{host}") != f"http://{host}":
            return "This page does not answer other pages."
        if request.scope["path"].startswith(f"{PUBLIC}/"):
            return ""
        given = request.headers.get("authorization", "").removeprefix("Bearer ")
        given = given or request.query_params.get("token", "")
        if not secrets.compare_digest(given.encode(), self._token):
            return "Open the link that `keras-sae label` printed. Each start prints a new one."
        return ""


def _closing(text: str, status: HTTPStatus) -> PlainTextResponse:
    return PlainTextResponse(text, status, {"Connection": "close"})
