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

BOX_FROM = -1.8  # the detector's log odds
THING_FROM = 3.0  # BLIP's log odds of a yes
COLOUR_FROM = 0.85  # the share of BLIP's answer
BOX_DECIMALS = 3


def box_of(view: View, noun: str) -> Box | None:
    (best,) = view.detections(name_of(noun), 1)
    left, top, right, bottom = (round(edge, BOX_DECIMALS) for edge in best.box)
    return (left, top, right, bottom) if best.logit >= BOX_FROM else None


def _colour_of(view: View, claim: Claim) -> str:
    """Only one that the first look and BLIP both give. The first look alone is wrong half of the time."""
    colour = max(PLAIN_COLOURS, key=view.models.verifier.modifier_scores(view.features, claim).__getitem__)
    (share,) = view.shares(colour_question(claim.noun), [colour])
    return colour if share >= COLOUR_FROM and colour not in claim.modifier.replace("grey", "gray") else ""


def _instead(view: View, finding: Finding) -> str:
    if finding.claim.kind == "colour":
        return _colour_of(view, finding.claim)
    return finding.instead if finding.instead and is_there(view, finding.instead) >= THING_FROM else ""


def _used(inquiries: Sequence[Inquiry], encoding: Encoding) -> bool:
    return any(encoding in step.needs for inquiry in inquiries for step in inquiry.taken)


def with_remarks(finding: Finding, of_message: Sequence[Inquiry], own: Inquiry | None) -> Finding:
    """It uses only the models that the message needed anyway, so no result depends on the others in its batch."""
    claim = finding.claim
    may_be_false = own is not None and own.logit < 0 and _used([own], for_probes)
    finding = replace(finding, instead=_instead(of_message[0].view, finding) if may_be_false else "")
    # The best box of a cat need not be that of the black one.
    if claim.order == 1 and finding.holds and _used(of_message, for_detector):
        finding = replace(finding, box=box_of(of_message[0].view, claim.noun))
    return finding
