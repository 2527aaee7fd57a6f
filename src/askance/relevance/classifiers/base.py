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
SCORING_BATCH = 1024
FINE_TUNED_SCORING_BATCH = 32  # these photos go through the encoder itself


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


def without_spare_padding(ids: torch.Tensor) -> torch.Tensor:
    """Right-padded sentences, cut to the longest of them."""
    longest = int((ids > 0).sum(1).max())
    return ids[:, : max(1, longest)]


def auc(scores: np.ndarray, labels: np.ndarray) -> float:
    from sklearn.metrics import roc_auc_score

    return float(roc_auc_score(labels, scores)) if 0 < labels.sum() < len(labels) else 0.5


class Classifier(ABC):
    def __init__(self, name: str, settings: ClassifierSettings) -> None:
        self.name = name
        self.settings = settings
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
    def fit_inputs(self, train: Rows) -> dict[str, Any]:
        """The vocabularies and widths that `build` will need."""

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
        size = FINE_TUNED_SCORING_BATCH if self.settings.fine_tune else SCORING_BATCH
        with torch.no_grad():
            logits = torch.cat([forward(batch.numpy()) for batch in torch.arange(count).split(size)])
            return logits.sigmoid().cpu().numpy()

    def _schedule_for(self, count: int) -> Schedule:
        schedule = self.schedule()
        epochs = schedule.epochs
        if schedule.decays and not self.settings.fine_tune:
            steps_per_epoch = math.ceil(count / schedule.batch)
            epochs = max(epochs, LEAST_STEPS // steps_per_epoch)
        return replace(schedule, epochs=self.settings.epochs or epochs, seed=self.settings.seed)

    def fit(self, train: Rows, validations: Sequence[Rows], state: Path | None = None) -> None:
        """Keeps the epoch with the best mean area under the ROC curve over all the validation sets."""
        torch.manual_seed(self.settings.seed)
        self.learnt = self.fit_inputs(train)
        self.network = self.build().to(choose_device())
        self.initialise(train)
        forward = self.bind(train)
        labels = self.tensor(train.labels).float()
        bound = [(rows, self.bind(rows)) for rows in validations if len(rows)]

        def loss(batch: np.ndarray) -> torch.Tensor:
            return functional.binary_cross_entropy_with_logits(forward(batch), labels[batch]) + self.penalty()

        def mean_auc() -> float:
            areas = [auc(self._probabilities(logits_of, len(rows)), rows.labels) for rows, logits_of in bound]
            return float(np.mean(areas))

        fit(self.network, len(train), loss, mean_auc, self._schedule_for(len(train)), state)

    def predict(self, rows: Rows) -> np.ndarray:
        return self._probabilities(self.bind(rows), len(rows))

    def arrays(self) -> dict[str, np.ndarray]:
        return arrays_of(self.network)

    def restore(self, arrays: dict[str, np.ndarray]) -> None:
        self.network = self.build().to(choose_device()).eval()
        load_arrays(self.network, arrays)
