"""What the two trained scorers share: scoring in batches, and training towards the best validation recall@5."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import torch
from torch import nn

from askance.counterexamples.examples import Examples
from askance.errors import AskanceError
from askance.learning.layers import Standardise
from askance.learning.loop import Schedule, fit
from askance.learning.metrics import recall_at
from askance.library.cases import NEIGHBOURS, Cases

Forward = Callable[[np.ndarray], torch.Tensor]
FAR = 20  # these scorers rank one page of neighbours, so each further page ranks below the last


class TrainedScorer(nn.Module):
    encoder: str
    standardise: Standardise

    def bind(self, cases: Cases) -> Forward:
        """Prepares the cases once, and gives a function from some of their indices to scores (batch, 24)."""
        raise NotImplementedError

    def bind_loss(self, examples: Examples) -> Forward:
        raise NotImplementedError

    @staticmethod
    def _run(forward: Forward, count: int) -> np.ndarray:
        return torch.cat([forward(batch.numpy()) for batch in torch.arange(count).split(64)]).cpu().numpy()

    @torch.no_grad()
    def score(self, cases: Cases) -> np.ndarray:
        return self._run(self.eval().bind(cases), len(cases)) - FAR * (cases.first_rank // NEIGHBOURS)

    def learn(
        self, train: Examples, validations: Sequence[Examples], schedule: Schedule, state: Path | None = None
    ) -> list[dict[str, float]]:
        if not (len(train) and any(map(len, validations))):
            raise AskanceError("A scorer needs both training and validation examples.")
        self.standardise.fit(train.cases.gallery.features(self.encoder), train.cases.rows)
        self.train()
        checks = [(self.bind(examples.cases), examples.targets) for examples in validations if len(examples)]

        def validate() -> float:
            return float(np.mean([recall_at(5, self._run(run, len(truth)), truth).mean() for run, truth in checks]))

        return fit(self, len(train), self.bind_loss(train), validate, schedule, state)
