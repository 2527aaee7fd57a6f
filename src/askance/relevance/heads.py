"""The guard's small heads over SigLIP's tokens.

`xp` is NumPy when checking and PyTorch when training, so that both run the same arithmetic. `w` holds the
weights, and `words` the vocabulary's rows: `text` (SigLIP's vector of each word) and what was learnt about it.
"""

from collections.abc import Callable
from typing import Any

WIDTH = 96
Tensors = Any  # a mapping of names to arrays or tensors


def _logsumexp(xp: Any, x: Any, axis: int) -> Any:
    peak = xp.amax(x, axis, keepdims=True)
    return xp.log(xp.exp(x - peak).sum(axis)) + peak.squeeze(axis)


def centred(w: Tensors, vector: Any) -> Any:
    return (vector - w["photo_mean"]) * w["photo_scale"]


def look(w: Tensors, vector: Any, tokens: Any, drop: Callable[[Any], Any] = lambda x: x) -> dict[str, Any]:
    """All that the heads need of a photo: vector (..., 768) and tokens (..., 88, 768)."""
    tokens = (tokens - w["token_mean"]) * w["token_scale"]
    scene = drop((centred(w, vector) @ w["scene_in"] + w["scene_bias"]).clip(0))
    keys = drop((tokens @ w["token_in"] + w["token_bias"]).clip(0)) @ w["token_out"]
    return {"vector": vector, "scene": scene @ w["scene_out"], "keys": keys}


def meaning(w: Tensors, words: Tensors) -> Any:
    return (words["text"] - w["text_mean"]) * w["text_scale"]


def queries(w: Tensors, words: Tensors, drop: Callable[[Any], Any] = lambda x: x) -> Any:
    """(words, 2 * WIDTH + 3): what to seek among the tokens, what in the scene, and three gates."""
    text = drop(meaning(w, words))
    return drop((text @ w["word_in"]).clip(0)) @ w["word_out"] + text @ w["word_skip"] + w["word_bias"] + words["own"]


def zero_shot(words: Tensors, vector: Any) -> Any:
    """SigLIP's own match, in standard deviations over the training photos."""
    return (vector @ words["text"].T - words["cosine_mean"]) / words["cosine_deviation"]


def token_scores(seen: Tensors, query: Any) -> Any:
    return seen["keys"] @ query[:, :WIDTH].T  # (..., 88, words)


def object_logits(xp: Any, seen: Tensors, words: Tensors, query: Any) -> Any:
    """(..., words): the log likelihood ratio of a thing's being there."""
    trust, bias, floor = query[:, -3], query[:, -2], query[:, -1]
    evidence = _logsumexp(xp, token_scores(seen, query), -2) - 4.5 + seen["scene"] @ query[:, WIDTH:-3].T
    # The floor is the chance of being there unseen: high for a ring, low for a giraffe.
    return xp.logaddexp(evidence + (1 + trust) * zero_shot(words, seen["vector"]) + bias, floor - 5)


def attention(xp: Any, seen: Tensors, query: Any) -> Any:
    """(88, words): where in one photo each thing is."""
    scores = token_scores(seen, query)
    return xp.exp(scores - _logsumexp(xp, scores, 0))


def modifier_logits(w: Tensors, subject: Any, other: Any, vector: Any, noun_meaning: Any, modifiers: Tensors) -> Any:
    """(..., modifiers): how well each attribute or relation fits, given the values attended to for its nouns."""
    state = subject + other @ w["other_mix"] + centred(w, vector) @ w["scene_mix"] + noun_meaning @ w["noun_mix"]
    query = meaning(w, modifiers) @ w["modifier_in"]
    return state @ query.T + w["modifier_trust"] * zero_shot(modifiers, vector) + modifiers["prior"]


def match_logits(w: Tensors, vector: Any, question: Any) -> Any:
    """(photos, questions): would this question be asked of this photo, rather than of any other?"""
    hidden = (question @ w["match_question"] + w["match_bias"]).clip(0)
    return (centred(w, vector) @ w["match_photo"]) @ (hidden @ w["match_out"]).T + hidden @ w["match_offset"]
