"""Mines hard false premises: a real question, and a look-alike photo in which exactly one of its premises fails."""

import random
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal, NamedTuple

import numpy as np

from askance.library.neighbours import neighbour_lists, reduced, unit
from askance.questions.categories import category_of
from askance.questions.lexicon import ALWAYS_PLURAL
from askance.questions.premises import Claim, read_question
from askance.relevance.corpus import ABSENT, PRESENT, Asked, Corpus
from askance.relevance.exclusion import agrees, excludes

Method = Literal["extended", "qrpe", "doc2vec", "keywords"]
NEIGHBOURS = 500
REDUCE_FROM = 20_000  # photos; larger collections are searched on 100 principal axes, as published
_EVASIVE = frozenset(("no", "none", "noone", "no one", "zero", "0"))


class Mined(NamedTuple):
    photo: int
    question: str
    relevant: bool
    order: int
    premise: str  # the false one, or in a relevant row the one that its twins lack
    evidence: str
    origin: int  # the photo that the question was asked of


@dataclass(frozen=True)
class Recipe:
    """Balanced, each question has as many relevant rows as not. The published recipe keeps every question once."""

    method: Method = "extended"
    balanced: bool = True
    orders: tuple[int, ...] = (1, 2, 3)

    @property
    def negatives(self) -> int:
        return 1 if self.method == "qrpe" else 10


def _where_question(claim: Claim) -> str:
    verb = "are" if claim.noun.rpartition(" ")[2] in ALWAYS_PLURAL else "is"
    phrase = f"{claim.noun} that {verb} {claim.modifier} the {claim.other}" if claim.other else claim.text
    return f"Where {verb} the {phrase}?"


