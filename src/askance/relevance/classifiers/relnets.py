"""The MLP and RelNet1 to RelNet4 of Prabhakar et al."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import nn

from askance.learning.loop import Schedule
from askance.models.layers import Vocabulary, perceptron
from askance.relevance.classifiers.base import Forward, Neural, Settings, words_of
from askance.relevance.classifiers.features import PhotoInput, glove_width, principal_axes, word_vectors
from askance.relevance.classifiers.rows import Rows

LENGTH = 10
EPOCHS = {"mlp": 15, "relnet1": 5, "relnet2": 20, "relnet3": 8, "relnet4": 10}


@dataclass(frozen=True)
class Sizes:
    word: int = 300
    lower: int = 256
    upper: int = 1000
    stacked: int = 512
    dense: tuple[int, int] = (5000, 500)
    dropout: float = 0.0  # of the photo's features; with few photos a network learns them by heart


SMALL = Sizes(96, 64, 128, 128, (512, 128), 0.3)


class Lstm(nn.Module):
    """As Keras had it: one bias for each gate, the forget gate's starting at 1, and hard-sigmoid gates."""

    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        self.inputs, self.recurrent = nn.Linear(inputs, 4 * width), nn.Linear(width, 4 * width, bias=False)
        nn.init.xavier_uniform_(self.inputs.weight)
        nn.init.orthogonal_(self.recurrent.weight)
        nn.init.zeros_(self.inputs.bias)
        nn.init.ones_(self.inputs.bias[width : 2 * width])

    def run(self, projected: torch.Tensor) -> torch.Tensor:
        """All the states, from inputs (batch, steps, 4 × width) that have been through `self.inputs`."""
        width, states, cell = self.recurrent.in_features, list[torch.Tensor](), projected.new_zeros(())
        for step in projected.unbind(1):
            gates, new = (step + self.recurrent(states[-1]) if states else step).split([3 * width, width], 1)
            enter, forget, leave = (0.2 * gates + 0.5).clamp(0, 1).chunk(3, 1)
            cell = forget * cell + enter * new.tanh()
            states.append(leave * cell.tanh())
        return torch.stack(states, 1)


class RelNet(nn.Module):
    axes: torch.Tensor

    def __init__(self, name: str, sizes: Sizes, words: int, photo_width: int, settings: Settings) -> None:
        super().__init__()
        self.name, width = name, sizes.word
        self.embedding, self.photo_input = nn.Embedding(words, width), PhotoInput(settings, photo_width)
        self.dropout = nn.Dropout(sizes.dropout)
        if name == "relnet1":
            self.register_buffer("axes", torch.zeros(photo_width, 300))
        self.photo = nn.Linear(300 if name == "relnet1" else photo_width, width)
        if name == "mlp":
            self.head = perceptron((1 + LENGTH) * width, *sizes.dense, 1)
            return
        if name != "relnet4":
            lower = sizes.stacked if name == "relnet3" else sizes.lower
            self.lower, self.per_step = Lstm(width, lower), nn.Linear(lower, width)
        every_step = name in ("relnet1", "relnet2")
        self.upper = Lstm(2 * width, sizes.upper) if every_step else Lstm(width, sizes.stacked)
        self.head = perceptron(self.upper.recurrent.in_features, 100, 50, 1)

    def forward(self, features: torch.Tensor, ids: torch.Tensor, question: torch.Tensor) -> torch.Tensor:
        """`ids` (distinct questions, 10) are worked on once each; `question` picks one for each photo."""
        features = self.dropout(features)
        photo = self.photo(features @ self.axes if self.name == "relnet1" else features).relu()  # (batch, word)
        words = self.embedding(ids)
        if self.name == "mlp":
            return self.head(torch.cat([photo, words.flatten(1)[question]], 1))[:, 0]
        if self.name != "relnet4":
            words = self.per_step(self.lower.run(self.lower.inputs(words)))
        if self.name in ("relnet1", "relnet2"):
            for_words, for_photo = self.upper.inputs.weight.chunk(2, 1)
            projected = (words @ for_words.T)[question] + (photo @ for_photo.T + self.upper.inputs.bias)[:, None]
        else:
            projected = torch.cat([self.upper.inputs(photo)[:, None], self.upper.inputs(words)[question]], 1)
        return self.head(self.upper.run(projected)[:, -1])[:, 0]


class RelNetClassifier(Neural):
    def survey(self, train: Rows) -> dict[str, Any]:
        word = glove_width(self.settings.glove) if self.settings.glove else self._sizes().word
        self._sentences = [words_of(text) for text in (*train.texts, *train.prose)]
        return {
            "words": Vocabulary.of(self._sentences).words,
            "word_width": word,
            "photo_width": train.gallery.features(self.settings.encoder).shape[1],
        }

    def _sizes(self) -> Sizes:
        return Sizes() if self.settings.published else SMALL

    def build(self) -> nn.Module:
        self.vocabulary = Vocabulary(self.learnt["words"])
        sizes = Sizes(**vars(self._sizes()) | {"word": self.learnt["word_width"]})
        return RelNet(self.name, sizes, len(self.vocabulary), self.learnt["photo_width"], self.settings)

    def initialise(self, train: Rows) -> None:
        table = word_vectors(self.vocabulary, self._sentences, self.learnt["word_width"], self.settings.glove)
        self.network.embedding.weight.data.copy_(torch.tensor(table))
        self.network.photo_input.fit(train)
        if self.name == "relnet1":
            axes = torch.tensor(principal_axes(train, self.settings.encoder, 300)[1])
            self.network.axes.copy_(axes / self.network.photo_input.standardise.scale.cpu())

    def bind(self, rows: Rows) -> Forward:
        ids = self.tensor(self.vocabulary.encode([words_of(text) for text in rows.texts], LENGTH, keep_last=True))
        photos = self.network.photo_input.bind(rows, self.network)

        def forward(batch: np.ndarray) -> torch.Tensor:
            distinct, question = np.unique(rows.questions[batch], return_inverse=True)
            return self.network(photos(rows.photos[batch]), ids[distinct], self.tensor(question))

        return forward

    def penalty(self) -> torch.Tensor | float:
        return 1e-4 * sum(parameter.square().sum() for parameter in self.network.head.parameters())

    def schedule(self) -> Schedule:
        if self.settings.published:
            return Schedule(EPOCHS[self.name], 128 if self.name == "relnet1" else 100, 1e-3)
        return Schedule(6, 128, 2e-3, decays=True)
