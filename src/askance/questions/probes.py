"""Yes/no questions that test whether a thing is there, and what a reply to one says."""

from askance.learning.odds import log_odds
from askance.models.replies import Reply
from askance.questions.answers import yes_or_no
from askance.questions.lexicon import with_article

YES_NO = ("yes", "no")
MIN_YES_NO_PROBABILITY = 0.2  # with no more than this on the two together, the reply's text is read instead
TEXT_LOG_ODDS = 3.0  # what a yes or a no in the text counts for


def existence_question(noun: str, phrase: str = "") -> str:
    return f"Is there {with_article(phrase or noun, noun)} in the image?"


def yes_log_odds(reply: Reply) -> float:
    probabilities = reply.probabilities
    if probabilities is not None and probabilities.sum() > MIN_YES_NO_PROBABILITY:
        return log_odds(float(probabilities[0] / probabilities.sum()))
    said_yes = yes_or_no(reply.answer)
    if said_yes is None:
        return 0.0
    return TEXT_LOG_ODDS if said_yes else -TEXT_LOG_ODDS
