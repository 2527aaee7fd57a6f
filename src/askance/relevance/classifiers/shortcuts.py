"""Baselines that see only half of each pair, or none of it. A data set is only as hard as they are weak."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from askance.questions.words import plain
from askance.relevance.classifiers.rows import Rows


def question_only(train: Rows, test: Rows) -> np.ndarray:
    """Log odds at even priors, by naive Bayes over the question's words."""
    counts: list[Counter[str]] = [Counter(), Counter()]
    times = [np.bincount(train.questions[train.labels == label], minlength=len(train.texts)) for label in (False, True)]
    for text, *by_label in zip(train.texts, *(some.tolist() for some in times), strict=True):
        for word in set(plain(text).split()):
            for counter, count in zip(counts, by_label, strict=True):
                counter[word] += count
    no, yes = (counter.total() + len(counter) for counter in counts)
    weights = {word: np.log((counts[1][word] + 1) / yes * no / (count + 1)) for word, count in counts[0].items()}
    scores = [sum(weights.get(word, 0.0) for word in sorted(set(plain(text).split()))) for text in test.texts]
    return np.array(scores, float)[test.questions]


def image_only(train: Rows, test: Rows, encoder: str) -> np.ndarray:
    """Log odds at even priors, by logistic regression on the photo's features."""
    from sklearn.linear_model import LogisticRegression

    features, train = train.gallery.features(encoder), train.sample(20_000)
    if len(set(train.labels.tolist())) < 2:
        return np.zeros(len(test))
    model = LogisticRegression(class_weight="balanced", max_iter=300).fit(features[train.photos], train.labels)
    return model.decision_function(test.gallery.features(encoder))[test.photos]


def folds(rows: Rows, groups: Sequence[int] | np.ndarray, count: int) -> list[tuple[Rows, np.ndarray]]:
    """For each fold: the other folds' rows, and a mask of its own. A group never straddles two."""
    fold_of = np.unique(groups, return_inverse=True)[1] % count
    return [(rows[fold_of != fold], fold_of == fold) for fold in range(count) if (fold_of == fold).any()]
