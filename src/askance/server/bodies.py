"""Request bodies: held in memory up to a limit, and streamed beyond it."""

import asyncio
from collections.abc import AsyncIterator, Coroutine
from contextlib import suppress
from typing import Any, Literal

from starlette.datastructures import Headers
from starlette.requests import ClientDisconnect
from starlette.types import Message, Receive, Scope

from askance.server.refusals import QueueFull, Refusal

MAX_BODY_BYTES = 32_000_000
MAX_HELD_BYTES = 256_000_000  # by all requests together


class Body:
    """One request's body. Used in a `with` block, which gives its share of the memory back."""

    held_by_all = 0

    def __init__(self, scope: Scope, receive: Receive) -> None:
        self._receive = receive
        self._declared = int(Headers(scope=scope).get("content-length", 0))
        self._share = 0
        self._ended = asyncio.Event()
        self._needed_for = {"checking", "sending"}
        self.held = b""
        self.overflow: Literal["large-request", "busy"] | None = None  # why it is not held whole

    def __enter__(self) -> Body:
        return self

    def __exit__(self, *_: object) -> None:
        self._release()

    def _release(self) -> None:
        Body.held_by_all -= self._share
        self._share = 0
        self.held = b""

    def done_with(self, use: Literal["checking", "sending"]) -> None:
        """A model may take minutes to reply, so the memory goes back as soon as neither use needs it."""
        self._needed_for.discard(use)
        if not self._needed_for:
            self._release()

    async def _next_part(self) -> bytes:
        message = await self._receive()
        if message["type"] == "http.disconnect":
            raise ClientDisconnect
        if not message.get("more_body"):
            self._ended.set()
        return message.get("body", b"")

    async def hold(self) -> None:
        """Memory is counted as it arrives, so that a client cannot take it all by declaring a length."""
        parts = []
        while not self._ended.is_set() and not self.overflow:
            parts.append(await self._next_part())
            self._share += len(parts[-1])
            Body.held_by_all += len(parts[-1])
            if max(self._share, self._declared) > MAX_BODY_BYTES:
                self.overflow = "large-request"
            elif Body.held_by_all > MAX_HELD_BYTES and not self._ended.is_set():
                self.overflow = "busy"
        self.held = b"".join(parts)

    def require_whole(self) -> None:
        if self.overflow == "busy":
            raise QueueFull
        if self.overflow:
            raise Refusal(413, f"The request is larger than {MAX_BODY_BYTES // 10**6} MB.")

    async def parts(self) -> AsyncIterator[bytes]:
        """What is held, then the rest as it arrives."""
        yield self.held
        self.done_with("sending")
        while not self._ended.is_set():
            yield await self._next_part()

    def replay(self) -> Receive:
        """For an application that reads the held body itself."""
        unread: list[Message] = [{"type": "http.request", "body": self.held}]

        async def receive() -> Message:
            return unread.pop() if unread else await self._receive()

        return receive

    async def _disconnection(self) -> None:
        await self._ended.wait()  # until then, whoever reads the body notices
        while (await self._receive())["type"] != "http.disconnect":
            pass

    async def while_connected(self, work: Coroutine[Any, Any, None]) -> None:
        """Does the work, and cancels it if the client leaves."""
        working = asyncio.create_task(work)
        watching = asyncio.create_task(self._disconnection())
        try:
            await asyncio.wait((working, watching), return_when=asyncio.FIRST_COMPLETED)
        finally:
            watching.cancel()
            working.cancel()
            await asyncio.wait((working, watching))
        if not working.cancelled():
            with suppress(ClientDisconnect):
                working.result()
