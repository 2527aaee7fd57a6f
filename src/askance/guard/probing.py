"""Lets an answerer settle unsure premises with yes/no questions."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from askance.errors import AskanceError
from askance.guard.verifier import NEVER, Finding
from askance.inputs.photos import Photo
from askance.models.answerers import Model
from askance.models.replies import Reply
from askance.questions.premises import Claim
from askance.questions.probes import YES_NO, existence_question, yes_log_odds

# A premise is called false when the guard's and the answerer's log odds add up to less than this.
CONVICTION = -2.0


def _probe(claim: Claim) -> str:
    other = f"{claim.noun} {claim.modifier} the {claim.other}"
    return existence_question(claim.noun, other if claim.order == 3 else claim.text)


def settle(
    model: Model, rows: Sequence[tuple[Photo, tuple[Finding, ...]]], is_unsure: Callable[[Finding], bool]
) -> list[tuple[Finding, ...] | AskanceError]:
    probes = [(photo, _probe(f.claim)) for photo, findings in rows for f in findings if is_unsure(f)]
    replies = iter(model.replies(probes, YES_NO))
    settled: list[tuple[Finding, ...] | AskanceError] = []
    for _, findings in rows:
        updated, failure = [], None
        for finding in findings:
            reply = next(replies) if is_unsure(finding) else None
            if isinstance(reply, Reply):
                logit = finding.logit + yes_log_odds(reply)
                margin = -NEVER - 1 if logit < CONVICTION else finding.margin
                finding = replace(finding, logit=logit, margin=margin, reliable=True)
            elif reply:
                failure = reply
            updated.append(finding)
        settled.append(failure or tuple(updated))
    return settled
