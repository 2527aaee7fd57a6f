"""Trains MUTAN to answer questions."""

import random
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch.nn import functional

from askance.counterexamples.mutan import Mutan
from askance.errors import AskanceError
from askance.inputs.tables import chunks
from askance.learning.loop import Schedule, fit, tensor_for
from askance.models.encoders import Gallery
from askance.questions.answers import vqa_accuracy
from askance.relevance.corpus import Asked, Corpus

VALIDATION_QUESTIONS = 10_000


class _Batches:
    def __init__(self, model: Mutan, gallery: Gallery, questions: Sequence[Asked]) -> None:
        texts, self._index = np.unique(np.array([asked.question for asked in questions], object), return_inverse=True)
        self._model, self._prepared = model, model.prepare(texts.tolist())
        self._features, self._photos = gallery.features(model.config.encoder), np.array([q.photo for q in questions])

    def logits(self, batch: np.ndarray) -> torch.Tensor:
        features = tensor_for(self._model, self._features[self._photos[batch]])
        return self._model(features, self._model.encode(self._prepared[self._index[batch]]))[1]

    @torch.no_grad()
    def answers(self) -> list[str]:
        best = (self.logits(np.array(batch)).argmax(1).tolist() for batch in chunks(range(len(self._photos)), 1024))
        return [self._model.config.answers[index] for batch in best for index in batch]


def train_mutan(model: Mutan, corpus: Corpus, schedule: Schedule, state: Path | None = None) -> None:
    """The target is one in-vocabulary human answer, drawn anew at each visit in proportion to its votes."""
    index = {answer: n for n, answer in enumerate(model.config.answers)}
    answered = [(asked, asked.answers or (asked.answer,)) for asked in corpus.questions if asked.answer]
    votes = [(q, [index[a] for a in some if a in index]) for q, some in answered if corpus.splits[q.photo] == "train"]
    votes = [(asked, known) for asked, known in votes if known]
    held = [pair for pair in answered if corpus.splits[pair[0].photo] == "val"]
    if not (votes and held):
        raise AskanceError("MUTAN needs answered questions on both training and validation photos.")
    held = random.Random(0).sample(held, min(len(held), VALIDATION_QUESTIONS))
    model.standardise.fit(corpus.gallery.features(model.config.encoder), np.array([asked.photo for asked, _ in votes]))
    train, check = (_Batches(model, corpus.gallery, [asked for asked, _ in some]) for some in (votes, held))

    def loss(batch: np.ndarray) -> torch.Tensor:
        draws = torch.rand(len(batch)).tolist()
        targets = [votes[n][1][int(draw * len(votes[n][1]))] for n, draw in zip(batch.tolist(), draws, strict=True)]
        return functional.cross_entropy(train.logits(batch), tensor_for(model, targets))

    def validate() -> float:
        return float(
            np.mean([vqa_accuracy(said, truth) for said, (_, truth) in zip(check.answers(), held, strict=True)])
        )

    fit(model, len(votes), loss, validate, schedule, state)
