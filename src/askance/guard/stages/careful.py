"""The last stage: an answerer that the user names settles each unsure premise with a yes/no question."""

from collections.abc import Iterator
from dataclasses import replace

from askance.errors import AskanceError
from askance.guard.budget import ALWAYS, NEVER
from askance.guard.evidence import Evidence, Finding, Rows, discounted
from askance.models.answerers import Model
from askance.models.replies import Reply
from askance.questions.names import sought
from askance.questions.people import is_about_a_person
from askance.questions.premises import Claim
from askance.questions.probes import YES_NO, existence_question, yes_log_odds

FALSE_BELOW = -2.0  # the sum of the guard's and the answerer's log odds


def _probe(claim: Claim) -> str:
    """It asks about a person, never a woman or a boy."""
    neutral = replace(claim, noun=sought(claim.noun), other=claim.other and sought(claim.other))
    if claim.kind == "number":
        return f"Are there at least {neutral.wording} in the image?"
    return existence_question(neutral.noun, neutral.wording)


def _is_personal(claim: Claim) -> bool:
    return is_about_a_person(claim.noun, claim.modifier, claim.kind)


def _with_reply(finding: Finding, reply: Reply) -> Finding:
    """A yes can lift a doubt, and a no can settle one."""
    says = yes_log_odds(reply)
    logit = finding.logit + says
    is_false = says < 0 and discounted(logit, finding.claim) < FALSE_BELOW
    margin = ALWAYS if is_false else min(finding.margin + max(says, 0), NEVER)
    return replace(finding, logit=logit, margin=margin, reliable=True)


class Careful:
    def __init__(self, answerer: Model) -> None:
        self._answerer = answerer

    def _unsure(self, evidence: Evidence) -> list[Finding]:
        return [one for one in evidence.findings if not one.holds and not _is_personal(one.claim)]

    def wants(self, evidence: Evidence) -> bool:
        return evidence.features is not None and not evidence.exempt and bool(self._unsure(evidence))

    def _settled(self, evidence: Evidence, replies: Iterator[Reply | AskanceError]) -> Evidence:
        settled = {}
        for finding, reply in [(finding, next(replies)) for finding in self._unsure(evidence)]:
            if isinstance(reply, AskanceError):
                return evidence.failed(reply)
            settled[finding] = _with_reply(finding, reply)
        return replace(evidence, findings=tuple(settled.get(finding, finding) for finding in evidence.findings))

    def examine(self, rows: Rows) -> list[Evidence]:
        probes = [(photo, _probe(finding.claim)) for photo, evidence in rows for finding in self._unsure(evidence)]
        replies = iter(self._answerer.replies(probes, YES_NO))
        return [self._settled(evidence, replies) for _, evidence in rows]
