"""Splits a question into words, the same way whether it was typed or transcribed."""

import re
import unicodedata
import zlib
from dataclasses import dataclass

from askance.errors import QuestionError

MAX_QUESTION_LENGTH = 32_000
HELD_OUT_ONE_IN = 8

_TOKEN = re.compile(r"[^\W_]+(?:'[^\W_]+)*(?:(?<=s)'(?!\w))?|[,.;:?!()\"]")
_STRAIGHT = str.maketrans("’‘`“”", "'''\"\"")
_HOSTS = "what where who how when why that there here it he she".split()
_NEGATED = "is are was were do does did has have had could would should".split()
_CONTRACTIONS = {
    **{f"{host}'s": (host, "is") for host in _HOSTS},
    **{f"{host}s": (host, "is") for host in _HOSTS if host != "it"},
    **{verb + ending: (verb, "not") for verb in _NEGATED for ending in ("n't", "nt")},
    **dict.fromkeys(("can't", "cant", "cannot"), ("can", "not")),
    **dict.fromkeys(("won't", "wont"), ("will", "not")),
    **{"im": ("i", "am"), "theyre": ("they", "are"), "youre": ("you", "are"), "let's": ("let", "us")},
}
_CLITICS = {"s": "'s", "": "'s", "re": "are", "m": "am", "ve": "have", "ll": "will", "d": "would"}


@dataclass(slots=True)
class Word:
    text: str
    start: int
    end: int
    after_pause: bool = False
    tag: str = ""


def check_question(question: object) -> str:
    if question is None:
        raise QuestionError("The question is missing.")
    if not isinstance(question, str):
        raise QuestionError("The question must be text.")
    if not question.strip():
        raise QuestionError("The question is empty.")
    if len(question) > MAX_QUESTION_LENGTH:
        raise QuestionError(f"The question is longer than {MAX_QUESTION_LENGTH:,} characters.")
    if re.search("[\ud800-\udfff]", question):
        raise QuestionError("The question is not valid Unicode text.")
    return question


def _spelt_out(token: str) -> tuple[str, ...]:
    if token in _CONTRACTIONS:
        return _CONTRACTIONS[token]
    stem, apostrophe, clitic = token.rpartition("'")
    if apostrophe and clitic in _CLITICS:
        return stem, _CLITICS[clitic]
    return (token.replace("'", ""),)


def split_words(question: str) -> list[Word]:
    """Lower-case words with contractions spelt out. A possessive is the word `'s`."""
    words: list[Word] = []
    pause = False
    for match in _TOKEN.finditer(question.translate(_STRAIGHT)):
        text = match[0].lower().replace("'s'", "'s")
        if not text[0].isalnum():
            pause = True
            continue
        for part in _spelt_out(text):
            words.append(Word(part, match.start(), match.end(), pause))
            pause = False
    return words


def plain(question: str) -> str:
    """The question without case or punctuation, which give its source away more than its meaning."""
    text = unicodedata.normalize("NFKC", question).translate(_STRAIGHT).replace("'", "")
    return " ".join(word.text for word in split_words(text))


def is_held_out(question: str) -> bool:
    """The eighth of all public questions that no model of text here is trained on."""
    return zlib.crc32(plain(question).encode()) % HELD_OUT_ONE_IN == 0
