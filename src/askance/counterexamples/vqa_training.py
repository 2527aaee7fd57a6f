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
ANSWERING_BATCH = 1024


class _Batches:
    def __init__(self, model: Mutan, gallery: Gallery, questions: Sequence[Asked]) -> None:
        all_texts = np.array([asked.question for asked in questions], object)
        texts, self._text_ids = np.unique(all_texts, return_inverse=True)
        self._model = model
        self._prepared = model.prepare(texts.tolist())
        self._features = gallery.features(model.config.encoder)
        self._photos = np.array([asked.photo for asked in questions])

    def logits(self, batch: np.ndarray) -> torch.Tensor:
        features = tensor_for(self._model, self._features[self._photos[batch]])
        question = self._model.encode(self._prepared[self._text_ids[batch]])
        _, logits = self._model(features, question)
        return logits

    @torch.no_grad()
    def answers(self) -> list[str]:
        answer_ids = []
        for batch in chunks(range(len(self._photos)), ANSWERING_BATCH):
            answer_ids += self.logits(np.array(batch)).argmax(1).tolist()
        return [self._model.config.answers[id_] for id_ in answer_ids]


def _human_answers(asked: Asked) -> tuple[str, ...]:
    return asked.answers or (asked.answer,)


def _answered(corpus: Corpus, split: str) -> list[Asked]:
    return [asked for asked in corpus.questions if asked.answer and corpus.splits[asked.photo] == split]


def _training_questions(corpus: Corpus, answers: Sequence[str]) -> tuple[list[Asked], list[list[int]]]:
    """Those that someone gave one of `answers` to, and for each the id of every such vote."""
    id_of = {answer: n for n, answer in enumerate(answers)}
    questions = []
    votes = []
    for asked in _answered(corpus, "train"):
        if known := [id_of[answer] for answer in _human_answers(asked) if answer in id_of]:
            questions.append(asked)
            votes.append(known)
    return questions, votes


def train_mutan(model: Mutan, corpus: Corpus, schedule: Schedule, state: Path | None = None) -> None:
    """The target is one in-vocabulary human answer, drawn anew at each visit in proportion to its votes."""
    training, votes = _training_questions(corpus, model.config.answers)
    validation = _answered(corpus, "val")
    if not (training and validation):
        raise AskanceError("MUTAN needs answered questions on both training and validation photos.")
    validation = random.Random(0).sample(validation, min(len(validation), VALIDATION_QUESTIONS))
    features = corpus.gallery.features(model.config.encoder)
    model.standardise.fit(features, np.array([asked.photo for asked in training]))
    training_batches = _Batches(model, corpus.gallery, training)
    validation_batches = _Batches(model, corpus.gallery, validation)

    def loss(batch: np.ndarray) -> torch.Tensor:
        draws = torch.rand(len(batch)).tolist()
        targets = [votes[n][int(draw * len(votes[n]))] for n, draw in zip(batch.tolist(), draws, strict=True)]
        return functional.cross_entropy(training_batches.logits(batch), tensor_for(model, targets))

    def validate() -> float:
        answered = zip(validation_batches.answers(), validation, strict=True)
        return float(np.mean([vqa_accuracy(answer, _human_answers(asked)) for answer, asked in answered]))

    fit(model, len(training), loss, validate, schedule, state)
