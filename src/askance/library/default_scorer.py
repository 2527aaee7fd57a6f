"""The scorer that `explain` ranks counterexamples with by default."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from askance.guard.evidence import Evidence
from askance.guard.guard import Guard
from askance.learning.odds import log_odds
from askance.library.cases import Cases
from askance.models.answerers import Model
from askance.models.replies import Reply
from askance.questions.answers import answers_differ, yes_or_no
from askance.questions.premises import read_question
from askance.runtime.threads import one_blas_thread

# The weights of the four terms.
NEARNESS = 0.9
DIFFERENCE = 1.5
PREMISES = 0.7
CERTAINTY = 0.4

# These are log odds.
NO_PREMISES = 5.0  # that the premises hold, where there are none
BY_TEXT_ALONE = 2.0  # that two answers differ, where the answerer gives no probabilities
MAX_CERTAINTY = 8


def _log_sigmoid(logits: np.ndarray) -> np.ndarray:
    return -np.logaddexp(0, -logits)


@dataclass
class DefaultScorer:
    """The log chance of being the photo a person would pick: near, with another answer, and the premises holding."""

    guard: Guard
    model: Model
    answers: Sequence[str] = ()  # candidates that other scorers ask for too, so that replies are shared

    def _candidates(self, answer: str) -> Sequence[str]:
        return self.answers if answer in self.answers else (answer,)

    def _differs(self, reply: Reply, answer: str) -> float:
        """Log odds that the neighbour's answer is another one."""
        differs = answers_differ(reply.answer, answer)
        if reply.probabilities is None:
            return BY_TEXT_ALONE if differs else -BY_TEXT_ALONE
        logit = -log_odds(float(reply.probabilities[self._candidates(answer).index(answer)]))
        return logit if differs else min(logit, 0.0)

    def _guards_opinion(self, question: str, answer: str, evidence: list[Evidence]) -> np.ndarray:
        """Asked whether a thing is there, the guard has log odds of its own that the answer changes. Else zeros."""
        said_yes = yes_or_no(answer)
        asked = read_question(question).asked
        if said_yes is None or not asked or "there" not in question.lower().split()[:2]:
            return np.zeros(len(evidence))
        verifier = self.guard.verifier
        with one_blas_thread:
            presence = [verifier.presence(one.features, asked[0]) if one.features else 0.0 for one in evidence]
        return np.array(presence) * (-1 if said_yes else 1)

    def _score_one(self, case: Cases) -> np.ndarray:
        question = case.questions[0]
        answer = case.answers[0]
        pairs = case.pairs()
        replies = self.model.replies_or_raise(pairs, self._candidates(answer))
        differs = np.array([self._differs(reply, answer) for reply in replies])
        evidence = self.guard.examine(pairs)
        premises = np.array([min((finding.logit for finding in one.findings), default=NO_PREMISES) for one in evidence])
        opinion = self._guards_opinion(question, answer, evidence)
        return (
            -NEARNESS * np.log(case.ranks[0] + 2)
            + DIFFERENCE * _log_sigmoid(differs)
            + PREMISES * _log_sigmoid(premises)
            # Both models miss small things, so "it is not there" is worth showing only where both are sure.
            + CERTAINTY * np.minimum(differs + opinion, MAX_CERTAINTY) * (opinion != 0)
        )

    def score(self, cases: Cases) -> np.ndarray:
        return np.stack([self._score_one(cases[n : n + 1]) for n in range(len(cases))])
