"""Explains an answer with the most similar photos in which the question still applies and the answer changes."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import islice

import numpy as np

from askance.guard.asking import answer_pairs, before_asking, unchecked
from askance.guard.guard import Guard
from askance.guard.results import DECIMALS, Answer, Check
from askance.inputs.copies import are_copies
from askance.inputs.photos import Photo
from askance.library import scorers
from askance.library.cases import NEIGHBOURS, Cases, Scorer
from askance.library.store import Neighbour, Store
from askance.models.answerers import Model
from askance.models.replies import Reply
from askance.questions.answers import answers_differ

FURTHEST = 10 * NEIGHBOURS
FIRST_FETCH = 2 * NEIGHBOURS  # leaves room for copies and for files that are gone
FETCH_GROWTH = 4
PLAUSIBLE = 0.25  # a neighbour is dropped when a thing that the question assumes is less likely than this


@dataclass(frozen=True)
class Counterexample:
    image: str
    score: float
    answer: str | None
    digest: str = field(default="", repr=False)


@dataclass(frozen=True)
class Explanation(Answer):
    counterexamples: tuple[Counterexample, ...] = ()


def _counterexample(neighbour: Neighbour, score: float, answer: str | None) -> Counterexample:
    return Counterexample(neighbour.path, round(float(score), DECIMALS), answer, neighbour.digest)


def _applies(check: Check) -> bool:
    doubted = any(premise.order == 1 and premise.probability < PLAUSIBLE for premise in check.premises)
    return check.verdict in ("ok", "not_visual") and not doubted


def _look_alikes(store: Store, guard: Guard, photo: Photo) -> Iterator[tuple[Neighbour, Photo]]:
    """Nearest first, without copies of the photo or of each other, or files gone or changed since indexing."""
    features = guard.features.of(photo)
    thumbnails = [features.thumbnail]
    visited = set()
    count = FIRST_FETCH
    while True:
        found = store.nearest(features.vector, count)
        for neighbour in (neighbour for neighbour in found if neighbour.path not in visited):
            visited.add(neighbour.path)
            other = Photo(neighbour.path)
            if other.has_digest(neighbour.digest) and not are_copies(neighbour.thumbnail, thumbnails):
                thumbnails.append(neighbour.thumbnail)
                yield neighbour, other
        if len(found) < count:
            return
        count *= FETCH_GROWTH


@dataclass
class NearestPhotos:
    """Explains by distance alone, with no check and no answerer."""

    store: Store
    guard: Guard
    top: int

    def explain(self, photo: Photo | None, question: str, answer: str | None) -> Explanation:
        result = Explanation(**vars(unchecked([(photo, question)])[0]), answer=answer)
        if not photo or result.error:
            return result
        nearest = islice(_look_alikes(self.store, self.guard, photo), self.top)
        examples = tuple(_counterexample(neighbour, neighbour.similarity, None) for neighbour, _ in nearest)
        return replace(result, message="These are the nearest photos.", counterexamples=examples)


@dataclass
class Explainer:
    store: Store
    guard: Guard
    top: int
    scorer: str | Scorer  # one of `scorers.NAMES`, or the scorer itself
    model: Model

    def _with_other_answers(self, photos: list[Photo], question: str, answer: str) -> dict[int, Reply]:
        """By their place in `photos`, and only where the question applies."""
        checks = self.guard.check_pairs([(photo, question) for photo in photos])
        fitting = [n for n, check in enumerate(checks) if _applies(check)]
        replies = self.model.replies_or_raise([(photos[n], question) for n in fitting], (answer,))
        return {n: reply for n, reply in zip(fitting, replies, strict=True) if answers_differ(reply.answer, answer)}

    def _scorer_for(self, answer: str, other_answers: list[str]) -> Scorer:
        if not isinstance(self.scorer, str):
            return self.scorer
        # The default scorer asks about the one answer, as `_with_other_answers` has, so it reuses those replies.
        candidates = [answer] if self.scorer == "askance" else list(dict.fromkeys([answer, *other_answers]))
        return scorers.by_name(self.scorer, self.guard, self.model, candidates)

    def _in_page(
        self, photo: Photo, question: str, answer: str, page: list[tuple[Neighbour, Photo]], first_rank: int
    ) -> list[Counterexample]:
        photos = [other for _, other in page]
        replies = self._with_other_answers(photos, question, answer)
        if not replies:
            return []
        gallery = self.guard.features.gallery([photo, *photos])
        # Trained scorers take exactly 24, so a short page repeats its last photo.
        rows = np.minimum(np.arange(1 + NEIGHBOURS), len(page))[None]
        case = Cases(gallery, rows, np.array([question], object), np.array([answer], object), first_rank)
        scores = self._scorer_for(answer, [reply.answer for reply in replies.values()]).score(case)[0]
        return [_counterexample(page[n][0], scores[n], reply.answer) for n, reply in replies.items()]

    def _search(self, photo: Photo, question: str, answer: str) -> tuple[list[Counterexample], int]:
        """The counterexamples, and how many neighbours were tried."""
        neighbours = _look_alikes(self.store, self.guard, photo)
        found: list[Counterexample] = []
        tried = 0
        while tried < self.top or (not found and tried < FURTHEST):
            if not (page := list(islice(neighbours, NEIGHBOURS))):
                break
            found += self._in_page(photo, question, answer, page, tried)
            tried += len(page)
        return sorted(found, key=lambda example: -example.score)[: self.top], tried

    def explain(self, photo: Photo | None, question: str, answer: str | None) -> Explanation:
        pairs = [(photo, question)]
        checks = self.guard.check_pairs(pairs)
        if answer is None:
            result = Explanation(**vars(answer_pairs(self.model, pairs, checks)[0]))
        else:
            result = Explanation(**vars(before_asking(self.model, question, checks[0])), answer=answer)
        if not photo or result.answer is None or result.verdict in ("urgent", "error"):
            return result
        found, tried = self._search(photo, question, result.answer)
        if found or result.verdict != "ok":
            return replace(result, counterexamples=tuple(found))
        if not tried:
            return replace(result, message="The library has no other photo to compare with.")
        message = f"The question has no other answer in the {tried} most similar photos where it could apply."
        return replace(result, message=message)
