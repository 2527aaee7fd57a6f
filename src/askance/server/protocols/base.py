"""What a chat protocol must do: read a turn, add a note, add to a reply, and write a reply of its own."""

from abc import ABC, abstractmethod
from typing import Any

from askance.server.refusals import Refusal
from askance.server.turns import Message

Json = dict[str, Any]
# What reading JSON of another shape raises. Such a request or reply is passed on as it is.
MALFORMED = (KeyError, IndexError, TypeError, AttributeError, ValueError, RecursionError)

# How vLLM, SGLang, llama.cpp, Ollama and NVIDIA's servers constrain a reply, besides keys that start with `guided_`.
_CONSTRAINTS = ("structured_outputs", "structural_tag", "json_schema", "grammar", "regex", "ebnf", "format")


class StreamEditor(ABC):
    """Follows one streamed reply, and puts `opening` before its first text."""

    def __init__(self, opening: str) -> None:
        self.opening = opening
        self.ended = False

    @abstractmethod
    def edit(self, event: Any) -> bool:
        """Changes an event's data in place, and says whether it did."""

    @abstractmethod
    def error(self, refusal: Refusal) -> bytes:
        """The event that ends a stream which was cut short."""


class ChatProtocol(ABC):
    name: str

    @abstractmethod
    def serves(self, path: str) -> bool: ...

    @abstractmethod
    def messages(self, request: Json) -> list[Message]: ...

    @abstractmethod
    def forces_format(self, request: Json) -> bool:
        """Whether the caller expects anything but prose."""

    def is_stored(self, request: Json) -> bool:
        """Whether the caller may later name the reply to upstream by its id."""
        return False

    def takes_a_note(self, request: Json) -> bool:
        """Whether upstream will accept this history when it comes back without the note."""
        return True

    @abstractmethod
    def with_note(self, request: Json, note: str) -> Json: ...

    def restored(self, request: Json) -> Json | None:
        """The request without an earlier warning, where upstream would refuse it with one."""
        return None

    @abstractmethod
    def open_reply(self, reply: Json, opening: str) -> bool:
        """Puts `opening` before the text of a reply that is prose, and says whether it did."""

    @abstractmethod
    def stream_editor(self, opening: str) -> StreamEditor: ...

    @abstractmethod
    def own_reply(self, request: Json, text: str) -> Json: ...

    @abstractmethod
    def own_events(self, request: Json, text: str) -> list[bytes]: ...


def is_constrained(request: Json) -> bool:
    options = request | (request.get("nvext") or {})
    return any(value for key, value in options.items() if key in _CONSTRAINTS or key.startswith("guided_"))


def forces_a_tool(choice: Any) -> bool:
    """Of a `tool_choice` in any protocol."""
    if isinstance(choice, dict):
        choice = choice.get("allowed_tools", choice).get("mode", choice.get("type", "function"))
    return choice not in (None, "auto", "none")


def parts_of(content: Any, text_type: str = "text") -> list[Json]:
    return [{"type": text_type, "text": content}] if isinstance(content, str) else content or []


def with_last_part(messages: list[Json], note: str, text_type: str = "text") -> list[Json]:
    """The note ends the user's last message. Every other part is left as it is, cache markers included."""
    last = max(n for n, message in enumerate(messages) if message.get("role") == "user")
    content = [*parts_of(messages[last]["content"], text_type), {"type": text_type, "text": note}]
    return [*messages[:last], messages[last] | {"content": content}, *messages[last + 1 :]]


def shift_annotations(annotations: list[Json] | None, opening: str) -> None:
    """Keeps citations pointing at their own words."""
    for annotation in annotations or []:
        place = annotation.get("url_citation", annotation)
        for key in ("start_index", "end_index", "index"):
            if key in place:
                place[key] += len(opening)


def model_of(request: Json) -> str:
    return str(request.get("model", "askance"))
