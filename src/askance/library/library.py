"""Explains an answer with the most similar photos in which the question still applies and the answer changes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from askance.errors import AskanceError, needs_extra
from askance.guard.asking import answer_pairs, unchecked
from askance.guard.guard import Guard
from askance.guard.results import Answer, Check, Photos, Questions, one_or_many
from askance.inputs.copies import are_copies
from askance.inputs.photos import Photo
from askance.library import scorers
from askance.library.cases import NEIGHBOURS, Cases, Scorer
from askance.library.indexing import IndexReport, index_folders
from askance.library.store import Neighbour, Store
from askance.models.answerers import ModelSource
from askance.models.replies import Reply
from askance.questions.answers import answers_differ

FURTHEST = 10 * NEIGHBOURS
MAX_TOP = 1000
# A neighbour is dropped when a thing that the question assumes is less likely than this to be in it.
PLAUSIBLE = 0.25


@dataclass(frozen=True)
class Counterexample:
    image: str
    score: float
    answer: str | None
    digest: str = field(default="", repr=False)


@dataclass(frozen=True)
class Explanation(Answer):
    counterexamples: tuple[Counterexample, ...] = ()


def _applies(check: Check) -> bool:
    doubted = any(p.order == 1 and p.probability < PLAUSIBLE for p in check.premises)
    return check.verdict in ("ok", "not_visual") and not doubted


class Library:
    """A folder that holds the vectors of your photos. The photos themselves stay where they are."""

    def __init__(self, path: str | Path, *, guard: Guard | None = None, device: str | None = None) -> None:
        self.store, self._device = Store(path), device
        self._trained: dict[Path, Scorer] = {}
        if guard:
            self.guard = guard

    @cached_property
    def guard(self) -> Guard:
        return Guard(device=self._device)

    def __len__(self) -> int:
        return self.store.table().count_rows() if self.store.exists() else 0

    def index(self, *folders: str | Path, prune: bool = False, ray: str | None = None) -> IndexReport:
        """Adds, updates and removes what has changed under `folders`. `prune` also drops unreachable photos."""
        return index_folders(self.store, folders, prune, self._device, ray)

    def _neighbours(self, photo: Photo) -> Iterator[tuple[Neighbour, Photo]]:
        """Nearest first, without copies of the photo or of each other, or files gone or changed since indexing."""
        seen = self.guard.look(photo)
        if isinstance(seen, AskanceError):
            raise seen
        shown, visited, count = [seen["thumbnail"].tobytes()], set(), 2 * NEIGHBOURS
        while True:
            found = self.store.nearest(seen["vector"], count)
            for neighbour in (neighbour for neighbour in found if neighbour.path not in visited):
                visited.add(neighbour.path)
                other = Photo(neighbour.path)
                if other.has_digest(neighbour.digest) and not are_copies(neighbour.thumbnail, shown):
                    shown.append(neighbour.thumbnail)
                    yield neighbour, other
            if len(found) < count:
                return
            count *= 4

    def load_scorer(self, scorer: str | Path) -> Scorer:
        if not Path(scorer).is_file():
            raise AskanceError(f"The scorer {scorer} is neither a checkpoint nor one of {', '.join(scorers.NAMES)}.")
        if Path(scorer) not in self._trained:
            with needs_extra("research", "A trained scorer"):
                from askance.counterexamples.stored import load_scorer
            self._trained[Path(scorer)] = load_scorer(Path(scorer), self.guard.on_disk)
        return self._trained[Path(scorer)]

    def _scorer(self, scorer: str | Path | Scorer, model: ModelSource | None, answers: list[str]) -> Scorer:
        if not isinstance(scorer, str | Path):
            return scorer
        if scorer not in scorers.NAMES:
            return self.load_scorer(scorer)
        # The default scorer asks about the first answer alone, as `_qualified` has, so it reuses those replies.
        candidates = list(dict.fromkeys(answers[:1] if scorer == "askance" else answers))
        return scorers.by_name(str(scorer), self.guard, model, candidates)

    def _qualified(
        self, photos: list[Photo], question: str, answer: str, model: ModelSource | None
    ) -> dict[int, Reply]:
        checks = self.guard.check_pairs([(photo, question) for photo in photos])
        fitting = [n for n, check in enumerate(checks) if _applies(check)]
        replies = self.guard.answerer(model).replies_or_raise([(photos[n], question) for n in fitting], (answer,))
        return {n: reply for n, reply in zip(fitting, replies, strict=True) if answers_differ(reply.answer, answer)}

    def _search(
        self, photo: Photo, question: str, answer: str, top: int, scorer: Any, model: ModelSource | None
    ) -> tuple[list[Counterexample], int]:
        """The counterexamples, and how many neighbours were looked at."""
        neighbours, looked = self._neighbours(photo), 0
        found: list[Counterexample] = []
        while (looked < top or (not found and looked < FURTHEST)) and (page := list(islice(neighbours, NEIGHBOURS))):
            photos = [other for _, other in page]
            if qualified := self._qualified(photos, question, answer, model):
                gallery = self.guard.gallery([photo, *photos])
                # Trained scorers take exactly 24, so a short page repeats its last photo.
                rows = np.minimum(np.arange(1 + NEIGHBOURS), len(page))[None]
                case = Cases(gallery, rows, np.array([question], object), np.array([answer], object), looked)
                scores = self._scorer(scorer, model, [answer, *(r.answer for r in qualified.values())]).score(case)[0]
                found += [
                    Counterexample(page[n][0].path, round(float(scores[n]), 6), reply.answer, page[n][0].digest)
                    for n, reply in qualified.items()
                ]
            looked += len(page)
        return sorted(found, key=lambda example: -example.score)[:top], looked

    def _explain(
        self, photo: Photo | None, question: str, given: str | None, top: int, scorer: Any, model: ModelSource | None
    ) -> Explanation:
        pair = [(photo, question)]
        if scorer == "distance":
            result = Explanation(**vars(unchecked(pair)[0]), answer=given)
            if not photo or result.error:
                return result
            nearest = (neighbour for neighbour, _ in islice(self._neighbours(photo), top))
            examples = tuple(Counterexample(n.path, round(n.similarity, 6), None, n.digest) for n in nearest)
            return replace(result, message="These are the nearest photos.", counterexamples=examples)
        checks = self.guard.check_pairs(pair)
        if given is None and photo and checks[0].verdict == "ok":
            result = Explanation(**vars(answer_pairs(self.guard.answerer(model), pair, checks)[0]))
        else:
            result = Explanation(**vars(checks[0]), answer=given)
        if not photo or result.answer is None or result.error:
            return result
        found, looked = self._search(photo, question, result.answer, top, scorer, model)
        if not found and result.verdict == "ok":
            message = f"The question has no other answer in the {looked} most similar photos where it could apply."
            return replace(result, message=message if looked else "The library has no other photo to compare with.")
        return replace(result, counterexamples=tuple(found))

    def explain_rows(
        self,
        rows: Sequence[tuple[Photo | None, str, str | None]],
        top: int = 3,
        scorer: str | Path | Scorer = "askance",
        model: ModelSource | None = None,
    ) -> list[Explanation]:
        if not 1 <= top <= MAX_TOP:
            raise AskanceError(f"top must be between 1 and {MAX_TOP}, not {top}.")
        self.store.table()
        if isinstance(scorer, str | Path) and scorer not in scorers.NAMES:
            self.load_scorer(scorer)
        if scorer != "distance":
            self.guard.answerer(model)
        results = []
        for photo, question, answer in rows:
            try:
                results.append(self._explain(photo, question, (answer or "").strip() or None, top, scorer, model))
            except AskanceError as error:
                results.append(Explanation.failed(error))
        return results

    def explain(
        self,
        photo: Photos,
        question: Questions,
        answer: str | None = None,
        *,
        top: int = 3,
        scorer: str | Path | Scorer = "askance",
        model: ModelSource | None = None,
    ) -> Any:
        """An `Explanation`, or a list of them. Without `answer`, the model's own answer is explained."""
        return one_or_many(
            lambda pairs: self.explain_rows([(*pair, answer) for pair in pairs], top, scorer, model), photo, question
        )
