"""Turns a false-alarm budget into a threshold, from the margins of questions known to be fair."""

import math
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass

from askance.errors import AskanceError

DEFAULT_BUDGET = 0.01
MAX_BUDGET = 0.5

NEVER = 50.0  # a margin that no budget stops
FIRST = -NEVER  # a margin that uses up the budget before any other
ALWAYS = FIRST - 1  # a margin that every budget stops, zero included
# However few of a user's questions have premises, one that almost surely holds is never called false.
MAX_THRESHOLD = 3.0
MARGIN_DECIMALS = 3


@dataclass(frozen=True)
class Calibration:
    margins: list[float]  # ascending; the lower half is enough
    count: int
    budget: float = DEFAULT_BUDGET

    @classmethod
    def fit(cls, margins: Sequence[float], budget: float = DEFAULT_BUDGET) -> Calibration:
        lowest = sorted(margins)[: len(margins) // 2 + 1]
        return cls([round(margin, MARGIN_DECIMALS) for margin in lowest], len(margins), budget)

    def threshold(self, budget: float | None = None) -> float:
        """Another fair question falls below this with a chance of at most `budget` (split conformal)."""
        budget = self.budget if budget is None else budget
        if not 0 <= budget <= MAX_BUDGET:
            raise AskanceError(f"The budget is a share between 0 and {MAX_BUDGET}, such as 0.01, not {budget}.")
        rank = math.floor(budget * (self.count + 1))
        return min(self.margins[rank - 1], MAX_THRESHOLD) if rank else FIRST

    def least_budget(self, margin: float) -> float:
        """The smallest budget that stops this margin; over MAX_BUDGET where none does."""
        if margin >= MAX_THRESHOLD:
            return math.inf
        return (bisect_right(self.margins, margin) + 1) / (self.count + 1)

    def margin_stopped_from(self, budget: float) -> float:
        """A margin that this budget just stops. With `least_budget`, it carries a score over from another scale."""
        if budget > MAX_BUDGET or (threshold := self.threshold(budget)) == MAX_THRESHOLD:
            return NEVER
        return math.nextafter(threshold, FIRST)
