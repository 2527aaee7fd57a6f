"""Everything that the guard says."""

from askance.guard.evidence import Evidence, Finding
from askance.questions.lexicon import with_article

FINE = "I found nothing wrong with this question."
UNCHECKED = "This question was not checked."
NOT_VISUAL = "This question doesn't need the photo."
_CANNOT_CHECK = {
    "not English": "I can only check questions in English.",
    "dark": "This photo is too dark to check, so please retake it with more light.",
    "blurred": "This photo is too blurred to check, so please hold the camera still and retake it.",
    "not a photo": "This looks like a screenshot, document or drawing, which I can't check.",
}


def passed(evidence: Evidence) -> str:
    problem = evidence.text_problem or evidence.photo_problem
    return _CANNOT_CHECK[problem] if problem else FINE


def stopped(blamed: Finding | None, photo_count: int) -> str:
    photos = "this photo" if photo_count == 1 else "these photos"
    if blamed is None:
        return f"This question doesn't seem to fit {photos}."
    claim = blamed.claim
    sentence = f"I don't see {with_article(claim.text, claim.noun)} in {photos}"
    if not blamed.instead:
        return f"{sentence}."
    if claim.order == 1:
        return f"{sentence}, but I do see {with_article(blamed.instead, blamed.instead).removeprefix('any ')}."
    return f"{sentence}; the {claim.noun} looks {blamed.instead}."
