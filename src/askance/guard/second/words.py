"""Any noun, as SigLIP's own text tower reads it, beside all the things that the first look lists."""

from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from askance.guard import heads
from askance.guard.weights import THINGS_IN_MEMORY, GuardWeights, Things
from askance.models.siglip import Siglip
from askance.questions.names import photo_caption
from askance.runtime.cache import Cache, cache_key

RIVALS = 40


class Word(NamedTuple):
    thing: Things
    rivals: np.ndarray  # the rows of the listed things that are most like it, as a bus is like a tram


class Words:
    def __init__(self, weights: GuardWeights, device: str | None, on_disk: bool) -> None:
        self._weights = weights
        self.encoder = Siglip(device)
        self._vectors = Cache("words", in_memory=0, on_disk=on_disk)
        self.of = lru_cache(THINGS_IN_MEMORY)(self._of)

    @cached_property
    def listed(self) -> np.ndarray:
        """Their vectors."""
        return self._weights.listed_vectors()

    @cached_property
    def _meanings(self) -> np.ndarray:
        meanings = heads.meaning(self._weights.tensors, {"text": self.listed})
        return meanings / np.linalg.norm(meanings, axis=1, keepdims=True)

    def _vector(self, noun: str) -> np.ndarray:
        caption = photo_caption(noun)
        key = cache_key(self.encoder.version, caption)
        return self._vectors.fetch(key, lambda: {"text": self.encoder.encode_text([caption])})["text"]

    def _of(self, noun: str) -> Word:
        is_listed = self._weights.lists(noun)
        thing = self._weights.thing(noun) if is_listed else self._weights.unlisted(self._vector(noun))
        likeness = self._meanings @ heads.meaning(self._weights.tensors, thing.words)[0]
        return Word(thing, np.argsort(-likeness)[is_listed:RIVALS])  # a listed word is most like itself
