"""MUTAN without attention (Ben-younes et al. 2017)."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from askance.learning.checkpoints import load_checkpoint, save_checkpoint
from askance.learning.layers import Standardise, Vocabulary, last_state
from askance.learning.loop import arrays_of, load_arrays, tensor_for
from askance.models.minilm import WIDTH, minilm
from askance.runtime.devices import choose_device

QUESTION_LENGTH = 26  # words, as published
GRU_DROPOUT = 0.25  # as published
_GATES = ("reset", "update", "new")


def vqa_tokens(question: str) -> list[str]:
    unpunctuated = re.sub(r"""[?!'"$:@(),.;]""", "", question.lower())
    return re.sub(r"[-/]", " ", unpunctuated).split()


def word_ids(vocabulary: Vocabulary, questions: Iterable[str]) -> np.ndarray:
    return vocabulary.encode([vqa_tokens(question) for question in questions], QUESTION_LENGTH)


def trim_padding(ids: torch.Tensor) -> torch.Tensor:
    """Cuts a batch to its longest question, keeping one step even if all are empty."""
    longest = int((ids > 0).sum(1).max())
    return ids[:, : max(1, longest)]


def text_features(texts: Sequence[str]) -> np.ndarray:
    """MiniLM's vectors, scaled so that each value is of unit size, like standardised photo features."""
    return minilm().vectors(texts) * WIDTH**0.5


@dataclass(frozen=True)
class MutanConfig:
    encoder: str
    photo_width: int
    answers: list[str]
    words: list[str] = field(default_factory=list)  # with none, frozen MiniLM encodes the question
    word_width: int = 620
    question_width: int = 2400
    fusion_width: int = 360
    rank: int = 10
    dropout: float = 0.5


class QuestionGru(nn.Module):
    """Skip-Thoughts' shape. Each gate has its own dropout masks, fixed along the sentence."""

    def __init__(self, words: int, word_width: int, width: int) -> None:
        super().__init__()
        self.embedding = nn.Embedding(words, word_width, padding_idx=0)
        self.from_word = nn.ModuleList(nn.Linear(word_width, width) for _ in _GATES)
        self.from_state = nn.ModuleList(nn.Linear(width, width, bias=False) for _ in _GATES)

    def _masks(self, like: torch.Tensor) -> list[torch.Tensor]:
        return [functional.dropout(torch.ones_like(like), GRU_DROPOUT, self.training) for _ in _GATES]

    def forward(self, ids: torch.Tensor) -> torch.Tensor:
        words = self.embedding(trim_padding(ids))  # (batch, steps, word_width)
        word_masks = self._masks(words[:, :1])
        inputs = [gate(words * mask) for gate, mask in zip(self.from_word, word_masks, strict=True)]
        state = torch.zeros_like(inputs[0][:, 0])
        state_masks = self._masks(state)
        steps = zip(*(gate_inputs.unbind(1) for gate_inputs in inputs), strict=True)
        states = []
        for word_reset, word_update, word_new in steps:
            recurrent = [gate(state * mask) for gate, mask in zip(self.from_state, state_masks, strict=True)]
            state_reset, state_update, state_new = recurrent
            reset = (word_reset + state_reset).sigmoid()
            update = (word_update + state_update).sigmoid()
            new = (word_new + reset * state_new).tanh()
            state = (1 - update) * new + update * state
            states.append(state)
        return last_state(torch.stack(states, 1), ids)


class Mutan(nn.Module):
    def __init__(self, config: MutanConfig) -> None:
        super().__init__()
        width = config.fusion_width
        self.config = config
        self.vocabulary = Vocabulary(config.words)
        self.question_width = config.question_width if config.words else WIDTH
        self.gru = QuestionGru(len(self.vocabulary), config.word_width, config.question_width) if config.words else None
        self.standardise = Standardise(config.photo_width)
        self.drop = nn.Dropout(config.dropout)
        self.photo_in = nn.Linear(config.photo_width, width)
        self.question_in = nn.Linear(self.question_width, width)
        self.photo_out = nn.Linear(width, config.rank * width)
        self.question_out = nn.Linear(width, config.rank * width)
        self.classifier = nn.Linear(width, len(config.answers))
        self.to(choose_device())

    def prepare(self, questions: Sequence[str]) -> torch.Tensor:
        """What `encode` takes: word ids, or MiniLM's features."""
        if self.gru is None:
            return tensor_for(self, text_features(questions))
        return tensor_for(self, word_ids(self.vocabulary, questions))

    def encode(self, prepared: torch.Tensor) -> torch.Tensor:
        return prepared if self.gru is None else self.gru(prepared)

    def photo_factors(self, features: torch.Tensor) -> torch.Tensor:
        hidden = self.photo_in(self.drop(self.standardise(features))).tanh()
        return self.photo_out(hidden).unflatten(-1, (self.config.rank, -1))  # (..., rank, fusion)

    def question_factors(self, question: torch.Tensor) -> torch.Tensor:
        hidden = self.question_in(self.drop(question)).tanh()
        return self.question_out(hidden).unflatten(-1, (self.config.rank, -1))

    def classify(self, fused: torch.Tensor) -> torch.Tensor:
        return self.classifier(self.drop(fused))

    def forward(self, features: torch.Tensor, question: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """Z and the answer logits."""
        fused = (self.photo_factors(features) * self.question_factors(question)).sum(-2)
        return fused, self.classify(fused)

    def save(self, path: Path) -> None:
        save_checkpoint(path, "mutan", arrays_of(self), asdict(self.config))

    @classmethod
    def load(cls, path: Path) -> Mutan:
        arrays, config = load_checkpoint(path, "mutan")
        model = cls(MutanConfig(**config))
        load_arrays(model, arrays)
        return model.eval()
