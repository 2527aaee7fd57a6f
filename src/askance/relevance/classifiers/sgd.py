"""The published streaming update of logistic regression, compiled."""

import math

import numba
import numpy as np


@numba.njit(fastmath=True)
def stream(
    weights: np.ndarray,
    left: np.ndarray,
    right: np.ndarray,
    picks: np.ndarray,
    labels: np.ndarray,
    rate: float,
    decay: float,
) -> None:
    """One pass of w ← (1 − 2ημ)w + η(y − p)x, in place.

    Row n's x is `left[picks[n, 0]]` followed by `right[picks[n, 1]]`, which is never joined up. The decay is
    lazy: it gathers in `scale`.
    """
    halves, scale = (weights[: left.shape[1]], weights[left.shape[1] :]), 1.0
    for n in range(len(labels)):
        row, logit = (left[picks[n, 0]], right[picks[n, 1]]), 0.0
        for side in range(2):
            half, features = halves[side], row[side]
            for k in range(len(half)):
                logit += half[k] * features[k]
        chance = 1 / (1 + math.exp(-max(-20.0, min(20.0, scale * logit))))
        scale *= 1 - 2 * rate * decay
        step = rate * (labels[n] - chance) / scale
        for side in range(2):
            half, features = halves[side], row[side]
            for k in range(len(half)):
                half[k] += step * features[k]
        if scale < 1e-6:
            weights *= scale
            scale = 1.0
    weights *= scale
