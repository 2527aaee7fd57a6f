"""The table that `calibrate` reads, whether a user made it or `review` did."""

import re
from pathlib import Path
from typing import Any, NamedTuple

from askance.errors import AskanceError
from askance.inputs.tables import Row, read_rows, table_format

# Not true and false, which a spreadsheet would translate.
YES = "yes"
NO = "no"
IMAGE_SEPARATOR = "|"  # within `more_images`
QUOTED_LENGTH = 60  # of a cell, in an error

_NOT_RELEVANT = ("false", "0", "no")
_FAIR = (YES, "y", "true", "1", "1.0", "fair")
_NOT_FAIR = (NO, "n", "false", "0", "0.0", "not fair")
# What a spreadsheet might run, behind any apostrophes of the user's own, so that `_unescaped` is exact.
_FORMULA = re.compile(r"'*(\s*[=@+-]|[\t\r])")


class FairQuestion(NamedTuple):
    question: str
    images: list[str]  # it is asked about all of them at once


def escaped(text: str) -> str:
    """As a CSV cell that a spreadsheet shows as text."""
    return f"'{text}" if _FORMULA.match(text) else text


def _unescaped(cell: str | None) -> str | None:
    return cell.removeprefix("'") if cell and _FORMULA.match(cell) else cell


def _word(value: Any) -> str:
    return str(value).strip().lower()


def _is_unmarked(row: Row) -> bool:
    """A table with no `fair` column is all fair, unless it came from `review` and has lost that column."""
    if row.get("fair") is not None or row.get("relevant") is not None:
        return False
    return "fair" in map(_word, row.values) or _word(row.get("doubted")) == YES


def _about(row: Row) -> str:
    question = row.get("question")
    return "an empty question" if question is None else repr(str(question)[:QUOTED_LENGTH])


def _is_fair(row: Row, table: Path) -> bool:
    mark = row.get("fair")
    if mark is not None and _word(mark) not in _FAIR + _NOT_FAIR:
        found = f"{table} has {str(mark)[:QUOTED_LENGTH]!r} under fair, beside {_about(row)}."
        raise AskanceError(row.problem or f"{found} Write {YES} or {NO}.")
    return _word(mark) not in _NOT_FAIR and _word(row.get("relevant")) not in _NOT_RELEVANT


def _require_marks(rows: list[Row], table: Path) -> None:
    if unmarked := [row for row in rows if _is_unmarked(row)]:
        raise AskanceError(
            unmarked[0].problem
            or f"{table} is not fully reviewed: fair is empty in {len(unmarked):,} of its rows, first beside "
            f"{_about(unmarked[0])}. Write {YES} or {NO} in each, or use the table that the review page saved. "
            "Dropping those rows would make the guard doubt too much, and taking them as fair, too little."
        )


def _fair_question(row: Row, table: Path) -> FairQuestion:
    image = row.get("image")
    if row.problem or not isinstance(image, str):
        raise AskanceError(row.problem or f"Every row of {table} needs an image.")
    more = row.get("more_images")
    images = [image, *(str(more).split(IMAGE_SEPARATOR) if more else ())]
    question: Any = row.get("question")  # the guard says what is wrong with one that is not text
    if table_format(table) == "csv":
        question = _unescaped(question)
    return FairQuestion(question, [name.strip() for name in images])


def read_fair_questions(table: Path) -> list[FairQuestion]:
    """Rows marked not `fair`, or not `relevant`, are left out. A row that awaits its mark is an error."""
    rows = list(read_rows(table))
    _require_marks(rows, table)
    return [_fair_question(row, table) for row in rows if _is_fair(row, table)]
