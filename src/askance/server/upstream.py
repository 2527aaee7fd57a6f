"""Sends a client's request on to the upstream endpoint."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from urllib.parse import urlsplit

import httpx
from starlette.requests import Request

from askance.errors import AskanceError
from askance.server.access import KEY_HEADERS, carries_key
from askance.server.bodies import Body
from askance.server.refusals import Refusal

TIMEOUT = httpx.Timeout(600, connect=10)  # seconds; as long as the official clients wait
IDLE_CONNECTIONS = 16

# These describe one connection, not the message.
HOP_BY_HOP = frozenset(
    b"connection keep-alive proxy-authenticate proxy-authorization te trailer transfer-encoding upgrade".split()
)
# Cookies on localhost belong to other programs.
_NOT_SENT = HOP_BY_HOP | frozenset(b"expect host cookie origin referer".split())


def _key_headers(request: Request) -> list[str]:
    """Those that the client used, or else its protocol's usual one."""
    for_anthropic = "anthropic-version" in request.headers or request.scope["path"].startswith("/v1/messages")
    usual = "x-api-key" if for_anthropic else "authorization"
    return [name for name in KEY_HEADERS if name in request.headers] or [usual]


class Upstream:
    def __init__(self, url: str, own_key: str | None, upstream_key: str | None) -> None:
        self._url = urlsplit(url)
        if self._url.scheme not in ("http", "https") or not self._url.hostname:
            raise AskanceError(f"--upstream takes a base URL such as http://localhost:8000/v1, not {url}.")
        self._own_key = own_key
        self._upstream_key = upstream_key
        # One connection for each waiting client: a limit here would refuse some of them.
        limits = httpx.Limits(max_connections=None, max_keepalive_connections=IDLE_CONNECTIONS)
        self.client = httpx.AsyncClient(limits=limits)

    def _address(self, request: Request) -> str:
        """The base URL's own query, such as Azure's `api-version`, stays unless the client gives the same name."""
        path = request.scope["raw_path"].decode("latin-1").removeprefix("/v1")
        if not path.startswith("/") or {".", ".."} & set(request.scope["path"].replace("\\", "/").split("/")):
            raise Refusal(404, "There is nothing at this path.")
        own = [pair for pair in self._url.query.split("&") if pair.partition("=")[0] not in request.query_params]
        query = "&".join(filter(None, [*own, request.scope["query_string"].decode("latin-1")]))
        return self._url._replace(path=self._url.path.rstrip("/") + path, query=query, fragment="").geturl()

    def _is_sent(self, name: bytes, value: bytes) -> bool:
        if name in _NOT_SENT or name.startswith(b"x-askance-"):
            return False
        return not (
            self._own_key and name.decode() in KEY_HEADERS and carries_key(value.decode("latin-1"), self._own_key)
        )

    def _headers(self, request: Request) -> httpx.Headers:
        headers = httpx.Headers([(name, value) for name, value in request.headers.raw if self._is_sent(name, value)])
        headers["accept-encoding"] = "identity"
        if self._upstream_key:
            for name in _key_headers(request):
                headers[name] = f"Bearer {self._upstream_key}" if name == "authorization" else self._upstream_key
        return headers

    async def _send(self, request: httpx.Request) -> httpx.Response | Refusal:
        try:
            return await self.client.send(request, stream=True)
        except httpx.HTTPError as error:
            return Refusal(502, f"The upstream endpoint did not answer ({type(error).__name__}).")

    @asynccontextmanager
    async def calling(self, request: Request, body: Body) -> AsyncIterator[asyncio.Task[httpx.Response | Refusal]]:
        """Starts the call at once. Leaving the block cancels it, or closes its reply."""
        headers = self._headers(request)
        if body.held and not body.overflow:
            headers["content-length"] = str(len(body.held))
        # Built here, not by the client, which would add cookies from other callers' replies.
        sent = httpx.Request(
            request.method,
            self._address(request),
            headers=headers,
            content=body.parts() if body.held or body.overflow else None,
            extensions={"timeout": TIMEOUT.as_dict()},
        )
        call = asyncio.create_task(self._send(sent))
        try:
            yield call
        finally:
            call.cancel()
            (reply,) = await asyncio.gather(call, return_exceptions=True)
            if isinstance(reply, httpx.Response):
                await asyncio.shield(reply.aclose())
