"""Part-of-speech tags for questions, from a small convolutional network that never sees case or punctuation."""

import zlib
from functools import cache, lru_cache

import numpy as np

from askance.inputs.files import WEIGHTS
from askance.learning.checkpoints import load_checkpoint
from askance.questions.words import Word, split_words

AFFIX_BUCKETS = 4096
LAYERS = 4
# Penn Treebank tags, and this one for a possessive written without its apostrophe ("the dogs collar").
BARE_POSSESSIVE = "NN$"
_FOREIGN = frozenset(
    "de la el le les los las der das den ist van que es un une una il di du da en et y est del al se ne wo wie "
    "wat het een op quel qual che dove".split()
)


def affix_ids(word: str) -> list[int]:
    affixes = (f"1{word[-1:]}", f"2{word[-2:]}", f"3{word[-3:]}", f"^{word[:2]}")
    return [zlib.crc32(affix.encode()) % AFFIX_BUCKETS for affix in affixes]


class Tagger:
    def __init__(self) -> None:
        self.weights, config = load_checkpoint(WEIGHTS / "tagger.safetensors", "tagger")
        self.tags: list[str] = config["tags"]
        self.vocabulary = {word: index for index, word in enumerate(config["words"])}
        self._embed = lru_cache(50_000)(self._embedding)

    def _embedding(self, word: str) -> np.ndarray:
        known = self.weights["words.weight"][self.vocabulary.get(word, 0)]
        return known + self.weights["affixes.weight"][affix_ids(word)].sum(0)

    def tag(self, question: str) -> list[Word]:
        words = split_words(question)
        if not words:
            return words
        embedded = np.array([self._embed(word.text) for word in words]) @ self.weights["widen.weight"].T
        padded = np.zeros((len(words) + 2, embedded.shape[1]), np.float32)
        x = padded[1:-1]
        x += embedded + self.weights["widen.bias"]
        for layer in range(LAYERS):
            window = np.concatenate([padded[:-2], x, padded[2:]], 1)
            x += np.maximum(window @ self.weights[f"layers.{layer}.weight"].T + self.weights[f"layers.{layer}.bias"], 0)
        best = (x @ self.weights["out.weight"].T + self.weights["out.bias"]).argmax(1)
        for word, index in zip(words, best.tolist(), strict=True):
            word.tag = self.tags[index]
        return words

    def is_english(self, question: str) -> bool:
        words = [word.text for word in split_words(question) if not word.text.isdigit()]
        known = [word for word in words if word in self.vocabulary and word not in _FOREIGN]
        unspaced = sum(len(word) for word in words if not word.isascii()) > sum(map(len, known))
        return bool(words) and not unspaced and len(known) >= 0.6 * len(words)


@cache
def tagger() -> Tagger:
    return Tagger()
