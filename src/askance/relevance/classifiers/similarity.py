"""Classifiers that compare the question with a description of the photo, and never see the photo itself.

QPC-Sim and its parts are Mahendru et al.'s; the question-caption and question-question ones are Ray et al.'s.
"""

from typing import Any

import numpy as np
import torch
from torch import nn

from askance.learning.layers import Vocabulary, last_state, perceptron
from askance.learning.loop import Schedule
from askance.questions.premises import read_question
from askance.relevance.classifiers.base import Forward, Neural, words_of
from askance.relevance.classifiers.descriptions import describe
from askance.relevance.classifiers.features import glove_width, word_vectors
from askance.relevance.classifiers.rows import Rows

LENGTH = 20
# Name: what is compared, and how each text becomes a vector.
FORMS = {
    "qpc-sim": (("asked", "premises", "caption"), "wide-lstm"),
    "pc-sim": (("premises", "caption"), "wide-lstm"),
    "qc-sim-wide": (("asked", "caption"), "wide-lstm"),
    **{
        f"{name}{suffix}": (("asked", kind), form)
        for name, kind in (("qc-sim", "caption"), ("qq-sim", "question"))
        for suffix, form in (("", "lstm"), ("-mean", "mean"), ("-counts", "counts"))
    },
}
SCHEDULES = {
    "counts": Schedule(9, 32, 1.0, "adadelta", patience=9),
    "mean": Schedule(30, 32, 1.0, "adadelta", patience=30),
    "lstm": Schedule(38, 32, 1e-3, "rmsprop", patience=10),
    "wide-lstm": Schedule(12, 128, 4e-3, decays=True),
}


class Similarity(nn.Module):
    def __init__(self, form: str, parts: int, words: int, word_width: int, published: bool) -> None:
        super().__init__()
        self.form, self.words = form, words
        if form == "counts":
            self.head = perceptron(words, 30, 20, 10, 1)
            return
        self.embedding = nn.Embedding(words, word_width, padding_idx=0).requires_grad_(form == "wide-lstm")
        if form == "mean":
            self.head = perceptron(parts * word_width, 200, 150, 80, 1)
            return
        state = 40 if form == "lstm" else 512 if published else 64
        self.encoders = nn.ModuleList(nn.LSTM(word_width, state, batch_first=True) for _ in range(parts))
        self.head = perceptron(parts * state, *((40, 20) if form == "lstm" else (4 * state, state)), 1)

    def forward(self, texts: list[torch.Tensor]) -> torch.Tensor:
        if self.form == "counts":
            ids = torch.cat(texts, 1)
            joined = torch.zeros(len(ids), self.words, device=ids.device).scatter_add(1, ids, (ids > 0).float())
        elif self.form == "mean":
            joined = torch.cat([self.embedding(ids).sum(1) / (ids > 0).sum(1, True).clamp(min=1) for ids in texts], 1)
        else:
            cut = [ids[:, : max(1, int((ids > 0).sum(1).max()))] for ids in texts]
            states = (
                last_state(lstm(self.embedding(ids))[0], ids) for lstm, ids in zip(self.encoders, cut, strict=True)
            )
            joined = torch.cat(list(states), 1)
        return self.head(joined)[:, 0]


class SimilarityClassifier(Neural):
    def _parts(self, rows: Rows) -> list[tuple[list[list[str]], np.ndarray]]:
        """For each part: its distinct sentences, and which one each row has."""
        parts = []
        for part in FORMS[self.name][0]:
            texts, index = rows.texts, rows.questions
            if part == "premises":
                texts = [" ".join(claim.text for claim in read_question(text).claims) for text in texts]
            elif part != "asked":
                photos, index = np.unique(rows.photos, return_inverse=True)
                given = rows.descriptions.get(part, {})
                missing = set(photos.tolist()) - given.keys()
                known = given | describe(rows.gallery, missing, part, self.settings.captioner)
                texts = [known[photo] for photo in photos.tolist()]
            parts.append(([words_of(text) for text in texts], index))
        return parts

    def survey(self, train: Rows) -> dict[str, Any]:
        self._sentences = [sentence for sentences, _ in self._parts(train) for sentence in sentences]
        if FORMS[self.name][1] != "counts":
            self._sentences += map(words_of, train.prose)
        width = glove_width(self.settings.glove) if self.settings.glove else 300 if self.settings.published else 64
        return {"words": Vocabulary.of(self._sentences).words, "word_width": width}

    def build(self) -> nn.Module:
        self.vocabulary, (parts, form) = Vocabulary(self.learnt["words"]), FORMS[self.name]
        return Similarity(form, len(parts), len(self.vocabulary), self.learnt["word_width"], self.settings.published)

    def initialise(self, train: Rows) -> None:
        if self.network.form != "counts":
            table = word_vectors(self.vocabulary, self._sentences, self.learnt["word_width"], self.settings.glove)
            self.network.embedding.weight.data.copy_(torch.tensor(table))

    def bind(self, rows: Rows) -> Forward:
        parts = [(self.tensor(self.vocabulary.encode(texts, LENGTH)), index) for texts, index in self._parts(rows)]
        return lambda batch: self.network([ids[index[batch]] for ids, index in parts])

    def schedule(self) -> Schedule:
        return SCHEDULES[FORMS[self.name][1]]
