"""Who may call the server, and with how large a request."""

import hmac
import ipaddress
from collections.abc import Sequence
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Receive, Scope, Send

from askance.errors import AskanceError
from askance.server.bodies import Body
from askance.server.refusals import Refusal

KEY_HEADERS = ("authorization", "x-api-key", "api-key")  # where OpenAI's, Anthropic's and Azure's clients put a key
PROXY_PREFIX = "/v1/"
# Nothing private is behind these, and the page must load before it can ask for the key.
_OPEN_PATHS = frozenset(("/", "/page.js", "/page.css", "/health"))


def is_loopback(host: str | None) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host or "").is_loopback
    except ValueError:
        return False


def carries_key(value: str, key: str) -> bool:
    scheme, _, token = value.partition(" ")
    offered = token.strip() if scheme.lower() == "bearer" else value
    return hmac.compare_digest(offered.encode("latin-1"), key.encode())


def checked_origin(given: str) -> str:
    """As a browser sends it. `null` and `*` would let any web site in."""
    origin = given.strip().rstrip("/").lower()
    scheme, _, host = origin.partition("://")
    if not scheme or not host or set("/*?#") & set(host):
        raise AskanceError(f"--allow-origin takes one origin, such as http://localhost:3000, not {given}.")
    return origin


class Access:
    def __init__(self, app: ASGIApp, key: str | None, origins: Sequence[str]) -> None:
        self._app = app
        self._key = key
        self._origins = origins
        self._across_origins = CORSMiddleware(
            self._serve, allow_origins=origins, allow_methods=["*"], allow_headers=["*"], expose_headers=["*"]
        )

    def _admit(self, path: str, headers: Headers) -> None:
        host = headers.get("host", "")
        origin = headers.get("origin")
        try:
            hostname = urlsplit(f"//{host}").hostname
            same_site = not origin or urlsplit(origin).netloc.lower() == host.lower()
        except ValueError:
            raise Refusal(400, "The Host or Origin header is malformed.") from None
        # Without a key, another Host means that a web page has pointed its own name at this machine.
        if not self._key and not is_loopback(hostname):
            raise Refusal(403, "Without an API key, this server answers only to localhost.")
        if not same_site and origin not in self._origins:
            raise Refusal(403, "Requests from other web sites are refused. --allow-origin admits one.")
        offered = (headers.get(name, "") for name in ("x-askance-key", *KEY_HEADERS))
        if self._key and path not in _OPEN_PATHS and not any(carries_key(value, self._key) for value in offered):
            raise Refusal(401, "The API key is missing or wrong. Send it as `Authorization: Bearer KEY`.")

    async def _serve(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            self._admit(scope["path"], Headers(scope=scope))
            if scope["path"].startswith(PROXY_PREFIX):  # it streams what it cannot hold
                await self._app(scope, receive, send)
                return
            with Body(scope, receive) as body:
                await body.hold()
                body.require_whole()
                await self._app(scope, body.replay(), send)
        except Refusal as refusal:
            await refusal.response()(scope, receive, send)
        except ClientDisconnect:
            pass

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
        elif Headers(scope=scope).get("origin") in self._origins:
            await self._across_origins(scope, receive, send)
        else:
            await self._serve(scope, receive, send)
