"""Measures a guard on any table of marked questions: false alarms and catches by kind, and the curve between them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from askance.guard.calibrating import examined_rows
from askance.guard.evidence import Evidence
from askance.guard.guard import Guard
from askance.guard.results import Check
from askance.inputs.fair_questions import MarkedQuestion
from askance.learning.metrics import mean
from askance.questions.lexicon import singular
from askance.questions.words import plain
from askance.relevance.evaluation import Measure

CURVE = (0.0025, 0.005, 0.01, 0.02, 0.04, 0.08)  # budgets

Examined = tuple[MarkedQuestion, Evidence]


def _words(text: str) -> list[str]:
    return [singular(word) for word in plain(text).split()]


def is_catch(row: MarkedQuestion, check: Check) -> bool:
    """A false premise must have the false part's last word, as it was typed or as it was read."""
    if check.verdict != "false_premise":
        return False
    wanted = _words(row.false_part)[-1:]
    false = [premise for premise in check.premises if premise.status == "false"]
    texts = [f"{premise.text} {row.question[slice(*premise.span)]}" for premise in false]
    return not wanted or any(wanted[0] in _words(text) for text in texts)


def _rates(guard: Guard, name: str, rows: Sequence[Examined], about: str, budget: float | None) -> Iterator[Measure]:
    checks = [(row, guard.decide(evidence, budget)) for row, evidence in rows]
    fair = [(row, check) for row, check in checks if row.fair]
    not_visual = [(check.verdict == "not_visual", row) for row, check in fair]
    measured = {
        "fair questions doubted": [(check.verdict == "false_premise", row) for row, check in fair],
        "fair questions called not visual": not_visual
        if budget is None and any(mark for mark, _ in not_visual)
        else [],
        "false premises caught": [(is_catch(row, check), row) for row, check in checks if not row.fair],
    }
    for what, outcomes in measured.items():
        if outcomes:
            photos = [row.images[0] for _, row in outcomes]
            yield Measure(name, what + about, mean([mark for mark, _ in outcomes], photos))


def measure_rows(guard: Guard, name: str, rows: list[MarkedQuestion], photos: Path) -> list[Measure]:
    """Each photo is looked at once, whatever the number of budgets."""
    examined = []
    for row, evidence in examined_rows(guard, sorted(rows, key=lambda row: row.images), photos):
        if evidence.error:
            raise evidence.error
        examined.append((row, replace(evidence, features=None)))  # a large table's features would fill the memory
    measures = list(_rates(guard, name, examined, "", None))
    for kind in sorted({row.kind for row in rows if row.kind}):
        measures += _rates(guard, name, [one for one in examined if one[0].kind == kind], f", {kind}", None)
    for budget in CURVE:
        measures += _rates(guard, name, examined, f", at a budget of {budget}", budget)
    return measures
