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
from askance.questions.words import Word, plain

BUCKETS = 16384
HELD_OUT_ONE_IN = 8
# Times that a word occurs in questions about photos.
FAMILIAR = 2
CONCRETE = 8
# Counts among the signs are capped and then divided. The shipped weights were trained with these values.
NOUN_COUNT_CAP = 3
NOUN_COUNT_SCALE = 2
WORD_COUNT_CAP = 20
WORD_COUNT_SCALE = 10
CONCRETE_SHARE_WITHOUT_NOUNS = 0.5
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
    return zlib.crc32(plain(question).encode()) % HELD_OUT_ONE_IN == 0


def _cue_ids(words: list[Word]) -> list[int]:
    texts = ["^", *(word.text for word in words), "$"]
    tags = ["^", *(word.tag for word in words), "$"]
    word_pairs = map(" ".join, zip(texts, texts[1:], strict=False))
    tag_triples = map("/".join, zip(tags, tags[1:], tags[2:], strict=False))
    words_with_next_tag = map("+".join, zip(texts, tags[1:], strict=False))
    cues = [*texts, *word_pairs, *tag_triples, *words_with_next_tag]
    return [zlib.crc32(cue.encode()) % BUCKETS for cue in cues]


def describe(text: str, usage: Mapping[str, int]) -> tuple[list[int], list[float]]:
    """Of a plain question: hashed words, word pairs and tag triples; and signs that hold for any topic."""

    def is_concrete(noun: str) -> bool:
        head = noun.rpartition(" ")[2]
        return usage.get(singular(head), 0) >= CONCRETE

    words = tagger().tag(text)
    cue_ids = _cue_ids(words)
    texts = [word.text for word in words]
    tags = [word.tag for word in words]
    nouns = [word.text for word in words if word.tag.startswith("NN")]
    reading = read_words(words)  # last, because it changes tags, and the weights were trained on the tagger's own

    concrete_nouns = sum(map(is_concrete, nouns))
    abstract_nouns = len(nouns) - concrete_nouns
    proper_nouns = sum(tag.startswith("NNP") for tag in tags)
    familiar_words = sum(singular(word) in usage for word in texts)
    signs = [
        bool(reading.claims),
        any(map(is_concrete, reading.asked)),
        *(not group.isdisjoint(texts) for group in _WORD_SIGNS),
        any(is_concrete(claim.noun) for claim in reading.claims),
        concrete_nouns / len(nouns) if nouns else CONCRETE_SHARE_WITHOUT_NOUNS,
        min(abstract_nouns, NOUN_COUNT_CAP) / NOUN_COUNT_SCALE,
        min(proper_nouns, NOUN_COUNT_CAP) / NOUN_COUNT_SCALE,
        "VBD" in tags,
        "VBG" in tags,
        familiar_words / max(len(words), 1),
        min(len(words), WORD_COUNT_CAP) / WORD_COUNT_SCALE,
    ]
    return cue_ids, signs


def visual_logit(w: Any, meaning: Any, cues: Any, signs: Any) -> Any:
    """From MiniLM's vector, the pooled cue embeddings and the signs. NumPy arrays and PyTorch tensors both work."""
    hidden = meaning @ w["meaning"] + cues @ w["mix"] + signs @ w["signs"] + w["bias"]
    return hidden.clip(0) @ w["out"] + w["out_bias"]


@cache
def _checkpoint() -> tuple[dict[str, np.ndarray], dict[str, Any]]:
    return load_checkpoint(WEIGHTS / "visual.safetensors", "visual")


def visual_probability(question: str) -> float:
    """Below 0.5, the question can be answered, or the request met, without a photo."""
    text = plain(question)
    weights, config = _checkpoint()
    cue_ids, signs = describe(text, config["usage"])
    cues = weights["cues"][cue_ids].sum(0) / len(cue_ids) ** 0.5
    logit = visual_logit(weights, minilm().vector(text), cues, np.array(signs, np.float32))
    return sigmoid(logit)
