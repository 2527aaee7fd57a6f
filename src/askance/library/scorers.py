"""The scorers that `explain` can be given by name or by path. All but the default are published baselines."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Protocol

import numpy as np

from askance.errors import AskanceError, ModelError, needs_extra
from askance.guard.guard import Guard
from askance.library.cases import Cases, Scorer
from askance.library.default_scorer import DefaultScorer
from askance.models.answerers import Model, ModelSource
from askance.models.minilm import minilm

NAMES = ("askance", "distance", "random", "hard-negative", "embedding")
LOG_EPSILON = 1e-8  # as published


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
        chances = [reply.probabilities for reply in self.model.replies_or_raise(cases.pairs(), self.answers)]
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
        return weight * similar - (1 - weight) * np.log(same.astype(float) + LOG_EPSILON)

    def score(self, cases: Cases) -> np.ndarray:
        return self.blend(*self.terms(cases), self.weight)


def by_name(name: str, guard: Guard, model: ModelSource | None, answers: Sequence[str]) -> Scorer:
    """One of NAMES. `answers` are the candidates that the answerer gives probabilities for."""
    if name in ("random", "distance"):
        return Random() if name == "random" else Distance()
    if name == "askance":
        return DefaultScorer(guard, guard.answerer(model), answers)
    return Embedding(AnswererDistributions(guard.answerer(model), list(answers)), float(name == "embedding"))


def from_checkpoint(path: Path, on_disk: bool) -> Scorer:
    if not path.is_file():
        raise AskanceError(f"The scorer {path} is neither a checkpoint nor one of {', '.join(NAMES)}.")
    with needs_extra("research", "A trained scorer"):
        from askance.counterexamples.stored import load_scorer
    return load_scorer(path, on_disk)
