"""Fits the guard's threshold to a user's own fair questions."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from askance.errors import AskanceError
from askance.guard.budget import DEFAULT_BUDGET, FIRST, NEVER, Calibration
from askance.guard.decision import pooled
from askance.guard.evidence import Evidence
from askance.guard.guard import Guard
from askance.inputs.fair_questions import MarkedQuestion, read_marked_questions
from askance.inputs.photos import Photo
from askance.inputs.progress import in_batches

BATCH = 48


@dataclass(frozen=True)
class Calibrated:
    calibration: Calibration
    old_threshold: float
    fair: list[float]  # each row's margin
    false: list[float]

    def _compared(self, margins: list[float], rows: str, verb: str) -> str:
        before, after = (
            sum(FIRST < margin < threshold for margin in margins) / len(margins)
            for threshold in (self.old_threshold, self.calibration.threshold())
        )
        return f"Of your {len(margins):,} {rows}, the shipped guard {verb} {before:.1%} and this one {after:.1%}."

    def summary(self) -> Iterator[str]:
        yield self._compared(self.fair, "fair questions", "doubts")
        count = self.calibration.count
        others = f"; {_left_out(self.fair)}" if count < len(self.fair) else ""
        yield f"{count:,} of them set the threshold{others}."
        if self.false:
            yield self._compared(self.false, "false rows", "catches")


def questions_needed(budget: float) -> int:
    return math.ceil(1 / budget) if budget else 1


def _left_out(fair: list[float]) -> str:
    """Why some fair rows cannot bear on the threshold."""
    return f"{fair.count(FIRST):,} need no photo, and {fair.count(NEVER):,} have no premise that the guard judges"


def examined_rows(guard: Guard, rows: list[MarkedQuestion], photos: Path) -> Iterator[tuple[MarkedQuestion, Evidence]]:
    for batch in in_batches("Checking", rows, BATCH):
        pairs = [(Photo(photos / image), row.question) for row in batch for image in row.images]
        examined = iter(guard.examine(pairs, [row.earlier for row in batch for _ in row.images]))
        for row in batch:
            yield row, pooled(list(islice(examined, len(row.images))))  # as the proxy judges several photos


def _require(count: int, budget: float, table: Path, which: str = "", why: str = "") -> None:
    if count < (needed := questions_needed(budget)):
        needs = f"A budget of {budget} needs at least {needed} fair questions{which}"
        raise AskanceError(f"{needs}, and {table} has {count}.{why}")


def calibrate_on_table(guard: Guard, table: Path, photos: Path, budget: float | None) -> Calibrated:
    """Only rows that some threshold would stop, and another pass, are fitted.

    The budget then holds among those, and so among all fair questions, however many of them have a premise.
    """
    budget = DEFAULT_BUDGET if budget is None else budget
    old_threshold = guard.calibration.threshold(budget)
    rows = read_marked_questions(table)
    _require(sum(row.fair for row in rows), budget, table)
    fair: list[float] = []
    false: list[float] = []
    for row, evidence in examined_rows(guard, rows, photos):
        if not evidence.error:
            (fair if row.fair else false).append(evidence.margin)
        elif row.fair:  # a false row is only reported on, so it can be spared
            raise evidence.error
    bearing = [margin for margin in fair if FIRST < margin < NEVER]
    _require(len(bearing), budget, table, " that bear on the threshold", f" Of its others, {_left_out(fair)}.")
    return Calibrated(Calibration.fit(bearing, budget), old_threshold, fair, false)
