"""The evidence that a message gives before any photo is seen."""

from askance.errors import QuestionError
from askance.guard.budget import FIRST
from askance.guard.evidence import Evidence, Finding
from askance.learning.odds import EVEN
from askance.questions.premises import Claim, read_question
from askance.questions.tagger import tagger
from askance.questions.visual import visual_probability
from askance.questions.words import check_question


def read(question: str) -> Evidence:
    try:
        check_question(question)
    except QuestionError as error:
        return Evidence(question, error=error)
    if not tagger().is_english(question):
        whole = Claim(question.strip(), span=(0, len(question)))
        return Evidence(question, EVEN, (Finding(whole),), text_problem="not English")
    visual = visual_probability(question)
    if visual < EVEN:
        return Evidence(question, visual, question_margin=FIRST, text_problem="not visual")
    reading = read_question(question)
    return Evidence(question, visual, tuple(map(Finding, reading.claims)), reading.asked)
