"""The logistic regression that the first look's training steps share."""

from collections.abc import Sequence

import numpy as np
from sklearn.linear_model import LogisticRegression

MAX_ITERATIONS = 2000
DECIMALS = 4

Example = tuple[Sequence[float], bool]


def fit_from_even_odds(examples: list[Example], penalty: float = 1.0) -> list[float]:
    """A logistic regression in which both classes weigh the same: its coefficients, then its intercept."""
    inputs, labels = zip(*examples, strict=True)
    model = LogisticRegression(alpha=penalty, class_weight="balanced", max_iter=MAX_ITERATIONS)
    model.fit(np.array(inputs), labels)
    return [*model.coef_[0].round(DECIMALS).tolist(), round(float(model.intercept_[0]), DECIMALS)]
