"""Part-of-speech tags for questions, from a small convolutional network that never sees case or punctuation."""

import zlib
from functools import cache, lru_cache

import numpy as np

from askance.inputs.files import WEIGHTS
from askance.learning.checkpoints import load_checkpoint
from askance.questions.words import Word, split_words

AFFIX_BUCKETS = 4096
LAYERS = 4
UNKNOWN_ID = 0
WORDS_IN_MEMORY = 50_000
# Penn Treebank tags, and this one for a possessive written without its apostrophe ("the dogs collar").
BARE_POSSESSIVE = "NN$"


def affix_ids(word: str) -> list[int]:
    affixes = (f"1{word[-1:]}", f"2{word[-2:]}", f"3{word[-3:]}", f"^{word[:2]}")
    return [zlib.crc32(affix.encode()) % AFFIX_BUCKETS for affix in affixes]


class Tagger:
    def __init__(self) -> None:
        self.weights, config = load_checkpoint(WEIGHTS / "tagger.safetensors", "tagger")
        self.tags: list[str] = config["tags"]
        self.vocabulary = {word: index for index, word in enumerate(config["words"])}
        self._embed = lru_cache(WORDS_IN_MEMORY)(self._embedding)

    def _embedding(self, word: str) -> np.ndarray:
        whole = self.weights["words.weight"][self.vocabulary.get(word, UNKNOWN_ID)]
        affixes = self.weights["affixes.weight"][affix_ids(word)]
        return whole + affixes.sum(0)

    def _linear(self, x: np.ndarray, key: str) -> np.ndarray:
        return x @ self.weights[f"{key}.weight"].T + self.weights[f"{key}.bias"]

    def tag(self, question: str) -> list[Word]:
        words = split_words(question)
        if not words:
            return words
        embedded = np.array([self._embed(word.text) for word in words])
        widened = self._linear(embedded, "widen")
        padded = np.zeros((len(words) + 2, widened.shape[1]), np.float32)
        x = padded[1:-1]  # a view, so adding to it updates each word's neighbours too
        x += widened
        for layer in range(LAYERS):
            window = np.concatenate([padded[:-2], x, padded[2:]], axis=1)
            x += np.maximum(self._linear(window, f"layers.{layer}"), 0)
        best = self._linear(x, "out").argmax(1)
        for word, index in zip(words, best.tolist(), strict=True):
            word.tag = self.tags[index]
        return words


@cache
def tagger() -> Tagger:
    return Tagger()
