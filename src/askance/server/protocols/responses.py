"""OpenAI's Responses API."""

import time
import uuid
from typing import Any

from askance.server import events
from askance.server.protocols import base
from askance.server.protocols.base import ChatProtocol, Json, StreamEditor
from askance.server.refusals import Refusal
from askance.server.turns import Message

# Items for the caller to act on, unlike a web search, which upstream runs itself.
_CALLS = ("function_call", "custom_tool_call", "computer_call", "shell_call", "local_shell_call", "apply_patch_call")
_WITHOUT_PHOTOS = ("reasoning", "web_search_call", "file_search_call", "mcp_list_tools")
_LAST_EVENTS = ("response.completed", "response.incomplete", "response.failed", "error")


def _with_parts(message: Message, content: Any) -> Message:
    for part in [content] if isinstance(content, dict) else base.parts_of(content):
        if part["type"] in ("text", "input_text", "output_text"):
            message.add_text(part["text"])
        elif part["type"] in ("input_image", "computer_screenshot"):
            message.add_image(part.get("image_url"))
        elif part["type"] != "refusal":
            message.hidden = "other-media"
    return message


def _message(item: Json) -> Message:
    kind = item.get("type") or "item_reference"
    if "role" in item:
        return _with_parts(Message(item["role"]), item["content"])
    if kind in _CALLS:
        return Message("assistant", calls_a_tool=True)
    if kind in ("function_call_output", "custom_tool_call_output", "computer_call_output"):
        return _with_parts(Message("tool"), item["output"])
    if kind in _WITHOUT_PHOTOS:
        return Message(kind)
    return Message(kind, hidden="stored-conversation" if kind in ("item_reference", "compaction") else "other-media")


def _items(request: Json) -> list[Json]:
    given = request.get("input") or []
    return [{"role": "user", "content": given}] if isinstance(given, str) else given


def _is_answer(item: Json) -> bool:
    """Apps may hide commentary."""
    return item["type"] == "message" and item.get("phase") != "commentary"


def _open_part(part: Json, opening: str) -> None:
    part["text"] = opening + part["text"]
    base.shift_annotations(part.get("annotations"), opening)


def _open_response(response: Json, opening: str) -> bool:
    parts = [part for item in response["output"] if _is_answer(item) for part in item["content"]]
    first = next((part for part in parts if part["type"] == "output_text" and part["text"]), None)
    if first:
        _open_part(first, opening)
        if response.get("output_text"):  # the client works this out, but some servers send it
            response["output_text"] = opening + response["output_text"]
    return first is not None


class _Stream(StreamEditor):
    """The text comes as deltas, then again in each event that closes something around it."""

    def __init__(self, opening: str) -> None:
        super().__init__(opening)
        self._sequence_number = -1
        self._calling = False
        self._commentary: set[int] = set()
        self._opened: tuple[int, int] | None = None  # the output's index, and the content's

    def _edit_opened(self, event: Json, output: int, content: int) -> bool:
        kind = event["type"].removeprefix("response.")
        in_part = (event.get("output_index"), event.get("content_index")) == (output, content)
        if in_part and kind == "output_text.done":
            _open_part(event, self.opening)
        elif in_part and kind == "content_part.done":
            _open_part(event["part"], self.opening)
        elif in_part and kind == "output_text.annotation.added":
            base.shift_annotations([event["annotation"]], self.opening)
        elif kind == "output_item.done" and event["output_index"] == output:
            _open_part(event["item"]["content"][content], self.opening)
        else:
            return self.ended and _open_response(event["response"], self.opening)
        return True

    def edit(self, event: Any) -> bool:
        self._sequence_number = event.get("sequence_number", self._sequence_number + 1)
        self.ended |= event["type"] in _LAST_EVENTS
        if not self.opening:
            return False
        if self._opened:
            return self._edit_opened(event, *self._opened)
        if event["type"] == "response.output_item.added":
            self._calling |= event["item"]["type"] in _CALLS
            if not _is_answer(event["item"]):
                self._commentary.add(event["output_index"])
        if self._calling:
            return False
        if event["type"] == "response.output_text.delta" and event["output_index"] not in self._commentary:
            event["delta"] = self.opening + event["delta"]
            self._opened = (event["output_index"], event["content_index"])
            return True
        return self.ended and _open_response(event["response"], self.opening)

    def error(self, refusal: Refusal) -> bytes:
        """With `error` inside it too, since that is what makes OpenAI's client raise."""
        body = refusal.body()
        fields = {"code": "server_error", "message": body["error"]["message"], "param": None}
        return events.named(body | fields | {"sequence_number": self._sequence_number + 1})


