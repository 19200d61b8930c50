"""Let a request through only if it names this machine and brings the token."""

import re
import secrets

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

# A site can point its own name at 127.0.0.1, but its requests still carry that name. A tunnel may change the port.
_OWN_HOST = re.compile(r"(?:127\.0\.0\.1|localhost)(?::(?P<port>\d+))?", re.IGNORECASE | re.ASCII)

_PRIVACY_HEADERS = {
    "Referrer-Policy": "no-referrer",  # the address holds the token
    "Cross-Origin-Resource-Policy": "same-origin",  # a page on another port would be sent with the cookie
    "X-Frame-Options": "DENY",
    "X-Content-Type-Options": "nosniff",
}

FOREIGN_HOST = "This viewer answers only to the names 127.0.0.1 and localhost. Open the URL that detmap printed."
NO_TOKEN = "This viewer needs its token, which is new at each start. Open the whole URL that detmap printed."


class Guard:
    """An ASGI layer around the viewer. A token in the URL is kept as a cookie, for the requests that the page makes."""

    def __init__(self, app: ASGIApp, token: str) -> None:
        """Protect an app that speaks only HTTP."""
        self._app = app
        self._token = token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Answer one request, or refuse it."""
        app, cookie = self._admit(Request(scope))

        async def send_with_headers(message: Message) -> None:
            """Add the headers that every answer has."""
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update(_PRIVACY_HEADERS)
                headers.setdefault("Cache-Control", "no-store")
                if cookie:
                    headers.append("Set-Cookie", cookie)
            await send(message)

        await app(scope, receive, send_with_headers)

    def _admit(self, request: Request) -> tuple[ASGIApp, str | None]:
        """Return what answers a request, and the cookie to set, if any."""
        host = _OWN_HOST.fullmatch(request.headers.get("host", ""))
        if host is None:
            return PlainTextResponse(FOREIGN_HOST, status_code=403), None
        cookie_name = f"detmap-{host['port']}"  # all ports share their cookies, and two viewers may be open
        if self._is_token(request.query_params.get("token", "")):
            return self._app, f"{cookie_name}={self._token}; Path=/; HttpOnly; SameSite=Lax"
        if self._is_token(request.cookies.get(cookie_name, "")):
            return self._app, None
        return PlainTextResponse(NO_TOKEN, status_code=403), None

    def _is_token(self, text: str) -> bool:
        """Compare text with the token, in a time that does not tell how much of it is right."""
        return secrets.compare_digest(text.encode(errors="replace"), self._token.encode())
