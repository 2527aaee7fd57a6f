"""From evidence to a verdict. Nothing here runs a model."""

from collections.abc import Sequence
from dataclasses import replace

from askance.guard import sentences
from askance.guard.budget import NEVER
from askance.guard.evidence import Evidence, Finding
from askance.guard.results import DECIMALS, Check, Premise, Status
from askance.learning.odds import sigmoid


def _absent(false: Sequence[Finding]) -> set[str]:
    return {finding.claim.noun for finding in false if finding.claim.order == 1}


def _status(finding: Finding, false: Sequence[Finding]) -> Status:
    """Where there is no dog, there is no black dog either."""
    if finding in false or _absent(false) & {finding.claim.noun, finding.claim.other}:
        return "false"
    return "holds" if finding.holds else "unsure"


def _premise(finding: Finding, false: Sequence[Finding]) -> Premise:
    claim = finding.claim
    probability = round(sigmoid(finding.logit), DECIMALS)
    status = _status(finding, false)
    return Premise(claim.text, claim.order, probability, status, claim.span, finding.box if status == "holds" else None)


def _simplest(false: Sequence[Finding]) -> Finding | None:
    """The dog, rather than its collar or its colour."""
    absent = _absent(false)
    return min(false, key=lambda one: (one.claim.order, one.claim.owner in absent, one.margin), default=None)


def decide(evidence: Evidence, threshold: float, photo_count: int = 1) -> Check:
    if evidence.error:
        return Check.failed(evidence.error)
    if evidence.text_problem == "not visual":
        return Check("not_visual", sentences.NOT_VISUAL, round(evidence.relevance, DECIMALS))
    doubted = [finding for finding in evidence.findings if finding.margin < threshold]
    false = [] if evidence.exempt else doubted
    premises = tuple(_premise(finding, false) for finding in evidence.findings)
    relevance = round(evidence.relevance, DECIMALS)
    if evidence.margin < threshold:
        blamed = _simplest(false)
        message = sentences.stopped(blamed, photo_count)
        return Check("false_premise", message, relevance, premises, blamed=blamed.claim if blamed else None)
    message = sentences.LET_THROUGH[evidence.exempt] if evidence.exempt and doubted else sentences.passed(evidence)
    return Check("ok", message, relevance, premises, urgent=evidence.urgent)


def pooled(evidence: Sequence[Evidence]) -> Evidence:
    """One question about several photos: a premise is false only if it is false in all of them."""
    unjudged = [one for one in evidence if one.error or one.text_problem]
    unjudged += [one for one in evidence if one.photo_problem]
    if unjudged or len(evidence) == 1:
        return (unjudged or evidence)[0]
    by_claim = zip(*(one.findings for one in evidence), strict=True)
    best = (max(findings, key=lambda finding: (finding.margin, finding.logit)) for findings in by_claim)
    # Three cats may be one to a photo.
    best = (replace(one, margin=NEVER) if one.claim.kind == "number" else one for one in best)
    return replace(
        max(evidence, key=lambda one: one.relevance),
        findings=tuple(replace(finding, instead="", box=None) for finding in best),
        question_margin=max(one.question_margin for one in evidence),
    )
