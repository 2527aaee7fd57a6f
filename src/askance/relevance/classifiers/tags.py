"""Visual or not from part-of-speech tags alone: streaming logistic regression over n-grams, and an LSTM."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from scipy import sparse
from torch import nn
from torch.nn import functional

from askance.learning.layers import last_state
from askance.learning.loop import Schedule, fit
from askance.questions.tagger import tagger
from askance.questions.words import plain
from askance.relevance.classifiers.base import auc
from askance.relevance.classifiers.sgd import stream

COARSE = "ADJ ADP ADV CCONJ DET INTJ NOUN NUM PART PRON PROPN PUNCT SPACE SYM VERB X".split()
_FROM_PENN = {
    penn: COARSE.index(coarse)
    for coarse, penns in {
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
    }.items()
    for penn in penns.split()
}
LENGTH = 24


def coarse_tags(question: str) -> list[int]:
    """Indices into COARSE, or -1 for a tag outside it. Case and punctuation are gone first."""
    return [_FROM_PENN.get(word.tag, -1) for word in tagger().tag(plain(question))]


def ngram_counts(sequences: Sequence[Sequence[int]], longest: int) -> sparse.csr_matrix:
    """(sequences, 16, 272 or 4,368). An unknown tag breaks an n-gram."""
    columns, ends = [], [0]
    for tags in sequences:
        for start in range(len(tags)):
            column = -1
            for tag in tags[start : start + longest]:
                if tag < 0:
                    break
                column = (column + 1) * len(COARSE) + tag
                columns.append(column)
        ends.append(len(columns))
    width = sum(len(COARSE) ** n for n in range(1, longest + 1))
    counts = sparse.csr_matrix((np.ones(len(columns)), columns, ends), (len(sequences), width))
    counts.sum_duplicates()
    return counts


Labelled = tuple[Sequence[Sequence[int]], np.ndarray]


class TagLogistic:
    def __init__(self, longest: int) -> None:
        self.longest = longest

    def fit(self, train: Labelled, validation: Labelled, state: Path | None = None) -> None:
        features, check = ngram_counts(train[0], self.longest), ngram_counts(validation[0], self.longest)
        tried = {rate: np.zeros(features.shape[1]) for rate in (0.1, 0.02, 0.005)}
        for start in range(0, features.shape[0], 4096):
            block = features[start : start + 4096].toarray().astype(np.float32)
            picks = np.arange(len(block), dtype=np.int32)[:, None].repeat(2, 1)
            for rate, weights in tried.items():
                stream(weights, block, block[:, :0].copy(), picks, train[1][start : start + 4096], rate, 1e-6)
        self.weights = max(tried.values(), key=lambda weights: auc(check @ weights, validation[1]))

    def scores(self, sequences: Sequence[Sequence[int]]) -> np.ndarray:
        return ngram_counts(sequences, self.longest) @ self.weights


class TagLstm(nn.Module):
    def __init__(self, epochs: int = 10) -> None:
        super().__init__()
        self.epochs, self.embedding = epochs, nn.Embedding(len(COARSE) + 1, 37)
        self.lstm, self.out = nn.LSTM(37, 100, batch_first=True), nn.Linear(100, 1)

    def forward(self, sequences: Sequence[Sequence[int]]) -> torch.Tensor:
        kept = [torch.tensor([tag + 1 for tag in tags if tag >= 0][:LENGTH] or [0]) for tags in sequences]
        ids = nn.utils.rnn.pad_sequence(kept, batch_first=True)
        return self.out(last_state(self.lstm(self.embedding(ids))[0], ids))[:, 0]

    def fit(self, train: Labelled, validation: Labelled, state: Path | None = None) -> None:
        labels = torch.tensor(train[1]).float()

        def loss(batch: np.ndarray) -> torch.Tensor:
            return functional.binary_cross_entropy_with_logits(self([train[0][n] for n in batch]), labels[batch])

        schedule = Schedule(self.epochs, 128, 2e-3, "rmsprop", patience=2)
        fit(self, len(labels), loss, lambda: auc(self.scores(validation[0]), validation[1]), schedule, state)

    @torch.no_grad()
    def scores(self, sequences: Sequence[Sequence[int]]) -> np.ndarray:
        return torch.cat([self(sequences[start : start + 1024]) for start in range(0, len(sequences), 1024)]).numpy()
