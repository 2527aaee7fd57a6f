"""Small layers that the published networks share."""

from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np
import torch
from torch import nn

MAX_FITTED_PHOTOS = 10_000
MIN_STD = 1e-6  # constant features must not give an infinite scale
PADDING_ID = 0
UNKNOWN_ID = 1  # any word that training did not see
FIRST_WORD_ID = 2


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
        stride = 1 + len(distinct) // MAX_FITTED_PHOTOS
        sample = torch.tensor(features[distinct[::stride]])
        centre = sample.mean(0)
        self.centre.copy_(centre)
        self.scale.copy_(1 / (sample - centre).std().clamp(min=MIN_STD))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return (x - self.centre) * self.scale


def perceptron(*widths: int, dropout: float = 0.0) -> nn.Sequential:
    """Linear layers with ReLU between them."""
    layers: list[nn.Module] = []
    for before, after in zip(widths, widths[1:], strict=False):
        if layers:
            layers += [nn.ReLU(), nn.Dropout(dropout)]
        layers.append(nn.Linear(before, after))
    return nn.Sequential(*layers)


class Vocabulary:
    def __init__(self, words: Sequence[str]) -> None:
        self.words = list(words)
        self._ids = {word: id_ for id_, word in enumerate(words, FIRST_WORD_ID)}

    @classmethod
    def of(cls, sentences: Iterable[Sequence[str]], at_least: int = 1) -> Vocabulary:
        counts = Counter(word for sentence in sentences for word in sentence)
        return cls(sorted(word for word, count in counts.items() if count >= at_least))

    def __len__(self) -> int:
        return FIRST_WORD_ID + len(self.words)

    def encode(self, sentences: Sequence[Sequence[str]], length: int, keep_last: bool = False) -> np.ndarray:
        """The first `length` words padded on the right or, with `keep_last`, the last ones padded on the left."""
        ids = np.full((len(sentences), length), PADDING_ID, np.int64)
        for row, sentence in zip(ids, sentences, strict=True):
            kept = sentence[-length:] if keep_last else sentence[:length]
            start = length - len(kept) if keep_last else 0
            row[start : start + len(kept)] = [self._ids.get(word, UNKNOWN_ID) for word in kept]
        return ids


def last_state(states: torch.Tensor, ids: torch.Tensor) -> torch.Tensor:
    """Of states (batch, steps, width), the one at each sentence's last real token."""
    lengths = (ids > PADDING_ID).sum(1)
    last = (lengths - 1).clamp(min=0)
    return states[torch.arange(len(ids)), last]
