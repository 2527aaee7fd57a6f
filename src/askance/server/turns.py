"""A conversation in no protocol's own terms, and what the guard is to check in it."""

from dataclasses import dataclass, field
from typing import Literal

from askance.inputs.conversations import SPEAKERS, turn_texts
from askance.models.reader import recent
from askance.questions.words import MAX_QUESTION_LENGTH

MAX_PHOTOS = 16

# Why the server cannot see all that the model will. The thing asked about may be in there.
Hidden = Literal["stored-conversation", "remote-image", "other-media"]


@dataclass
class Message:
    role: str  # user, assistant or tool. Any other, such as system, is no part of a turn
    text: str = ""
    images: list[str] = field(default_factory=list)  # as data: URLs
    calls_a_tool: bool = False
    hidden: Hidden | None = None

    def add_text(self, text: str) -> None:
        self.text = f"{self.text}\n{text.strip()}".strip()

    def add_image(self, url: str | None) -> None:
        """None stands for a file that upstream holds."""
        if url and url.startswith("data:"):
            self.images.append(url)
        else:
            self.hidden = "remote-image"

    @property
    def is_an_answer(self) -> bool:
        return self.role == "assistant" and not self.calls_a_tool


@dataclass
class Turn:
    question: str = ""
    images: list[str] = field(default_factory=list)  # every photo in the conversation, oldest first
    new_images: list[str] = field(default_factory=list)  # those that no answer has yet followed
    earlier: list[Message] = field(default_factory=list)  # before the question
    later: list[Message] = field(default_factory=list)  # after it: its photo, or a tool loop
    unchecked: str = ""  # why the question cannot be checked

    @property
    def earlier_texts(self) -> tuple[str, ...]:
        return turn_texts(recent([one.text for one in self.earlier if one.role in SPEAKERS and one.text]))

    @property
    def in_a_tool_loop(self) -> bool:
        return any(message.role in ("assistant", "tool") for message in self.later)


def _images(messages: list[Message]) -> list[str]:
    return list(dict.fromkeys(image for message in messages for image in message.images))


def read_turn(messages: list[Message]) -> Turn:
    """The question is the user's last text since the last answer, so its photo may follow it."""
    start = max((n + 1 for n, message in enumerate(messages) if message.is_an_answer), default=0)
    answered = set(_images(messages[:start]))
    turn = Turn(images=_images(messages))
    turn.new_images = [image for image in turn.images if image not in answered]
    asked = [n for n in range(start, len(messages)) if messages[n].role == "user" and messages[n].text]
    if asked:
        turn.earlier = messages[: asked[-1]]
        turn.later = messages[asked[-1] + 1 :]
        # A tool's result brings nothing new to check, unless it brings a photo.
        if not turn.in_a_tool_loop or _images(turn.later):
            turn.question = messages[asked[-1]].text
    turn.unchecked = _why_unchecked(turn, [message.hidden for message in messages if message.hidden])
    return turn


def _why_unchecked(turn: Turn, hidden: list[Hidden]) -> str:
    if not turn.images and set(hidden) <= {"other-media"}:
        return "no-photo"
    if hidden:
        return hidden[0]
    if len(turn.images) > MAX_PHOTOS:
        return "too-many-photos"
    if not turn.question:
        return "no-question"
    return "long-question" if len(turn.question) > MAX_QUESTION_LENGTH else ""
