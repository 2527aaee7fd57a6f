"""Mines hard false premises: a real question, and a look-alike photo in which exactly one of its premises fails."""

import random
from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from askance.library.neighbours import neighbour_lists, reduced, unit
from askance.questions.categories import NARROWER, category_of
from askance.questions.lexicon import ALWAYS_PLURAL, RELATIVES, singular
from askance.questions.premises import Claim, read_each
from askance.questions.synonyms import THING_SYNONYMS
from askance.questions.words import plain
from askance.relevance.corpus import ABSENT, PRESENT, UNKNOWN, Asked, Corpus
from askance.relevance.dissimilarity import dissimilar_rows
from askance.relevance.exclusion import agrees, excludes
from askance.relevance.recipes import ASKED_OF_PHOTO, Mined, Recipe, original_row

NEIGHBOURS = 500  # as published
REDUCE_FROM = 20_000  # photos; larger collections are searched on their principal axes
REDUCED_WIDTH = 100  # as published
# The published bounds for attributes. The upper one leaves out the same photograph under another name.
LEAST_COSINE = 0.1
MOST_COSINE = 0.999
FACTS_PER_PHOTO = 5
# A question with such an answer gives no attribute or relation. The published recipe has this rule for attributes.
_DENIALS = frozenset(("no", "none", "noone", "no one", "zero", "0"))


def _where_question(claim: Claim) -> str:
    verb = "are" if claim.noun.rpartition(" ")[2] in ALWAYS_PLURAL else "is"
    phrase = f"{claim.noun} that {verb} {claim.modifier} the {claim.other}" if claim.other else claim.text
    return f"Where {verb} the {phrase}?"


def _is_yes_no_or_counting(asked: Asked) -> bool:
    return asked.answer in ("yes", "no") or asked.question.lower().startswith("how many")


def _labelled_modifiers(corpus: Corpus) -> dict[tuple[str, str, str], dict[int, list[str]]]:
    """The attributes or relations in each photo, by split, noun and other noun."""
    modifiers: dict[tuple[str, str, str], dict[int, list[str]]] = defaultdict(lambda: defaultdict(list))
    for photo, claims in corpus.facts.items():
        for claim in sorted(claims, key=lambda claim: claim.text):
            modifiers[corpus.splits[photo], claim.noun, claim.other][photo].append(claim.modifier)
    return modifiers


