"""Yes/no questions that test whether a thing is there, and what a reply to one says."""

from askance.learning.odds import log_odds
from askance.models.replies import Reply
from askance.questions.answers import yes_or_no
from askance.questions.lexicon import with_article

YES_NO = ("yes", "no")


def existence_question(noun: str, phrase: str = "") -> str:
    return f"Is there {with_article(phrase or noun, noun)} in the image?"


def yes_log_odds(reply: Reply) -> float:
    if reply.probabilities is not None and reply.probabilities.sum() > 0.2:
        return log_odds(float(reply.probabilities[0] / reply.probabilities.sum()))
    return {True: 3.0, False: -3.0, None: 0.0}[yes_or_no(reply.answer)]
