"""The two-headed model of Goyal et al. 2017: one head answers, the other picks the counterexample."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from askance.counterexamples.examples import Examples
from askance.counterexamples.mutan import QUESTION_LENGTH, vqa_tokens
from askance.counterexamples.trained import Forward, TrainedScorer
from askance.learning.layers import Standardise, Vocabulary, last_state
from askance.learning.loop import tensor_for
from askance.library.cases import NEIGHBOURS, Cases
from askance.runtime.devices import choose_device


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


class TwoHeaded(TrainedScorer):
    def __init__(self, config: TwoHeadedConfig) -> None:
        super().__init__()
        self.config, self.encoder, self.vocabulary = config, config.encoder, Vocabulary(config.words)
        self.standardise, self.photo = Standardise(config.photo_width), nn.Linear(config.photo_width, config.width)
        self.embedding = nn.Embedding(len(self.vocabulary), config.width // 2)
        self.lstm = nn.LSTM(config.width // 2, config.width, batch_first=True)
        self.answering = nn.Linear(config.width, len(config.answers))
        self.from_fused = nn.Linear(config.width, config.common)
        self.from_answer = nn.Embedding(len(config.answers) + 1, config.common)  # one-hot; the last is "unknown"
        nn.init.normal_(self.from_answer.weight, std=config.common**-0.5)
        self.mix = nn.Linear(NEIGHBOURS, NEIGHBOURS)
        nn.init.eye_(self.mix.weight)
        self.to(choose_device())

    def _heads(self, cases: Cases) -> Callable[[np.ndarray], tuple[torch.Tensor, torch.Tensor, torch.Tensor]]:
        """Gives the neighbours' scores, the answer logits and the answer ids."""
        features, index = cases.gallery.features(self.encoder), {a: n for n, a in enumerate(self.config.answers)}
        words = tensor_for(
            self, self.vocabulary.encode([vqa_tokens(text) for text in cases.questions], QUESTION_LENGTH)
        )
        answers = tensor_for(self, [index.get(answer, len(index)) for answer in cases.answers])

        def run(batch: np.ndarray) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
            ids = words[batch][:, : max(1, int((words[batch] > 0).sum(1).max()))]
            photos = self.photo(self.standardise(tensor_for(self, features[cases.rows[batch]]))).tanh()
            fused = photos * last_state(self.lstm(self.embedding(ids))[0], ids)[:, None]  # (batch, 25, width)
            fused = functional.dropout(fused, 0.5, self.training)
            agreement = (self.from_fused(fused[:, 1:]) * self.from_answer(answers[batch, None])).sum(2)
            return self.mix(agreement), self.answering(fused[:, 0]), answers[batch]

        return run

    def bind(self, cases: Cases) -> Forward:
        heads = self._heads(cases)
        return lambda batch: heads(batch)[0]

    def bind_loss(self, examples: Examples) -> Forward:
        heads, targets, config = self._heads(examples.cases), tensor_for(self, examples.targets), self.config

        def loss(batch: np.ndarray) -> torch.Tensor:
            scores, logits, answers = heads(batch)
            answering = functional.cross_entropy(logits, answers, ignore_index=len(config.answers), reduction="sum")
            hinges = NEIGHBOURS * functional.multi_margin_loss(scores, targets[batch], margin=config.margin)
            return answering / len(batch) + config.weight * hinges

        return loss
