"""Takes premises through their steps until each is settled. After each, a logistic regression joins the signals."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from askance.guard.second import details, relations, things
from askance.guard.second.step import Signals, Step
from askance.guard.second.view import View
from askance.questions import lexicon, people
from askance.questions.names import sought
from askance.questions.premises import Claim
from askance.runtime.threads import parallel

STEPS = {
    "object": things.STEPS,
    "colour": details.COLOUR_STEPS,
    "attribute": details.ATTRIBUTE_STEPS,
    "action": details.ACTION_STEPS,
    "count": details.COUNT_STEPS,
    "relation": relations.STEPS,
}
INTERCEPT = "intercept"

_WEARING = ("in", "with", "wearing")
Coefficients = Mapping[str, Mapping[str, Signals]]  # by route, then by step


def route_of(claim: Claim) -> str | None:
    """Which of `STEPS` it takes. None where a photo does not settle it."""
    if people.is_about_a_person(claim.noun, claim.modifier, claim.kind):
        return None
    if people.may_be_an_animal(claim.noun) or people.may_be_an_animal(claim.other):
        return None
    match claim.kind:
        case "size":  # it is a matter of opinion
            return None
        case "material" | "state":
            return "attribute"
        case "number":
            return "count" if 2 <= lexicon.number_in(claim.modifier) <= details.MAX_COUNT else None
        case "relation" if claim.modifier in _WEARING and people.may_be_person(claim.noun):
            return None  # "the man in the hat" is wrong about the hat, if anything
        case "relation" if sought(claim.noun) == sought(claim.other):
            return None  # neither model can tell which is which
    return claim.kind


@dataclass(eq=False)
class Inquiry:
    """One premise about one photo, on its way through the steps."""

    view: View
    claim: Claim
    route: str
    signals: Signals = field(default_factory=lambda: {INTERCEPT: 1.0})
    steps_taken: int = 0
    logit: float = 0.0

    @property
    def next_step(self) -> Step:
        return STEPS[self.route][self.steps_taken]

    @property
    def taken(self) -> Sequence[Step]:
        return STEPS[self.route][: self.steps_taken]

    def gather(self) -> None:
        self.signals |= {name: float(value) for name, value in self.next_step.signals(self.view, self.claim).items()}

    def join(self, coefficients: Coefficients) -> None:
        weights = coefficients[self.route][self.next_step.name]
        self.logit = sum(weight * self.signals[name] for name, weight in weights.items())
        self.steps_taken += 1

    @property
    def is_done(self) -> bool:
        return self.steps_taken == len(STEPS[self.route])

    @property
    def is_sure(self) -> bool:
        step = self.taken[-1]
        return self.logit >= step.sure_from or self.logit < step.false_below


def gather(inquiries: Sequence[Inquiry]) -> None:
    """Encodes first, so that no two premises about a photo encode it at once, and a lone photo gets all the cores."""
    encodings = dict.fromkeys((encode, one.view) for one in inquiries for encode in one.next_step.needs)
    parallel(lambda job: job[0](job[1]), encodings)
    parallel(Inquiry.gather, inquiries)


def settle(inquiries: Sequence[Inquiry], coefficients: Coefficients, thorough: bool = False) -> None:
    """`thorough` takes every step, however sure an earlier one is."""
    while inquiries:
        gather(inquiries)
        for inquiry in inquiries:
            inquiry.join(coefficients)
        inquiries = [one for one in inquiries if not one.is_done and (thorough or not one.is_sure)]
