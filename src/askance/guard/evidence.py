"""What the guard has found out about a question and a photo, and the stages that add to it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Protocol

from askance.errors import AskanceError
from askance.guard.budget import NEVER
from askance.guard.features import PhotoFeatures
from askance.guard.legibility import PhotoProblem
from askance.inputs.photos import Photo
from askance.learning.odds import log_odds, sigmoid
from askance.models.owlvit import Box
from askance.questions.premises import Claim

HOLDS_FROM = 0.7  # the probability from which a premise is said to hold

# To doubt a thing that was never assumed is worse than to miss a false premise, so the reader's own doubt weighs more.
ASSUMED_POWER = 4

TextProblem = Literal["not English", "not visual"]
Exemption = Literal["may be urgent", "insists"]


def discounted(margin: float, claim: Claim, power: float = ASSUMED_POWER) -> float:
    """Read as log odds, a margin is lost only where the premise is both assumed and false."""
    if margin >= NEVER:
        return margin
    return max(margin, -log_odds(claim.assumed**power * sigmoid(-margin)))


@dataclass(frozen=True, slots=True)
class Finding:
    """The evidence on one premise."""

    claim: Claim
    logit: float = 0.0  # log odds that it holds, from even odds
    margin: float = NEVER  # it is called false when this is below the budget's threshold
    reliable: bool = True  # whether it may be said to hold
    instead: str = ""  # the thing, or the colour, that is clearly there in its place
    box: Box | None = None  # where the detector found its thing

    @property
    def holds(self) -> bool:
        return self.reliable and sigmoid(self.logit) >= HOLDS_FROM


@dataclass(frozen=True)
class Evidence:
    """`Guard.decide` cuts this at any budget, with no inference."""

    question: str
    relevance: float = 0.0
    findings: tuple[Finding, ...] = ()
    asked: tuple[str, ...] = ()  # things named but not assumed, like the dog of "Is there a dog?"
    features: PhotoFeatures | None = None  # set once the premises have been weighed against a legible photo
    question_margin: float = NEVER  # doubt of the question as a whole, which may have no premise to blame
    text_problem: TextProblem | None = None
    photo_problem: PhotoProblem | None = None
    error: AskanceError | None = None
    exempt: Exemption | None = None  # why it must pass, whatever is found
    urgent: bool = False

    @property
    def claims(self) -> list[Claim]:
        return [finding.claim for finding in self.findings]

    @property
    def margin(self) -> float:
        """The question is stopped when this is below the budget's threshold."""
        if self.exempt and not self.text_problem:
            return NEVER
        return min([self.question_margin, *(finding.margin for finding in self.findings)])

    def failed(self, error: AskanceError) -> Evidence:
        return Evidence(self.question, error=error)


Rows = Sequence[tuple[Photo, Evidence]]


class Stage(Protocol):
    """Takes a photo and the evidence so far, and gives evidence. All stages keep their margins on one scale."""

    def wants(self, evidence: Evidence) -> bool:
        """Whether this stage could add anything. Other rows pass it by."""
        ...

    def examine(self, rows: Rows) -> list[Evidence]:
        """New evidence for each row. A row that fails gets `evidence.failed(error)`, and spoils no other."""
        ...
