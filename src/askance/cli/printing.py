"""Prints results for people."""

from collections.abc import Iterable, Sequence
from typing import Any


def printable(text: str) -> str:
    """Keeps a file name or a model's reply from steering the terminal."""
    return "".join(letter if letter.isprintable() else " " for letter in text)


def print_result(result: Any) -> None:
    from askance.guard.sentences import FINE, UNCHECKED

    label = result.verdict.replace("_", " ")
    note = "" if result.message in (FINE, UNCHECKED) else result.message
    if (answer := getattr(result, "answer", None)) is not None:
        label = answer + ("" if result.confidence is None else f" ({result.confidence:.0%})")
    print(printable(f"{label:<14}  {note}".rstrip()))
    for example in getattr(result, "counterexamples", ()):
        print(printable(f"  {example.answer or f'{example.score:.3f}':<12}  {example.image}"))


def print_table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    cells = [[printable("" if cell is None else str(cell)) for cell in row] for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        print("  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip())
