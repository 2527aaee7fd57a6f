"""Between probabilities and log odds."""

import numpy as np
from numpy.typing import ArrayLike

EVEN = 0.5  # the probability at even odds, which is the balanced cut


def sigmoid(logit: float) -> float:
    return float(0.5 + 0.5 * np.tanh(logit / 2))


def all_log_odds(probabilities: ArrayLike) -> np.ndarray:
    clipped = np.asarray(probabilities, float).clip(1e-7, 1 - 1e-7)
    return np.log(clipped / (1 - clipped))


def log_odds(probability: float) -> float:
    return float(all_log_odds(probability))
