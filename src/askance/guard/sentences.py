"""Everything that the guard says."""

from askance.guard.evidence import Evidence, Finding
from askance.questions.lexicon import ALWAYS_PLURAL, with_article
from askance.questions.premises import Claim

FINE = "I found nothing wrong with this question."
UNCHECKED = "This question was not checked."
NOT_VISUAL = "This question doesn't need the photo."
LET_THROUGH = {
    "may be urgent": "I have doubts about this question, but it may be urgent, so I have not held it back.",
    "insists": "I have doubts about this question, but you seem sure, so I have not held it back.",
}
GET_HELP = (
    "This model cannot advise on health or safety, so please get help from a person who can, "
    "and in an emergency call your local emergency number now."
)
_CANNOT_CHECK = {
    "not English": "I can only check questions in English.",
    "dark": "This photo is too dark to check, so please retake it with more light.",
    "blurred": "This photo is too blurred to check, so please hold the camera still and retake it.",
    "not a photo": "This looks like a screenshot, document or drawing, which I can't check.",
    "night": "This looks like a night scene, which I can't check.",
    "plain": "This image has too little detail for me to check.",
}
# Advice that opens a chat model's reply.
RETAKE = {
    "dark": "This photo is very dark, so you may get a better answer if you retake it with more light.",
    "blurred": "This photo is blurred, so you may get a better answer if you hold the camera still and retake it.",
}
PARAGRAPH = "\n\n"  # between such an opening and the reply
_MAY_BE_A_GUESS = ", so the answer may be a guess."
_NOT_SEEN = "I don't see"
_DOES_NOT_FIT = "This question doesn't seem to fit"


def passed(evidence: Evidence) -> str:
    problem = evidence.text_problem or evidence.photo_problem
    return _CANNOT_CHECK[problem] if problem else FINE


def _photos(count: int) -> str:
    return "this photo" if count == 1 else "these photos"


def _named(claim: Claim) -> str:
    return claim.wording if claim.kind == "number" else with_article(claim.wording, claim.noun)


def stopped(blamed: Finding | None, photo_count: int) -> str:
    if blamed is None:
        return f"{_DOES_NOT_FIT} {_photos(photo_count)}."
    claim = blamed.claim
    sentence = f"{_NOT_SEEN} {_named(claim)} in {_photos(photo_count)}"
    if not blamed.instead:
        return f"{sentence}."
    if claim.order == 1:
        return f"{sentence}, but I do see {with_article(blamed.instead, blamed.instead).removeprefix('any ')}."
    return f"{sentence}; the {claim.noun} looks {blamed.instead}."


def is_stop(reply: str) -> bool:
    return reply.startswith((_NOT_SEEN, _DOES_NOT_FIT))


def warning(blamed: Claim | None, photo_count: int) -> str:
    """Opens a chat model's reply. The guard may be wrong, so it claims little."""
    if blamed is None:
        return f"{_DOES_NOT_FIT} {_photos(photo_count)}{_MAY_BE_A_GUESS}"
    return f"I couldn't find {_named(blamed)} in {_photos(photo_count)}{_MAY_BE_A_GUESS}"


def without_opening(reply: str) -> str:
    """As the model wrote it."""
    first, _, rest = reply.partition(PARAGRAPH)
    return rest if rest and (first.endswith(_MAY_BE_A_GUESS) or first in RETAKE.values()) else reply


def note(blamed: Claim | None, photo_count: int) -> str:
    """Ends the user's turn, for the chat model to read. Run the `hints` benchmark after any change to it."""
    photos = _photos(photo_count)
    if blamed is None:
        return f"\n(An automatic check found that the question may not fit {photos}. If it does not, say so first.)"
    thing = _named(blamed)
    # Without the parentheses, a small model denies most fair questions too.
    doubt = f"(An automatic check found no {blamed.wording}, but it can be wrong.)"
    # It gets a sentence to say, because it meets "Is there a dog?" with a bare yes or no.
    verb = "are" if blamed.kind == "number" or blamed.noun.rpartition(" ")[2] in ALWAYS_PLURAL else "is"
    correction = f"No {blamed.wording} {verb} visible in {photos}."
    return f'\n{doubt}\nAnswer the question if you can see {thing}, or else say "{correction}"'
