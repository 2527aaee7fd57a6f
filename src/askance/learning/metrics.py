"""The figures that every report uses, in percent, with 95% intervals clustered by photo."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from askance.errors import AskanceError

RESAMPLES = 1000
Values = Sequence[Any] | np.ndarray


@dataclass(frozen=True)
class Figure:
    value: float
    low: float
    high: float
    count: int

    def __str__(self) -> str:
        return f"{self.value:.1f} ({self.low:.1f} to {self.high:.1f})"

    def fields(self, name: str) -> dict[str, Any]:
        return {name: self.value, f"{name}_interval": [self.low, self.high]}


def _resampled(parts: np.ndarray, clusters: Values) -> np.ndarray:
    """Column sums of `parts` (rows, columns): first as they are, then for each resample of whole clusters."""
    _, group = np.unique(np.asarray(clusters), return_inverse=True)
    sums = np.stack([np.bincount(group, column) for column in parts.T], 1)
    generator = np.random.default_rng(0)
    draws = (np.bincount(generator.integers(len(sums), size=len(sums)), minlength=len(sums)) for _ in range(RESAMPLES))
    return np.array([sums.sum(0), *(draw @ sums for draw in draws)])


def _figure(estimates: np.ndarray, count: int) -> Figure:
    low, high = np.nanpercentile(estimates[1:], [2.5, 97.5])
    return Figure(round(100 * float(estimates[0]), 2), round(100 * float(low), 2), round(100 * float(high), 2), count)


def mean(values: Values, clusters: Values | None = None, signed: bool = False) -> Figure | None:
    """None when there are no rows. `signed` values are differences."""
    if not len(values):
        return None
    parts = np.stack([np.asarray(values, float), np.ones(len(values))], 1)
    sums = _resampled(parts, np.arange(len(values)) if clusters is None else clusters)
    figure = _figure(sums[:, 0] / sums[:, 1], len(values))
    if figure.value in (0, 100) and figure.low == figure.high:
        # Resampling rows that all agree shows no spread; the rule of three bounds it instead.
        slack = round(min(100, 300 / (len(values) if clusters is None else len(set(clusters)))), 2)
        return Figure(
            figure.value, max(-100 * signed, figure.value - slack), min(100, figure.value + slack), len(values)
        )
    return figure


def _confusion(predicted: Values, labels: Values, clusters: Values | None) -> np.ndarray:
    """Resampled counts of true positives, positives, true negatives and negatives."""
    said, truth = np.asarray(predicted, bool), np.asarray(labels, bool)
    parts = np.stack([said & truth, truth, ~said & ~truth, ~truth], 1).astype(float)
    return _resampled(parts, np.arange(len(truth)) if clusters is None else clusters).T


def balanced_accuracy(predicted: Values, labels: Values, clusters: Values | None = None) -> Figure | None:
    """The mean of the two classes' recalls. None unless both classes are there."""
    if len(set(np.asarray(labels, bool).tolist())) < 2:
        return None
    hits, positives, rejections, negatives = _confusion(predicted, labels, clusters)
    with np.errstate(invalid="ignore"):
        return _figure((hits / positives + rejections / negatives) / 2, len(labels))


def f1(predicted: Values, labels: Values, clusters: Values | None = None) -> Figure | None:
    if not np.any(labels):
        return None
    hits, positives, rejections, negatives = _confusion(predicted, labels, clusters)
    with np.errstate(invalid="ignore"):
        return _figure(2 * hits / (hits + positives + negatives - rejections), len(labels))


def best_threshold(scores: np.ndarray, labels: np.ndarray) -> float:
    """The cut with the best balanced accuracy; scores at or above it are positive."""
    levels, group = np.unique(scores, return_inverse=True)
    labels = labels.astype(bool)
    if len(levels) < 2 or labels.all() or not labels.any():
        return 0.5
    gain = np.cumsum(np.bincount(group, np.where(labels, -1 / labels.sum(), 1 / (~labels).sum())))[:-1]
    return float(levels[gain.argmax() : gain.argmax() + 2].mean())


def recall_at(k: int, scores: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Each example's chance that its target is among the best k, with ties broken at random."""
    if np.isnan(scores).any():
        raise AskanceError("A scorer gave NaN.")
    target = np.take_along_axis(scores, targets[:, None], 1)
    return np.clip((k - (scores > target).sum(1)) / (scores == target).sum(1), 0, 1)


def flat(figures: dict[str, Figure]) -> dict[str, Any]:
    """As `results.json` has them: each figure, and its interval under a name of its own."""
    return {field: value for name, figure in figures.items() for field, value in figure.fields(name).items()}
