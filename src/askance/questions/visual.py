"""Does a question need a photo at all?"""

import zlib
from collections.abc import Mapping
from functools import cache
from typing import Any

import numpy as np

from askance.inputs.files import WEIGHTS
from askance.learning.checkpoints import load_checkpoint
from askance.learning.odds import sigmoid
from askance.models.minilm import minilm
from askance.questions.lexicon import singular
from askance.questions.premises import read_words
from askance.questions.tagger import tagger
from askance.questions.words import plain

BUCKETS = 16384
FAMILIAR, CONCRETE = 2, 8  # times that a word occurs in questions about photos
_POINTING = (
    "this these those that here shown pictured picture photo image photograph scene visible seen background foreground"
)
_WORD_SIGNS = [
    frozenset(words.split())
    for words in (_POINTING, "he she they his her their", "it", "this these those", "i my me", "you your", "the")
]
ANCHORS = 5  # the first signs: without any of them, nothing in a question points at a photo


def is_held_out(question: str) -> bool:
    """The eighth of all questions that no visual-or-not model here is trained on."""
    return zlib.crc32(plain(question).encode()) % 8 == 0


def describe(text: str, usage: Mapping[str, int]) -> tuple[list[int], list[float]]:
    """Of a plain question: hashed words, word pairs and tag triples; and signs that hold for any topic."""
    words = tagger().tag(text)
    texts, tags = ["^", *(word.text for word in words), "$"], ["^", *(word.tag for word in words), "$"]
    cues = [*texts, *map(" ".join, zip(texts, texts[1:], strict=False))]
    cues += map("/".join, zip(tags, tags[1:], tags[2:], strict=False))
    cues += map("+".join, zip(texts, tags[1:], strict=False))

    def concrete(noun: str) -> bool:
        return usage.get(singular(noun.rpartition(" ")[2]), 0) >= CONCRETE

    nouns = [concrete(word.text) for word in words if word.tag.startswith("NN")]
    reading = read_words(words)
    signs = [
        bool(reading.claims),
        any(map(concrete, reading.asked)),
        *(not group.isdisjoint(texts) for group in _WORD_SIGNS),
        any(concrete(claim.noun) for claim in reading.claims),
        sum(nouns) / len(nouns) if nouns else 0.5,
        min(3, nouns.count(False)) / 2,
        min(3, sum(tag.startswith("NNP") for tag in tags)) / 2,
        "VBD" in tags,
        "VBG" in tags,
        sum(singular(word.text) in usage for word in words) / max(len(words), 1),
        min(len(words), 20) / 10,
    ]
    return [zlib.crc32(cue.encode()) % BUCKETS for cue in cues], signs


def visual_logit(w: Any, meaning: Any, cues: Any, signs: Any) -> Any:
    """From MiniLM's vector, the pooled cue embeddings and the signs. NumPy arrays and PyTorch tensors both work."""
    return (meaning @ w["meaning"] + cues @ w["mix"] + signs @ w["signs"] + w["bias"]).clip(0) @ w["out"] + w[
        "out_bias"
    ]


@cache
def _checkpoint() -> tuple[dict[str, np.ndarray], dict[str, Any]]:
    return load_checkpoint(WEIGHTS / "visual.safetensors", "visual")


def visual_probability(question: str) -> float:
    """Below 0.5, the question can be answered, or the request met, without a photo."""
    text, (w, config) = plain(question), _checkpoint()
    ids, signs = describe(text, config["usage"])
    logit = visual_logit(w, minilm().vector(text), w["cues"][ids].sum(0) / len(ids) ** 0.5, np.array(signs, np.float32))
    return sigmoid(logit)
