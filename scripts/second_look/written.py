"""Reads the messages about photos, as `messages/README.md` describes them. As a command, it checks files."""

import re
import sys
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from scripts.reader.markup import Marked, lines, parse

MESSAGES = Path(__file__).with_name("messages")
KINDS = ("object", "identity", "colour", "attribute", "count", "action", "relation", "chat")

Part = Literal["training", "calibration", "reported"]

_FALSE_MARK = re.compile(r"(\[\+|\{<*[#!]?)~")


@dataclass(frozen=True)
class Written:
    image: str
    kind: str
    marked: Marked
    false_piece: int | None  # its place among the pieces

    @property
    def false_part(self) -> str:
        return "" if self.false_piece is None else self.marked.pieces[self.false_piece].text


def _parse(image: str, line: str) -> Written:
    kind, _, message = line.partition(" | ")
    if kind not in KINDS or not image:
        raise ValueError(f"a line follows a photo's, and starts with one of {', '.join(KINDS)}")
    if len(_FALSE_MARK.findall(message)) > 1:
        raise ValueError("only one mark may be false")
    marked = parse("photo | " + _FALSE_MARK.sub(r"\1", message))
    flagged = parse("photo | " + _FALSE_MARK.sub(r"\1_", message))  # differs in the false piece alone
    differing = (n for n, piece in enumerate(marked.pieces) if piece != flagged.pieces[n])
    return Written(image, kind, marked, next(differing, None))


def _with_photos(path: Path) -> Iterator[tuple[str, str]]:
    image = ""
    for line in lines(path):
        if line.startswith("# "):
            image = line.removeprefix("# ").strip()
        else:
            yield image, line


def read_written(part: Part) -> list[Written]:
    return [_parse(*line) for path in sorted((MESSAGES / part).glob("*.txt")) for line in _with_photos(path)]


def check(path: Path) -> bool:
    """Prints what is wrong with the file, and what it holds."""
    counts: Counter[str] = Counter()
    for image, line in _with_photos(path):
        try:
            message = _parse(image, line)
            counts[f"{message.kind}, {'false' if message.false_part else 'fair'}"] += 1
        except ValueError as error:
            print(f"{error}: {line}")
            counts["wrong"] += 1
    print(f"{path}: {dict(sorted(counts.items()))}")
    return not counts["wrong"]


if __name__ == "__main__":
    sound = [check(Path(name)) for name in sys.argv[1:]]
    sys.exit(not all(sound))
