"""The MLP and RelNet1 to RelNet4 of Prabhakar et al."""

from dataclasses import dataclass, replace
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

# All as published.
LENGTH = 10  # a question's last words
PCA_WIDTH = 300  # of RelNet1's photo features
HEAD_WIDTHS = (100, 50)
HEAD_PENALTY = 1e-4  # times the sum of its squared weights and biases
EPOCHS = {"mlp": 15, "relnet1": 5, "relnet2": 20, "relnet3": 8, "relnet4": 10}

PHOTO_AT_EVERY_STEP = ("relnet1", "relnet2")  # in the other two, the photo is the first step


@dataclass(frozen=True)
class LayerSizes:
    word: int = 300
    lower: int = 256  # RelNet1's and RelNet2's LSTM over the words
    upper: int = 1000  # their LSTM over words and photo
    stacked: int = 512  # every LSTM of RelNet3 and RelNet4
    dense: tuple[int, int] = (5000, 500)  # the MLP's hidden layers
    dropout: float = 0.0  # of the photo's features; with few photos a network learns them by heart


SMALL = LayerSizes(word=96, lower=64, upper=128, stacked=128, dense=(512, 128), dropout=0.3)


class RelNet(nn.Module):
    axes: torch.Tensor

    def __init__(
        self, name: str, sizes: LayerSizes, words: int, photo_width: int, settings: ClassifierSettings
    ) -> None:
        super().__init__()
        self.name = name
        width = sizes.word
        self.embedding = nn.Embedding(words, width)
        self.photo_input = PhotoInput(settings, photo_width)
        self.dropout = nn.Dropout(sizes.dropout)
        if name == "relnet1":
            self.register_buffer("axes", torch.zeros(photo_width, PCA_WIDTH))
        self.photo = nn.Linear(PCA_WIDTH if name == "relnet1" else photo_width, width)
        if name == "mlp":
            self.head = perceptron((1 + LENGTH) * width, *sizes.dense, 1)
            return
        if name != "relnet4":
            lower = sizes.stacked if name == "relnet3" else sizes.lower
            self.lower = Lstm(width, lower)
            self.per_step = nn.Linear(lower, width)
        self.upper = Lstm(2 * width, sizes.upper) if name in PHOTO_AT_EVERY_STEP else Lstm(width, sizes.stacked)
        self.head = perceptron(self.upper.recurrent.in_features, *HEAD_WIDTHS, 1)

    def _words(self, ids: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """The distinct vectors that the upper LSTM is fed, and which one each word of `ids` gets."""
        if self.name == "relnet4":
            words, word_index = ids.unique(return_inverse=True)
            return self.embedding(words), word_index
        # The lower LSTM runs once for each distinct prefix, such as padding and then "what color".
        vocabulary_size = self.embedding.num_embeddings
        prefix = torch.zeros_like(ids[:, 0])  # each question's, numbered within its step
        last_words: list[torch.Tensor] = []
        parents = []
        index = []
        for column in ids.T:
            # One number holds both the prefix so far and its next word.
            distinct, prefix = (prefix * vocabulary_size + column).unique(return_inverse=True)
            index.append(prefix + sum(map(len, last_words)))
            last_words.append(distinct % vocabulary_size)
            parents.append(distinct // vocabulary_size)
        projected = self.lower.inputs(self.embedding(torch.cat(last_words)))
        states = self.lower.run(projected.split([len(step) for step in last_words]), parents)
        return self.per_step(torch.cat(states)), torch.stack(index, 1)

    def _mlp_logits(self, photo: torch.Tensor, ids: torch.Tensor, question: torch.Tensor) -> torch.Tensor:
        words = self.embedding(ids).flatten(1)
        if self.training:  # a random batch shares too little to pay for splitting the layer
            return self.head(torch.cat([photo, words[question]], 1))[:, 0]
        first: Any = self.head[0]
        photo_weight, word_weight = first.weight.split([photo.shape[1], words.shape[1]], 1)
        word_term = functional.linear(words, word_weight, first.bias)
        return self.head[1:](word_term.index_select(0, question) + photo @ photo_weight.T)[:, 0]

    def _lstm_logits(self, photo: torch.Tensor, ids: torch.Tensor, question: torch.Tensor) -> torch.Tensor:
        words, index = self._words(ids)
        by_step = index[question].T  # (steps, batch)
        if self.name in PHOTO_AT_EVERY_STEP:
            word_weight, photo_weight = self.upper.inputs.weight.chunk(2, 1)
            photo_term = functional.linear(photo, photo_weight, self.upper.inputs.bias)
            word_terms = functional.embedding(by_step, words @ word_weight.T)
            steps = [word_term + photo_term for word_term in word_terms]
        else:
            photo_term = self.upper.inputs(photo)
            word_terms = functional.embedding(by_step, self.upper.inputs(words))
            steps = [photo_term, *word_terms]
        return self.head(self.upper.run(steps)[-1])[:, 0]

    def forward(self, features: torch.Tensor, ids: torch.Tensor, question: torch.Tensor) -> torch.Tensor:
        """`ids` (distinct questions, LENGTH) are worked on once each; `question` picks one for each photo."""
        features = self.dropout(features)
        if self.name == "relnet1":
            features = features @ self.axes
        photo = self.photo(features).relu()  # (batch, word)
        if self.name == "mlp":
            return self._mlp_logits(photo, ids, question)
        return self._lstm_logits(photo, ids, question)


class RelNetClassifier(Neural):
    def fit_inputs(self, train: Rows) -> dict[str, Any]:
        word_width = glove_width(self.settings.glove) if self.settings.glove else self._sizes().word
        self._sentences = [words_of(text) for text in (*train.texts, *train.prose)]
        return {
            "words": Vocabulary.of(self._sentences).words,
            "word_width": word_width,
            "photo_width": train.gallery.features(self.settings.encoder).shape[1],
        }

    def _sizes(self) -> LayerSizes:
        return LayerSizes() if self.settings.published else SMALL

    def build(self) -> nn.Module:
        self.vocabulary = Vocabulary(self.learnt["words"])
        sizes = replace(self._sizes(), word=self.learnt["word_width"])
        return RelNet(self.name, sizes, len(self.vocabulary), self.learnt["photo_width"], self.settings)

    def initialise(self, train: Rows) -> None:
        table = word_vectors(self.vocabulary, self._sentences, self.learnt["word_width"], self.settings.glove)
        self.network.embedding.weight.data.copy_(torch.tensor(table))
        self.network.photo_input.fit(train)
        if self.name == "relnet1":
            _, axes = principal_axes(train, self.settings.encoder, PCA_WIDTH)
            self.network.axes.copy_(torch.tensor(axes) / self.network.photo_input.standardise.scale.cpu())

    def bind(self, rows: Rows) -> Forward:
        sentences = [words_of(text) for text in rows.texts]
        ids = self.tensor(self.vocabulary.encode(sentences, LENGTH, keep_last=True))
        features_of = self.network.photo_input.bind(rows, self.network)

        def forward(batch: np.ndarray) -> torch.Tensor:
            distinct, question = np.unique(rows.questions[batch], return_inverse=True)
            return self.network(features_of(rows.photos[batch]), ids[distinct], self.tensor(question))

        return forward

    def penalty(self) -> torch.Tensor | float:
        return HEAD_PENALTY * sum(parameter.square().sum() for parameter in self.network.head.parameters())

    def schedule(self) -> Schedule:
        if self.settings.published:
            return Schedule(epochs=EPOCHS[self.name], batch=128 if self.name == "relnet1" else 100, rate=1e-3)
        return Schedule(epochs=6, batch=128, rate=2e-3, decays=True)