class Responses(ChatProtocol):
    name = "responses"

    def serves(self, path: str) -> bool:
        return path == "/v1/responses"

    def messages(self, request: Json) -> list[Message]:
        if any(request.get(key) for key in ("previous_response_id", "conversation", "prompt")):
            return [Message("upstream", hidden="stored-conversation")]
        messages = [_message(item) for item in _items(request)]
        for message, following in zip(messages, messages[1:], strict=False):
            message.calls_a_tool |= following.calls_a_tool  # words before a call are an item of their own
        return messages

    def forces_format(self, request: Json) -> bool:
        text_format = (request.get("text") or {}).get("format") or {}
        return (
            text_format.get("type", "text") != "text"
            or base.forces_a_tool(request.get("tool_choice"))
            or base.is_constrained(request)
        )

    def is_stored(self, request: Json) -> bool:
        return request.get("store") is not False or bool(request.get("background"))

    def with_note(self, request: Json, note: str) -> Json:
        return request | {"input": base.with_last_part(_items(request), note, "input_text")}

    def open_reply(self, reply: Json, opening: str) -> bool:
        return not any(item["type"] in _CALLS for item in reply["output"]) and _open_response(reply, opening)

    def stream_editor(self, opening: str) -> StreamEditor:
        return _Stream(opening)

    def own_reply(self, request: Json, text: str) -> Json:
        part = {"type": "output_text", "text": text, "annotations": []}
        item = {"id": f"msg_{uuid.uuid4().hex}", "type": "message", "role": "assistant", "status": "completed"}
        return {
            "id": f"resp_{uuid.uuid4().hex}",
            "object": "response",
            "created_at": int(time.time()),
            "status": "completed",
            "model": base.model_of(request),
            "output": [item | {"content": [part]}],
            "parallel_tool_calls": request.get("parallel_tool_calls", True),
            "tool_choice": request.get("tool_choice", "auto"),
            "tools": request.get("tools", []),
            "usage": {
                "input_tokens": 0,
                "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
                "output_tokens": 0,
                "output_tokens_details": {"reasoning_tokens": 0},
                "total_tokens": 0,
            },
        }

    def own_events(self, request: Json, text: str) -> list[bytes]:
        response = self.own_reply(request, text)
        (item,) = response["output"]
        (part,) = item["content"]
        place = {"item_id": item["id"], "output_index": 0, "content_index": 0}
        begun: Json = response | {"status": "in_progress", "output": [], "usage": None}
        steps = {
            "created": {"response": begun},
            "in_progress": {"response": begun},
            "output_item.added": {"output_index": 0, "item": item | {"status": "in_progress", "content": []}},
            "content_part.added": place | {"part": part | {"text": ""}},
            "output_text.delta": place | {"delta": text, "logprobs": []},
            "output_text.done": place | {"text": text, "logprobs": []},
            "content_part.done": place | {"part": part},
            "output_item.done": {"output_index": 0, "item": item},
            "completed": {"response": response},
        }
        return [
            events.named({"type": f"response.{kind}", "sequence_number": number, **fields})
            for number, (kind, fields) in enumerate(steps.items())
        ]
