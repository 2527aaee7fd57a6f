"""What to call a premise, to a model and to the user."""

from askance.questions import categories, lexicon, people
from askance.questions.synonyms import THING_SYNONYMS

# The sense that COCO gives these words.
SENSES = {"mouse": "computer mouse", "remote": "remote control", "tv": "television", "orange": "orange fruit"}
_BY_AGE_OR_SEX = {"puppy": "dog", "kitten": "cat", "lamb": "sheep", "pony": "horse", "bull": "cow"}
_TWO_SENSES = ("bat",)  # its synonym names only one of them
_NEED_AN_OBJECT = lexicon.word_set(
    "holding carrying wearing using pushing pulling throwing catching hitting kicking petting feeding touching making "
    "getting taking giving doing having showing grabbing lifting towing hauling chasing handling preparing at to for "
    "with"
)


def sought(noun: str) -> str:
    """What has to be there. Whether a person is a man, or a dog a puppy, is not the guard's to dispute."""
    if people.only_says_person(noun) or categories.wider_category(noun) == "person":
        return "person"
    return _BY_AGE_OR_SEX.get(noun, noun)


def plain_name(noun: str) -> str:
    usual = noun if noun in _TWO_SENSES else THING_SYNONYMS.get(noun, noun)
    return SENSES.get(usual, usual)


def photo_caption(noun: str) -> str:
    return f"a photo of {lexicon.with_article(SENSES.get(noun, noun), noun).removeprefix('any ')}"


def with_object(action: str) -> str:
    """ "holding something", but "sleeping"."""
    return f"{action} something" if action.rpartition(" ")[2] in _NEED_AN_OBJECT else action
