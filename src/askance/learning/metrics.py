"""The figures that every report uses, in percent, with 95% intervals clustered by photo."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from askance.errors import AskanceError
from askance.learning.odds import EVEN

RESAMPLES = 1000
INTERVAL_PERCENTILES = (2.5, 97.5)
DECIMALS = 2
RULE_OF_THREE = 300  # with no exception in n trials, their rate is under 3 / n at 95% confidence; here in percent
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


def _resampled(parts: np.ndarray, clusters: Values | None) -> np.ndarray:
    """Column sums of `parts` (rows, columns): first as they are, then for each resample of whole clusters."""
    if clusters is None:
        clusters = np.arange(len(parts))
    _, cluster_of_row = np.unique(np.asarray(clusters), return_inverse=True)
    cluster_sums = np.stack([np.bincount(cluster_of_row, column) for column in parts.T], axis=1)
    count = len(cluster_sums)
    generator = np.random.default_rng(0)
    sums = [cluster_sums.sum(0)]
    for _ in range(RESAMPLES):
        times_drawn = np.bincount(generator.integers(count, size=count), minlength=count)
        sums.append(times_drawn @ cluster_sums)
    return np.array(sums)


def _percent(share: float) -> float:
    return round(100 * float(share), DECIMALS)


def _figure(estimates: np.ndarray, count: int) -> Figure:
    low, high = np.nanpercentile(estimates[1:], INTERVAL_PERCENTILES)
    return Figure(_percent(estimates[0]), _percent(low), _percent(high), count)


def mean(values: Values, clusters: Values | None = None, signed: bool = False) -> Figure | None:
    """None when there are no rows. `signed` values are differences."""
    if not len(values):
        return None
    parts = np.stack([np.asarray(values, float), np.ones(len(values))], axis=1)
    totals, counts = _resampled(parts, clusters).T
    figure = _figure(totals / counts, len(values))
    if figure.value in (0, 100) and figure.low == figure.high:
        # Resampling rows that all agree shows no spread; the rule of three bounds it instead.
        trials = len(values) if clusters is None else len(set(clusters))
        margin = round(min(100, RULE_OF_THREE / trials), DECIMALS)
        lowest = -100 if signed else 0
        low = max(lowest, figure.value - margin)
        high = min(100, figure.value + margin)
        return Figure(figure.value, low, high, len(values))
    return figure


def _confusion(predicted: Values, labels: Values, clusters: Values | None) -> np.ndarray:
    """Resampled counts of true positives, positives, true negatives and negatives."""
    predicted = np.asarray(predicted, bool)
    labels = np.asarray(labels, bool)
    parts = np.stack([predicted & labels, labels, ~predicted & ~labels, ~labels], axis=1).astype(float)
    return _resampled(parts, clusters).T


def balanced_accuracy(predicted: Values, labels: Values, clusters: Values | None = None) -> Figure | None:
    """The mean of the two classes' recalls. None unless both classes are there."""
    if len(set(np.asarray(labels, bool).tolist())) < 2:
        return None
    true_positives, positives, true_negatives, negatives = _confusion(predicted, labels, clusters)
    with np.errstate(invalid="ignore"):
        return _figure((true_positives / positives + true_negatives / negatives) / 2, len(labels))


def f1(predicted: Values, labels: Values, clusters: Values | None = None) -> Figure | None:
    if not np.any(labels):
        return None
    true_positives, positives, true_negatives, negatives = _confusion(predicted, labels, clusters)
    false_positives = negatives - true_negatives
    with np.errstate(invalid="ignore"):
        return _figure(2 * true_positives / (true_positives + positives + false_positives), len(labels))


def best_threshold(scores: np.ndarray, labels: np.ndarray) -> float:
    """The cut with the best balanced accuracy; scores at or above it are positive."""
    levels, level_of_row = np.unique(scores, return_inverse=True)
    labels = labels.astype(bool)
    if len(levels) < 2 or labels.all() or not labels.any():
        return EVEN
    # Raising the cut past a row loses some of one class's recall, or gains some of the other's.
    row_gains = np.where(labels, -1 / labels.sum(), 1 / (~labels).sum())
    gains = np.cumsum(np.bincount(level_of_row, row_gains))[:-1]
    below = gains.argmax()
    return float(levels[below : below + 2].mean())


def recall_at(k: int, scores: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Each example's probability that its target is among the best k, with ties broken at random."""
    if np.isnan(scores).any():
        raise AskanceError("A scorer gave NaN.")
    target = np.take_along_axis(scores, targets[:, None], 1)
    better = (scores > target).sum(1)
    tied = (scores == target).sum(1)
    return np.clip((k - better) / tied, 0, 1)


def flat(figures: dict[str, Figure]) -> dict[str, Any]:
    """As `results.json` has them: each figure, and its interval under a name of its own."""
    return {field: value for name, figure in figures.items() for field, value in figure.fields(name).items()}
