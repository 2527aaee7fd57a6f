"""VQA-Bin (Mahendru et al.): a deeper-LSTM VQA network, given a two-way output."""

from typing import Any

import torch
from torch import nn
from torch.nn import functional

from askance.learning.layers import Vocabulary, last_state, perceptron
from askance.learning.loop import Schedule, fit
from askance.relevance.classifiers.base import ClassifierSettings, Forward, Neural, words_of
from askance.relevance.classifiers.features import PhotoInput
from askance.relevance.classifiers.rows import Rows

LENGTH = 16


class VqaBin(nn.Module):
    def __init__(self, words: int, photo_width: int, settings: ClassifierSettings) -> None:
        super().__init__()
        word, state, joint = (300, 512, 1024) if settings.published else (64, 64, 256)
        self.embedding, self.lstm = nn.Embedding(words, word), nn.LSTM(word, state, 2, batch_first=True)
        self.photo_input = PhotoInput(settings, photo_width)
        self.photo, self.question = nn.Linear(photo_width, joint), nn.Linear(state, joint)
        self.head = perceptron(joint, joint, 1, dropout=0.3)

    def fuse(self, features: torch.Tensor, ids: torch.Tensor) -> torch.Tensor:
        question = last_state(self.lstm(self.embedding(ids[:, : max(1, int((ids > 0).sum(1).max()))]))[0], ids)
        unit = functional.normalize(features, dim=1) * features.shape[1] ** 0.5
        return self.photo(unit).tanh() * self.question(question).tanh()


class VqaBinClassifier(Neural):
    def survey(self, train: Rows) -> dict[str, Any]:
        texts = train.texts + (train.answered[0].texts if train.answered else [])
        width = train.gallery.features(self.settings.encoder).shape[1]
        return {"words": Vocabulary.of(map(words_of, texts), at_least=2).words, "photo_width": width}

    def build(self) -> nn.Module:
        self.vocabulary = Vocabulary(self.learnt["words"])
        return VqaBin(len(self.vocabulary), self.learnt["photo_width"], self.settings)

    def _fused(self, rows: Rows) -> Forward:
        ids = self.tensor(self.vocabulary.encode([words_of(text) for text in rows.texts], LENGTH))
        photos = self.network.photo_input.bind(rows, self.network)
        return lambda batch: self.network.fuse(photos(rows.photos[batch]), ids[rows.questions[batch]])

    def initialise(self, train: Rows) -> None:
        """Learns to answer first, where the rows come with VQA answers."""
        self.network.photo_input.fit(train)
        if not train.answered:
            return
        rows, answers = train.answered
        fused, targets = self._fused(rows), self.tensor(answers)
        head = nn.Linear(self.network.photo.out_features, int(answers.max()) + 1).to(targets.device)
        epochs = iter(range(100))  # there is nothing to validate: each epoch counts as better than the last
        fit(
            nn.ModuleList([self.network, head]),
            len(rows),
            lambda batch: functional.cross_entropy(head(fused(batch)), targets[batch]),
            lambda: next(epochs),
            Schedule(10 if self.settings.published else 2, 128, 2e-3),
        )

    def bind(self, rows: Rows) -> Forward:
        fused = self._fused(rows)
        return lambda batch: self.network.head(fused(batch))[:, 0]

    def schedule(self) -> Schedule:
        return Schedule(10, 100, 3e-4) if self.settings.published else Schedule(4, 128, 2e-3, decays=True)
