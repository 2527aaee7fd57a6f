"""What all the classifiers share: their settings, and the way they are trained."""

import math
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from askance.learning.loop import Schedule, arrays_of, fit, load_arrays, tensor_for
from askance.models.answerers import DEFAULT_MODEL
from askance.models.encoders import DEFAULT_ENCODER
from askance.relevance.classifiers.rows import Rows
from askance.runtime.devices import choose_device

DEFAULT_CAPTIONER = "HuggingFaceTB/SmolVLM-256M-Instruct"
LEAST_STEPS = 300  # a few epochs of a small table would end before the network has learnt anything


@dataclass(frozen=True)
class ClassifierSettings:
    encoder: str = DEFAULT_ENCODER
    published: bool = True  # the papers' layer sizes and schedules, or smaller ones for little data and few cores
    epochs: int | None = None
    glove: str | None = None
    fine_tune: bool = False
    answerer: str = DEFAULT_MODEL  # whose answer distribution the entropy baselines read
    captioner: str = DEFAULT_CAPTIONER
    seed: int = 0


def words_of(text: str) -> list[str]:
    return re.findall(r"[\w']+", text.lower())


def auc(scores: np.ndarray, labels: np.ndarray) -> float:
    from sklearn.metrics import roc_auc_score

    return float(roc_auc_score(labels, scores)) if 0 < labels.sum() < len(labels) else 0.5


class Classifier(ABC):
    def __init__(self, name: str, settings: ClassifierSettings) -> None:
        self.name, self.settings = name, settings
        self.learnt: dict[str, Any] = {}  # vocabularies and widths, stored with the weights

    @abstractmethod
    def fit(self, train: Rows, validations: Sequence[Rows], state: Path | None = None) -> None: ...

    @abstractmethod
    def predict(self, rows: Rows) -> np.ndarray:
        """The probability that each question applies to its photo."""

    @abstractmethod
    def arrays(self) -> dict[str, np.ndarray]: ...

    @abstractmethod
    def restore(self, arrays: dict[str, np.ndarray]) -> None: ...


Forward = Callable[[np.ndarray], torch.Tensor]


class Neural(Classifier):
    """A subclass says what to learn from the training rows, how to build its network, and how to feed it."""

    network: Any

    @abstractmethod
    def survey(self, train: Rows) -> dict[str, Any]: ...

    @abstractmethod
    def build(self) -> nn.Module: ...

    @abstractmethod
    def bind(self, rows: Rows) -> Forward:
        """Prepares the rows once, and gives a function from some of their indices to logits."""

    @abstractmethod
    def schedule(self) -> Schedule: ...

    def initialise(self, train: Rows) -> None:
        """Sets whatever starts from the data instead of from noise."""

    def penalty(self) -> torch.Tensor | float:
        return 0.0

    def tensor(self, array: Any) -> torch.Tensor:
        return tensor_for(self.network, array)

    def _probabilities(self, forward: Forward, count: int) -> np.ndarray:
        with torch.no_grad():
            batches = torch.arange(count).split(32 if self.settings.fine_tune else 1024)
            return torch.cat([forward(batch.numpy()) for batch in batches]).sigmoid().cpu().numpy()

    def _schedule_for(self, count: int) -> Schedule:
        schedule, settings = self.schedule(), self.settings
        epochs = schedule.epochs
        if schedule.decays and not settings.fine_tune:
            epochs = max(epochs, LEAST_STEPS // math.ceil(count / schedule.batch))
        return replace(schedule, epochs=settings.epochs or epochs, seed=settings.seed)

    def fit(self, train: Rows, validations: Sequence[Rows], state: Path | None = None) -> None:
        """Keeps the epoch with the best mean area under the ROC curve over all the validation sets."""
        torch.manual_seed(self.settings.seed)
        self.learnt = self.survey(train)
        self.network = self.build().to(choose_device())
        self.initialise(train)
        forward, labels = self.bind(train), self.tensor(train.labels).float()
        checks = [(self.bind(rows), rows.labels) for rows in validations if len(rows)]
        fit(
            self.network,
            len(train),
            lambda batch: functional.binary_cross_entropy_with_logits(forward(batch), labels[batch]) + self.penalty(),
            lambda: float(np.mean([auc(self._probabilities(run, len(truth)), truth) for run, truth in checks])),
            self._schedule_for(len(train)),
            state,
        )

    def predict(self, rows: Rows) -> np.ndarray:
        return self._probabilities(self.bind(rows), len(rows))

    def arrays(self) -> dict[str, np.ndarray]:
        return arrays_of(self.network)

    def restore(self, arrays: dict[str, np.ndarray]) -> None:
        self.network = self.build().to(choose_device()).eval()
        load_arrays(self.network, arrays)
