"""Cuts a question into clauses, drops its politeness, and says what each clause does."""

import re
from dataclasses import dataclass
from typing import Literal

from askance.questions import lexicon
from askance.questions.words import Word

Mood = Literal["wh", "yes/no", "supposed", "stated"]

_PADDING = re.compile(
    r"(?:(?:hi|hello|hey|ok|okay|so|um|uh|well|now|and|also|but|then|sorry|please|kindly|just|thanks|thank you"
    r"|excuse me|good (?:morning|afternoon|evening)|(?:can|could|would|will) (?:you|someone|somebody|anyone)(?! see )"
    r"|(?:do|would) you (?:happen to )?(?:know|mind)|do you think|any idea|(?:tell|telling|show) (?:me|us)|tell"
    r"|let me know|help me|(?:check|see|find out|say|explain)(?= (?:if|whether|what|where|which|who|why|how) )"
    r"|(?:i )?(?:would like|want|need|am trying) to(?: know| find out| see)?|i (?:wonder|was wondering|am wondering)"
    r"(?: if you (?:could|can))?|i am curious) )+"
)
_OPENERS = lexicon.WH | lexicon.AUXILIARIES


@dataclass(slots=True)
class Clause:
    mood: Mood
    words: list[Word]
    embedded: bool = False  # in statement order: "tell me if the bus is red"


def _starts_clause(words: list[Word], index: int, first: int) -> bool:
    word = words[index].text
    before = words[index - 1].text
    after = words[index + 1].text if index + 1 < len(words) else ""
    if word in lexicon.SUPPOSITIONS:
        return not _PADDING.fullmatch(" ".join(w.text for w in words[first:index]) + " ")
    if word in ("and", "or", "but", "so"):
        return after in _OPENERS
    if word in _OPENERS and words[index].after_pause:
        return word not in ("which", "who") or words[first].text not in _OPENERS
    # Speech has no comma in "if there is a dog what color is it".
    opened = any(w.text in lexicon.SUPPOSITIONS or w.text == "there" for w in words[first:index])
    return opened and word in ("what", "where", "how", "why") and before not in ("and", "or", "but", "so")


def _clause(words: list[Word]) -> Clause | None:
    padding = _PADDING.match(" ".join(word.text for word in words) + " ")
    said = padding[0].split() if padding else []
    words = words[len(said) :]
    if words and words[0].text == "or":
        words = words[1:]
    if not words:
        return None
    opening = words[0].text
    asks = bool({"me", "us", "know", "check", "see", "out", "wonder", "wondering", "tell", "say"}.intersection(said))
    if opening in lexicon.SUPPOSITIONS:
        return Clause("yes/no" if asks else "supposed", words[1:], embedded=True)
    if opening in lexicon.AUXILIARIES:
        return Clause("yes/no", words)
    if any(word.text in lexicon.WH for word in words[:2]):
        return Clause("wh", words)
    return Clause("yes/no", words, embedded=True) if "think" in said else Clause("stated", words)


def split_clauses(words: list[Word]) -> list[Clause]:
    starts = [0]
    for index in range(1, len(words)):
        if _starts_clause(words, index, starts[-1]):
            starts.append(index)
    clauses = (_clause(words[start:stop]) for start, stop in zip(starts, [*starts[1:], len(words)], strict=True))
    return [clause for clause in clauses if clause and clause.words]
