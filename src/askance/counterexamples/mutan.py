"""MUTAN without attention (Ben-younes et al. 2017)."""

import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path

import torch
from torch import nn
from torch.nn import functional

from askance.learning.checkpoints import load_checkpoint, save_checkpoint
from askance.learning.layers import Standardise, Vocabulary, last_state
from askance.learning.loop import arrays_of, load_arrays, tensor_for
from askance.models.minilm import minilm
from askance.runtime.devices import choose_device

QUESTION_LENGTH = 26


def vqa_tokens(question: str) -> list[str]:
    return re.sub(r"[-/]", " ", re.sub(r"""[?!'"$:@(),.;]""", "", question.lower())).split()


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
        self.from_word = nn.ModuleList(nn.Linear(word_width, width) for _ in range(3))
        self.from_state = nn.ModuleList(nn.Linear(width, width, bias=False) for _ in range(3))

    def _masks(self, like: torch.Tensor) -> list[torch.Tensor]:
        return [functional.dropout(torch.ones_like(like), 0.25, self.training) for _ in range(3)]

    def forward(self, ids: torch.Tensor) -> torch.Tensor:
        words = self.embedding(ids[:, : max(1, int((ids > 0).sum(1).max()))])  # (batch, steps, word_width)
        inputs = [gate(words * mask) for gate, mask in zip(self.from_word, self._masks(words[:, :1]), strict=True)]
        state, states = torch.zeros_like(inputs[0][:, 0]), []
        masks = self._masks(state)
        for reset, update, new in zip(*(part.unbind(1) for part in inputs), strict=True):
            recurrent = [gate(state * mask) for gate, mask in zip(self.from_state, masks, strict=True)]
            update = (update + recurrent[1]).sigmoid()
            state = (1 - update) * (new + (reset + recurrent[0]).sigmoid() * recurrent[2]).tanh() + update * state
            states.append(state)
        return last_state(torch.stack(states, 1), ids)


class Mutan(nn.Module):
    def __init__(self, config: MutanConfig) -> None:
        super().__init__()
        self.config, self.vocabulary, width = config, Vocabulary(config.words), config.fusion_width
        self.question_width = config.question_width if config.words else 384
        self.gru = QuestionGru(len(self.vocabulary), config.word_width, config.question_width) if config.words else None
        self.standardise, self.drop = Standardise(config.photo_width), nn.Dropout(config.dropout)
        self.photo_in, self.question_in = nn.Linear(config.photo_width, width), nn.Linear(self.question_width, width)
        self.photo_out, self.question_out = (nn.Linear(width, config.rank * width) for _ in range(2))
        self.classifier = nn.Linear(width, len(config.answers))
        self.to(choose_device())

    def prepare(self, questions: Sequence[str]) -> torch.Tensor:
        """What `encode` takes: word ids, or MiniLM's vectors brought to unit size."""
        if self.gru is None:
            return tensor_for(self, minilm().vectors(questions) * 384**0.5)
        return tensor_for(self, self.vocabulary.encode([vqa_tokens(text) for text in questions], QUESTION_LENGTH))

    def encode(self, prepared: torch.Tensor) -> torch.Tensor:
        return prepared if self.gru is None else self.gru(prepared)

    def photo_factors(self, features: torch.Tensor) -> torch.Tensor:
        hidden = self.photo_in(self.drop(self.standardise(features))).tanh()
        return self.photo_out(hidden).unflatten(-1, (self.config.rank, -1))  # (..., rank, fusion)

    def question_factors(self, question: torch.Tensor) -> torch.Tensor:
        return self.question_out(self.question_in(self.drop(question)).tanh()).unflatten(-1, (self.config.rank, -1))

    def classify(self, fused: torch.Tensor) -> torch.Tensor:
        return self.classifier(self.drop(fused))

    def forward(self, features: torch.Tensor, question: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """Z and the answer logits."""
        fused = (self.photo_factors(features) * self.question_factors(question)).sum(-2)
        return fused, self.classify(fused)

    def save(self, path: Path) -> None:
        save_checkpoint(path, "mutan", arrays_of(self), asdict(self.config))

    @classmethod
    def load(cls, path: Path) -> "Mutan":
        arrays, config = load_checkpoint(path, "mutan")
        model = cls(MutanConfig(**config))
        load_arrays(model, arrays)
        return model.eval()
