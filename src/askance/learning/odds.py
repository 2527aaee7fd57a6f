"""Between probabilities and log odds."""

import numpy as np
from numpy.typing import ArrayLike

EVEN = 0.5  # the probability at even odds, which is the balanced cut
MIN_PROBABILITY = 1e-7  # keeps log odds finite


def sigmoid(logit: float) -> float:
    return float(0.5 + 0.5 * np.tanh(logit / 2))  # unlike exp, tanh cannot overflow


def all_log_odds(probabilities: ArrayLike) -> np.ndarray:
    clipped = np.asarray(probabilities, float).clip(MIN_PROBABILITY, 1 - MIN_PROBABILITY)
    return np.log(clipped / (1 - clipped))


def log_odds(probability: float) -> float:
    return float(all_log_odds(probability))
