"""The MLP and RelNet1 to RelNet4 of Prabhakar et al."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from askance.learning.layers import Vocabulary, perceptron
from askance.learning.loop import Schedule
from askance.relevance.classifiers.base import ClassifierSettings, Forward, Neural, words_of
from askance.relevance.classifiers.features import PhotoInput, glove_width, principal_axes, word_vectors
from askance.relevance.classifiers.lstm import Lstm
from askance.relevance.classifiers.rows import Rows

LENGTH = 10
EPOCHS = {"mlp": 15, "relnet1": 5, "relnet2": 20, "relnet3": 8, "relnet4": 10}


@dataclass(frozen=True)
class LayerSizes:
    word: int = 300
    lower: int = 256
    upper: int = 1000
    stacked: int = 512
    dense: tuple[int, int] = (5000, 500)
    dropout: float = 0.0  # of the photo's features; with few photos a network learns them by heart


SMALL = LayerSizes(96, 64, 128, 128, (512, 128), 0.3)


class RelNet(nn.Module):
    axes: torch.Tensor

    def __init__(
        self, name: str, sizes: LayerSizes, words: int, photo_width: int, settings: ClassifierSettings
    ) -> None:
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

    def _words(self, ids: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """The distinct vectors that the upper LSTM is fed, and which one each word of `ids` gets."""
        if self.name == "relnet4":
            words, index = ids.unique(return_inverse=True)
            return self.embedding(words), index
        # The lower LSTM runs once for each distinct opening, such as padding and then "what color".
        size, opening = self.embedding.num_embeddings, torch.zeros_like(ids[:, 0])
        words, parents, index = [], [], []
        for column in ids.T:
            distinct, opening = (opening * size + column).unique(return_inverse=True)
            index.append(opening + sum(map(len, words)))
            words.append(distinct % size)
            parents.append(distinct // size)
        projected = self.lower.inputs(self.embedding(torch.cat(words))).split([len(some) for some in words])
        return self.per_step(torch.cat(self.lower.run(projected, parents))), torch.stack(index, 1)

    def forward(self, features: torch.Tensor, ids: torch.Tensor, question: torch.Tensor) -> torch.Tensor:
        """`ids` (distinct questions, 10) are worked on once each; `question` picks one for each photo."""
        features = self.dropout(features)
        photo = self.photo(features @ self.axes if self.name == "relnet1" else features).relu()  # (batch, word)
        width = photo.shape[1]
        if self.name == "mlp" and self.training:  # a random batch shares too little to pay for splitting the layer
            return self.head(torch.cat([photo, self.embedding(ids).flatten(1)[question]], 1))[:, 0]
        if self.name == "mlp":
            first: Any = self.head[0]
            for_photo, for_words = first.weight.split([width, LENGTH * width], 1)
            asked = functional.linear(self.embedding(ids).flatten(1), for_words, first.bias)
            return self.head[1:](asked.index_select(0, question) + photo @ for_photo.T)[:, 0]
        words, index = self._words(ids)
        if self.name in ("relnet1", "relnet2"):
            for_words, for_photo = self.upper.inputs.weight.chunk(2, 1)
            seen = functional.linear(photo, for_photo, self.upper.inputs.bias)
            steps = [step + seen for step in functional.embedding(index[question].T, words @ for_words.T)]
        else:
            steps = [self.upper.inputs(photo), *functional.embedding(index[question].T, self.upper.inputs(words))]
        return self.head(self.upper.run(steps)[-1])[:, 0]


class RelNetClassifier(Neural):
    def survey(self, train: Rows) -> dict[str, Any]:
        word = glove_width(self.settings.glove) if self.settings.glove else self._sizes().word
        self._sentences = [words_of(text) for text in (*train.texts, *train.prose)]
        return {
            "words": Vocabulary.of(self._sentences).words,
            "word_width": word,
            "photo_width": train.gallery.features(self.settings.encoder).shape[1],
        }

    def _sizes(self) -> LayerSizes:
        return LayerSizes() if self.settings.published else SMALL

    def build(self) -> nn.Module:
        self.vocabulary = Vocabulary(self.learnt["words"])
        sizes = LayerSizes(**vars(self._sizes()) | {"word": self.learnt["word_width"]})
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