class Miner:
    def __init__(self, corpus: Corpus, encoder: str, recipe: Recipe) -> None:
        self.corpus, self.recipe = corpus, recipe
        vectors = corpus.gallery.features(encoder)
        self.vectors = unit(reduced(vectors, 100) if len(vectors) > REDUCE_FROM else vectors)
        self.neighbours = neighbour_lists(self.vectors, NEIGHBOURS, corpus.splits)
        # One more column, all unknown, answers for the -1 that pads short lists.
        self.state = np.pad(corpus.state.T, ((0, 0), (0, 1)), constant_values=-1)
        self.described: dict[tuple[str, str, str], dict[int, list[str]]] = defaultdict(lambda: defaultdict(list))
        for photo, claims in corpus.facts.items():
            for claim in sorted(claims, key=lambda claim: claim.text):
                self.described[corpus.splits[photo], claim.noun, claim.other][photo].append(claim.modifier)
        self.lean = np.zeros(len(vectors), int)  # each photo's relevant rows so far, less its irrelevant ones
        self._claims = lru_cache(300_000)(lambda question: read_question(question).claims)

    def _column(self, noun: str) -> int | None:
        """No person means no woman either, so a narrower word is checked by its category."""
        return self.corpus.column_of.get(noun, self.corpus.column_of.get(category_of(noun) or ""))

    def _open_to(self, relevant: bool, photos: np.ndarray) -> list[int]:
        """The first photos that do not lean to this class: everyone's neighbour would soon give its label away."""
        if self.recipe.balanced and self.recipe.method == "extended":
            photos = photos[self.lean[photos] <= 0 if relevant else self.lean[photos] >= 0]
        return photos[: self.recipe.negatives].tolist()

    def _balance(self, asked: Asked, claim: Claim, false: dict[int, str], true: Sequence[int]) -> Iterator[Mined]:
        if self.recipe.balanced:
            true = [asked.photo, *true][: len(false)]
            false = dict(list(false.items())[: len(true)])
            self.lean[true] += 1
            self.lean[list(false)] -= 1
            for photo in true:
                evidence = "asked of this photo" if photo == asked.photo else "labelled with all its premises"
                yield Mined(photo, asked.question, True, claim.order, claim.text, evidence, asked.photo)
        for photo, evidence in false.items():
            yield Mined(photo, asked.question, False, claim.order, claim.text, evidence, asked.photo)

    def _first_order(self, asked: Asked, claims: Sequence[Claim]) -> Iterator[Mined]:
        checked = {column: c for c in claims if c.order == 1 and (column := self._column(c.noun)) is not None}
        # A photo whose labels lack the thing would be its own negative.
        if not checked or (self.state[list(checked), asked.photo] != PRESENT).any():
            return
        near = self.neighbours[asked.photo]
        states = self.state[np.array(list(checked))[:, None], near]
        holding = (states == PRESENT).sum(0)
        provable = all(claim.order == 1 and claim.noun in self.corpus.column_of for claim in claims)
        for (column, claim), state in zip(checked.items(), states, strict=True):
            true = self._open_to(True, near[holding == len(checked)]) if provable else []
            false = self._open_to(False, near[(state == ABSENT) & (holding == len(checked) - 1)])
            yield from self._balance(
                asked, claim, dict.fromkeys(false, f"labelled as having no {self.corpus.nouns[column]}"), true
            )

    def _nearest(self, photo: int, others: list[int]) -> np.ndarray:
        cosines = self.vectors[others] @ self.vectors[photo]
        order = np.argsort(-cosines, kind="stable")
        # The upper bound leaves out the same photograph under another name.
        return np.array(others, int)[order[(cosines[order] > 0.1) & (cosines[order] < 0.999)]]

    def _higher_order(self, asked: Asked, claim: Claim, alone: bool) -> Iterator[Mined]:
        labelled = self.described.get((self.corpus.splits[asked.photo], claim.noun, claim.other), {})
        true = [photo for photo, words in labelled.items() if any(agrees(claim.modifier, word) for word in words)]
        rivals = {p: word for p, words in labelled.items() for word in words if excludes(claim.modifier, word)}
        false = self._open_to(False, self._nearest(asked.photo, sorted(rivals.keys() - true)))
        evidence = {photo: f"labelled {Claim(claim.noun, rivals[photo], claim.other).text}" for photo in false}
        alike = self._open_to(True, self._nearest(asked.photo, true)) if alone else []
        yield from self._balance(asked, claim, evidence, alike)

    def _from_question(self, asked: Asked) -> Iterator[Mined]:
        claims = self._claims(asked.question)
        if not self.recipe.balanced:
            yield Mined(asked.photo, asked.question, True, 1, "", "asked of this photo", asked.photo)
        if self.recipe.method == "qrpe" and (
            asked.answer in ("yes", "no") or asked.question.lower().startswith("how many")
        ):
            return
        if 1 in self.recipe.orders:
            yield from self._first_order(asked, claims)
        if not _EVASIVE.intersection((asked.answer, *asked.answers)):
            for claim in (claim for claim in claims if claim.order > 1 and claim.order in self.recipe.orders):
                yield from self._higher_order(asked, claim, alone=False)

    def _from_facts(self) -> Iterator[Mined]:
        """Few real questions assume an attribute or a relation, so labelled facts become questions too."""
        for photo, claims in sorted(self.corpus.facts.items()):
            usable = [claim for claim in claims if claim.order in self.recipe.orders and claim.kind != "number"]
            usable.sort(key=lambda claim: claim.text)
            for claim in random.Random(photo).sample(usable, min(len(usable), 5)):
                asked = Asked(photo, _where_question(claim), "")
                rows = list(self._higher_order(asked, claim, alone=True))
                if rows and not self.recipe.balanced:
                    yield Mined(photo, asked.question, True, claim.order, claim.text, "labelled so", photo)
                yield from rows

    def rows(self) -> Iterator[Mined]:
        questions = self.corpus.varied or self.corpus.questions
        for asked in {(asked.photo, asked.question): asked for asked in questions}.values():
            rows = self._from_question(asked)
            yield from rows if self.recipe.balanced else {row.photo: row for row in rows}.values()
        if self.recipe.method == "extended":
            yield from self._from_facts()


def mine_premises(corpus: Corpus, encoder: str, recipe: Recipe) -> Iterator[Mined]:
    """Every row's photos lie in one split."""
    if recipe.method in ("extended", "qrpe"):
        return Miner(corpus, encoder, recipe).rows()
    from askance.relevance.dissimilarity import dissimilar_rows

    return dissimilar_rows(corpus, recipe)
