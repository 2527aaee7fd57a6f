"""Is a thing there? The steps, the cheapest first."""

import numpy as np

from askance.guard import heads
from askance.guard.features import PhotoFeatures
from askance.guard.second.step import Signals, Step, for_detector, for_probes
from askance.guard.second.view import View
from askance.learning.odds import log_odds
from askance.questions.lexicon import plural
from askance.questions.names import plain_name, sought
from askance.questions.premises import Claim
from askance.questions.probes import existence_question

COSINE_SCALE = 100
NONE = ("0", "none")


def name_of(noun: str) -> str:
    """What the detector and BLIP are asked about."""
    return plain_name(sought(noun))


def is_there(view: View, noun: str) -> float:
    return view.yes(existence_question(sought(noun), name_of(noun)))


def how_many_question(noun: str) -> str:
    return f"How many {plural(name_of(noun))} are there?"


def _match(view: View, claim: Claim, features: PhotoFeatures) -> Signals:
    """The first look's scores, and how far the word trails others that fit the image."""
    word = view.models.words.of(sought(claim.noun))
    head, whole, region = view.models.verifier.object_scores(features, word.thing)[0]
    listed = view.models.words.listed @ features.vector
    own = word.thing.words["text"][0] @ features.vector
    return {
        "head": head,
        "whole": whole,
        "region": region,
        "lead over all": COSINE_SCALE * (own - listed.max()),
        "lead over rivals": COSINE_SCALE * (own - listed[word.rivals].max()),
    }


def _word(view: View, claim: Claim) -> Signals:
    thing = view.models.words.of(sought(claim.noun)).thing
    *_, bias, floor = thing.queries[0, -heads.GATES :]
    familiarity = {name: float(thing.familiarity == name) for name in ("labelled", "frequent", "rare")}
    return _match(view, claim, view.features) | familiarity | {"bias": bias, "floor": floor}


def _detected(view: View, claim: Claim) -> Signals:
    logits = view.box_logits(name_of(claim.noun))
    trailing = np.maximum(view.boxes().logits(view.models.common_names).max(1) - logits, 0)
    return {
        "best box": logits.max(),
        "mean box": logits.mean(),
        "another name fits it better": trailing[logits.argmax()],
        "best box that is no other thing": (logits - trailing).max(),
    }


def _probed(view: View, claim: Claim) -> Signals:
    none = view.shares(how_many_question(claim.noun), NONE).sum()
    return {"is there": is_there(view, claim.noun), "counts some": -log_odds(none)}


def _close_up(view: View, claim: Claim) -> Signals:
    """A small thing is lost at 224 pixels, so the first look's heads get the detector's best guess, enlarged."""
    (best,) = view.detections(name_of(claim.noun), 1)
    return {f"{name}, close up": value for name, value in _match(view, claim, view.close_up(best.box)).items()}


STEPS = (
    Step("word", _word, sure_from=0.5),
    Step("detector", _detected, sure_from=0.25, needs=(for_detector,)),
    Step("probes", _probed, sure_from=0.0, false_below=-5.0, needs=(for_probes,)),
    Step("close up", _close_up),
)
