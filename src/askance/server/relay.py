"""Passes upstream's reply to the client: byte for byte, unless a sentence is to open it."""

import json
from collections.abc import AsyncIterator
from contextlib import suppress

import httpx
from starlette.responses import Response
from starlette.types import Send

from askance.server import events
from askance.server.protocols.base import MALFORMED, ChatProtocol, StreamEditor
from askance.server.refusals import Refusal
from askance.server.upstream import HOP_BY_HOP

_NOT_RETURNED = HOP_BY_HOP | frozenset(b"set-cookie date server".split())
_OURS_ALONE = (b"x-askance-", b"access-control-")
_OF_THE_ENCODED_BODY = (b"content-length", b"content-encoding")
_BROKE_OFF = Refusal(502, "The upstream endpoint broke off its reply.")

RawHeaders = list[tuple[bytes, bytes]]


def _headers(reply: httpx.Response, dropped: tuple[bytes, ...] = ()) -> RawHeaders:
    return [
        (name.lower(), value)
        for name, value in reply.headers.raw
        if name.lower() not in _NOT_RETURNED and not name.lower().startswith(_OURS_ALONE + dropped)
    ]


async def _edited_events(reply: httpx.Response, editor: StreamEditor) -> AsyncIterator[bytes]:
    with suppress(httpx.HTTPError):
        async for event in events.split_events(reply.aiter_bytes()):
            data = events.data_of(event)
            with suppress(*MALFORMED):
                if editor.edit(data):
                    event = events.with_data(event, data)
            if events.is_whole(event) or editor.ended:
                yield event
    if not editor.ended:
        yield editor.error(_BROKE_OFF)  # or half an answer would pass for a whole one


async def _other_events(reply: httpx.Response) -> AsyncIterator[bytes]:
    try:
        async for part in reply.aiter_bytes():
            yield part
    except httpx.HTTPError:
        yield b"\n\n" + events.unnamed(_BROKE_OFF.body())


def _opened(body: bytes, protocol: ChatProtocol, opening: str) -> bytes:
    with suppress(*MALFORMED):
        if protocol.open_reply(content := json.loads(body), opening):
            return json.dumps(content).encode()
    return body


class Relay:
    """Answers one client. `added` are askance's own headers."""

    def __init__(self, send: Send, added: dict[str, str]) -> None:
        self._send = send
        self._added = [(name.encode(), value.encode()) for name, value in added.items()]

    async def _start(self, status: int, headers: RawHeaders) -> None:
        await self._send({"type": "http.response.start", "status": status, "headers": headers + self._added})

    async def own(self, response: Response) -> None:
        await self._start(response.status_code, response.raw_headers)
        await self._send({"type": "http.response.body", "body": response.body})

    async def _stream(self, status: int, headers: RawHeaders, parts: AsyncIterator[bytes]) -> None:
        await self._start(status, headers)
        # A body that is left unfinished drops the connection, which is how HTTP says that it was cut short.
        with suppress(httpx.HTTPError):
            async for part in parts:
                await self._send({"type": "http.response.body", "body": part, "more_body": True})
            await self._send({"type": "http.response.body"})

    async def _whole(self, reply: httpx.Response, protocol: ChatProtocol, opening: str) -> None:
        try:
            body = await reply.aread()
        except httpx.HTTPError:
            await self.own(_BROKE_OFF.response())
            return
        response = Response(_opened(body, protocol, opening) if opening else body, reply.status_code)
        response.raw_headers += _headers(reply, _OF_THE_ENCODED_BODY)
        await self.own(response)

    async def pass_on(
        self, reply: httpx.Response | Refusal, protocol: ChatProtocol | None = None, opening: str = ""
    ) -> None:
        if isinstance(reply, Refusal):
            await self.own(reply.response())
        elif "text/event-stream" in reply.headers.get("content-type", ""):
            editor = protocol.stream_editor(opening) if protocol and reply.is_success else None
            parts = _edited_events(reply, editor) if editor else _other_events(reply)
            await self._stream(reply.status_code, _headers(reply, _OF_THE_ENCODED_BODY), parts)
        elif protocol:
            await self._whole(reply, protocol, opening if reply.is_success else "")
        else:
            await self._stream(reply.status_code, _headers(reply), reply.aiter_raw())
