"""The two-headed model of Goyal et al. 2017: one head answers, the other picks the counterexample."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from askance.counterexamples.examples import Examples
from askance.counterexamples.mutan import trim_padding, word_ids
from askance.counterexamples.trained import Forward, TrainedScorer
from askance.learning.layers import Standardise, Vocabulary, last_state
from askance.learning.loop import tensor_for
from askance.library.cases import NEIGHBOURS, Cases
from askance.runtime.devices import choose_device

FUSED_DROPOUT = 0.5


@dataclass(frozen=True)
class TwoHeadedConfig:
    encoder: str
    photo_width: int
    words: list[str]
    answers: list[str]
    width: int = 1024
    common: int = 256  # d
    margin: float = 1.0  # M
    weight: float = 1.0  # λ


class _Heads(NamedTuple):
    scores: torch.Tensor  # (batch, 24)
    answer_logits: torch.Tensor  # for the original photo
    answer_ids: torch.Tensor


class TwoHeaded(TrainedScorer):
    def __init__(self, config: TwoHeadedConfig) -> None:
        super().__init__()
        word_width = config.width // 2
        self.config = config
        self.encoder = config.encoder
        self.vocabulary = Vocabulary(config.words)
        self.unknown_answer = len(config.answers)  # the id after the last known answer's
        self.standardise = Standardise(config.photo_width)
        self.photo = nn.Linear(config.photo_width, config.width)
        self.embedding = nn.Embedding(len(self.vocabulary), word_width)
        self.lstm = nn.LSTM(word_width, config.width, batch_first=True)
        self.answering = nn.Linear(config.width, len(config.answers))
        self.from_fused = nn.Linear(config.width, config.common)
        self.from_answer = nn.Embedding(self.unknown_answer + 1, config.common)  # a linear map of the one-hot A
        nn.init.normal_(self.from_answer.weight, std=config.common**-0.5)
        self.mix = nn.Linear(NEIGHBOURS, NEIGHBOURS)
        nn.init.eye_(self.mix.weight)
        self.to(choose_device())

    def _bind_heads(self, cases: Cases) -> Callable[[np.ndarray], _Heads]:
        features = cases.gallery.features(self.encoder)
        words = tensor_for(self, word_ids(self.vocabulary, cases.questions))
        id_of = {answer: n for n, answer in enumerate(self.config.answers)}
        answer_ids = tensor_for(self, [id_of.get(answer, self.unknown_answer) for answer in cases.answers])

        def heads(batch: np.ndarray) -> _Heads:
            standardised = self.standardise(tensor_for(self, features[cases.rows[batch]]))
            photos = self.photo(standardised).tanh()
            ids = trim_padding(words[batch])
            states, _ = self.lstm(self.embedding(ids))
            fused = photos * last_state(states, ids)[:, None]  # (batch, 25, width)
            fused = functional.dropout(fused, FUSED_DROPOUT, self.training)
            agreement = (self.from_fused(fused[:, 1:]) * self.from_answer(answer_ids[batch, None])).sum(2)
            return _Heads(
                scores=self.mix(agreement), answer_logits=self.answering(fused[:, 0]), answer_ids=answer_ids[batch]
            )

        return heads

    def bind(self, cases: Cases) -> Forward:
        heads = self._bind_heads(cases)
        return lambda batch: heads(batch).scores

    def bind_loss(self, examples: Examples) -> Forward:
        heads = self._bind_heads(examples.cases)
        targets = tensor_for(self, examples.targets)

        def loss(batch: np.ndarray) -> torch.Tensor:
            scores, logits, answer_ids = heads(batch)
            answering = functional.cross_entropy(logits, answer_ids, ignore_index=self.unknown_answer, reduction="sum")
            # PyTorch averages the hinges over the neighbours, where the published loss sums them.
            hinges = NEIGHBOURS * functional.multi_margin_loss(scores, targets[batch], margin=self.config.margin)
            return answering / len(batch) + self.config.weight * hinges

        return loss
