"""Small layers that the published networks share."""

from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np
import torch
from torch import nn


class Standardise(nn.Module):
    """Centres an encoder's features and brings them to unit size, so that one learning rate suits any encoder."""

    centre: torch.Tensor
    scale: torch.Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.register_buffer("centre", torch.zeros(width))
        self.register_buffer("scale", torch.ones(()))

    def fit(self, features: np.ndarray, rows: np.ndarray) -> None:
        """`rows` are the training photos."""
        distinct = np.unique(rows)
        sample = torch.tensor(features[distinct[:: 1 + len(distinct) // 10_000]])
        self.centre.copy_(sample.mean(0))
        self.scale.copy_(1 / (sample - sample.mean(0)).std().clamp(min=1e-6))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return (x - self.centre) * self.scale


def perceptron(*widths: int, dropout: float = 0.0) -> nn.Sequential:
    """Linear layers with ReLU between them."""
    layers: list[nn.Module] = []
    for before, after in zip(widths, widths[1:], strict=False):
        layers += [nn.ReLU(), nn.Dropout(dropout), nn.Linear(before, after)]
    return nn.Sequential(*layers[2:])


class Vocabulary:
    """Id 0 pads, and id 1 is any word that training did not see."""

    def __init__(self, words: Sequence[str]) -> None:
        self.words = list(words)
        self._ids = {word: id_ for id_, word in enumerate(words, 2)}

    @classmethod
    def of(cls, sentences: Iterable[Sequence[str]], at_least: int = 1) -> "Vocabulary":
        counts = Counter(word for sentence in sentences for word in sentence)
        return cls(sorted(word for word, count in counts.items() if count >= at_least))

    def __len__(self) -> int:
        return len(self.words) + 2

    def encode(self, sentences: Sequence[Sequence[str]], length: int, keep_last: bool = False) -> np.ndarray:
        """The first `length` words padded on the right or, with `keep_last`, the last ones padded on the left."""
        ids = np.zeros((len(sentences), length), np.int64)
        for row, sentence in zip(ids, sentences, strict=True):
            kept = [self._ids.get(word, 1) for word in (sentence[-length:] if keep_last else sentence[:length])]
            start = length - len(kept) if keep_last else 0
            row[start : start + len(kept)] = kept
        return ids


def last_state(states: torch.Tensor, ids: torch.Tensor) -> torch.Tensor:
    """Of states (batch, steps, width), the one at each sentence's last real token."""
    return states[torch.arange(len(ids)), ((ids > 0).sum(1) - 1).clamp(min=0)]
