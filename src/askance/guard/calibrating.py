"""Fits the guard's threshold to a user's own fair questions."""

import math
from pathlib import Path

from askance.errors import AskanceError
from askance.guard.budget import DEFAULT_BUDGET, Calibration
from askance.guard.guard import Guard
from askance.inputs.photos import Photo
from askance.inputs.progress import in_batches
from askance.inputs.tables import Row, read_rows


def _is_fair(row: Row) -> bool:
    return str(row.get("relevant")).strip().lower() not in ("false", "0", "no")


def calibrate_on_table(
    guard: Guard, table: Path, photos: Path, budget: float | None
) -> tuple[Calibration, float, float]:
    """Also gives the share of the rows that are stopped before and after. Rows marked not `relevant` are left out."""
    budget = DEFAULT_BUDGET if budget is None else budget
    shipped = guard.calibration.threshold(budget)
    rows, needed = [row for row in read_rows(table) if _is_fair(row)], math.ceil(1 / budget) if budget else 1
    if len(rows) < needed:
        raise AskanceError(f"A budget of {budget} needs at least {needed} fair questions, and {table} has {len(rows)}.")
    if faulty := next((row for row in rows if row.problem or not isinstance(row.get("image"), str)), None):
        raise AskanceError(faulty.problem or f"Every row of {table} needs an image.")
    margins = []
    for batch in in_batches("Checking", rows, 48):
        for evidence in guard.examine(
            [(Photo(photos / row.get("image").strip()), row.get("question")) for row in batch]
        ):
            if evidence.settled and evidence.settled.error:
                raise evidence.settled.error
            margins.append(evidence.margin)
    calibration = Calibration.fit(margins, budget)
    before, after = (sum(m < cut for m in margins) / len(margins) for cut in (shipped, calibration.threshold()))
    return calibration, before, after
