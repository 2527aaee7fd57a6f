"""Visual or not from part-of-speech tags alone: streaming logistic regression over n-grams, and an LSTM."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from scipy import sparse
from torch import nn
from torch.nn import functional

from askance.learning.layers import last_state
from askance.learning.loop import Schedule, fit
from askance.questions.words import plain
from askance.relevance.classifiers.base import SCORING_BATCH, auc
from askance.relevance.classifiers.sgd import stream
from askance.relevance.tagger import tagger

COARSE = "ADJ ADP ADV CCONJ DET INTJ NOUN NUM PART PRON PROPN PUNCT SPACE SYM VERB X".split()
_PENN_TAGS = {
    "ADJ": "JJ JJR JJS PRP$ WP$ WDT PDT AFX",
    "ADP": "IN",
    "ADV": "RB RBR RBS WRB EX",
    "CCONJ": "CC",
    "DET": "DT",
    "INTJ": "UH",
    "NOUN": "NN NNS NN$ WP",
    "NUM": "CD",
    "PART": "POS RP TO",
    "PRON": "PRP",
    "PROPN": "NNP NNPS",
    "SYM": "SYM $",
    "VERB": "VB VBD VBG VBN VBP VBZ MD",
    "X": "FW LS XX ADD",
}
_FROM_PENN = {penn: COARSE.index(coarse) for coarse, penns in _PENN_TAGS.items() for penn in penns.split()}
UNKNOWN_TAG = -1

RATES = (0.1, 0.02, 0.005)  # unpublished, so validation chooses
DECAY = 1e-6
BLOCK = 4096  # rows of counts that are dense at once

LENGTH = 24  # a question's first tags
EMBEDDING_WIDTH = 37  # as Ray et al. had
LSTM_WIDTH = 100  # as published


class TaggedQuestions(NamedTuple):
    tags: Sequence[Sequence[int]]
    labels: np.ndarray


def coarse_tags(question: str) -> list[int]:
    """Indices into COARSE, or UNKNOWN_TAG. Case and punctuation are gone first."""
    return [_FROM_PENN.get(word.tag, UNKNOWN_TAG) for word in tagger().tag(plain(question))]


def ngram_counts(sequences: Sequence[Sequence[int]], longest: int) -> sparse.csr_matrix:
    """(sequences, 16, 272 or 4,368). An unknown tag breaks an n-gram."""
    columns = []
    ends = [0]
    for tags in sequences:
        for start in range(len(tags)):
            column = -1
            for tag in tags[start : start + longest]:
                if tag == UNKNOWN_TAG:
                    break
                column = (column + 1) * len(COARSE) + tag  # longer n-grams come after all the shorter ones
                columns.append(column)
        ends.append(len(columns))
    width = sum(len(COARSE) ** n for n in range(1, longest + 1))
    counts = sparse.csr_matrix((np.ones(len(columns)), columns, ends), (len(sequences), width))
    counts.sum_duplicates()
    return counts


class TagLogistic:
    def __init__(self, longest: int) -> None:
        self.longest = longest

    def fit(self, train: TaggedQuestions, validation: TaggedQuestions, state: Path | None = None) -> None:
        counts = ngram_counts(train.tags, self.longest)
        by_rate = {rate: np.zeros(counts.shape[1]) for rate in RATES}
        for start in range(0, counts.shape[0], BLOCK):
            features = counts[start : start + BLOCK].toarray().astype(np.float32)
            labels = train.labels[start : start + BLOCK]
            # `stream` takes each row in two halves; here the second is empty.
            empty = np.empty((len(features), 0), np.float32)
            picks = np.arange(len(features), dtype=np.int32)[:, None].repeat(2, 1)
            for rate, weights in by_rate.items():
                stream(weights, features, empty, picks, labels, rate, DECAY)
        validation_counts = ngram_counts(validation.tags, self.longest)
        self.weights = max(by_rate.values(), key=lambda weights: auc(validation_counts @ weights, validation.labels))

    def scores(self, sequences: Sequence[Sequence[int]]) -> np.ndarray:
        return ngram_counts(sequences, self.longest) @ self.weights


class TagLstm(nn.Module):
    def __init__(self, epochs: int = 10) -> None:
        super().__init__()
        self.epochs = epochs
        self.embedding = nn.Embedding(len(COARSE) + 1, EMBEDDING_WIDTH)
        self.lstm = nn.LSTM(EMBEDDING_WIDTH, LSTM_WIDTH, batch_first=True)
        self.out = nn.Linear(LSTM_WIDTH, 1)

    def forward(self, sequences: Sequence[Sequence[int]]) -> torch.Tensor:
        unpadded = []
        for tags in sequences:
            known = [tag + 1 for tag in tags if tag != UNKNOWN_TAG]  # id 0 pads
            unpadded.append(torch.tensor(known[:LENGTH] or [0]))
        ids = nn.utils.rnn.pad_sequence(unpadded, batch_first=True)
        states, _ = self.lstm(self.embedding(ids))
        return self.out(last_state(states, ids))[:, 0]

    def fit(self, train: TaggedQuestions, validation: TaggedQuestions, state: Path | None = None) -> None:
        labels = torch.tensor(train.labels).float()

        def loss(batch: np.ndarray) -> torch.Tensor:
            logits = self([train.tags[n] for n in batch])
            return functional.binary_cross_entropy_with_logits(logits, labels[batch])

        schedule = Schedule(epochs=self.epochs, batch=128, rate=2e-3, optimiser="rmsprop", patience=2)
        fit(self, len(labels), loss, lambda: auc(self.scores(validation.tags), validation.labels), schedule, state)

    @torch.no_grad()
    def scores(self, sequences: Sequence[Sequence[int]]) -> np.ndarray:
        starts = range(0, len(sequences), SCORING_BATCH)
        return torch.cat([self(sequences[start : start + SCORING_BATCH]) for start in starts]).numpy()
