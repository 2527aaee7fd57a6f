"""Compares answers: the official VQA normalisation and accuracy, and whether two answers really differ."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Literal

from askance.questions.lexicon import singular
from askance.questions.synonyms import ANSWER_SYNONYMS

Mode = Literal["official", "always-normalise"]
ANSWERS_IN_MEMORY = 100_000
# Both are the official metric's.
MAX_PERIODS_DELETED = 32
VOTES_FOR_FULL_MARKS = 3

_MARKS = ';/[]"{}()=+\\_-><@`,?!'
_NUMBERS = {word: str(n) for n, word in enumerate("zero one two three four five six seven eight nine ten".split())}
_NUMBERS["none"] = "0"
_STEMS = {
    "n't": "ai are ca could did does do had has have is might must need ought sha should was were wo would",
    "'ve": "could might must not should would they we what where who you couldn't hadn't mightn't shouldn't wouldn't",
    "'d": "he how it someone something there they where who you",
    "'d've": "he it she somebody someone something there they we who you y'all",
    "'ll": "how it somebody someone something they what who why you y'all",
    "'re": "there they what why you",
    "'s": "he how somebody someone that there what when where who why",
    "": "ma'am o'clock 'twas y'all 'ow's'at",
}


def _apostrophe_repairs() -> dict[str, str]:
    """From each contraction with one apostrophe missing, to the whole of it."""
    repairs = {}
    for ending, stems in _STEMS.items():
        for stem in stems.split():
            contraction = stem + ending
            for index, letter in enumerate(contraction):
                if letter == "'":
                    repairs[contraction[:index] + contraction[index + 1 :]] = contraction
    repairs["somebody'd"] = "somebodyd"  # the official table has this one backwards
    return repairs


_REPAIRS = _apostrophe_repairs()


def _trimmed(answer: str) -> str:
    return answer.replace("\n", " ").replace("\t", " ").strip()


@lru_cache(ANSWERS_IN_MEMORY)
def normalise(answer: str) -> str:
    original = _trimmed(answer)
    text = original
    grouped_digits = re.search(r"\d,\d", original)
    for mark in _MARKS:
        deleted = grouped_digits or f"{mark} " in original or f" {mark}" in original
        text = text.replace(mark, "" if deleted else " ")
    text = re.sub(r"\.(?!\d)", "", text, count=MAX_PERIODS_DELETED)
    words = (_NUMBERS.get(word, word) for word in text.lower().split())
    return " ".join(_REPAIRS.get(word, word) for word in words if word not in ("a", "an", "the"))


def vqa_accuracy(prediction: str, answers: Sequence[str], mode: Mode = "official") -> float:
    """0 to 1. The official mode normalises nothing where people were unanimous, so "Yes." then misses "yes".

    With a single human answer there is nobody to leave out, and the score is whether it matches.
    """
    prediction = _trimmed(prediction)
    answers = [_trimmed(answer) for answer in answers]
    if mode == "always-normalise" or len(set(answers)) > 1:
        prediction = normalise(prediction)
        answers = [normalise(answer) for answer in answers]
    matches = answers.count(prediction)
    if len(answers) == 1:
        return float(matches)
    votes_with_one_left_out = [matches - (answer == prediction) for answer in answers]
    return sum(min(1, votes / VOTES_FOR_FULL_MARKS) for votes in votes_with_one_left_out) / len(answers)


_FILLER = frozenset("is are was were it its it's there they this that of in on at and to be color colored".split())


def yes_or_no(reply: str) -> bool | None:
    """None for a reply that says neither."""
    words = normalise(reply).split() or [""]
    if words[0] in ("yes", "yeah", "yep"):
        return True
    if words[0] in ("no", "nope"):
        return False
    if words[0] in ("there", "there's"):
        return not {"no", "not", "isn't", "aren't"}.intersection(words[1:4])
    return None


def _content_words(answer: str) -> set[str]:
    words = normalise(answer).split()
    if words and words[0] in ("yes", "no"):
        return {words[0]}
    for n in reversed(range(len(words) - 1)):
        if f"{words[n]} {singular(words[n + 1])}" in ("hot dog", "teddy bear"):
            words[n : n + 2] = [words[n] + words[n + 1]]
    content = [singular(word) for word in words if word not in _FILLER]
    if not content:
        return set(words)
    return {ANSWER_SYNONYMS.get(word, word) for word in content}


@lru_cache(ANSWERS_IN_MEMORY)
def answers_differ(first: str, second: str) -> bool:
    """ "2" and "two" do not differ, nor do "playing" and "playing game"."""
    one = _content_words(first)
    other = _content_words(second)
    if ("not" in one) != ("not" in other):
        return True
    return not (one <= other or other <= one)
