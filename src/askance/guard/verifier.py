"""Weighs a question's premises against a photo's features, with the heads that ship in the package."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from askance.guard import heads
from askance.guard.budget import NEVER
from askance.guard.evidence import Finding
from askance.guard.features import PhotoFeatures
from askance.guard.weights import GuardWeights, Things
from askance.questions import categories, people
from askance.questions.premises import Claim

# These are all log odds.
SUBKIND_FLOOR = 0.4  # where there is a person, a man is at least this likely
COMPANION_FROM = 1  # a thing this likely makes the question's other things likelier,
COMPANION_BONUS = 0.7  # by this much
WRONG_DESCRIPTION_PRIOR = np.log(0.5)  # a description is wrong half as often as a thing is missing
THING_INSTEAD_FROM = 3  # a thing is named as being there instead only when it is this likely


def described_logit(claim: Claim, fit: float, things: dict[str, Finding]) -> float:
    """It fails if a thing is missing, or if only the description is wrong."""
    doubts = [-things[noun].logit for noun in (claim.noun, claim.other) if noun]
    return -float(np.logaddexp.reduce([*doubts, WRONG_DESCRIPTION_PRIOR - fit]))


class Verifier:
    def __init__(self, weights: GuardWeights) -> None:
        self.weights = weights
        self._w = weights.tensors

    def object_scores(self, features: PhotoFeatures, things: Things) -> np.ndarray:
        """(things, 3), before calibration: the head's logit, the whole photo's match and the best region's."""
        words = things.words
        best = heads.best_region(np, heads.region_scores(self._w, words, features.regions))
        region = (best - words["region_level"]) / words["region_spread"]
        logits = heads.object_logits(np, features.projected, words, things.queries, region)
        return np.array([logits, heads.zero_shot(words, features.vector), region], float).T

    def _calibrated(self, scores: Sequence[float] | np.ndarray, name: str) -> float:
        """`name` is a familiarity, or a kind of modifier."""
        return float(np.dot([*scores, 1.0], self.weights.config["calibration"][name]))

    def _object(self, features: PhotoFeatures, claim: Claim) -> Finding:
        thing = self.weights.thing(claim.noun)
        logit = self._calibrated(self.object_scores(features, thing)[0], thing.familiarity)
        if people.may_be_an_animal(claim.noun):
            return Finding(claim, logit)
        if category := categories.wider_category(claim.noun):
            # Whether a person is a man, or a dog a puppy, is not the guard's to dispute.
            category_logit = self.presence(features, category)
            logit = min(max(logit, SUBKIND_FLOOR), category_logit)
            return Finding(claim, logit, category_logit + self.weights.offsets["labelled"])
        offset = self.weights.offsets.get(thing.familiarity)
        margin = NEVER if offset is None else logit + offset
        return Finding(claim, logit, margin, reliable=thing.familiarity != "unknown")

    def presence(self, features: PhotoFeatures, noun: str) -> float:
        """Log odds that the thing is there."""
        return self._object(features, Claim(noun)).logit

    def _thing_instead(self, features: PhotoFeatures, noun: str) -> str:
        """Another thing of its group that is clearly there: a cat, in place of a horse."""
        category = categories.category_of(noun)
        group = categories.group_mates(category) if category else ()
        if len(group) < 2:
            return ""
        scores = self.object_scores(features, self.weights.categories(group))
        logit, best = max((self._calibrated(row, "labelled"), name) for row, name in zip(scores, group, strict=True))
        return best if logit > THING_INSTEAD_FROM and best != category else ""

    def _attended(self, features: PhotoFeatures, noun: str) -> np.ndarray:
        """The mean of the regions where the thing is."""
        if not noun:
            return np.zeros_like(features.vector)
        thing = self.weights.thing(noun)
        scores = heads.region_scores(self._w, thing.words, features.regions)
        return heads.attention(np, features.projected, thing.queries, scores)[:, 0] @ features.regions

    def modifier_scores(self, features: PhotoFeatures, claim: Claim) -> dict[str, float]:
        """Before calibration, each known modifier of the claim's kind in its place, as a log share of them all."""
        modifiers = self.weights.modifiers(claim.kind)
        if not modifiers.index:
            return {}
        subject = self._attended(features, claim.noun)
        other = self._attended(features, claim.other)
        noun = heads.meaning(self._w, self.weights.thing(claim.noun).words)[0]
        logits = heads.modifier_logits(self._w, subject, other, features.vector, noun, modifiers.words)
        return dict(zip(modifiers.index, (logits - np.logaddexp.reduce(logits)).tolist(), strict=True))

    def _described(self, features: PhotoFeatures, claim: Claim, things: dict[str, Finding], alone: bool) -> Finding:
        """`alone` says that the question gives this thing no other modifier of the same kind."""
        if people.is_about_a_person(claim.noun, claim.modifier, claim.kind):
            return Finding(claim, described_logit(claim, 0.0, things), reliable=False)
        scores = self.modifier_scores(features, claim)
        known = claim.modifier in scores
        fit = self._calibrated([scores[claim.modifier]], claim.kind) if known else 0.0
        logit = described_logit(claim, fit, things)
        offset = self.weights.offsets.get(claim.kind)
        if offset is None or not known or not things[claim.noun].reliable:
            return Finding(claim, logit, reliable=False)
        # The head picks one colour, so it cannot dispute the second of a black and white shirt.
        return Finding(claim, logit, fit + offset if alone else NEVER)

    def _things(self, features: PhotoFeatures, claims: Sequence[Claim]) -> dict[str, Finding]:
        things = {claim.noun: self._object(features, claim) for claim in claims if claim.order == 1}
        for noun, finding in list(things.items()):
            if categories.category_of(noun):
                things[noun] = replace(finding, instead=self._thing_instead(features, noun))
            elif any(other.logit > COMPANION_FROM for name, other in things.items() if name != noun):
                # Things come together: once the bus is seen, its stripe is likelier than on its own evidence.
                margin = min(finding.margin + COMPANION_BONUS, NEVER)
                things[noun] = replace(finding, logit=finding.logit + COMPANION_BONUS, margin=margin)
        return things

    def weigh(self, features: PhotoFeatures, claims: Sequence[Claim]) -> tuple[Finding, ...]:
        things = self._things(features, claims)
        alike = Counter((claim.noun, claim.kind) for claim in claims)
        return tuple(
            things[claim.noun]
            if claim.order == 1
            else self._described(features, claim, things, alone=alike[claim.noun, claim.kind] == 1)
            for claim in claims
        )
