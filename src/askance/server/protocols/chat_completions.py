"""OpenAI's Chat Completions."""

import time
import uuid
from typing import Any

from askance.server import events
from askance.server.protocols import base
from askance.server.protocols.base import ChatProtocol, Json, StreamEditor
from askance.server.refusals import Refusal
from askance.server.turns import Message

MAX_CHOICES = 128
_NO_USAGE = {"prompt_tokens": 0, "completion_tokens": 0, "total_tokens": 0}


def _calls_a_tool(message: Json) -> bool:
    return bool(message.get("tool_calls") or message.get("function_call"))


def _message(given: Json) -> Message:
    message = Message("tool" if given["role"] == "function" else given["role"], calls_a_tool=_calls_a_tool(given))
    for part in base.parts_of(given.get("content")):
        if part["type"] == "text":
            message.add_text(part["text"])
        elif part["type"] == "image_url":
            link = part["image_url"]
            message.add_image(link if isinstance(link, str) else link["url"])
        elif part["type"] not in ("refusal", "thinking"):
            message.hidden = "other-media"
    return message


def _open(message: Json, opening: str) -> bool:
    """Of a whole message or a delta. Some servers send white space before a tool call, and some a list of parts."""
    if isinstance(content := message.get("content"), str):
        holder, key = message, "content"
    else:
        holder, key = next((part for part in content or [] if part["type"] == "text"), {}), "text"
    if not holder.get(key, "").strip() or _calls_a_tool(message):
        return False
    holder[key] = opening + holder[key]
    return True


class _Stream(StreamEditor):
    def __init__(self, opening: str) -> None:
        super().__init__(opening)
        self._opened: set[int] = set()  # these are choices, by index
        self._calling: set[int] = set()
        self._finished: dict[int, bool] = {}

    def _edit_choice(self, index: int, delta: Json) -> bool:
        if _calls_a_tool(delta):
            self._calling.add(index)
        opened = index not in self._opened | self._calling and _open(delta, self.opening)
        if opened:
            self._opened.add(index)
        if index in self._opened and delta.get("annotations"):
            base.shift_annotations(delta["annotations"], self.opening)
            return True
        return opened

    def edit(self, event: Any) -> bool:
        if event == events.DONE or event.get("error"):
            self.ended = True
            return False
        changed = False
        for choice in event["choices"]:
            index = choice.get("index", 0)
            self._finished[index] = self._finished.get(index) or bool(choice.get("finish_reason"))
            self.ended = all(self._finished.values())  # not every server sends DONE
            changed |= bool(self.opening) and self._edit_choice(index, choice.get("delta") or {})
        return changed

    def error(self, refusal: Refusal) -> bytes:
        return events.unnamed(refusal.body())


def _choices(request: Json, **content: Any) -> list[Json]:
    count = int(request["n"]) if request.get("n") in range(1, MAX_CHOICES + 1) else 1
    return [{"index": index, "logprobs": None, **content} for index in range(count)]


def _heading(request: Json, kind: str) -> Json:
    name = f"chatcmpl-{uuid.uuid4().hex}"
    return {"id": name, "object": kind, "created": int(time.time()), "model": base.model_of(request)}


class ChatCompletions(ChatProtocol):
    name = "chat"

    def serves(self, path: str) -> bool:
        return path.endswith("/chat/completions")  # Azure's clients put a deployment before it

    def messages(self, request: Json) -> list[Message]:
        return [_message(message) for message in request["messages"]]

    def forces_format(self, request: Json) -> bool:
        return (
            (request.get("response_format") or {}).get("type", "text") != "text"
            or any(base.forces_a_tool(request.get(key)) for key in ("tool_choice", "function_call"))
            or set(request.get("modalities") or ["text"]) != {"text"}
            or base.is_constrained(request)
        )

    def is_stored(self, request: Json) -> bool:
        return bool(request.get("store"))

    def with_note(self, request: Json, note: str) -> Json:
        return request | {"messages": base.with_last_part(request["messages"], note)}

    def open_reply(self, reply: Json, opening: str) -> bool:
        opened = [choice["message"] for choice in reply["choices"] if _open(choice["message"], opening)]
        for message in opened:
            base.shift_annotations(message.get("annotations"), opening)
        return bool(opened)

    def stream_editor(self, opening: str) -> StreamEditor:
        return _Stream(opening)

    def own_reply(self, request: Json, text: str) -> Json:
        choices = _choices(request, message={"role": "assistant", "content": text}, finish_reason="stop")
        return _heading(request, "chat.completion") | {"choices": choices, "usage": _NO_USAGE}

    def own_events(self, request: Json, text: str) -> list[bytes]:
        chunks: list[Json] = [
            {"choices": _choices(request, delta={"role": "assistant", "content": text}, finish_reason=None)},
            {"choices": _choices(request, delta={}, finish_reason="stop")},
        ]
        if isinstance(options := request.get("stream_options"), dict) and options.get("include_usage"):
            chunks.append({"choices": [], "usage": _NO_USAGE})
        heading = _heading(request, "chat.completion.chunk")
        return [*(events.unnamed(heading | chunk) for chunk in chunks), events.unnamed(events.DONE)]
