"""What NeuralCX takes from a VQA model: Q, Z and the answer distributions."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from torch import nn

from askance.counterexamples.mutan import Mutan
from askance.errors import ModelError
from askance.inputs.progress import in_batches
from askance.learning.loop import tensor_for
from askance.library.cases import Cases
from askance.models.answerers import Model
from askance.models.minilm import minilm


class Outputs(NamedTuple):
    question: torch.Tensor  # Q (batch, width)
    fused: torch.Tensor  # Z, then each Z′: (batch, 25, width)
    chances: torch.Tensor  # P for each neighbour: (batch, 24, answers)


Bound = Callable[[np.ndarray], Outputs]


def blockwise(function: Callable[[slice], torch.Tensor], count: int) -> torch.Tensor:
    """Fills one tensor a block at a time, where joining the blocks would need twice the memory."""
    first = function(slice(0, 1024))
    whole = first.new_empty((count, *first.shape[1:]))
    for start in range(0, count, 1024):
        whole[start : start + 1024] = function(slice(start, start + 1024)) if start else first
    return whole


class MutanSide(nn.Module):
    def __init__(self, mutan: Mutan, trainable: bool = False) -> None:
        super().__init__()
        self.mutan, self.trainable, self.answers = mutan.requires_grad_(trainable), trainable, mutan.config.answers
        self.question_width, self.fused_width = mutan.question_width, mutan.config.fusion_width
        self.train()

    def train(self, mode: bool = True) -> "MutanSide":
        return super().train(mode and self.trainable)

    def bind(self, cases: Cases) -> Bound:
        """A frozen model encodes each distinct question and photo once. A trainable one can keep nothing."""
        mutan, features = self.mutan, cases.gallery.features(self.mutan.config.encoder)
        texts, which = np.unique(cases.questions, return_inverse=True)
        prepared = mutan.prepare(texts.tolist())

        def outputs(question: torch.Tensor, photo_factors: torch.Tensor) -> Outputs:
            factors = mutan.question_factors(question)[:, None]
            fused = photo_factors[:, :, 0] * factors[:, :, 0]
            for rank in range(1, mutan.config.rank):
                fused = fused.addcmul(photo_factors[:, :, rank], factors[:, :, rank])
            return Outputs(question, fused, mutan.classify(fused[:, 1:]).softmax(-1))

        if self.trainable:
            return lambda batch: outputs(
                mutan.encode(prepared[which[batch]]),
                mutan.photo_factors(tensor_for(mutan, features[cases.rows[batch]])),
            )
        photos, rows = np.unique(cases.rows, return_inverse=True)
        by_length = np.argsort([len(text.split()) for text in texts])  # so that a block has little padding
        questions, place = (
            blockwise(lambda some: mutan.encode(prepared[by_length[some]]), len(texts)),
            by_length.argsort(),
        )
        factors = blockwise(lambda some: mutan.photo_factors(tensor_for(mutan, features[photos[some]])), len(photos))
        return lambda batch: outputs(
            questions[place[which[batch]]],
            nn.functional.embedding(tensor_for(mutan, rows[batch]), factors.flatten(1)).unflatten(2, factors.shape[1:]),
        )

    @torch.no_grad()
    def distributions(self, cases: Cases) -> np.ndarray:
        return self.eval().bind(cases)(np.arange(len(cases))).chances.cpu().numpy()


class AnswererSide(nn.Module):
    """Any answerer with probabilities. Q is MiniLM's, and Z is zero if the answerer has no fused vector."""

    question_width = 384

    def __init__(self, model: Model, answers: list[str], fused_width: int) -> None:
        super().__init__()
        self.model, self.answers, self.fused_width = model, answers, fused_width
        self.anchor = nn.Parameter(torch.zeros(()), requires_grad=False)  # follows the network to its device

    def bind(self, cases: Cases) -> Bound:
        fused = np.zeros((*cases.rows.shape, self.fused_width), np.float16)
        chances = np.zeros((*cases.rows.shape, len(self.answers)), np.float16)
        for batch in in_batches(f"Asking {self.model.name}", list(range(len(cases))), 8):
            pairs = cases[np.array(batch)].pairs(skip=0)
            for n, reply in enumerate(self.model.replies_or_raise(pairs, self.answers)):
                if reply.probabilities is None:
                    raise ModelError(f"NeuralCX needs probabilities, and {self.model.name} gives none.")
                place = batch[0] + n // cases.rows.shape[1], n % cases.rows.shape[1]
                chances[place], fused[place] = reply.probabilities, 0 if reply.fused is None else reply.fused
        parts = minilm().vectors(cases.questions.tolist()) * 384**0.5, fused, chances[:, 1:]
        return lambda batch: Outputs(*(tensor_for(self, part[batch]).float() for part in parts))
