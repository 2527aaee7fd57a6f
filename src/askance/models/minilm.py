"""Sentence vectors from MiniLM."""

from collections.abc import Sequence
from functools import cache, lru_cache

import numpy as np
from tokenizers import Tokenizer

from askance.models import blocks
from askance.runtime.graph import Graph
from askance.runtime.hub import HubModel
from askance.runtime.network import Network
from askance.runtime.threads import parallel

MINILM = HubModel("sentence-transformers/all-MiniLM-L6-v2", "1110a243fdf4706b3f48f1d95db1a4f5529b4d41")
WIDTH = 384
LAYERS = 6
MAX_TOKENS = 128
TEXTS_IN_MEMORY = 2048


def _sentence(g: Graph) -> list[str]:
    states = blocks.bert_encoder(g, "", LAYERS)
    total = g.op("ReduceSum", states, np.array([1]), keepdims=0)  # at unit length, the same as their mean
    return [g.op("LpNormalization", total, axis=-1)]


class MiniLm:
    """Always on the CPU: a question takes less time there than a trip to a GPU."""

    def __init__(self) -> None:
        self._network = Network("minilm", MINILM, _sentence, most_threads=1)
        self._tokenizer = Tokenizer.from_file(str(MINILM.file("tokenizer.json")))
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(MAX_TOKENS)
        self.vector = lru_cache(TEXTS_IN_MEMORY)(self._vector)

    def _vector(self, text: str) -> np.ndarray:
        ids = self._tokenizer.encode(text).ids
        (vectors,) = self._network(ids=np.array([ids]), positions=np.arange(len(ids)))
        return vectors[0]

    def vectors(self, texts: Sequence[str]) -> np.ndarray:
        """Unit vectors (texts, WIDTH)."""
        return np.array(parallel(self.vector, texts), np.float32).reshape(-1, WIDTH)


@cache
def minilm() -> MiniLm:
    return MiniLm()