class Miner:
    def __init__(self, corpus: Corpus, encoder: str, recipe: Recipe) -> None:
        self.corpus = corpus
        self.recipe = recipe
        vectors = corpus.gallery.features(encoder)
        if len(vectors) > REDUCE_FROM:
            vectors = reduced(vectors, REDUCED_WIDTH)
        self.vectors = unit(vectors)
        self.neighbours = neighbour_lists(self.vectors, NEIGHBOURS, corpus.splits)
        # (nouns, photos + 1): the last, all unknown, answers for the -1 that pads short neighbour lists.
        self.state = np.pad(corpus.state.T, ((0, 0), (0, 1)), constant_values=UNKNOWN)
        self.modifiers = _labelled_modifiers(corpus)
        self.surplus = np.zeros(len(vectors), int)  # each photo's relevant rows so far, less its irrelevant ones
        nouns = [*corpus.nouns, *THING_SYNONYMS, *NARROWER, *RELATIVES, *(noun for _, noun, _ in self.modifiers)]
        self._labelled_words = {noun.rpartition(" ")[2] for noun in nouns}

    def _column(self, noun: str) -> int | None:
        """No person means no woman either, so a narrower word is checked by its category."""
        columns = self.corpus.column_of
        return columns[noun] if noun in columns else columns.get(category_of(noun) or "")

    def _may_give_rows(self, question: str) -> bool:
        """Reading is most of the work, so it is spared where no word could be a labelled thing."""
        return not self._labelled_words.isdisjoint(map(singular, plain(question).split()))

    def _choose(self, photos: np.ndarray, relevant: bool) -> list[int]:
        """The first photos with no surplus of this class: everyone's neighbour would soon give its label away."""
        if self.recipe.balanced and self.recipe.method == "extended":
            surplus = self.surplus[photos]
            photos = photos[surplus <= 0 if relevant else surplus >= 0]
        return photos[: self.recipe.negatives].tolist()

    def _claim_rows(
        self, asked: Asked, claim: Claim, positives: Sequence[int], negatives: dict[int, str]
    ) -> Iterator[Mined]:
        """`negatives` gives each photo's evidence. Unless balanced, the positives are left out."""
        if self.recipe.balanced:
            count = min(1 + len(positives), len(negatives))
            positives = [asked.photo, *positives][:count]
            negatives = dict(list(negatives.items())[:count])
            self.surplus[positives] += 1
            self.surplus[list(negatives)] -= 1
            for photo in positives:
                evidence = ASKED_OF_PHOTO if photo == asked.photo else "labelled with all its premises"
                yield Mined(photo, asked.question, True, claim.order, claim.text, evidence, asked.photo)
        for photo, evidence in negatives.items():
            yield Mined(photo, asked.question, False, claim.order, claim.text, evidence, asked.photo)

    def _first_order(self, asked: Asked, claims: Sequence[Claim]) -> Iterator[Mined]:
        by_column = {}
        for claim in claims:
            if claim.order == 1 and (column := self._column(claim.noun)) is not None:
                by_column[column] = claim
        columns = list(by_column)
        # A photo whose labels lack the thing would be its own negative.
        if not columns or (self.state[columns, asked.photo] != PRESENT).any():
            return
        neighbours = self.neighbours[asked.photo]
        states = self.state[np.array(columns)[:, None], neighbours]  # (claims, neighbours)
        unproven = len(columns) - (states == PRESENT).sum(0)  # claims, for each neighbour
        provable = all(claim.order == 1 and claim.noun in self.corpus.column_of for claim in claims)
        for (column, claim), state in zip(by_column.items(), states, strict=True):
            positives = self._choose(neighbours[unproven == 0], relevant=True) if provable else []
            negatives = self._choose(neighbours[(state == ABSENT) & (unproven == 1)], relevant=False)
            evidence = f"labelled as having no {self.corpus.nouns[column]}"
            yield from self._claim_rows(asked, claim, positives, dict.fromkeys(negatives, evidence))

    def _nearest(self, photo: int, others: list[int]) -> np.ndarray:
        cosines = self.vectors[others] @ self.vectors[photo]
        ranked = np.argsort(-cosines, kind="stable")
        within_bounds = (cosines > LEAST_COSINE) & (cosines < MOST_COSINE)
        return np.array(others, int)[ranked[within_bounds[ranked]]]

    def _higher_order(self, asked: Asked, claim: Claim, only_premise: bool) -> Iterator[Mined]:
        """Another photo is known to be a positive only if the question assumes nothing but `claim`."""
        by_photo = self.modifiers.get((self.corpus.splits[asked.photo], claim.noun, claim.other), {})
        agreeing = []
        contradicting = {}
        for photo, modifiers in by_photo.items():
            if any(agrees(claim.modifier, modifier) for modifier in modifiers):
                agreeing.append(photo)
                continue
            for modifier in modifiers:
                if excludes(claim.modifier, modifier):
                    contradicting[photo] = modifier
        negatives = {}
        for photo in self._choose(self._nearest(asked.photo, sorted(contradicting)), relevant=False):
            negatives[photo] = f"labelled {Claim(claim.noun, contradicting[photo], claim.other).text}"
        positives = self._choose(self._nearest(asked.photo, agreeing), relevant=True) if only_premise else []
        yield from self._claim_rows(asked, claim, positives, negatives)

    def _from_question(self, asked: Asked, claims: Sequence[Claim]) -> Iterator[Mined]:
        if not self.recipe.balanced:
            yield original_row(asked.photo, asked.question)
        if self.recipe.method == "qrpe" and _is_yes_no_or_counting(asked):
            return
        if 1 in self.recipe.orders:
            yield from self._first_order(asked, claims)
        if _DENIALS.intersection((asked.answer, *asked.answers)):
            return
        for claim in claims:
            if claim.order > 1 and claim.order in self.recipe.orders:
                yield from self._higher_order(asked, claim, only_premise=False)

    def _from_facts(self) -> Iterator[Mined]:
        """Few real questions assume an attribute or a relation, so labelled facts become questions too."""
        for photo, claims in sorted(self.corpus.facts.items()):
            usable = [claim for claim in claims if claim.order in self.recipe.orders and claim.kind != "number"]
            usable.sort(key=lambda claim: claim.text)
            for claim in random.Random(photo).sample(usable, min(len(usable), FACTS_PER_PHOTO)):
                asked = Asked(photo, _where_question(claim), answer="")
                rows = list(self._higher_order(asked, claim, only_premise=True))
                if rows and not self.recipe.balanced:
                    yield Mined(photo, asked.question, True, claim.order, claim.text, "labelled so", photo)
                yield from rows

    def rows(self) -> Iterator[Mined]:
        questions = self.corpus.varied or self.corpus.questions
        distinct = {(asked.photo, asked.question): asked for asked in questions}
        readings = read_each(question for _, question in distinct if self._may_give_rows(question))
        for asked in distinct.values():
            rows = self._from_question(asked, readings[asked.question].claims if asked.question in readings else ())
            if self.recipe.balanced:
                yield from rows
            else:  # duplicate rows are merged, as published
                yield from {row.photo: row for row in rows}.values()
        if self.recipe.method == "extended":
            yield from self._from_facts()


def mine_premises(corpus: Corpus, encoder: str, recipe: Recipe) -> Iterator[Mined]:
    """Every row's photos lie in one split."""
    if recipe.method in ("extended", "qrpe"):
        return Miner(corpus, encoder, recipe).rows()
    return dissimilar_rows(corpus, recipe)
