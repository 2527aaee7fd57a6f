"""The guard's small heads over SigLIP's tokens.

`xp` is NumPy when checking and PyTorch when training, so that both run the same arithmetic. `w` holds the
weights, and `words` the vocabulary's rows: `text` (SigLIP's vector of each word) and what was learnt about it.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

WIDTH = 96  # of a token's key, and of the scene's vector
GATES = 4  # for each word: its trust in the whole photo's match, in the best region's, a bias and a floor

# The learnt terms are added to these, so that an untrained head starts out near SigLIP's own judgement.
WHOLE_TRUST = 0.5
REGION_TRUST = 1
OBJECT_BIAS = -1
UNSEEN_FLOOR = -5
MODIFIER_REGION_TRUST = 2
MODIFIER_TRUST_STEP = 4

REGION_SCALE = 60  # brings differences of cosine to the size of logits
REGION_SHARPNESS = 2  # of the soft maximum over regions
ATTENDED_SCALE = 30  # brings the parts of a unit vector to about unit size
LOG_TOKENS = 4.5  # about the log of the 88 tokens, which turns a sum over them into a mean

Tensors = Any  # a mapping of names to arrays or tensors
Dropout = Callable[[Any], Any]


class Projected(NamedTuple):
    """All that the object head needs of a photo, besides its regions."""

    vector: Any  # (..., 768), SigLIP's own
    scene: Any  # (..., WIDTH)
    keys: Any  # (..., 88, WIDTH)


def _no_dropout(x: Any) -> Any:
    return x


def _logsumexp(xp: Any, x: Any, axis: int) -> Any:
    peak = xp.amax(x, axis, keepdims=True)
    return xp.log(xp.exp(x - peak).sum(axis)) + peak.squeeze(axis)


def centred(w: Tensors, vector: Any) -> Any:
    return (vector - w["photo_mean"]) * w["photo_scale"]


def project(w: Tensors, vector: Any, tokens: Any, drop: Dropout = _no_dropout) -> Projected:
    """From SigLIP's vector (..., 768) and tokens (..., 88, 768)."""
    tokens = (tokens - w["token_mean"]) * w["token_scale"]
    scene = drop((centred(w, vector) @ w["scene_in"] + w["scene_bias"]).clip(0)) @ w["scene_out"]
    keys = drop((tokens @ w["token_in"] + w["token_bias"]).clip(0)) @ w["token_out"]
    return Projected(vector, scene, keys)


def meaning(w: Tensors, words: Tensors) -> Any:
    return (words["text"] - w["text_mean"]) * w["text_scale"]


def queries(w: Tensors, words: Tensors, drop: Dropout = _no_dropout) -> Any:
    """(words, 2 * WIDTH + GATES): what to seek among the tokens, what in the scene, and how to weigh it."""
    text = drop(meaning(w, words))
    return drop((text @ w["word_in"]).clip(0)) @ w["word_out"] + text @ w["word_skip"] + w["word_bias"] + words["own"]


def zero_shot(words: Tensors, vector: Any) -> Any:
    """SigLIP's own match, in standard deviations over the training photos."""
    return (vector @ words["text"].T - words["cosine_mean"]) / words["cosine_deviation"]


def region_scores(w: Tensors, words: Tensors, regions: Any) -> Any:
    """(..., 88, words): SigLIP's match of each region, less its match with words in general."""
    return REGION_SCALE * (regions @ (words["text"] - w["text_mean"]).T)


def best_region(xp: Any, scores: Any) -> Any:
    return _logsumexp(xp, REGION_SHARPNESS * scores, -2) / REGION_SHARPNESS


def token_scores(photo: Projected, query: Any) -> Any:
    return photo.keys @ query[:, :WIDTH].T  # (..., 88, words)


def object_logits(xp: Any, photo: Projected, words: Tensors, query: Any, region: Any) -> Any:
    """(..., words): the log likelihood ratio of a thing's being there. `region` is its `best_region`, standardised."""
    whole_trust, region_trust, bias, floor = query[:, -GATES:].T
    logits = _logsumexp(xp, token_scores(photo, query), -2) - LOG_TOKENS
    logits = logits + photo.scene @ query[:, WIDTH:-GATES].T
    logits = logits + (WHOLE_TRUST + whole_trust) * zero_shot(words, photo.vector)
    logits = logits + (REGION_TRUST + region_trust) * region
    # The floor is the chance of being there unseen: high for a ring, low for a giraffe.
    return xp.logaddexp(logits + bias + OBJECT_BIAS, floor + UNSEEN_FLOOR)


def attention(xp: Any, photo: Projected, query: Any, regions: Any) -> Any:
    """(88, words): where in one photo each thing is. `regions` are its `region_scores`."""
    scores = token_scores(photo, query) + regions
    return xp.exp(scores - _logsumexp(xp, scores, 0))


def modifier_logits(w: Tensors, subject: Any, other: Any, vector: Any, noun_meaning: Any, modifiers: Tensors) -> Any:
    """(..., modifiers): how well each attribute or relation fits, given the regions attended to for its nouns."""
    subject = ATTENDED_SCALE * (subject - w["region_mean"])
    other = ATTENDED_SCALE * other
    state = subject @ w["subject_mix"] + other @ w["other_mix"] + centred(w, vector) @ w["scene_mix"]
    learnt = (state + noun_meaning @ w["noun_mix"]) @ w["modifier_in"].T @ meaning(w, modifiers).T
    whole_trust, region_trust = w["modifier_trust"]
    whole = whole_trust * zero_shot(modifiers, vector)
    region = (MODIFIER_REGION_TRUST + MODIFIER_TRUST_STEP * region_trust) * (subject @ modifiers["text"].T)
    return learnt + (whole + region) + modifiers["prior"]


def match_logits(w: Tensors, vector: Any, question: Any) -> Any:
    """(photos, questions): would this question be asked of this photo, rather than of any other?"""
    hidden = (question @ w["match_question"] + w["match_bias"]).clip(0)
    return (centred(w, vector) @ w["match_photo"]) @ (hidden @ w["match_out"]).T + hidden @ w["match_offset"]
