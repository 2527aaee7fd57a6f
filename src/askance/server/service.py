"""The models behind the server, their queues, and its counters."""

from collections.abc import Callable
from functools import partial
from itertools import islice
from typing import NamedTuple

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from askance.errors import PhotoError
from askance.guard.asking import NOT_CHECKED, answer_pairs
from askance.guard.evidence import Evidence
from askance.guard.guard import Guard
from askance.guard.legibility import PhotoProblem
from askance.guard.results import Answer, Check
from askance.inputs.photos import Photo
from askance.library.explaining import Explanation
from askance.library.library import Library
from askance.server.batching import Batcher
from askance.server.options import Options
from askance.server.refusals import Refusal


class _ToCheck(NamedTuple):
    photos: list[Photo]
    question: str | None
    earlier: tuple[str, ...]


class Checked(NamedTuple):
    check: Check
    photo_problems: list[PhotoProblem | None]  # one for each photo
    takes_advice: bool  # it is in English, and nothing must go before its answer


class _ToAnswer(NamedTuple):
    photo: Photo
    question: str
    check: Check


def _pairs(request: _ToCheck) -> list[tuple[Photo | None, str]]:
    if request.question is None:
        return []
    return [(photo, request.question) for photo in request.photos] or [(None, request.question)]


class Service:
    """Checks have a queue of their own, so that slow answers never hold them up."""

    def __init__(self, guard: Guard, options: Options) -> None:
        self.guard = guard
        self.options = options
        self.library = Library(options.library, guard=guard) if options.library else None
        if self.library is not None:
            self.library.store.table()
        self.checks = Batcher(self._check_batch, workers=2)
        self._answers = Batcher(self._answer_batch)

        self.registry = CollectorRegistry()
        ProcessCollector(registry=self.registry)
        self.verdicts = Counter("askance_verdicts", "Verdicts given", ["route", "verdict"], registry=self.registry)
        self._seconds = Histogram("askance_check_seconds", "Time to check, queueing included", registry=self.registry)
        waiting = Gauge("askance_waiting", "Requests in the queues", registry=self.registry)
        waiting.set_function(lambda: len(self.checks) + len(self._answers))

    def _checked(self, photos: list[Photo], evidence: list[Evidence]) -> Checked:
        check = self.guard.decide_across(evidence) if evidence else NOT_CHECKED
        # Where there is evidence, these come from the cache.
        features = [] if check.error else self.guard.features.of_each(photos)
        problems = [None if isinstance(one, PhotoError) else one.problem for one in features]
        return Checked(check, problems, not any(one.text_problem == "not English" or one.exempt for one in evidence))

    def _check_batch(self, requests: list[_ToCheck]) -> list[Checked]:
        pairs = [pair for request in requests for pair in _pairs(request)]
        earlier = [request.earlier for request in requests for _ in _pairs(request)]
        evidence = iter(self.guard.examine(pairs, earlier))
        return [self._checked(request.photos, list(islice(evidence, len(_pairs(request))))) for request in requests]

    def _answer_batch(self, jobs: list[_ToAnswer | Callable[[], list[Explanation]]]) -> list[Answer]:
        asks = [job for job in jobs if isinstance(job, _ToAnswer)]
        pairs = [(ask.photo, ask.question) for ask in asks]
        answers = iter(answer_pairs(self.guard.answerer(self.options.model), pairs, [ask.check for ask in asks]))
        return [next(answers) if isinstance(job, _ToAnswer) else job()[0] for job in jobs]

    async def check(self, photos: list[Photo], question: str | None, earlier: tuple[str, ...] = ()) -> Checked:
        """With no question, only the photos' problems are found."""
        with self._seconds.time():
            return await self.checks.submit(_ToCheck(photos, question, earlier))

    async def ask(self, photo: Photo, question: str, check: Check) -> Answer:
        if check.verdict != "ok":
            return Answer(**vars(check))
        return await self._answers.submit(_ToAnswer(photo, question, check))

    async def explain(self, photo: Photo, question: str, answer: str | None, top: int) -> Explanation:
        if self.library is None:
            raise Refusal(404, "This server has no library. Start it with --library.")
        search = partial(self.library.explain_rows, [(photo, question, answer)], top, model=self.options.model)
        explanation = await self._answers.submit(search)
        assert isinstance(explanation, Explanation)
        return explanation
