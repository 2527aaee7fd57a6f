"""`--careful`: an answerer settles each unsure premise with a yes/no question."""

from collections.abc import Iterator
from dataclasses import replace

from askance.errors import AskanceError
from askance.guard.budget import ALWAYS
from askance.guard.evidence import Evidence, Finding, Rows, discounted
from askance.models.answerers import Model
from askance.models.replies import Reply
from askance.questions.premises import Claim
from askance.questions.probes import YES_NO, existence_question, yes_log_odds

FALSE_BELOW = -2.0  # the sum of the guard's and the answerer's log odds


def _probe(claim: Claim) -> str:
    phrase = f"{claim.noun} {claim.modifier} the {claim.other}" if claim.other else claim.text
    return existence_question(claim.noun, phrase)


def _with_reply(finding: Finding, reply: Reply) -> Finding:
    logit = finding.logit + yes_log_odds(reply)
    is_false = discounted(logit, finding.claim) < FALSE_BELOW
    return replace(finding, logit=logit, margin=ALWAYS if is_false else finding.margin, reliable=True)


class Careful:
    def __init__(self, answerer: Model, threshold: float) -> None:
        self._answerer = answerer
        self._threshold = threshold

    def _unsure(self, evidence: Evidence) -> list[Finding]:
        return [one for one in evidence.findings if one.margin >= self._threshold and not one.holds]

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
