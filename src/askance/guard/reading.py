"""The evidence that a message gives before any photo is seen."""

from dataclasses import replace

from askance.errors import QuestionError
from askance.guard.budget import FIRST
from askance.guard.evidence import Evidence, Exemption, Finding
from askance.learning.odds import EVEN
from askance.questions.premises import Claim, Reading, read_question
from askance.questions.words import check_question

# Someone who sends a photo usually means it, so with one the reader must be this sure that it is not needed.
NEEDS_NO_PHOTO_FROM = 0.985
# To pass a message costs little, so that takes less urgency than to refuse it a short answer.
EXEMPT_FROM = 0.02


def _exemption(reading: Reading) -> Exemption | None:
    if reading.insists and not reading.urgent:
        return "insists"
    return "may be urgent" if reading.urgency >= EXEMPT_FROM else None


def read(question: str, earlier: tuple[str, ...] = (), has_photo: bool = True) -> Evidence:
    try:
        check_question(question)
    except QuestionError as error:
        return Evidence(question, error=error)
    reading = read_question(question, earlier)
    findings = tuple(map(Finding, reading.claims))
    evidence = Evidence(question, reading.visual, findings, reading.asked, exempt=_exemption(reading))
    if reading.urgent or reading.insists:
        return replace(evidence, urgent=reading.urgent)
    if not reading.english:
        whole = Claim(question.strip(), span=(0, len(question)))
        return Evidence(question, EVEN, (Finding(whole),), text_problem="not English")
    if 1 - reading.visual > (NEEDS_NO_PHOTO_FROM if has_photo else EVEN):
        return replace(evidence, findings=(), asked=(), question_margin=FIRST, text_problem="not visual")
    return evidence
