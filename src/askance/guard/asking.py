"""Answers the questions that the guard lets through."""

from collections.abc import Sequence
from dataclasses import replace

from askance.errors import AskanceError, PhotoError
from askance.guard.pairing import Pairs
from askance.guard.results import DECIMALS, Answer, Check
from askance.guard.sentences import GET_HELP, UNCHECKED
from askance.learning.odds import EVEN
from askance.models.answerers import Model
from askance.questions.premises import read_question
from askance.questions.words import check_question

NOT_CHECKED = Check("ok", UNCHECKED, EVEN)


def unchecked(pairs: Pairs) -> list[Check]:
    """What stands in for the guard's checks when it is turned off."""
    checks = []
    for photo, question in pairs:
        try:
            check_question(question)
            checks.append(NOT_CHECKED if photo else Check.failed(PhotoError("There is no photo to ask about.")))
        except AskanceError as error:
            checks.append(Check.failed(error))
    return checks


def before_asking(model: Model, question: str, check: Check) -> Check:
    """A model of a word or two must never get an urgent question, checked or not: it would answer with a dose."""
    if check.error or not model.answers_briefly or not (check.urgent or read_question(question).urgent):
        return check
    return replace(check, verdict="urgent", message=GET_HELP, premises=(), blamed=None, urgent=True)


def answer_pairs(model: Model, pairs: Pairs, checks: Sequence[Check]) -> list[Answer]:
    checks = [before_asking(model, question, check) for (_, question), check in zip(pairs, checks, strict=True)]
    answers = [Answer(**vars(check)) for check in checks]
    passed = {n: (photo, question) for n, (photo, question) in enumerate(pairs) if photo and checks[n].verdict == "ok"}
    for n, reply in zip(passed, model.replies(list(passed.values())), strict=True):
        if isinstance(reply, AskanceError):
            answers[n] = Answer.failed(reply)
        else:
            confidence = None if reply.confidence is None else round(float(reply.confidence), DECIMALS)
            answers[n] = Answer(**vars(checks[n]), answer=reply.answer, confidence=confidence)
    return answers
