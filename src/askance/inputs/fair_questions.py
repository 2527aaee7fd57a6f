"""The table that `calibrate` and `eval` read, whether a user made it or `review` did."""

import re
from pathlib import Path
from typing import Any, NamedTuple

from askance.errors import AskanceError
from askance.inputs.conversations import earlier_in
from askance.inputs.tables import Row, read_rows, table_format

# Not true and false, which a spreadsheet would translate.
YES = "yes"
NO = "no"
IMAGE_SEPARATOR = "|"  # within `more_images`
QUOTED_LENGTH = 60  # of a cell, in an error

_MARK_COLUMNS = ("fair", "relevant")
_FAIR = (YES, "y", "true", "1", "1.0", "fair", "relevant")
_NOT_FAIR = (NO, "n", "false", "0", "0.0", "not fair", "unfair", "not relevant", "irrelevant")
# What a spreadsheet might run, behind any apostrophes of the user's own, so that `_unescaped` is exact.
_FORMULA = re.compile(r"'*(\s*[=@+-]|[\t\r])")


class MarkedQuestion(NamedTuple):
    question: str
    images: list[str]  # it is asked about all of them at once
    fair: bool = True
    earlier: tuple[str, ...] = ()
    kind: str = ""
    false_part: str = ""  # the words that a false premise must cover


def escaped(text: str) -> str:
    """As a CSV cell that a spreadsheet shows as text."""
    return f"'{text}" if _FORMULA.match(text) else text


def _unescaped(cell: str | None) -> str | None:
    return cell.removeprefix("'") if cell and _FORMULA.match(cell) else cell


def _word(value: Any) -> str:
    return str(value).strip().lower()


def _is_unmarked(row: Row) -> bool:
    """A table with no `fair` column is all fair, unless it came from `review` and has lost that column."""
    if any(row.get(column) is not None for column in _MARK_COLUMNS):
        return False
    return "fair" in map(_word, row.values) or _word(row.get("doubted")) == YES


def _about(row: Row) -> str:
    question = row.get("question")
    return "an empty question" if question is None else repr(str(question)[:QUOTED_LENGTH])


def _is_fair(row: Row, table: Path) -> bool:
    marks = {column: mark for column in _MARK_COLUMNS if (mark := row.get(column)) is not None}
    for column, mark in marks.items():
        if _word(mark) not in _FAIR + _NOT_FAIR:
            found = f"{table} has {str(mark)[:QUOTED_LENGTH]!r} under {column}, beside {_about(row)}."
            raise AskanceError(row.problem or f"{found} Write {YES} or {NO}.")
    return all(_word(mark) in _FAIR for mark in marks.values())


def _require_marks(rows: list[Row], table: Path) -> None:
    if unmarked := [row for row in rows if _is_unmarked(row)]:
        raise AskanceError(
            unmarked[0].problem
            or f"{table} is not fully reviewed: fair is empty in {len(unmarked):,} of its rows, first beside "
            f"{_about(unmarked[0])}. Write {YES} or {NO} in each, or use the table that the review page saved. "
            "Dropping those rows would make the guard doubt too much, and taking them as fair, too little."
        )


def _marked_question(row: Row, table: Path, fair: bool) -> MarkedQuestion:
    image = row.get("image")
    if row.problem or not isinstance(image, str):
        raise AskanceError(row.problem or f"Every row of {table} needs an image.")
    more = row.get("more_images")
    images = [image, *(str(more).split(IMAGE_SEPARATOR) if more else ())]
    question: Any = row.get("question")  # the guard says what is wrong with one that is not text
    if table_format(table) == "csv":
        question = _unescaped(question)
    kind, false_part = (str(row.get(column) or "").strip() for column in ("kind", "false_part"))
    return MarkedQuestion(question, [name.strip() for name in images], fair, earlier_in(row), kind, false_part)


def read_marked_questions(table: Path) -> list[MarkedQuestion]:
    """A row is fair unless `fair` or `relevant` says not. One that awaits its mark is an error."""
    rows = list(read_rows(table))
    _require_marks(rows, table)
    marks = [_is_fair(row, table) for row in rows]
    return [
        _marked_question(row, table, fair) for row, fair in zip(rows, marks, strict=True) if fair or row.get("image")
    ]
