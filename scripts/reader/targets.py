"""Turns a marked message into the network's inputs, and the class that each of its words should get."""

from bisect import bisect_right
from itertools import accumulate
from typing import NamedTuple

from askance.models.reader import CLASSES, WINDOW, Inputs, framed, tokenize
from scripts.reader.markup import Marked
from scripts.reader.variation import THINGS

IGNORED = -100  # PyTorch's
WORD_HEADS = tuple(name for name in CLASSES if name != "kind")


class Example(NamedTuple):
    inputs: Inputs
    kinds: list[bool]  # those that it may be of
    classes: list[list[int]]  # (tokens, WORD_HEADS)


def _count(message: Marked, place: int, thing: int | None) -> int | None:
    """How many things lie from the piece at `place` to that one; negative where it comes before."""
    if thing is None:
        return None
    between = message.pieces[min(place, thing) : max(place, thing) + 1]
    return sum(piece.role in THINGS for piece in between) * (1 if thing > place else -1)


def _classes(message: Marked, place: int, continues: bool) -> list[int]:
    piece = message.pieces[place]
    values = {
        "role": "thing" if piece.role in THINGS else piece.role,
        "continues": continues if piece.role else None,
        "status": piece.role,
        "subject": _count(message, place, piece.subject),
        "other": _count(message, place, piece.other),
    }
    return [CLASSES[head].index(values[head]) if values[head] in CLASSES[head] else IGNORED for head in WORD_HEADS]


def example(message: Marked, kinds: tuple[str, ...] = ()) -> Example:
    """With `kinds`, all that is known of the message is that it is of one of them."""
    tokens = tokenize(message.text)
    inputs = framed(tokens.ids[:WINDOW], message.earlier)
    classes = [[IGNORED] * len(WORD_HEADS) for _ in inputs.ids]
    ends = list(accumulate(len(piece.text) for piece in message.pieces))
    previous = None
    for first, (start, _) in zip(tokens.firsts, tokens.spans, strict=True):
        place = bisect_right(ends, start)
        if first < WINDOW and not kinds:
            classes[first + 1] = _classes(message, place, continues=place == previous)
        previous = place
    return Example(inputs, [kind in (kinds or [message.kind]) for kind in CLASSES["kind"]], classes)
