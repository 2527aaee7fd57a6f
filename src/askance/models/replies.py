"""The protocol that every answerer follows."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Protocol, runtime_checkable

import numpy as np

from askance.inputs.photos import Photo

CHAT_SIDE = 1536  # chat models get photos no larger than this


@dataclass(frozen=True)
class Reply:
    answer: str
    confidence: float | None = None
    probabilities: np.ndarray | None = field(default=None, compare=False)  # one for each candidate
    fused: np.ndarray | None = field(default=None, compare=False)


@runtime_checkable
class Answerer(Protocol):
    """Optional attributes: `version`, a string that changes whenever the answers may, turns the cache on;
    `concurrency` is how many calls may run at once; `one_question_a_call` says that it shares no work between
    questions; `answers_briefly` says that it gives a word or two, so an audit need not ask for that, and it gets no
    urgent question."""

    def answer(self, photo: Photo, questions: Sequence[str], candidates: Sequence[str]) -> list[Reply]: ...


def softmax(logits: np.ndarray) -> np.ndarray:
    weights = np.exp(logits - logits.max(-1, keepdims=True))
    return weights / weights.sum(-1, keepdims=True)


def share_first_tokens(probabilities: np.ndarray, first_tokens: np.ndarray) -> np.ndarray:
    """Each candidate's probability, read off the first token. Candidates that start alike split it evenly."""
    _, group, sizes = np.unique(first_tokens, return_inverse=True, return_counts=True)
    return (probabilities[first_tokens] / sizes[group]).astype(np.float32)
