"""Classifiers that compare the question with a description of the photo, and never see the photo itself.

QPC-Sim and its parts are Mahendru et al.'s; the question-caption and question-question ones are Ray et al.'s.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import nn

from askance.learning.layers import PADDING_ID, Vocabulary, last_state, perceptron
from askance.learning.loop import Schedule
from askance.questions.premises import read_each
from askance.relevance.classifiers.base import Forward, Neural, without_spare_padding, words_of
from askance.relevance.classifiers.descriptions import describe
from askance.relevance.classifiers.features import glove_width, word_vectors
from askance.relevance.classifiers.rows import Rows

# As Ray et al. had them.
LENGTH = 20  # a text's first words
WORD_WIDTH = 300
COUNTS_HEAD = (30, 20, 10)
MEAN_HEAD = (200, 150, 80)
LSTM_WIDTH = 40
LSTM_HEAD = (40, 20)

WIDE_LSTM_WIDTH = 512
SMALL_WIDE_LSTM_WIDTH = 64
SMALL_WORD_WIDTH = 64


@dataclass(frozen=True)
class Design:
    from_question: tuple[str, ...]  # "asked", the question itself, or its "premises"
    description: str  # of the photo: a "caption", or a generated "question"
    form: str  # how each text becomes a vector

    @property
    def parts(self) -> tuple[str, ...]:
        return (*self.from_question, self.description)


DESIGNS = {
    "qpc-sim": Design(("asked", "premises"), "caption", form="wide-lstm"),
    "pc-sim": Design(("premises",), "caption", form="wide-lstm"),
    "qc-sim-wide": Design(("asked",), "caption", form="wide-lstm"),
    "qc-sim": Design(("asked",), "caption", form="lstm"),
    "qc-sim-mean": Design(("asked",), "caption", form="mean"),
    "qc-sim-counts": Design(("asked",), "caption", form="counts"),
    "qq-sim": Design(("asked",), "question", form="lstm"),
    "qq-sim-mean": Design(("asked",), "question", form="mean"),
    "qq-sim-counts": Design(("asked",), "question", form="counts"),
}
SCHEDULES = {
    "counts": Schedule(epochs=9, batch=32, rate=1.0, optimiser="adadelta", patience=9),
    "mean": Schedule(epochs=30, batch=32, rate=1.0, optimiser="adadelta", patience=30),
    "lstm": Schedule(epochs=38, batch=32, rate=1e-3, optimiser="rmsprop", patience=10),
    "wide-lstm": Schedule(epochs=12, batch=128, rate=4e-3, decays=True),
}


class Similarity(nn.Module):
    def __init__(self, form: str, parts: int, words: int, word_width: int, published: bool) -> None:
        super().__init__()
        self.form = form
        self.words = words
        if form == "counts":
            self.head = perceptron(words, *COUNTS_HEAD, 1)
            return
        self.embedding = nn.Embedding(words, word_width, padding_idx=PADDING_ID)
        self.embedding.requires_grad_(form == "wide-lstm")
        if form == "mean":
            self.head = perceptron(parts * word_width, *MEAN_HEAD, 1)
            return
        if form == "lstm":
            width = LSTM_WIDTH
            hidden = LSTM_HEAD
        else:
            width = WIDE_LSTM_WIDTH if published else SMALL_WIDE_LSTM_WIDTH
            hidden = (4 * width, width)
        self.encoders = nn.ModuleList(nn.LSTM(word_width, width, batch_first=True) for _ in range(parts))
        self.head = perceptron(parts * width, *hidden, 1)

    def _word_counts(self, ids: torch.Tensor) -> torch.Tensor:
        counts = torch.zeros(len(ids), self.words, device=ids.device)
        return counts.scatter_add(1, ids, (ids != PADDING_ID).float())

    def _mean_vector(self, ids: torch.Tensor) -> torch.Tensor:
        lengths = (ids != PADDING_ID).sum(1, keepdim=True)
        return self.embedding(ids).sum(1) / lengths.clamp(min=1)

    def _last_state(self, lstm: nn.Module, ids: torch.Tensor) -> torch.Tensor:
        states, _ = lstm(self.embedding(without_spare_padding(ids)))
        return last_state(states, ids)

    def forward(self, texts: list[torch.Tensor]) -> torch.Tensor:
        if self.form == "counts":
            joined = self._word_counts(torch.cat(texts, 1))
        elif self.form == "mean":
            joined = torch.cat([self._mean_vector(ids) for ids in texts], 1)
        else:
            joined = torch.cat([self._last_state(lstm, ids) for lstm, ids in zip(self.encoders, texts, strict=True)], 1)
        return self.head(joined)[:, 0]


class SimilarityClassifier(Neural):
    @property
    def design(self) -> Design:
        return DESIGNS[self.name]

    def _texts(self, rows: Rows, part: str) -> tuple[list[str], np.ndarray]:
        """One for each distinct question or photo, and which one each row has."""
        if part == "asked":
            return rows.texts, rows.questions
        if part == "premises":
            readings = read_each(rows.texts)
            premises = [" ".join(claim.text for claim in readings[text].claims) for text in rows.texts]
            return premises, rows.questions
        photos, index = np.unique(rows.photos, return_inverse=True)
        given = rows.descriptions.get(part, {})
        missing = set(photos.tolist()) - given.keys()
        descriptions = given | describe(rows.gallery, missing, part, self.settings.captioner)
        return [descriptions[photo] for photo in photos.tolist()], index

    def _word_width(self) -> int:
        if self.settings.glove:
            return glove_width(self.settings.glove)
        return WORD_WIDTH if self.settings.published else SMALL_WORD_WIDTH

    def fit_inputs(self, train: Rows) -> dict[str, Any]:
        self._sentences: list[list[str]] = []
        for part in self.design.parts:
            texts, _ = self._texts(train, part)
            self._sentences += map(words_of, texts)
        if self.design.form != "counts":
            self._sentences += map(words_of, train.prose)
        return {"words": Vocabulary.of(self._sentences).words, "word_width": self._word_width()}

    def build(self) -> nn.Module:
        self.vocabulary = Vocabulary(self.learnt["words"])
        return Similarity(
            self.design.form,
            parts=len(self.design.parts),
            words=len(self.vocabulary),
            word_width=self.learnt["word_width"],
            published=self.settings.published,
        )

    def initialise(self, train: Rows) -> None:
        if self.design.form != "counts":
            table = word_vectors(self.vocabulary, self._sentences, self.learnt["word_width"], self.settings.glove)
            self.network.embedding.weight.data.copy_(torch.tensor(table))

    def bind(self, rows: Rows) -> Forward:
        parts = []
        for part in self.design.parts:
            texts, index = self._texts(rows, part)
            ids = self.vocabulary.encode([words_of(text) for text in texts], LENGTH)
            parts.append((self.tensor(ids), index))
        return lambda batch: self.network([ids[index[batch]] for ids, index in parts])

    def schedule(self) -> Schedule:
        return SCHEDULES[self.design.form]
