"""Would a person say that the question applies to the photo? That is wider than whether its premises hold."""

from collections.abc import Sequence

import numpy as np

from askance.guard import heads
from askance.guard.evidence import Evidence
from askance.guard.features import PhotoFeatures
from askance.guard.verifier import Verifier
from askance.learning.odds import sigmoid
from askance.models.minilm import minilm
from askance.questions.words import plain

# Log odds are clipped to these, since past them more certainty changes no one's vote.
WEAKEST_RANGE = (-6, 3)
DOUBT_RANGE = (-4, 0)
PERSON_CEILING = 1
MAX_WORDS = 16  # it learnt from short questions, and a long message mostly ends in its question
MEANING_SCALE = 2  # lets the question's vector count for more under the regression's penalty

_PERSON_WORDS = frozenset("he she his her him who someone anyone somebody anybody everyone photographer".split())


def _summary(logits: Sequence[float]) -> list[float]:
    """Whether there are any, the weakest, and the sum of the doubts."""
    return [bool(logits), np.clip(min(logits, default=0), *WEAKEST_RANGE), sum(np.clip(logits, *DOUBT_RANGE))]


def relevance_inputs(verifier: Verifier, features: PhotoFeatures, evidence: Evidence) -> list[float]:
    """What the logistic regression sees, ending in 1 for its intercept."""
    w = verifier.weights.tensors
    words = plain(evidence.question).split()[-MAX_WORDS:]
    meaning = minilm().vector(" ".join(words))
    match, average_match = heads.match_logits(w, np.stack([features.vector, w["photo_mean"]]), meaning[None])[:, 0]
    person = verifier.presence(features, "person") if _PERSON_WORDS.intersection(words) else PERSON_CEILING
    inputs = [match, average_match, min(person, PERSON_CEILING), "there" in words[:2], len(words) ** 0.5]
    inputs += _summary([finding.logit for finding in evidence.findings])
    inputs += _summary([verifier.presence(features, noun) for noun in evidence.asked])
    return [*map(float, inputs), *(MEANING_SCALE * meaning).tolist(), 1.0]


def relevance(verifier: Verifier, features: PhotoFeatures, evidence: Evidence) -> float:
    return sigmoid(np.dot(relevance_inputs(verifier, features, evidence), verifier.weights.config["relevance"]))
