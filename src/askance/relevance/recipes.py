"""What every way of mining takes and gives."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

Method = Literal["extended", "qrpe", "doc2vec", "keywords"]
MOST_NEGATIVES = 10  # as published
ASKED_OF_PHOTO = "asked of this photo"


@dataclass(frozen=True)
class Recipe:
    """Balanced, each question has as many relevant rows as not. The published recipe keeps every question once."""

    method: Method = "extended"
    balanced: bool = True
    orders: tuple[int, ...] = (1, 2, 3)

    @property
    def negatives(self) -> int:
        return 1 if self.method == "qrpe" else MOST_NEGATIVES


class Mined(NamedTuple):
    photo: int
    question: str
    relevant: bool
    order: int
    premise: str  # the false one, or in a relevant row the one that its negatives lack
    evidence: str
    origin: int  # the photo that the question was asked of


def original_row(photo: int, question: str) -> Mined:
    """A question with the photo that it was asked of."""
    return Mined(photo, question, relevant=True, order=1, premise="", evidence=ASKED_OF_PHOTO, origin=photo)
