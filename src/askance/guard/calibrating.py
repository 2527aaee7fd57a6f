"""Fits the guard's threshold to a user's own fair questions."""

import math
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from askance.errors import AskanceError
from askance.guard.budget import DEFAULT_BUDGET, Calibration
from askance.guard.decision import pooled
from askance.guard.guard import Guard
from askance.inputs.fair_questions import FairQuestion, read_fair_questions
from askance.inputs.photos import Photo
from askance.inputs.progress import in_batches

BATCH = 48


class Calibrated(NamedTuple):
    calibration: Calibration
    stopped_before: float  # the share of the rows that the guard stopped
    stopped_after: float


def questions_needed(budget: float) -> int:
    return math.ceil(1 / budget) if budget else 1


def _margins(guard: Guard, rows: list[FairQuestion], photos: Path) -> list[float]:
    margins = []
    for batch in in_batches("Checking", rows, BATCH):
        pairs = [(Photo(photos / image), row.question) for row in batch for image in row.images]
        examined = iter(guard.examine(pairs))
        for row in batch:
            evidence = pooled(list(islice(examined, len(row.images))))  # as the proxy judges several photos
            if evidence.error:
                raise evidence.error
            margins.append(evidence.margin)
    return margins


def _share_below(threshold: float, margins: list[float]) -> float:
    return sum(margin < threshold for margin in margins) / len(margins)


def calibrate_on_table(guard: Guard, table: Path, photos: Path, budget: float | None) -> Calibrated:
    budget = DEFAULT_BUDGET if budget is None else budget
    old_threshold = guard.calibration.threshold(budget)
    rows = read_fair_questions(table)
    needed = questions_needed(budget)
    if len(rows) < needed:
        raise AskanceError(f"A budget of {budget} needs at least {needed} fair questions, and {table} has {len(rows)}.")
    margins = _margins(guard, rows, photos)
    calibration = Calibration.fit(margins, budget)
    return Calibrated(calibration, _share_below(old_threshold, margins), _share_below(calibration.threshold(), margins))
