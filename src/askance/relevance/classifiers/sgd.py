"""The published streaming update of logistic regression, compiled."""

import math

import numba
import numpy as np

LOGIT_LIMIT = 20.0  # as published
LEAST_SCALE = 1e-6  # below this the pending decay is applied, since each step is divided by it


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
    halves = (weights[: left.shape[1]], weights[left.shape[1] :])
    scale = 1.0
    for n in range(len(labels)):
        row = (left[picks[n, 0]], right[picks[n, 1]])
        logit = 0.0
        for side in range(2):
            half = halves[side]
            features = row[side]
            for k in range(len(half)):
                logit += half[k] * features[k]
        clipped = max(-LOGIT_LIMIT, min(LOGIT_LIMIT, scale * logit))
        probability = 1 / (1 + math.exp(-clipped))
        scale *= 1 - 2 * rate * decay
        step = rate * (labels[n] - probability) / scale
        for side in range(2):
            half = halves[side]
            features = row[side]
            for k in range(len(half)):
                half[k] += step * features[k]
        if scale < LEAST_SCALE:
            weights *= scale
            scale = 1.0
    weights *= scale
