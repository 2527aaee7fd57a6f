"""Given that two things are there, is the one where the message puts it? BLIP is weak at this, so boxes help."""

from collections.abc import Callable
from itertools import product

import numpy as np

from askance.guard.second import geometry
from askance.guard.second.step import Signals, Step, for_detector, for_probes
from askance.guard.second.things import is_there, name_of
from askance.guard.second.view import View
from askance.models.owlvit import Box
from askance.questions.premises import Claim

DETECTIONS = 5  # of each thing. The relation need hold for only one pair
UNLIKELY_PAIR_COST = 0.15  # for each unit of log odds by which a pair trails the best
# These bring a clear difference between two boxes to about 1.
HEIGHT_SCALE = 2
SIDE_SCALE = 4
DEPTH_SCALE = 5
GAP_SCALE = 3

_ABOVE = ("on top of", "above", "over", "atop")
_BELOW = ("under", "underneath", "beneath", "below")
_TOUCHING = ("on", "onto", "in", "inside", "on top of")
_OPPOSITES = {
    **dict.fromkeys(("on", "on top of"), "under"),
    **dict.fromkeys(("under", "underneath", "beneath"), "on top of"),
    **dict.fromkeys(("above", "over"), "below"),
    **dict.fromkeys(("in", "inside"), "outside"),
    "below": "above",
    "behind": "in front of",
    "in front of": "behind",
}


def _preposition(modifier: str) -> str:
    """ "on", of "sitting on"."""
    words = modifier.split()
    while len(words) > 1 and words[0].endswith(("ing", "ed")):
        del words[0]
    return " ".join(words)


def _higher(one: Box, other: Box) -> float:
    heights = one[3] - one[1] + other[3] - other[1]
    return np.tanh(HEIGHT_SCALE * (other[1] + other[3] - one[1] - one[3]) / max(heights, geometry.LEAST_AREA))


def _further_left(one: Box, other: Box) -> float:
    return np.tanh(SIDE_SCALE * (other[0] + other[2] - one[0] - one[2]))


def _further_back(one: Box, other: Box) -> float:
    """On level ground, the further thing's foot is higher in the photo."""
    return np.tanh(DEPTH_SCALE * (other[3] - one[3]))


def _within(one: Box, other: Box) -> float:
    return geometry.intersection(one, other) / min(geometry.area(one), geometry.area(other))


def _yes(view: View, claim: Claim, relation: str) -> float:
    return view.yes(f"Is the {name_of(claim.noun)} {relation} the {name_of(claim.other)}?")


def _asked(view: View, claim: Claim) -> Signals:
    return {"yes": _yes(view, claim, claim.modifier), "verb": float(claim.modifier.endswith("ing"))}


def _asked_again(view: View, claim: Claim) -> Signals:
    opposite = _OPPOSITES.get(_preposition(claim.modifier))
    return {
        "opposite": _yes(view, claim, opposite) if opposite else 0.0,
        "has an opposite": float(bool(opposite)),
        "is there": is_there(view, claim.noun),
        "other is there": is_there(view, claim.other),
    }


def _placed(view: View, claim: Claim) -> Signals:
    firsts, seconds = (view.detections(name_of(noun), DETECTIONS) for noun in (claim.noun, claim.other))
    best_pair = firsts[0].logit + seconds[0].logit
    preposition = _preposition(claim.modifier)

    def best(measure: Callable[[Box, Box], float], sign: int) -> float:
        """`sign` is -1 where the message says the reverse of the measure, and 0 where it says neither."""
        scores = (
            sign * measure(one.box, other.box) - UNLIKELY_PAIR_COST * (best_pair - one.logit - other.logit)
            for one, other in product(firsts, seconds)
        )
        return max(scores)

    upward = (preposition in _ABOVE) - (preposition in _BELOW)
    return {
        "near": best(geometry.gap, -GAP_SCALE),
        "says height": abs(upward),
        "height": best(_higher, upward),
        "side": best(_further_left, ("left" in preposition) - ("right" in preposition)),
        "depth": best(_further_back, (preposition == "behind") - (preposition == "in front of")),
        "says touching": preposition in _TOUCHING,
        "touching": best(_within, preposition in _TOUCHING),
    }


STEPS = (
    Step("probe", _asked, sure_from=1.5, needs=(for_probes,)),
    Step("more probes", _asked_again, sure_from=1.0),
    Step("detector", _placed, needs=(for_detector,)),
)
