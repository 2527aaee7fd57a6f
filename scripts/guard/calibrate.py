"""Fits the guard's probabilities on photos that its heads were not trained on."""

import random
from collections import defaultdict
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
import torch

from askance.guard import heads
from askance.guard.features import PhotoFeatures, drawn_score
from askance.guard.verifier import Verifier
from askance.guard.weights import GuardWeights
from scripts.guard.modifiers import descriptions
from scripts.guard.objects import LABELLED
from scripts.guard.regression import Example, fit_from_even_odds
from scripts.guard.store import Store

# Added to a premise's log odds before the threshold. Kinds that are missing here are never called false.
# They spend most of the budget on the words that the guard knows best.
OFFSETS = {"labelled": 0.0, "frequent": 0.5, "rare": 0.5, "colour": 0.7}
PHOTOS_CALLED_DRAWN = 0.005
UNKNOWN_TRUST = 0.5  # a word that is not listed gets this share of a rare word's log odds

# Premises are about things that people notice, so this share of the merely labelled ones is left out.
UNSAID_LEFT_OUT = 0.85
HARD_NEGATIVE_SHARE = 0.5
HARD_NEGATIVE_CHOICES = 3  # of the most similar photos that lack the thing
RIVALS_BY_FREQUENCY = 0.5  # the share of wrong modifiers that are drawn as often as they are used, and not evenly


def _by_similarity(store: Store) -> dict[int, torch.Tensor]:
    """For each held-out photo, the others, the most similar first."""
    vectors = store.vectors[store.held_out]
    order = (vectors @ vectors.T).argsort(descending=True)[:, 1:]
    return dict(zip(store.held_out.tolist(), store.held_out[order], strict=True))


class Calibrator:
    def __init__(self, store: Store, weights: GuardWeights) -> None:
        self._store = store
        self._weights = weights
        self._verifier = Verifier(weights)
        self._neighbours = _by_similarity(store)
        self._features = cache(self._photo_features)

    def _photo_features(self, row: int) -> PhotoFeatures:
        store = self._store
        projected = heads.project(self._weights.tensors, store.vectors[row].numpy(), store.tokens[row].float().numpy())
        return PhotoFeatures(projected, store.regions[row].float().numpy())

    def _negative(self, row: int, column: int, rng: random.Random) -> int:
        """Another photo, without the thing."""
        neighbours = self._neighbours[row]
        lacking = neighbours[~self._store.present[neighbours, column]]
        # Only COCO's labels say that a thing is absent from a similar photo; mentions do not.
        if column < LABELLED and rng.random() < HARD_NEGATIVE_SHARE:
            lacking = lacking[:HARD_NEGATIVE_CHOICES]
        return int(lacking[rng.randrange(len(lacking))])

    def _objects(self) -> dict[str, list[float]]:
        """A regression for each familiarity."""
        store = self._store
        rng = random.Random(0)
        examples: dict[str, list[Example]] = defaultdict(list)
        for row in store.held_out.tolist():
            for column in store.present[row].nonzero()[:, 0].tolist():
                if column < LABELLED and not store.said[row, column] and rng.random() < UNSAID_LEFT_OUT:
                    continue
                thing = self._weights.thing(store.things[column])
                for photo, present in ((row, True), (self._negative(row, column, rng), False)):
                    scores = self._verifier.object_scores(self._features(photo), thing)[0]
                    examples[thing.familiarity].append((scores, present))
        fitted = {familiarity: fit_from_even_odds(some) for familiarity, some in examples.items()}
        return fitted | {"unknown": [value * UNKNOWN_TRUST for value in fitted["rare"]]}

    def _modifiers(self) -> dict[str, list[float]]:
        """A regression for each kind, which tells a true modifier from a rival of that kind."""
        described = descriptions(self._store, self._store.held_out)
        true = set(described)
        used = defaultdict(list)
        for _, claim in described:
            used[claim.kind].append(claim.modifier)

        rng = random.Random(0)
        examples: dict[str, list[Example]] = defaultdict(list)
        for row, claim in described:
            rivals = used[claim.kind] if rng.random() < RIVALS_BY_FREQUENCY else sorted(set(used[claim.kind]))
            rival = rng.choice(rivals)
            scores = self._verifier.modifier_scores(self._features(row), claim)
            if claim.modifier in scores and rival in scores and (row, replace(claim, modifier=rival)) not in true:
                examples[claim.kind] += [([scores[claim.modifier]], True), ([scores[rival]], False)]
        return {kind: fit_from_even_odds(some) for kind, some in examples.items()}

    def _drawn_threshold(self) -> float:
        scores = [drawn_score(self._weights, vector) for vector in self._store.vectors.numpy()]
        return float(np.quantile(scores, 1 - PHOTOS_CALLED_DRAWN))

    def fit(self) -> dict[str, Any]:
        fitted = {"calibration": self._objects() | self._modifiers(), "drawn": self._drawn_threshold()}
        return self._weights.config | fitted | {"handicaps": OFFSETS}
