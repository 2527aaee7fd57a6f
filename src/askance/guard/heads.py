"""The guard's small heads over SigLIP's tokens.

`xp` is NumPy when checking and PyTorch when training, so that both run the same arithmetic. `w` holds the
weights, and `words` the vocabulary's rows: `text` (SigLIP's vector of each word) and what was learnt about it.
"""

from collections.abc import Callable
from typing import Any

WIDTH, GATES = 96, 4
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
    """(words, 2 * WIDTH + GATES): what to seek among the tokens, what in the scene, and how to weigh it."""
    text = drop(meaning(w, words))
    return drop((text @ w["word_in"]).clip(0)) @ w["word_out"] + text @ w["word_skip"] + w["word_bias"] + words["own"]


def zero_shot(words: Tensors, vector: Any) -> Any:
    """SigLIP's own match, in standard deviations over the training photos."""
    return (vector @ words["text"].T - words["cosine_mean"]) / words["cosine_deviation"]


def region_scores(w: Tensors, words: Tensors, regions: Any) -> Any:
    """(..., 88, words): SigLIP's match of each region, less its match with words in general."""
    return 60 * (regions @ (words["text"] - w["text_mean"]).T)


def best_region(xp: Any, scores: Any) -> Any:
    return _logsumexp(xp, 2 * scores, -2) / 2


def token_scores(seen: Tensors, query: Any) -> Any:
    return seen["keys"] @ query[:, :WIDTH].T  # (..., 88, words)


def object_logits(xp: Any, seen: Tensors, words: Tensors, query: Any, region: Any) -> Any:
    """(..., words): the log likelihood ratio of a thing's being there. `region` is its `best_region`, standardised."""
    whole_trust, region_trust, bias, floor = query[:, -GATES:].T
    evidence = _logsumexp(xp, token_scores(seen, query), -2) - 4.5 + seen["scene"] @ query[:, WIDTH:-GATES].T
    evidence = evidence + (0.5 + whole_trust) * zero_shot(words, seen["vector"]) + (1 + region_trust) * region
    # The floor is the chance of being there unseen: high for a ring, low for a giraffe.
    return xp.logaddexp(evidence + bias - 1, floor - 5)


def attention(xp: Any, seen: Tensors, query: Any, regions: Any) -> Any:
    """(88, words): where in one photo each thing is. `regions` are its `region_scores`."""
    scores = token_scores(seen, query) + regions
    return xp.exp(scores - _logsumexp(xp, scores, 0))


def modifier_logits(w: Tensors, subject: Any, other: Any, vector: Any, noun_meaning: Any, modifiers: Tensors) -> Any:
    """(..., modifiers): how well each attribute or relation fits, given the regions attended to for its nouns."""
    subject, other = 30 * (subject - w["region_mean"]), 30 * other
    state = subject @ w["subject_mix"] + other @ w["other_mix"] + centred(w, vector) @ w["scene_mix"]
    learnt = (state + noun_meaning @ w["noun_mix"]) @ w["modifier_in"].T @ meaning(w, modifiers).T
    whole_trust, region_trust = w["modifier_trust"]
    known = whole_trust * zero_shot(modifiers, vector) + (2 + 4 * region_trust) * (subject @ modifiers["text"].T)
    return learnt + known + modifiers["prior"]


def match_logits(w: Tensors, vector: Any, question: Any) -> Any:
    """(photos, questions): would this question be asked of this photo, rather than of any other?"""
    hidden = (question @ w["match_question"] + w["match_bias"]).clip(0)
    return (centred(w, vector) @ w["match_photo"]) @ (hidden @ w["match_out"]).T + hidden @ w["match_offset"]
