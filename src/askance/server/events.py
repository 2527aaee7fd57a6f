"""Server-sent events: splitting a stream into them, and writing them."""

import json
import re
from collections.abc import AsyncIterator
from typing import Any

_BLANK_LINE = re.compile(rb"(?>\r\n|\n|\r){2}")
_LONGEST_BLANK_LINE = len(b"\r\n\r\n")
DONE = "[DONE]"


async def split_events(stream: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
    """Each event's own bytes, as soon as it is whole. Then whatever is left, if the stream ends in good order."""
    pending = bytearray()
    async for part in stream:
        searched = max(0, len(pending) - _LONGEST_BLANK_LINE)
        pending += part
        while end := _BLANK_LINE.search(pending, searched):
            yield bytes(pending[: end.end()])
            del pending[: end.end()]
            searched = 0
    if pending:
        yield bytes(pending)


def is_whole(event: bytes) -> bool:
    return bool(_BLANK_LINE.search(event, max(0, len(event) - _LONGEST_BLANK_LINE)))


def data_of(event: bytes) -> Any:
    """Its JSON value, DONE, or None."""
    data = b"\n".join(line.removeprefix(b"data:") for line in event.splitlines() if line.startswith(b"data:"))
    if data.strip() == DONE.encode():
        return DONE
    try:
        return json.loads(data)
    except ValueError, RecursionError:
        return None


def with_data(event: bytes, data: Any) -> bytes:
    """The same event, with its name and id, and other data."""
    others = [line + b"\n" for line in event.splitlines() if line and not line.startswith(b"data:")]
    return b"".join(others) + unnamed(data)


def unnamed(data: Any) -> bytes:
    return f"data: {DONE if data == DONE else json.dumps(data)}\n\n".encode()


def named(data: dict[str, Any]) -> bytes:
    return f"event: {data['type']}\n".encode() + unnamed(data)
