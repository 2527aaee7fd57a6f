"""Who may call the server, and with how large a request."""

import hmac
import ipaddress
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from askance.errors import AskanceError

MAX_BODY_BYTES = 32_000_000
# Nothing private is behind these, and the page must load before it can ask for the key.
_OPEN_PATHS = frozenset(("/", "/page.js", "/page.css", "/health"))


class Refusal(AskanceError):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status

    def response(self) -> JSONResponse:
        """In OpenAI's shape, so that its clients show the message."""
        kind = "server_error" if self.status >= 500 else "invalid_request_error"
        message = str(self).encode(errors="replace").decode()
        body = {"error": {"message": message, "type": kind, "param": None, "code": None}}
        return JSONResponse(body, self.status, {"Retry-After": "1"} if self.status == 429 else None)


def is_loopback(host: str | None) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host or "").is_loopback
    except ValueError:
        return False


def carries_key(value: str, key: str) -> bool:
    return hmac.compare_digest(value.removeprefix("Bearer ").encode("latin-1"), key.encode())


class Access:
    """Reads the whole body first, so that no handler can see more than the limit."""

    def __init__(self, app: ASGIApp, key: str | None) -> None:
        self.app, self.key = app, key

    def _admit(self, path: str, headers: Headers) -> None:
        host, origin = headers.get("host", ""), headers.get("origin")
        try:
            hostname, origin_host = urlsplit(f"//{host}").hostname, urlsplit(origin or f"//{host}").netloc
        except ValueError:
            raise Refusal(400, "The Host or Origin header is malformed.") from None
        # Without a key, another Host means that a web page has pointed its own name at this machine.
        if not self.key and not is_loopback(hostname):
            raise Refusal(403, "Without an API key, this server answers only to localhost.")
        if origin_host.lower() != host.lower():
            raise Refusal(403, "Requests from other web sites are refused.")
        offered = (headers.get(name, "") for name in ("x-askance-key", "authorization"))
        if self.key and path not in _OPEN_PATHS and not any(carries_key(value, self.key) for value in offered):
            raise Refusal(401, "The API key is missing or wrong. Send it as `Authorization: Bearer KEY`.")

    async def _body(self, headers: Headers, receive: Receive) -> bytes | None:
        """None if the client went away."""
        parts, length, more = [], 0, True
        while more:
            if max(length, int(headers.get("content-length", 0))) > MAX_BODY_BYTES:
                break
            message = await receive()
            if message["type"] == "http.disconnect":
                return None
            parts.append(message.get("body", b""))
            length, more = length + len(parts[-1]), message.get("more_body", False)
        if more or length > MAX_BODY_BYTES:
            raise Refusal(413, f"The request is larger than {MAX_BODY_BYTES // 10**6} MB.")
        return b"".join(parts)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self.app(scope, receive, send)
            return
        try:
            self._admit(scope["path"], Headers(scope=scope))
            body = await self._body(Headers(scope=scope), receive)
        except Refusal as refusal:
            await refusal.response()(scope, receive, send)
            return
        if body is None:
            return
        unread: list[Message] = [{"type": "http.request", "body": body}]

        async def replay() -> Message:
            return unread.pop() if unread else await receive()

        await self.app(scope, replay, send)
