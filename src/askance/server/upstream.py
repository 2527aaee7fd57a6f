"""Passes a request to the upstream endpoint, and its reply back, byte for byte."""

import asyncio
from collections.abc import Coroutine
from typing import Any
from urllib.parse import urlsplit

import httpx
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from askance.errors import AskanceError
from askance.server.access import Refusal, carries_key

# These describe one connection, not the message. Cookies on localhost belong to other programs.
_NOT_FORWARDED = frozenset(
    b"connection keep-alive proxy-authenticate proxy-authorization te trailer transfer-encoding upgrade expect host "
    b"content-length cookie set-cookie origin referer date server x-askance-key x-askance-verdict".split()
)


async def unless_disconnected(receive: Receive, work: Coroutine[Any, Any, Any]) -> Any:
    """The work's result, or None if the client left first, which cancels it."""

    async def disconnection() -> None:
        while (await receive())["type"] != "http.disconnect":
            pass

    working, watching = asyncio.create_task(work), asyncio.create_task(disconnection())
    try:
        await asyncio.wait((working, watching), return_when=asyncio.FIRST_COMPLETED)
    finally:
        watching.cancel()
        working.cancel()
        await asyncio.wait((working, watching))
    return None if working.cancelled() else working.result()


class _Relay(Response):
    def __init__(self, client: httpx.AsyncClient, request: httpx.Request, added: dict[str, str]) -> None:
        super().__init__()
        self._client, self._request, self._added = client, request, added

    async def _pass_on(self, reply: httpx.Response, send: Send) -> None:
        headers = [(name, value) for name, value in reply.headers.raw if name.lower() not in _NOT_FORWARDED]
        headers += [(name.encode(), value.encode()) for name, value in self._added.items()]
        start = {"type": "http.response.start", "status": reply.status_code, "headers": headers}
        if "text/event-stream" not in reply.headers.get("content-type", ""):
            body = b"".join([part async for part in reply.aiter_raw()])
            await send(start | {"headers": [*headers, (b"content-length", b"%d" % len(body))]})
            await send({"type": "http.response.body", "body": body})
            return
        await send(start)
        last = b""
        try:
            async for part in reply.aiter_raw():
                await send({"type": "http.response.body", "body": part, "more_body": True})
        except httpx.HTTPError:
            # Without this, half an answer would pass for a whole one.
            last = b"\n\ndata: %s\n\n" % Refusal(502, "The upstream endpoint broke off its reply.").response().body
        await send({"type": "http.response.body", "body": last})

    async def _relay(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            reply = await self._client.send(self._request, stream=True)
            try:
                await self._pass_on(reply, send)
            finally:
                await asyncio.shield(reply.aclose())
        except httpx.HTTPError as error:
            status = 429 if isinstance(error, httpx.PoolTimeout) else 502
            failure = Refusal(status, f"The upstream endpoint did not answer ({type(error).__name__}).").response()
            failure.headers.update(self._added)
            await failure(scope, receive, send)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await unless_disconnected(receive, self._relay(scope, receive, send))


class Upstream:
    def __init__(self, url: str, own_key: str | None, upstream_key: str | None) -> None:
        if urlsplit(url).scheme not in ("http", "https") or not urlsplit(url).hostname:
            raise AskanceError(f"--upstream takes a base URL such as http://localhost:8000/v1, not {url}.")
        self._url, self._own_key, self._upstream_key = url.rstrip("/"), own_key, upstream_key
        limits = httpx.Limits(max_connections=512, max_keepalive_connections=16)
        self.client = httpx.AsyncClient(timeout=httpx.Timeout(600, connect=10, pool=1), limits=limits)

    def relay(self, request: Request, body: bytes, added: dict[str, str]) -> Response:
        path = request.scope["raw_path"].decode("latin-1").removeprefix("/v1")
        if not path.startswith("/") or {".", ".."} & set(request.scope["path"].replace("\\", "/").split("/")):
            raise Refusal(404, "There is nothing at this path.")
        headers = httpx.Headers([(name, value) for name, value in request.headers.raw if name not in _NOT_FORWARDED])
        if self._own_key and carries_key(request.headers.get("authorization", ""), self._own_key):
            del headers["authorization"]
        if self._upstream_key:
            headers["authorization"] = f"Bearer {self._upstream_key}"
        headers["accept-encoding"] = "identity"
        query = request.scope["query_string"].decode("latin-1")
        url = self._url + path + (f"?{query}" if query else "")
        # Built here, not by the client, which would add cookies from other callers' replies.
        timeout = {"timeout": self.client.timeout.as_dict()}
        return _Relay(
            self.client, httpx.Request(request.method, url, headers=headers, content=body, extensions=timeout), added
        )
