"""The models behind the server, and its counters."""

from dataclasses import dataclass
from typing import Literal

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from askance.errors import AskanceError, PhotoError, QuestionError, TooLargeError
from askance.guard.asking import answer_pairs
from askance.guard.guard import Guard
from askance.guard.results import Answer, Check
from askance.inputs.photos import Photo
from askance.library.explaining import Explanation
from askance.library.library import Library
from askance.models.answerers import ModelSource
from askance.server.access import Refusal
from askance.server.batching import Batcher

Mode = Literal["stop", "hint", "observe"]


def refusal_for(error: AskanceError) -> Refusal:
    if isinstance(error, Refusal):
        return error
    if isinstance(error, PhotoError | QuestionError):
        return Refusal(413 if isinstance(error, TooLargeError) else 422, str(error))
    return Refusal(502, str(error))


@dataclass(frozen=True)
class Options:
    model: ModelSource | None = None
    library: str | None = None
    upstream: str | None = None
    mode: Mode = "stop"
    key: str | None = None
    upstream_key: str | None = None


class Service:
    """Checks have a queue of their own, so that slow answers never hold them up."""

    def __init__(self, guard: Guard, options: Options) -> None:
        self.guard, self.options = guard, options
        self.library = Library(options.library, guard=guard) if options.library else None
        if self.library is not None:
            self.library.store.table()
        self.examinations = Batcher(guard.examine, workers=2)
        self.answers = Batcher(self._answer)
        self.registry = CollectorRegistry()
        ProcessCollector(registry=self.registry)
        self.verdicts = Counter("askance_verdicts", "Verdicts given", ["route", "verdict"], registry=self.registry)
        self.seconds = Histogram("askance_check_seconds", "Time to check, queueing included", registry=self.registry)
        waiting = Gauge("askance_waiting", "Requests in the queues", registry=self.registry)
        waiting.set_function(lambda: len(self.examinations) + len(self.answers))

    def _answer(self, jobs: list[tuple]) -> list[Answer]:
        """Jobs are (photo, question, check) to answer, or (photo, question, answer, top) to explain."""
        model = self.guard.answerer(self.options.model)
        asks = [job for job in jobs if len(job) == 3]
        answers = iter(answer_pairs(model, [job[:2] for job in asks], [job[2] for job in asks]))
        return [next(answers) if len(job) == 3 else self._explain(*job) for job in jobs]

    def _explain(self, photo: Photo, question: str, answer: str | None, top: int) -> Explanation:
        assert self.library is not None
        return self.library.explain_rows([(photo, question, answer)], top, model=self.options.model)[0]

    async def check(self, photos: list[Photo], question: str) -> Check:
        with self.seconds.time():
            evidence = await self.examinations.submit([(photo, question) for photo in photos] or [(None, question)])
        return self.guard.decide_across(evidence)

    async def ask(self, photo: Photo, question: str, check: Check) -> Answer:
        if check.verdict != "ok":
            return Answer(**vars(check))
        return (await self.answers.submit([(photo, question, check)]))[0]

    async def explain(self, photo: Photo, question: str, answer: str | None, top: int) -> Explanation:
        if self.library is None:
            raise Refusal(404, "This server has no library. Start it with --library.")
        return (await self.answers.submit([(photo, question, answer, top)]))[0]
