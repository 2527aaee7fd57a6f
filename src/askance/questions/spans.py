"""Joins the reader's scores for each word into spans: things, and the details that are said of them."""

from dataclasses import dataclass

import numpy as np

from askance.learning.odds import EVEN
from askance.models.reader import CLASSES, Scores

_ASSUMED = CLASSES["status"].index("assumed")
_ASKED = CLASSES["status"].index("asked")


@dataclass(frozen=True, slots=True)
class Thing:
    start: int
    end: int
    assumed: float  # the probability that the message takes it to be in the photo
    asked: float


@dataclass(frozen=True, slots=True)
class Detail:
    start: int
    end: int
    role: str
    probability: float
    subject: Thing
    other: Thing | None


def _runs(scores: Scores) -> list[tuple[int, slice]]:
    """Each span's role, and its words."""
    roles = scores.words["role"].argmax(1)
    continues = scores.words["continues"][:, 1] > EVEN
    runs: list[tuple[int, slice]] = []
    for word in np.flatnonzero(roles).tolist():
        if word and continues[word] and roles[word - 1] == roles[word]:
            runs[-1] = (runs[-1][0], slice(runs[-1][1].start, word + 1))
        else:
            runs.append((roles[word], slice(word, word + 1)))
    return runs


def _counted(scores: Scores, head: str, words: slice, things: list[Thing], before: int) -> Thing | None:
    """The likeliest thing that there is, by its count from a detail that follows `before` of them."""
    places = (before + count if count < 0 else before + count - 1 for count in CLASSES[head])
    likelihoods = scores.words[head][words].mean(0).tolist()
    likelihood, place = max(zip(likelihoods, places, strict=True))
    return things[place] if likelihood > EVEN and 0 <= place < len(things) else None


def find_spans(scores: Scores) -> tuple[list[Thing], list[Detail]]:
    things: list[Thing] = []
    unlinked = []
    for role, words in _runs(scores):
        start = scores.spans[words.start][0]
        end = scores.spans[words.stop - 1][1]
        probability = float(scores.words["role"][words, role].max())
        if CLASSES["role"][role] == "thing":
            status = (probability * scores.words["status"][words].mean(0)).tolist()
            things.append(Thing(start, end, status[_ASSUMED], status[_ASKED]))
        else:
            unlinked.append((start, end, CLASSES["role"][role], probability, words, len(things)))

    details = []
    for start, end, name, probability, words, before in unlinked:
        subject = _counted(scores, "subject", words, things, before)
        other = _counted(scores, "other", words, things, before) if name == "relation" else None
        if subject and (other or name != "relation"):
            details.append(Detail(start, end, name, probability, subject, other))
    return things, details
