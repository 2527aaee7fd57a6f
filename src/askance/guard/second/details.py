"""Given that a thing is there, is it as the message says? The steps for colours, other attributes, actions and counts.

Each also asks whether the thing is there, since BLIP denies everything about a thing that it cannot find.
"""

import numpy as np

from askance.guard.second.step import Signals, Step, for_detector, for_probes
from askance.guard.second.things import how_many_question, is_there, name_of
from askance.guard.second.view import View
from askance.learning.odds import log_odds
from askance.questions import lexicon
from askance.questions.names import sought, with_object
from askance.questions.premises import Claim
from askance.questions.probes import existence_question
from askance.questions.synonyms import ANSWER_SYNONYMS

MAX_COUNT = 20  # neither model counts further
COUNTS = tuple(map(str, range(MAX_COUNT + 1)))
COUNT_SMOOTHING = 0.3


def colour_question(noun: str) -> str:
    return f"What color is the {name_of(noun)}?"


def _modifier(claim: Claim) -> str:
    return with_object(claim.modifier) if claim.kind == "action" else claim.modifier


def _asked(view: View, claim: Claim) -> Signals:
    return {"yes": view.yes(f"Is the {name_of(claim.noun)} {_modifier(claim)}?")}


def _asked_again(view: View, claim: Claim) -> Signals:
    """Where there are several of the thing, any one will do."""
    name = name_of(claim.noun)
    phrase = f"{name} {_modifier(claim)}" if claim.kind == "action" else f"{claim.modifier} {name}"
    return {"any": view.yes(existence_question(sought(claim.noun), phrase)), "is there": is_there(view, claim.noun)}


def _named_colour(view: View, claim: Claim) -> Signals:
    colour = claim.modifier.split()[-1]
    colour = ANSWER_SYNONYMS.get(colour, colour)
    (share,) = view.shares(colour_question(claim.noun), [colour])
    return _asked_again(view, claim) | {"named": log_odds(share), "plain": float(colour in lexicon.PLAIN_COLOURS)}


def _named_action(view: View, claim: Claim) -> Signals:
    (share,) = view.shares(f"What is the {name_of(claim.noun)} doing?", claim.modifier.split()[:1])
    return _asked_again(view, claim) | {"named": log_odds(share), "person": float(sought(claim.noun) == "person")}


def _counted(view: View, claim: Claim) -> Signals:
    """A count is false only if there are fewer: "the two men" is fair in a photo of three."""
    claimed = lexicon.number_in(claim.modifier)
    shares = view.shares(how_many_question(claim.noun), COUNTS)
    expected = shares @ np.arange(len(shares)) / shares.sum()
    return {
        "at least": -log_odds(shares[:claimed].sum()),
        "exactly": log_odds(shares[claimed]),
        "ratio": np.log((expected + COUNT_SMOOTHING) / claimed),
    }


def _boxes_counted(view: View, claim: Claim) -> Signals:
    found = view.detections(name_of(claim.noun), lexicon.number_in(claim.modifier))
    return {"last box": found[-1].logit, "first box": found[0].logit, "is there": is_there(view, claim.noun)}


_PROBE = Step("probe", _asked, sure_from=1.5, needs=(for_probes,))

COLOUR_STEPS = (_PROBE, Step("more probes", _named_colour))
ACTION_STEPS = (_PROBE, Step("more probes", _named_action))
ATTRIBUTE_STEPS = (_PROBE, Step("more probes", _asked_again))
COUNT_STEPS = (
    Step("probe", _counted, sure_from=1.5, needs=(for_probes,)),
    Step("detector", _boxes_counted, needs=(for_detector,)),
)
