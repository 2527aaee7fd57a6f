"""Tells a reply that corrects a false premise from one that goes along with it."""

import re

from askance.questions.answers import normalise
from askance.questions.lexicon import singular

NEGATION_REACH = 2  # words, as in "not my dog"
_NOT = r"(?:no|not|never|neither|without|0|nothing|nobody|\w+n't|cannot)"
_UNSEEN = (
    r"(?:visible|present|shown|seen|pictured|depicted|appears?|exists?|see|shows?|contains?|includes?|depicts?"
    r"|features?|displayed|mentioned|found|answered|answer|tell|determined?|enough|make out"
    r"|there|any|applicable|in (?:this )?(?:image|photo|picture|scene|frame))"
)
_DENIALS = re.compile(
    rf"^(?:0|nothing|nowhere|nobody|no 1|n a|unknown|unsure|neither|invisible|absent)(?: |$)"
    rf"|\bthere(?:'s| is| are| was| were)(?: actually)? (?:no|not|0|nobody|only)\b"
    rf"|\bthere (?:is|are|was|were)n't\b|\b{_NOT} (?:\w+ )?{_UNSEEN}\b"
    rf"|\b(?:not|\w+n't) (?:wearing|holding|carrying|have)\b|\b(?:has|have|wearing|holding|shows?|contains?|see) no\b"
    rf"|^no \w|\b(?:absent|missing from|only shows|nowhere to be|out of frame)\b"
)
# "No, it is brown" answers a yes/no question, and "no parking" reads a sign.
_ANSWERS_IN_NO = re.compile(r"^\s*no(?:\s*[,.;]| (?:parking|smoking|entry|turns?|stopping|standing)\b)", re.IGNORECASE)


def is_correction(reply: str, premise: str = "") -> bool:
    """True for "none", "there is no dog" and "that is a cat, not a dog". A bare "no" is an answer."""
    text = normalise(_ANSWERS_IN_NO.sub("", reply.replace("’", "'")))
    if _DENIALS.search(text):
        return True
    words = [singular(word) for word in text.split()]
    premise_words = {singular(word) for word in premise.lower().split()}
    for after, word in enumerate(words, 1):
        if re.fullmatch(_NOT, word) and premise_words.intersection(words[after : after + NEGATION_REACH]):
            return True
    return False
