"""Baselines that see only half of each pair, or none of it. A data set is only as hard as they are weak."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from askance.questions.words import plain
from askance.relevance.classifiers.rows import Rows

IMAGE_ONLY_ROWS = 20_000  # to train on, at most
IMAGE_ONLY_ITERATIONS = 300


def _word_counts(rows: Rows) -> tuple[Counter[str], Counter[str]]:
    """How many relevant rows have each word, and how many irrelevant ones. Both list every word."""
    times_relevant = np.bincount(rows.questions[rows.labels], minlength=len(rows.texts)).tolist()
    times_irrelevant = np.bincount(rows.questions[~rows.labels], minlength=len(rows.texts)).tolist()
    relevant = Counter[str]()
    irrelevant = Counter[str]()
    for n, text in enumerate(rows.texts):
        for word in set(plain(text).split()):
            relevant[word] += times_relevant[n]
            irrelevant[word] += times_irrelevant[n]
    return relevant, irrelevant


def question_only(train: Rows, test: Rows) -> np.ndarray:
    """Log odds at even priors, by naive Bayes over the question's words, with add-one smoothing."""
    relevant, irrelevant = _word_counts(train)
    relevant_total = relevant.total() + len(relevant)
    irrelevant_total = irrelevant.total() + len(irrelevant)
    weights = {
        word: np.log((relevant[word] + 1) / relevant_total * irrelevant_total / (irrelevant[word] + 1))
        for word in relevant
    }
    scores = []
    for text in test.texts:
        words = sorted(set(plain(text).split()))  # so that the sum rounds alike on every run
        scores.append(sum(weights.get(word, 0.0) for word in words))
    return np.array(scores, float)[test.questions]


def image_only(train: Rows, test: Rows, encoder: str) -> np.ndarray:
    """Log odds at even priors, by logistic regression on the photo's features."""
    from sklearn.linear_model import LogisticRegression

    features = train.gallery.features(encoder)
    train = train.sample(IMAGE_ONLY_ROWS)
    if len(set(train.labels.tolist())) < 2:
        return np.zeros(len(test))
    model = LogisticRegression(class_weight="balanced", max_iter=IMAGE_ONLY_ITERATIONS)
    model.fit(features[train.photos], train.labels)
    return model.decision_function(test.gallery.features(encoder))[test.photos]


def folds(rows: Rows, groups: Sequence[int] | np.ndarray, count: int) -> list[tuple[Rows, np.ndarray]]:
    """For each fold: the other folds' rows, and a mask of its own. A group never straddles two."""
    _, group_index = np.unique(groups, return_inverse=True)
    masks = [group_index % count == fold for fold in range(count)]
    return [(rows[~held_out], held_out) for held_out in masks if held_out.any()]
