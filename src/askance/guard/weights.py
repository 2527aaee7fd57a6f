"""The shipped heads' weights, and what they hold about each word."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path
from typing import Literal

import numpy as np

from askance.guard import heads
from askance.guard.budget import Calibration
from askance.inputs.files import WEIGHTS
from askance.learning.checkpoints import checkpoint_version, load_checkpoint
from askance.models.minilm import minilm
from askance.questions import lexicon
from askance.questions.categories import CATEGORIES
from askance.questions.synonyms import THING_SYNONYMS
from askance.runtime.cache import Arrays

THINGS_IN_MEMORY = 4096
_STATISTICS = ("cosine_mean", "cosine_deviation", "region_level", "region_spread", "prior")

# How well the heads know a word: one of COCO's categories, trained with a row of its own, only listed, or not listed.
Familiarity = Literal["labelled", "frequent", "rare", "unknown"]


@dataclass(frozen=True)
class Things:
    """What the heads need to seek some nouns, a row for each."""

    familiarity: Familiarity
    words: Arrays
    queries: np.ndarray


@dataclass(frozen=True)
class Modifiers:
    """The attributes or relations of one kind, which compete with each other."""

    index: dict[str, int]
    words: Arrays


class GuardWeights:
    """Its table of words has the things, then the modifiers, then prompts for images that are no photos."""

    def __init__(self, path: Path = WEIGHTS / "guard.safetensors") -> None:
        self.tensors, self.config = load_checkpoint(path, "guard")
        self.version = checkpoint_version(path)
        self._thing_rows = {word: row for row, word in enumerate(self.config["things"])}
        first_prompt = len(self._thing_rows) + len(self.config["modifiers"])
        self.not_photos = self._words(range(first_prompt, len(self.tensors["text"])))
        self.thing = lru_cache(THINGS_IN_MEMORY)(self._thing)
        self.categories = cache(self._categories)
        self.modifiers = cache(self._modifiers)

    @property
    def calibration(self) -> Calibration:
        return Calibration(self.config["fair"]["margins"], self.config["fair"]["count"])

    @property
    def offsets(self) -> dict[str, float]:
        """From a premise's log odds to its margin, by familiarity or kind. One that has none is never called false."""
        return self.config["handicaps"]

    def _words(self, rows: Sequence[int]) -> Arrays:
        chosen = list(rows)
        text = self.tensors["text"][chosen] * self.tensors["text_scales"][chosen]
        return {name: self.tensors[name][chosen] for name in _STATISTICS} | {"text": text}

    def _things(self, familiarity: Familiarity, words: Arrays, own_rows: Sequence[int]) -> Things:
        own = self.tensors["own"][list(own_rows)]
        return Things(familiarity, words, heads.queries(self.tensors, words | {"own": own}))

    def _find_row(self, noun: str) -> int | None:
        """A compound that is not known is judged by its ending: no collar, no dog collar."""
        words = noun.split()
        if lexicon.IMITATIONS.intersection(words[:-1]) and noun not in self._thing_rows:
            return None
        endings = (" ".join(words[start:]) for start in range(len(words)))
        rows = (self._thing_rows.get(THING_SYNONYMS.get(ending, ending)) for ending in endings)
        return next((row for row in rows if row is not None), None)

    def lists(self, noun: str) -> bool:
        return THING_SYNONYMS.get(noun, noun) in self._thing_rows

    def listed_vectors(self) -> np.ndarray:
        return self._words(range(len(self._thing_rows)))["text"]

    def unlisted(self, text: np.ndarray) -> Things:
        """From SigLIP's vector (1, 768) of a word, with the statistics of an average one."""
        average = {name: self.tensors[name].mean(keepdims=True) for name in _STATISTICS}
        return self._things("unknown", average | {"text": text, "cosine_mean": text @ self.tensors["photo_mean"]}, [0])

    def _guessed_vector(self, noun: str) -> np.ndarray:
        """SigLIP's, from MiniLM's, which is far quicker."""
        text = minilm().vector(noun) @ self.tensors["distil"] + self.tensors["text_mean"]
        return (text / np.linalg.norm(text))[None]

    def _thing(self, noun: str) -> Things:
        row = self._find_row(noun)
        if row is None:
            return self.unlisted(self._guessed_vector(noun))
        own_row = self.tensors["own_row"][row]  # row 0 is all zeros
        familiarity: Familiarity = "labelled" if row < len(CATEGORIES) else "frequent" if own_row else "rare"
        return self._things(familiarity, self._words([row]), [own_row])

    def _categories(self, names: tuple[str, ...]) -> Things:
        rows = [self._thing_rows[name] for name in names]
        return self._things("labelled", self._words(rows), self.tensors["own_row"][rows].tolist())

    def _modifiers(self, kind: str) -> Modifiers:
        listed = self.config["kinds"].get(kind, [])
        index = {self.config["modifiers"][n]: place for place, n in enumerate(listed)}
        return Modifiers(index, self._words([len(self._thing_rows) + n for n in listed]))
