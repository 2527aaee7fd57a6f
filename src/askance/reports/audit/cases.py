"""The table of tests that an audit runs. Users may correct or drop its rows and run again."""

from dataclasses import asdict, dataclass, fields
from pathlib import Path

from askance.errors import AskanceError
from askance.inputs.tables import Row, read_rows, write_rows

SECTIONS = ("answer", "pair", "neighbour", "premise", "existence")
FALSE = "false premise"
TRUE = "true premise"
_CHOICES = {"premise": (FALSE, TRUE), "existence": ("yes", "no"), "neighbour": ("original", "target", "other")}


@dataclass(frozen=True)
class Test:
    section: str
    image: str
    question: str
    expected: str  # human answers joined by |, or one of the _CHOICES for the section
    group: str = ""  # joins a pair, a false premise and its twin, or a photo and its neighbours, nearest first
    kind: str = ""  # the answer type or the premise's order
    premise: str = ""  # for neighbours, the original's answer
    labelled_by: str = ""


def write_tests(path: Path, tests: list[Test]) -> None:
    write_rows(path, map(asdict, tests), [part.name for part in fields(Test)])


def _parse_test(row: Row, where: str) -> Test:
    cells = {part.name: str(row.get(part.name) or "").strip() for part in fields(Test)}
    cells["section"] = cells["section"].lower()
    choices = _CHOICES.get(cells["section"], ())
    if choices:
        cells["expected"] = cells["expected"].lower()
    test = Test(**cells)
    if not (test.image and test.question and test.expected):
        raise AskanceError(f"{where} needs an image, a question and what is expected.")
    if test.section not in SECTIONS:
        raise AskanceError(f"{where} has the section {test.section!r}. The choices are {', '.join(SECTIONS)}.")
    if choices and test.expected not in choices:
        raise AskanceError(f"{where} expects {test.expected!r}. The choices are {', '.join(choices)}.")
    return test


def read_tests(path: Path) -> list[Test]:
    tests = []
    for number, row in enumerate(read_rows(path), 1):
        if row.problem:
            raise AskanceError(row.problem)
        tests.append(_parse_test(row, where=f"Row {number} of {path}"))
    if not tests:
        raise AskanceError(f"{path} has no tests. Delete it to have them built again.")
    return tests
