"""What NeuralCX takes from a VQA model: Q, Z and the answer distributions."""

from collections.abc import Callable
from itertools import product
from typing import NamedTuple

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from askance.counterexamples.mutan import Mutan, text_features
from askance.errors import ModelError
from askance.inputs.progress import in_batches
from askance.learning.loop import tensor_for
from askance.library.cases import Cases
from askance.models.answerers import Model
from askance.models.minilm import WIDTH

BLOCK_ROWS = 1024
CASES_A_BATCH = 8  # for an answerer, which is asked about 25 photos for each


class Outputs(NamedTuple):
    question: torch.Tensor  # Q (batch, width)
    fused: torch.Tensor  # Z, then each Z′: (batch, 25, width)
    probabilities: torch.Tensor  # P for each neighbour: (batch, 24, answers)


Bound = Callable[[np.ndarray], Outputs]


def blockwise(function: Callable[[slice], torch.Tensor], count: int) -> torch.Tensor:
    """Fills one tensor a block at a time, where joining the blocks would need twice the memory."""
    first = function(slice(0, BLOCK_ROWS))
    whole = first.new_empty((count, *first.shape[1:]))
    whole[:BLOCK_ROWS] = first
    for start in range(BLOCK_ROWS, count, BLOCK_ROWS):
        block = slice(start, start + BLOCK_ROWS)
        whole[block] = function(block)
    return whole


class MutanSide(nn.Module):
    def __init__(self, mutan: Mutan, trainable: bool = False) -> None:
        super().__init__()
        self.mutan = mutan.requires_grad_(trainable)
        self.trainable = trainable
        self.answers = mutan.config.answers
        self.question_width = mutan.question_width
        self.fused_width = mutan.config.fusion_width
        self.train()

    def train(self, mode: bool = True) -> MutanSide:
        return super().train(mode and self.trainable)

    def _outputs(self, question: torch.Tensor, photo_factors: torch.Tensor) -> Outputs:
        """Sums the ranks one at a time, so that their products are never all in memory."""
        question_factors = self.mutan.question_factors(question)[:, None]
        fused = photo_factors[:, :, 0] * question_factors[:, :, 0]
        for rank in range(1, self.mutan.config.rank):
            fused = fused.addcmul(photo_factors[:, :, rank], question_factors[:, :, rank])
        probabilities = self.mutan.classify(fused[:, 1:]).softmax(-1)
        return Outputs(question, fused, probabilities)

    def _bind_trainable(self, cases: Cases) -> Bound:
        mutan = self.mutan
        features = cases.gallery.features(mutan.config.encoder)
        texts, text_ids = np.unique(cases.questions, return_inverse=True)
        prepared = mutan.prepare(texts.tolist())

        def outputs(batch: np.ndarray) -> Outputs:
            question = mutan.encode(prepared[text_ids[batch]])
            photo_factors = mutan.photo_factors(tensor_for(mutan, features[cases.rows[batch]]))
            return self._outputs(question, photo_factors)

        return outputs

    def _bind_frozen(self, cases: Cases) -> Bound:
        mutan = self.mutan
        texts, text_ids = np.unique(cases.questions, return_inverse=True)
        prepared = mutan.prepare(texts.tolist())
        by_length = np.argsort([len(text.split()) for text in texts])  # so that a block has little padding
        questions = blockwise(lambda block: mutan.encode(prepared[by_length[block]]), len(texts))
        question_ids = by_length.argsort()[text_ids]

        features = cases.gallery.features(mutan.config.encoder)
        photos, photo_ids = np.unique(cases.rows, return_inverse=True)
        factors = blockwise(lambda block: mutan.photo_factors(tensor_for(mutan, features[photos[block]])), len(photos))

        def outputs(batch: np.ndarray) -> Outputs:
            flat_factors = functional.embedding(tensor_for(mutan, photo_ids[batch]), factors.flatten(1))
            return self._outputs(questions[question_ids[batch]], flat_factors.unflatten(2, factors.shape[1:]))

        return outputs

    def bind(self, cases: Cases) -> Bound:
        """A frozen model encodes each distinct question and photo once. A trainable one can keep nothing."""
        return self._bind_trainable(cases) if self.trainable else self._bind_frozen(cases)

    @torch.no_grad()
    def distributions(self, cases: Cases) -> np.ndarray:
        outputs = self.eval().bind(cases)
        return outputs(np.arange(len(cases))).probabilities.cpu().numpy()


class AnswererSide(nn.Module):
    """Any answerer with probabilities. Q is MiniLM's, and Z is zero if the answerer has no fused vector."""

    question_width = WIDTH

    def __init__(self, model: Model, answers: list[str], fused_width: int) -> None:
        super().__init__()
        self.model = model
        self.answers = answers
        self.fused_width = fused_width
        self.anchor = nn.Parameter(torch.zeros(()), requires_grad=False)  # follows the network to its device

    def _ask(self, cases: Cases) -> tuple[np.ndarray, np.ndarray]:
        """The fused vectors and the probabilities, for each case's own photo and then its neighbours."""
        fused = np.zeros((*cases.rows.shape, self.fused_width), np.float16)
        probabilities = np.zeros((*cases.rows.shape, len(self.answers)), np.float16)
        for batch in in_batches(f"Asking {self.model.name}", list(range(len(cases))), CASES_A_BATCH):
            replies = self.model.replies_or_raise(cases[np.array(batch)].pairs(skip=0), self.answers)
            places = product(batch, range(cases.rows.shape[1]))
            for place, reply in zip(places, replies, strict=True):
                if reply.probabilities is None:
                    raise ModelError(f"NeuralCX needs probabilities, and {self.model.name} gives none.")
                probabilities[place] = reply.probabilities
                if reply.fused is not None:
                    fused[place] = reply.fused
        return fused, probabilities

    def bind(self, cases: Cases) -> Bound:
        fused, probabilities = self._ask(cases)
        questions = text_features(cases.questions.tolist())

        def outputs(batch: np.ndarray) -> Outputs:
            return Outputs(
                question=tensor_for(self, questions[batch]).float(),
                fused=tensor_for(self, fused[batch]).float(),
                probabilities=tensor_for(self, probabilities[batch, 1:]).float(),
            )

        return outputs
