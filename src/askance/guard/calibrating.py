"""Fits the guard's threshold to a user's own fair questions."""

import math
from pathlib import Path
from typing import NamedTuple

from askance.errors import AskanceError
from askance.guard.budget import DEFAULT_BUDGET, Calibration
from askance.guard.guard import Guard
from askance.inputs.photos import Photo
from askance.inputs.progress import in_batches
from askance.inputs.tables import Row, read_rows

BATCH = 48


class Calibrated(NamedTuple):
    calibration: Calibration
    stopped_before: float  # the share of the rows that the guard stopped
    stopped_after: float


def _is_fair(row: Row) -> bool:
    return str(row.get("relevant")).strip().lower() not in ("false", "0", "no")


def _margins(guard: Guard, rows: list[Row], photos: Path) -> list[float]:
    margins = []
    for batch in in_batches("Checking", rows, BATCH):
        pairs = [(Photo(photos / row.get("image").strip()), row.get("question")) for row in batch]
        for evidence in guard.examine(pairs):
            if evidence.error:
                raise evidence.error
            margins.append(evidence.margin)
    return margins


def _share_below(threshold: float, margins: list[float]) -> float:
    return sum(margin < threshold for margin in margins) / len(margins)


def calibrate_on_table(guard: Guard, table: Path, photos: Path, budget: float | None) -> Calibrated:
    """Rows marked not `relevant` are left out."""
    budget = DEFAULT_BUDGET if budget is None else budget
    old_threshold = guard.calibration.threshold(budget)
    rows = [row for row in read_rows(table) if _is_fair(row)]
    needed = math.ceil(1 / budget) if budget else 1
    if len(rows) < needed:
        raise AskanceError(f"A budget of {budget} needs at least {needed} fair questions, and {table} has {len(rows)}.")
    if faulty := next((row for row in rows if row.problem or not isinstance(row.get("image"), str)), None):
        raise AskanceError(faulty.problem or f"Every row of {table} needs an image.")
    margins = _margins(guard, rows, photos)
    calibration = Calibration.fit(margins, budget)
    return Calibrated(calibration, _share_below(old_threshold, margins), _share_below(calibration.threshold(), margins))
