"""Reads marked messages, as `messages/README.md` describes them. As a command, it checks files."""

import re
import sys
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

KINDS = ("photo", "none", "urgent", "insists", "foreign")
STATUSES = {"+": "assumed", "?": "asked", "-": "mentioned"}
DETAILS = {"": "attribute", "#": "count", "!": "action"}
TURN_END = " || "

_MARK = re.compile(
    r"\[(?P<status>[-+?])(?P<thing>\w[^\[\]{}=]*)(?:=(?P<spelling>[^\[\]]+))?\]"
    r"|\{(?=<|[^{}]*>\})(?P<back><*)(?P<detail>[#!]?)(?P<words>\w[^\[\]{}<>]*)(?P<ahead>>*)\}"
)
_BROKEN_MARK = re.compile(r"\[[-+?]\w|\{<|>\}")


@dataclass(frozen=True)
class Piece:
    """A run of a message's text. `subject` and `other` are the places of the pieces that a detail is about."""

    text: str
    role: str = ""
    spelling: str = ""
    subject: int | None = None
    other: int | None = None


@dataclass(frozen=True)
class Marked:
    kind: str
    pieces: tuple[Piece, ...]
    earlier: tuple[str, ...] = ()

    @property
    def text(self) -> str:
        return "".join(piece.text for piece in self.pieces)


def _pointed(pieces: list[Piece], places: range, arrows: str) -> int:
    things = [place for place in places if pieces[place].role == "assumed"]
    if len(things) < len(arrows):
        raise ValueError(f"{arrows} points at no + thing")
    return things[len(arrows) - 1]


def _linked(pieces: list[Piece], place: int, back: str, ahead: str) -> Piece:
    before = _pointed(pieces, range(place, -1, -1), back) if back else None
    after = _pointed(pieces, range(place, len(pieces)), ahead) if ahead else None
    if back and ahead:
        return replace(pieces[place], role="relation", subject=before, other=after)
    return replace(pieces[place], subject=before if back else after)


def _pieces(marked: str) -> tuple[Piece, ...]:
    pieces = []
    arrows = {}
    end = 0
    for mark in _MARK.finditer(marked):
        pieces.append(Piece(marked[end : mark.start()]))
        if mark["status"]:
            pieces.append(Piece(mark["thing"], STATUSES[mark["status"]], mark["spelling"] or ""))
        else:
            arrows[len(pieces)] = (mark["back"], mark["ahead"])
            pieces.append(Piece(mark["words"], DETAILS[mark["detail"]]))
        end = mark.end()
    pieces.append(Piece(marked[end:]))
    for place, (back, ahead) in arrows.items():
        pieces[place] = _linked(pieces, place, back, ahead)
    return tuple(pieces)


def parse(line: str) -> Marked:
    kind, _, rest = line.replace("\\n", "\n").partition(" | ")
    *earlier, last = rest.split(TURN_END)
    message = Marked(kind, _pieces(last), tuple(earlier))
    roles = {piece.role for piece in message.pieces}
    if kind not in KINDS or not message.text.strip():
        raise ValueError(f"a line is one of {', '.join(KINDS)}, then ' | ', then a message")
    if any(map(_BROKEN_MARK.search, [message.text, *earlier])):
        raise ValueError("a mark is broken, nested, or in an earlier turn")
    if kind == "none" and roles & {"assumed", "asked"}:
        raise ValueError("a message that needs no photo has only - things")
    return message


def lines(path: Path) -> list[str]:
    return [line for line in path.read_text("utf-8").split("\n") if line.strip()]


def read_marked(path: Path) -> list[Marked]:
    return [parse(line) for line in lines(path)]


def check(path: Path) -> bool:
    """Prints what is wrong with the file, and what it holds."""
    counts: Counter[str] = Counter()
    seen = set()
    for line in lines(path):
        try:
            message = parse(line)
            if (message.earlier, message.text) in seen:
                raise ValueError("it is there twice")
            seen.add((message.earlier, message.text))
            counts.update([message.kind, *(piece.role for piece in message.pieces if piece.role)])
        except ValueError as error:
            print(f"{error}: {line}")
            counts["wrong"] += 1
    print(f"{path}: {len(seen)} messages; {dict(counts)}")
    return not counts["wrong"]


if __name__ == "__main__":
    sound = [check(Path(name)) for name in sys.argv[1:]]
    sys.exit(not all(sound))
