"""VQA-Bin (Mahendru et al.): a deeper-LSTM VQA network, given a two-way output."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import nn
from torch.nn import functional

from askance.learning.layers import Vocabulary, last_state, perceptron
from askance.learning.loop import Schedule, fit
from askance.relevance.classifiers.base import ClassifierSettings, Forward, Neural, without_spare_padding, words_of
from askance.relevance.classifiers.features import PhotoInput
from askance.relevance.classifiers.rows import Rows

LENGTH = 16  # a question's first words
PRETRAINING = Schedule(epochs=10, batch=128, rate=2e-3)
SMALL_PRETRAINING = Schedule(epochs=2, batch=128, rate=2e-3)
LEAST_WORD_COUNT = 2  # rarer words are unknown
LSTM_LAYERS = 2  # as published
HEAD_DROPOUT = 0.3


@dataclass(frozen=True)
class VqaBinSizes:
    word: int = 300
    lstm: int = 512
    joint: int = 1024


SMALL = VqaBinSizes(word=64, lstm=64, joint=256)


class VqaBin(nn.Module):
    def __init__(self, words: int, photo_width: int, settings: ClassifierSettings) -> None:
        super().__init__()
        sizes = VqaBinSizes() if settings.published else SMALL
        self.embedding = nn.Embedding(words, sizes.word)
        self.lstm = nn.LSTM(sizes.word, sizes.lstm, LSTM_LAYERS, batch_first=True)
        self.photo_input = PhotoInput(settings, photo_width)
        self.photo = nn.Linear(photo_width, sizes.joint)
        self.question = nn.Linear(sizes.lstm, sizes.joint)
        self.head = perceptron(sizes.joint, sizes.joint, 1, dropout=HEAD_DROPOUT)

    def fuse(self, features: torch.Tensor, ids: torch.Tensor) -> torch.Tensor:
        states, _ = self.lstm(self.embedding(without_spare_padding(ids)))
        question = last_state(states, ids)
        photo = functional.normalize(features, dim=1) * features.shape[1] ** 0.5  # a mean square of 1
        return self.photo(photo).tanh() * self.question(question).tanh()


class VqaBinClassifier(Neural):
    def fit_inputs(self, train: Rows) -> dict[str, Any]:
        texts = train.texts
        if train.answered:
            answered_rows, _ = train.answered
            texts = texts + answered_rows.texts
        return {
            "words": Vocabulary.of(map(words_of, texts), at_least=LEAST_WORD_COUNT).words,
            "photo_width": train.gallery.features(self.settings.encoder).shape[1],
        }

    def build(self) -> nn.Module:
        self.vocabulary = Vocabulary(self.learnt["words"])
        return VqaBin(len(self.vocabulary), self.learnt["photo_width"], self.settings)

    def _fused(self, rows: Rows) -> Forward:
        ids = self.tensor(self.vocabulary.encode([words_of(text) for text in rows.texts], LENGTH))
        features_of = self.network.photo_input.bind(rows, self.network)
        return lambda batch: self.network.fuse(features_of(rows.photos[batch]), ids[rows.questions[batch]])

    def initialise(self, train: Rows) -> None:
        """Learns to answer first, where the rows come with VQA answers."""
        self.network.photo_input.fit(train)
        if not train.answered:
            return
        rows, answers = train.answered
        fused = self._fused(rows)
        targets = self.tensor(answers)
        head = nn.Linear(self.network.photo.out_features, int(answers.max()) + 1).to(targets.device)
        fit(
            nn.ModuleList([self.network, head]),
            len(rows),
            lambda batch: functional.cross_entropy(head(fused(batch)), targets[batch]),
            validate=None,
            schedule=PRETRAINING if self.settings.published else SMALL_PRETRAINING,
        )

    def bind(self, rows: Rows) -> Forward:
        fused = self._fused(rows)
        return lambda batch: self.network.head(fused(batch))[:, 0]

    def schedule(self) -> Schedule:
        if self.settings.published:
            return Schedule(epochs=10, batch=100, rate=3e-4)
        return Schedule(epochs=4, batch=128, rate=2e-3, decays=True)
