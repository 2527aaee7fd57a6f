"""One step of the second look."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from askance.guard.second.view import View
from askance.questions.premises import Claim

Signals = dict[str, float]
Encoding = Callable[[View], object]


def for_detector(view: View) -> None:
    view.boxes()


def for_probes(view: View) -> None:
    view.encode_for_probes()


@dataclass(frozen=True)
class Step:
    name: str
    signals: Callable[[View, Claim], Signals]
    sure_from: float = 0.0  # a premise with these log odds needs no later step,
    false_below: float = -math.inf  # and nor does one with less than these
    needs: tuple[Encoding, ...] = ()
