"""Fits the guard's probabilities and thresholds on photos that its heads never saw."""

import random
from collections import defaultdict
from dataclasses import asdict

import numpy as np
from descriptions import described
from sklearn.linear_model import LogisticRegression

from askance.guard.budget import Calibration
from askance.guard.guard import Guard
from askance.models.siglip import Sight
from askance.questions import categories
from askance.questions.premises import Claim, read_question

# Added to a premise's log odds before the threshold. Kinds that are missing here are never called false.
# They spend most of the budget on the words that the guard knows best.
HANDICAPS = {"labelled": 0.0, "frequent": 0.5, "rare": 0.5, "colour": 0.7}
PHOTOS_CALLED_DRAWN = 0.005


def even_odds(features, labels, strength=1.0):
    model = LogisticRegression(C=strength, class_weight="balanced", max_iter=2000).fit(
        np.array(features)[:, :-1], labels
    )
    return [*model.coef_[0].round(4).tolist(), round(float(model.intercept_[0]), 4)]


class Calibrator:
    def __init__(self, store, verifier):
        self.store, self.verifier, self.held, self._looks = store, verifier, store.held.tolist(), {}
        vectors = store.vectors[store.held]
        self.nearest = dict(
            zip(self.held, store.held[(vectors @ vectors.T).argsort(descending=True)[:, 1:]], strict=True)
        )

    def seen(self, row):
        if row not in self._looks:
            sight = Sight(
                *(part[row].float().numpy() for part in (self.store.vectors, self.store.regions, self.store.tokens))
            )
            self._looks[row] = self.verifier.look(sight) | {"problem": np.array([0])}
        return self._looks[row]

    def lacking(self, row, column, hard, rng):
        """A photo without the thing: one of the most alike, or any."""
        others = self.nearest[row][~self.store.present[self.nearest[row], column]]
        return int(others[rng.randrange(min(3, len(others)) if hard else len(others))])

    def objects(self):
        rng, store, rows = random.Random(0), self.store, defaultdict(list)
        for row in self.held:
            for column in store.present[row].nonzero()[:, 0].tolist():
                # Premises are about things that people notice, so most of the merely labelled ones are left out.
                if not store.said[row, column] and column < len(categories.CATEGORIES) and rng.random() < 0.85:
                    continue
                # Only COCO's labels say that a thing is absent from a look-alike; mentions do not.
                hard = column < len(categories.CATEGORIES) and rng.random() < 0.5
                for photo, label in ((row, 1), (self.lacking(row, column, hard, rng), 0)):
                    group, scores = self.verifier.raw_object(self.seen(photo), store.things[column])
                    rows[group].append((scores, label))
        fitted = {group: even_odds(*zip(*some, strict=True)) for group, some in rows.items()}
        return fitted | {"unknown": [value / 2 for value in fitted["rare"]]}

    def modifiers(self):
        rng, items, rows = random.Random(0), described(self.store, self.store.held), defaultdict(list)
        used = defaultdict(list)
        for _, claim in items:
            used[claim.kind].append(claim.modifier)
        true = set(items)
        for row, claim in items:
            rival = rng.choice(used[claim.kind] if rng.random() < 0.5 else sorted(set(used[claim.kind])))
            scores = self.verifier.raw_modifiers(self.seen(row), claim, [claim.modifier, rival])
            if scores is not None and (row, Claim(claim.noun, rival, claim.other)) not in true:
                rows[claim.kind] += [([scores[0], 1], 1), ([scores[1], 1], 0)]
        return {kind: even_odds(*zip(*some, strict=True)) for kind, some in rows.items()}

    def relevance_features(self, pair):
        seen, reading = self.seen(self.store.row[pair.image_id]), read_question(pair.question)
        findings = self.verifier.weigh(seen, reading.claims)
        return self.verifier.relevance_features(seen, pair.question, reading, findings)

    def fit(self, questions, vtfq):
        config, store = self.verifier.config, self.store
        config["calibration"], config["handicaps"] = self.objects() | self.modifiers(), HANDICAPS
        vtfq = [pair for pair in vtfq if pair.image_id in store.row]
        config["relevance"] = even_odds([self.relevance_features(p) for p in vtfq], [p.relevant for p in vtfq], 0.1)
        drawn = [self.verifier.drawn_score(vector) for vector in store.vectors.numpy()]
        config["drawn"] = float(np.quantile(drawn, 1 - PHOTOS_CALLED_DRAWN))
        config["fair"] = asdict(Calibration([], 0))
        guard, held = Guard(verifier=self.verifier), {store.ids[row] for row in self.held}
        fair = [row for row in questions if row.image_id in held]
        margins = [guard.weigh(self.seen(store.row[row.image_id]), row.question).margin for row in fair]
        config["fair"] = asdict(Calibration.fit(margins))
        return config
