"""Does a question need a photo at all?"""

import zlib
from functools import cache
from typing import Any

import numpy as np

from askance.inputs.files import WEIGHTS
from askance.learning.checkpoints import load_checkpoint
from askance.models.minilm import minilm
from askance.questions.tagger import tagger
from askance.questions.words import plain

BUCKETS = 16384


def is_held_out(question: str) -> bool:
    """The eighth of all questions that no visual-or-not model here is trained on."""
    return zlib.crc32(plain(question).encode()) % 8 == 0


def cue_ids(text: str) -> list[int]:
    """Hashed words, word pairs and tag triples of a plain question."""
    words = tagger().tag(text)
    texts, tags = ["^", *(word.text for word in words), "$"], ["^", *(word.tag for word in words), "$"]
    cues = [*texts, *map(" ".join, zip(texts, texts[1:], strict=False))]
    cues += map("/".join, zip(tags, tags[1:], tags[2:], strict=False))
    cues += map("+".join, zip(texts, tags[1:], strict=False))
    return [zlib.crc32(cue.encode()) % BUCKETS for cue in cues]


def visual_logit(w: Any, meaning: Any, cues: Any) -> Any:
    """From MiniLM's vector and the pooled cue embeddings; NumPy arrays and PyTorch tensors both work."""
    return (meaning @ w["meaning"] + cues @ w["mix"] + w["bias"]).clip(0) @ w["out"] + w["out_bias"]


@cache
def _weights() -> dict[str, np.ndarray]:
    return load_checkpoint(WEIGHTS / "visual.safetensors", "visual")[0]


def visual_probability(question: str) -> float:
    """Below 0.5, the question can be answered, or the request met, without a photo."""
    text, w = plain(question), _weights()
    ids = cue_ids(text)
    logit = visual_logit(w, minilm().vector(text), w["cues"][ids].sum(0) / len(ids) ** 0.5)
    return float(0.5 + 0.5 * np.tanh(logit / 2))
