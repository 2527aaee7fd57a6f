"""Anthropic's Messages.

From Claude 5.1 on, a thinking block is signed together with everything before it, and a request is refused if any of
that has changed. So a note must not go where the model may think, and a warning must not stay before a thinking block.
"""

import re
import uuid
from typing import Any

from askance.guard import sentences
from askance.server import events
from askance.server.protocols import base
from askance.server.protocols.base import ChatProtocol, Json, StreamEditor
from askance.server.refusals import Refusal
from askance.server.turns import Message

_THINKING = ("thinking", "redacted_thinking")
_WITHOUT_PHOTOS = (*_THINKING, "server_tool_use", "web_search_tool_result", "search_result", "tool_reference")
_THINKS_UNASKED = re.compile(r"claude-[a-z]+-([5-9]|\d\d)\b")


def _with_blocks(message: Message, blocks: list[Json]) -> Message:
    for block in blocks:
        if block["type"] == "text":
            message.add_text(block["text"])
        elif block["type"] == "image":
            source = block["source"]
            message.add_image(f"data:,{source['data']}" if source["type"] == "base64" else source.get("url"))
        elif block["type"] == "tool_use":
            message.calls_a_tool = True
        elif block["type"] not in (*_WITHOUT_PHOTOS, "tool_result"):
            message.hidden = "other-media"
    return message


def _messages(given: Json) -> list[Message]:
    """A user's message carries the tools' results, before the user's own blocks."""
    blocks = base.parts_of(given["content"])
    results = [base.parts_of(block.get("content")) for block in blocks if block["type"] == "tool_result"]
    return [
        *(_with_blocks(Message("tool"), result) for result in results),
        _with_blocks(Message(given["role"]), blocks),
    ]


def _as_signed(message: Json) -> Json:
    blocks = base.parts_of(message["content"])
    signed = max((n for n, block in enumerate(blocks) if block["type"] in _THINKING), default=0)
    if not signed:
        return message
    original = [
        block | {"text": sentences.without_opening(block["text"])} if block["type"] == "text" else block
        for block in blocks[:signed]
    ]
    return message | {"content": [*original, *blocks[signed:]]}


class _Stream(StreamEditor):
    def edit(self, event: Any) -> bool:
        self.ended |= event["type"] in ("message_stop", "error")
        piece = event.get("content_block") or event.get("delta") or {}
        if piece.get("type") == "tool_use":
            self.opening = ""
        if not (self.opening and piece.get("type") in ("text", "text_delta") and piece["text"]):
            return False
        piece["text"] = self.opening + piece["text"]
        self.opening = ""
        return True

    def error(self, refusal: Refusal) -> bytes:
        return events.named({"type": "error", "error": {"type": "api_error", "message": str(refusal)}})


class Messages(ChatProtocol):
    name = "messages"

    def serves(self, path: str) -> bool:
        return path == "/v1/messages"

    def messages(self, request: Json) -> list[Message]:
        return [message for given in request["messages"] for message in _messages(given)]

    def forces_format(self, request: Json) -> bool:
        output_format = (request.get("output_config") or {}).get("format") or request.get("output_format")
        return bool(output_format) or base.forces_a_tool(request.get("tool_choice")) or base.is_constrained(request)

    def takes_a_note(self, request: Json) -> bool:
        thinking = request["thinking"].get("type") if isinstance(request.get("thinking"), dict) else None
        return thinking == "disabled" or not (thinking == "adaptive" or _THINKS_UNASKED.search(base.model_of(request)))

    def with_note(self, request: Json, note: str) -> Json:
        return request | {"messages": base.with_last_part(request["messages"], note)}

    def restored(self, request: Json) -> Json | None:
        messages = [_as_signed(message) for message in request["messages"]]
        return None if messages == request["messages"] else request | {"messages": messages}

    def open_reply(self, reply: Json, opening: str) -> bool:
        first = next((block for block in reply["content"] if block["type"] == "text"), None)
        if first is None or any(block["type"] == "tool_use" for block in reply["content"]):
            return False
        first["text"] = opening + first["text"]
        return True

    def stream_editor(self, opening: str) -> StreamEditor:
        return _Stream(opening)

    def own_reply(self, request: Json, text: str) -> Json:
        return {
            "id": f"msg_{uuid.uuid4().hex}",
            "type": "message",
            "role": "assistant",
            "model": base.model_of(request),
            "content": [{"type": "text", "text": text}],
            "stop_reason": "end_turn",
            "stop_sequence": None,
            "usage": {"input_tokens": 0, "output_tokens": 0},
        }

    def own_events(self, request: Json, text: str) -> list[bytes]:
        steps: dict[str, Json] = {
            "message_start": {"message": self.own_reply(request, text) | {"content": [], "stop_reason": None}},
            "content_block_start": {"index": 0, "content_block": {"type": "text", "text": ""}},
            "content_block_delta": {"index": 0, "delta": {"type": "text_delta", "text": text}},
            "content_block_stop": {"index": 0},
            "message_delta": {
                "delta": {"stop_reason": "end_turn", "stop_sequence": None},
                "usage": {"output_tokens": 0},
            },
            "message_stop": {},
        }
        return [events.named({"type": kind, **fields}) for kind, fields in steps.items()]
