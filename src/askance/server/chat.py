"""Reads and writes OpenAI's chat completion format."""

import base64
import json
import time
import uuid
from dataclasses import dataclass, field
from typing import Any

from starlette.responses import JSONResponse, Response

from askance.errors import PhotoError
from askance.inputs.photos import Photo
from askance.questions.words import MAX_QUESTION_LENGTH

MAX_PIXELS = 50_000_000
MAX_PHOTOS = 16


def uploaded_photo(encoded: str) -> Photo:
    """From base64 or a data URL. The text is never taken for a path or an address."""
    data = encoded.partition(",")[2] if encoded.startswith("data:") else encoded
    try:
        return Photo(base64.b64decode("".join(data.split()), validate=True), "The photo", MAX_PIXELS)
    except ValueError:
        raise PhotoError("The image must be base64 or a data: URL. Paths and web addresses are not read.") from None


def _parts(message: dict[str, Any]) -> list[dict[str, Any]]:
    content = message.get("content") or []
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


@dataclass
class Turn:
    question: str = ""
    images: list[str] = field(default_factory=list)
    unchecked: str = ""  # why the guard has nothing to say


def read_turn(body: Any) -> Turn:
    """The last user turn, with every photo in the conversation."""
    try:
        messages = body["messages"]
        parts = [part for message in messages for part in _parts(message)]
        links = [part["image_url"] for part in parts if part["type"] == "image_url"]
        images = list(dict.fromkeys(link if isinstance(link, str) else link["url"] for link in links))
        question = " ".join(part["text"] for part in _parts(messages[-1]) if part["type"] == "text").strip()
        reasons = {
            "no-photo": not images,
            "remote-image": not all(image.startswith("data:") for image in images),
            "no-question": messages[-1]["role"] != "user" or not question,
            # The thing may be in a video or a file, which the guard cannot see.
            "other-media": any(part["type"] not in ("text", "image_url", "refusal") for part in parts),
            "too-many-photos": len(images) > MAX_PHOTOS,
            "long-question": len(question) > MAX_QUESTION_LENGTH,
        }
    except (KeyError, IndexError, TypeError, AttributeError):
        return Turn(unchecked="unreadable-request")
    return Turn(question, images, next((reason for reason, applies in reasons.items() if applies), ""))


def wants_prose(body: dict[str, Any]) -> bool:
    """A caller that demands JSON or a tool call could not parse the guard's sentence."""
    return body.get("response_format") in (None, {"type": "text"}) and body.get("tool_choice") in (None, "auto", "none")


def with_hint(body: dict[str, Any], message: str) -> bytes:
    *earlier, last = body["messages"]
    note = f'(An automatic check doubts this question: "{message}" If that is right, say so instead of answering.)'
    hinted = last | {"content": [*_parts(last), {"type": "text", "text": note}]}
    return json.dumps(body | {"messages": [*earlier, hinted]}).encode()


def completion(body: dict[str, Any], text: str, headers: dict[str, str]) -> Response:
    model = str(body.get("model", "askance")).encode(errors="replace").decode()
    common = {"id": f"chatcmpl-{uuid.uuid4().hex}", "created": int(time.time()), "model": model}
    usage = {"prompt_tokens": 0, "completion_tokens": 0, "total_tokens": 0}
    count = body["n"] if body.get("n") in range(1, 129) else 1

    def choices(**content: Any) -> list[dict[str, Any]]:
        return [{"index": index, "logprobs": None, **content} for index in range(int(count))]

    message = {"role": "assistant", "content": text}
    if not body.get("stream"):
        whole = {"object": "chat.completion", "choices": choices(message=message, finish_reason="stop"), "usage": usage}
        return JSONResponse(common | whole, headers=headers)
    chunks: list[dict[str, Any]] = [
        {"choices": choices(delta=message, finish_reason=None)},
        {"choices": choices(delta={}, finish_reason="stop")},
    ]
    if isinstance(options := body.get("stream_options"), dict) and options.get("include_usage"):
        chunks.append({"choices": [], "usage": usage})
    events = [*(json.dumps(common | {"object": "chat.completion.chunk"} | chunk) for chunk in chunks), "[DONE]"]
    return Response("".join(f"data: {event}\n\n" for event in events), headers=headers, media_type="text/event-stream")
