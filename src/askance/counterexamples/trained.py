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
PAGE_PENALTY = 20  # these scorers rank one page of neighbours, so each further page ranks below the last
SCORING_BATCH = 64


def _score_batches(forward: Forward, count: int) -> np.ndarray:
    batches = torch.arange(count).split(SCORING_BATCH)
    return torch.cat([forward(batch.numpy()) for batch in batches]).cpu().numpy()


class TrainedScorer(nn.Module):
    encoder: str
    standardise: Standardise

    def bind(self, cases: Cases) -> Forward:
        """Prepares the cases once, and gives a function from some of their indices to scores (batch, 24)."""
        raise NotImplementedError

    def bind_loss(self, examples: Examples) -> Forward:
        raise NotImplementedError

    @torch.no_grad()
    def score(self, cases: Cases) -> np.ndarray:
        scores = _score_batches(self.eval().bind(cases), len(cases))
        page = cases.first_rank // NEIGHBOURS
        return scores - PAGE_PENALTY * page

    def learn(
        self, train: Examples, validations: Sequence[Examples], schedule: Schedule, state: Path | None = None
    ) -> list[dict[str, float]]:
        if not (len(train) and any(map(len, validations))):
            raise AskanceError("A scorer needs both training and validation examples.")
        self.standardise.fit(train.cases.gallery.features(self.encoder), train.cases.rows)
        self.train()  # in evaluation mode, `bind` may cache terms that depend on the weights
        bound = [(self.bind(examples.cases), examples.targets) for examples in validations if len(examples)]

        def validate() -> float:
            recalls = []
            for forward, targets in bound:
                scores = _score_batches(forward, len(targets))
                recalls.append(recall_at(5, scores, targets).mean())
            return float(np.mean(recalls))

        return fit(self, len(train), self.bind_loss(train), validate, schedule, state)
