"""The scorers that need no training."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np

from askance.errors import ModelError
from askance.guard.guard import Guard
from askance.learning.odds import log_odds
from askance.library.cases import Cases, Scorer
from askance.models.answerers import Model, ModelSource
from askance.models.minilm import minilm
from askance.models.replies import Reply
from askance.questions.answers import answers_differ, yes_or_no
from askance.questions.premises import read_question
from askance.runtime.threads import one_blas_thread

NAMES = ("askance", "distance", "random", "hard-negative", "embedding")


def all_replies(model: Model, cases: Cases, candidates: Sequence[str], skip: int = 1) -> list[Reply]:
    return model.replies_or_raise(cases.pairs(skip), candidates)


class Distributions(Protocol):
    """A VQA model, as the published scorers see it."""

    answers: list[str]

    def distributions(self, cases: Cases) -> np.ndarray:
        """(cases, neighbours, answers): P(answer | neighbour, question)."""
        ...


@dataclass
class AnswererDistributions:
    """Any answerer that gives probabilities over candidates."""

    model: Model
    answers: list[str]

    def distributions(self, cases: Cases) -> np.ndarray:
        chances = [reply.probabilities for reply in all_replies(self.model, cases, self.answers)]
        if any(row is None for row in chances):
            raise ModelError(f"This scorer needs probabilities, and {self.model.name} gives none.")
        return np.array(chances).reshape(len(cases), -1, len(self.answers))


class Random:
    def __init__(self, seed: int = 0) -> None:
        self._generator = np.random.default_rng(seed)

    def score(self, cases: Cases) -> np.ndarray:
        return self._generator.random(cases.ranks.shape)


class Distance:
    def score(self, cases: Cases) -> np.ndarray:
        return -cases.ranks.astype(float)


@dataclass
class Embedding:
    """Equation 1 of Grand et al. With `weight` 0 it ranks as hard-negative mining does.

    An answer outside the model's vocabulary has no probability, but still has a meaning to compare with.
    """

    vqa: Distributions
    weight: float = 1.0

    @cached_property
    def _table(self) -> np.ndarray:
        return minilm().vectors(self.vqa.answers)

    def terms(self, cases: Cases) -> tuple[np.ndarray, np.ndarray]:
        """The weight of similar answers, and the probability of the answer itself."""
        chances = self.vqa.distributions(cases)
        same = np.array(self.vqa.answers, object) == cases.answers[:, None]
        likeness = minilm().vectors(list(cases.answers)) @ self._table.T * ~same
        return (chances @ likeness[..., None])[..., 0], (chances @ same[..., None].astype(np.float32))[..., 0]

    @staticmethod
    def blend(similar: np.ndarray, same: np.ndarray, weight: float) -> np.ndarray:
        return weight * similar - (1 - weight) * np.log(same.astype(float) + 1e-8)

    def score(self, cases: Cases) -> np.ndarray:
        return self.blend(*self.terms(cases), self.weight)


@dataclass
class Default:
    """The log chance of being the photo a person would pick: near, with another answer, and the premises holding."""

    guard: Guard
    model: Model
    answers: Sequence[str] = ()  # candidates that other scorers ask for too, so that replies are shared

    NEARNESS, DIFFERENCE, PREMISES, CERTAINTY = 0.9, 1.5, 0.7, 0.4

    def candidates(self, answer: str) -> Sequence[str]:
        return self.answers if answer in self.answers else (answer,)

    def _differs(self, reply: Reply, answer: str) -> float:
        """Log odds that the neighbour's answer is another one."""
        differs = answers_differ(reply.answer, answer)
        if reply.probabilities is None:
            return 2.0 if differs else -2.0
        logit = -log_odds(float(reply.probabilities[self.candidates(answer).index(answer)]))
        return logit if differs else min(logit, 0.0)

    def terms(self, case: Cases) -> np.ndarray:
        """(3, neighbours) for one case: log odds of another answer, of the premises, and the guard's opinion."""
        question, answer = case.questions[0], case.answers[0]
        differs = [self._differs(reply, answer) for reply in all_replies(self.model, case, self.candidates(answer))]
        evidence = self.guard.examine(case.pairs())
        premises = [min((finding.logit for finding in item.findings), default=5.0) for item in evidence]
        # Asked whether a thing is there, the guard has a view of its own.
        said, asked = yes_or_no(answer), read_question(question).asked
        if said is None or not asked or "there" not in question.lower().split()[:2]:
            return np.array([differs, premises, [0.0] * len(differs)])
        with one_blas_thread:
            presence = [self.guard.verifier.presence(item.seen, asked[0]) if item.seen else 0.0 for item in evidence]
        return np.array([differs, premises, np.array(presence) * (-1 if said else 1)])

    def score(self, cases: Cases) -> np.ndarray:
        differs, premises, opinion = np.stack([self.terms(cases[n : n + 1]) for n in range(len(cases))], 1)
        return (
            -self.NEARNESS * np.log(cases.ranks + 2)
            - self.DIFFERENCE * np.logaddexp(0, -differs)
            - self.PREMISES * np.logaddexp(0, -premises)
            # Both models miss small things, so "it is not there" is worth showing only where both are sure.
            + self.CERTAINTY * np.minimum(differs + opinion, 8) * (opinion != 0)
        )


def by_name(name: str, guard: Guard, model: ModelSource | None, answers: Sequence[str]) -> Scorer:
    """One of NAMES. `answers` are the candidates that the answerer gives probabilities for."""
    if name in ("random", "distance"):
        return Random() if name == "random" else Distance()
    if name == "askance":
        return Default(guard, guard.answerer(model), answers)
    return Embedding(AnswererDistributions(guard.answerer(model), list(answers)), float(name == "embedding"))
