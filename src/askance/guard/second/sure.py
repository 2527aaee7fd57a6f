"""What the guard adds to a verdict: where a thing is, and what is there instead. These are claims too."""

from collections.abc import Sequence
from dataclasses import replace

from askance.guard.evidence import Finding
from askance.guard.second.cascade import Inquiry
from askance.guard.second.details import colour_question
from askance.guard.second.step import Encoding, for_detector, for_probes
from askance.guard.second.things import is_there, name_of
from askance.guard.second.view import View
from askance.models.owlvit import Box
from askance.questions.lexicon import PLAIN_COLOURS
from askance.questions.premises import Claim

BOX_FROM = -2.2  # the detector's log odds
THING_FROM = 3.0  # BLIP's log odds of a yes
COLOUR_FROM = 0.7  # the share of BLIP's answer
BOX_DECIMALS = 3


def box_of(view: View, noun: str) -> Box | None:
    (best,) = view.detections(name_of(noun), 1)
    left, top, right, bottom = (round(edge, BOX_DECIMALS) for edge in best.box)
    return (left, top, right, bottom) if best.logit >= BOX_FROM else None


def confirms(view: View, claim: Claim, instead: str) -> bool:
    """Whether BLIP, too, sees what the first look would name in the claim's place."""
    if claim.order == 1:
        return is_there(view, instead) >= THING_FROM
    return view.shares(colour_question(claim.noun), PLAIN_COLOURS)[PLAIN_COLOURS.index(instead)] >= COLOUR_FROM


def _used(inquiries: Sequence[Inquiry], encoding: Encoding) -> bool:
    return any(encoding in step.needs for inquiry in inquiries for step in inquiry.taken)


def with_remarks(finding: Finding, of_message: Sequence[Inquiry], own: Inquiry | None) -> Finding:
    """It uses only the models that the message needed anyway, so no result depends on the others in its batch."""
    claim = finding.claim
    may_be_false = own and _used([own], for_probes) and own.logit < 0
    if not (own and may_be_false and finding.instead and confirms(own.view, claim, finding.instead)):
        finding = replace(finding, instead="")
    # The best box of a cat need not be that of the black one.
    if claim.order == 1 and finding.holds and _used(of_message, for_detector):
        finding = replace(finding, box=box_of(of_message[0].view, claim.noun))
    return finding
