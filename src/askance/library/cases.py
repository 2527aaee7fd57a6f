"""What a scorer is given, and the protocol that all scorers follow."""

from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from askance.inputs.photos import Photo
from askance.models.encoders import Gallery

NEIGHBOURS = 24


@dataclass(frozen=True)
class Cases:
    """Questions, their answers and their photos' neighbours. The right neighbour and its answer are not in here."""

    gallery: Gallery
    rows: np.ndarray  # (cases, 1 + neighbours): the photo, then its neighbours, nearest first
    questions: np.ndarray  # of str
    answers: np.ndarray  # of str
    first_rank: int = 0  # of these neighbours, when `explain` has looked past the nearest

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, chosen: np.ndarray | slice) -> Cases:
        return replace(self, rows=self.rows[chosen], questions=self.questions[chosen], answers=self.answers[chosen])

    @property
    def ranks(self) -> np.ndarray:
        """(cases, neighbours), from 0."""
        return np.tile(self.first_rank + np.arange(self.rows.shape[1] - 1), (len(self), 1))

    def pairs(self, skip: int = 1) -> list[tuple[Photo, str]]:
        """Each question with each of its neighbours; with `skip=0`, with its own photo first."""
        asked = zip(self.rows.tolist(), self.questions, strict=True)
        return self.gallery.pairs([(row, question) for rows, question in asked for row in rows[skip:]])


class Scorer(Protocol):
    def score(self, cases: Cases) -> np.ndarray:
        """(cases, neighbours): the higher, the better a counterexample."""
        ...
