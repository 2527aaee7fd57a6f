"""Mends a misspelt name. A wrong guess would become a false doubt, so a real word stays: a tench is no bench."""

import math
from collections.abc import Mapping
from functools import cache, cached_property, lru_cache
from typing import Any

from jellyfish import damerau_levenshtein_distance as edits
from jellyfish import metaphone

from askance.models.reader import tokenize
from askance.questions.lexicon import singular

WORDS_IN_MEMORY = 4096
LENGTHS = range(3, 20)  # of the words that are mended
# Costs are in edits to a word's letters.
OMISSION_COST = 0.6  # where letters are only left out, as in "buton"
SOUND_COST = 0.7  # of each edit to how it sounds
FIRST_LETTER_COST = 0.5  # people seldom get that one wrong, unless it sounds the same
FREQUENCY_GAIN = 0.15  # for each factor of e
COST_A_LETTER = 0.33  # the most that a mending may cost,
MAX_COST = 2.8  # and in all
MAX_EDITS = 3
# The dictionary's rarest words include slips, such as "racoon". They are mended only to a name that sounds the same.
RARE = 100
RARE_MAX_COST = 0.9


@cache
def _dictionary() -> Any:
    from spellchecker import SpellChecker  # slow to load, and most messages never need it

    return SpellChecker()


class Speller:
    def __init__(self, counts: Mapping[str, int]) -> None:
        self._counts = counts
        self.spelt = lru_cache(WORDS_IN_MEMORY)(self._spelt)

    @cached_property
    def _names(self) -> dict[str, tuple[str, int]]:
        """Each one's sound and count, with its plain plural."""
        plurals = {f"{name}s": count for name, count in self._counts.items() if not name.endswith("s")}
        return {name: (metaphone(name), count) for name, count in {**plurals, **self._counts}.items()}

    def _nearest(self, word: str) -> tuple[float, str]:
        """The dictionary's words compete too, so that "hydranga" does not become a hydrant."""
        rivals = {rival: (metaphone(rival), 1) for rival in _dictionary().known(_dictionary().edit_distance_1(word))}
        sound = metaphone(word)
        costs = []
        for name, (its_sound, count) in (rivals | self._names).items():
            if name != word and abs(len(name) - len(word)) <= MAX_EDITS and (letters := edits(word, name)) <= MAX_EDITS:
                other_start = word[0] != name[0] and sound[:1] != its_sound[:1]
                omitted = letters == len(name) - len(word)
                cost = letters * (OMISSION_COST if omitted else 1)
                cost += SOUND_COST * edits(sound, its_sound) + FIRST_LETTER_COST * other_start
                costs.append((cost - FREQUENCY_GAIN * math.log(count), name))
        return min(costs, default=(math.inf, word))

    def _spelt(self, word: str) -> str:
        if not (word.isascii() and word.isalpha() and len(word) in LENGTHS) or singular(word) in self._counts:
            return word
        if word in self._counts or len(tokenize(word).ids) == 1:  # only a common word is one token
            return word
        uses = max(_dictionary()[word], _dictionary()[singular(word)])
        if uses > RARE:
            return word
        cost, nearest = self._nearest(word)
        most = RARE_MAX_COST if uses else min(COST_A_LETTER * len(word), MAX_COST)
        return nearest if cost <= most and nearest in self._names else word
