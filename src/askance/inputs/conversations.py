"""The earlier turns of a conversation, as callers and tables give them."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from askance.errors import QuestionError
from askance.inputs.tables import Row

Turns = Sequence[Mapping[str, Any] | str]  # chat messages, or only their texts
SPEAKERS = ("user", "assistant")  # other roles, such as system, are no part of the conversation

_FORM = 'The earlier turns must be a list of texts, or of messages like {"role": "user", "content": "What is this?"}.'


def _text(turn: Any) -> str:
    if isinstance(turn, str):
        return turn
    content = turn.get("content") if turn["role"].lower() in SPEAKERS else None
    if isinstance(content, list):
        return "\n".join(part["text"] for part in content if "text" in part)
    return content or ""


def turn_texts(turns: Turns | None) -> tuple[str, ...]:
    """What the user and the assistant said, the oldest first."""
    if isinstance(turns, str | Mapping):
        raise QuestionError(_FORM)
    try:
        texts = [_text(turn).encode(errors="replace").decode().strip() for turn in turns or ()]
    except (AttributeError, KeyError, TypeError) as error:
        raise QuestionError(_FORM) from error
    return tuple(filter(None, texts))


def earlier_in(row: Row) -> tuple[str, ...]:
    """From its `earlier` column, which in CSV is JSON. One that holds no list means something else."""
    turns = row.get("earlier")
    if isinstance(turns, str) and turns.lstrip().startswith("["):
        try:
            turns = json.loads(turns)
        except (ValueError, RecursionError) as error:
            raise QuestionError(f"The column named earlier is not JSON. {_FORM}") from error
    return turn_texts(turns) if isinstance(turns, list) else ()
