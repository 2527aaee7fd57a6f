"""Finds the noun phrases of one clause."""

from dataclasses import dataclass, field

from askance.questions import lexicon
from askance.questions.lexicon import singular
from askance.questions.tagger import BARE_POSSESSIVE
from askance.questions.words import Word

_DETERMINERS = lexicon.DEFINITE | lexicon.INDEFINITE | {"what", "which", "whose"}
_STOPS = lexicon.AUXILIARIES - {"can"} | lexicon.WH | {"there", "here", "it", "not", "please", "'s"}
_TAKEN_FOR_ADJECTIVES = frozenset(("oven", "signal", "faucet", "skater", "skateboard", "skier", "urinal"))
_NEVER_HEADS = lexicon.SIZES | {
    "english",
    "visible",
    "open",
    "closed",
    "empty",
    "full",
    "wet",
    "dry",
    "clean",
    "on",
    "off",
}


@dataclass(slots=True)
class Phrase:
    first: int  # its words are [first, stop)
    stop: int
    determiner: str
    body: list[Word]
    owner: "Phrase | None" = None
    possessive: bool = False
    noun: str = ""
    attributes: list[str] = field(default_factory=list)
    assumed: bool = False

    @property
    def is_thing(self) -> bool:
        return bool(self.noun) and (self.noun in lexicon.COMPOUNDS or self.head not in lexicon.NOT_THINGS)

    @property
    def head(self) -> str:
        return self.noun.rpartition(" ")[2]

    @property
    def root(self) -> "Phrase":
        """The first owner in "the man's dog's collar", whose determiner governs them all."""
        return self.owner.root if self.owner else self


def is_noun(word: Word) -> bool:
    return word.tag.startswith("NN") and word.text not in _STOPS


def join_fixed_expressions(words: list[Word]) -> list[Word]:
    """Makes one word of "hot dog" and of "in front of"."""
    joined = []
    index = 0
    while index < len(words):
        word = words[index]
        length = 1
        for size in (4, 3, 2):
            run = words[index : index + size]
            if len(run) < size:
                continue
            text = " ".join(part.text for part in run)
            if text in lexicon.LONG_PREPOSITIONS:
                tag = "IN"
            elif f"{text.rpartition(' ')[0]} {singular(run[-1].text)}" in lexicon.COMPOUNDS:
                tag = run[-1].tag if is_noun(run[-1]) else "NN"
            else:
                continue
            word = Word(text, word.start, run[-1].end, word.after_pause, word.quoted, tag)
            length = size
            break
        joined.append(word)
        index += length
    return joined


def mend_tags(words: list[Word]) -> None:
    """Corrects the tagger's commonest slips, all of which glue a word to the noun before it."""
    has_verb = any(word.tag in ("VB", "VBP") and word.text not in ("do", "are") for word in words)
    wants_verb = False
    for index, word in enumerate(words[1:], 1):
        before = words[index - 1]
        following = words[index + 1] if index + 1 < len(words) else None
        wants_verb = wants_verb or (before.text in ("do", "does", "did") and not has_verb)
        if word.text in _TAKEN_FOR_ADJECTIVES:
            word.tag = "NN"
        if not is_noun(word):
            continue
        after_noun = is_noun(before) and before.tag != BARE_POSSESSIVE
        if word.text.endswith("ing") and word.text not in lexicon.ING_NOUNS and " " not in word.text:
            word.tag = "VBG" if after_noun or not (following and is_noun(following)) else word.tag
        elif after_noun and wants_verb:  # "does the oven use gas"
            word.tag = "VB"
            wants_verb = False
        elif after_noun and singular(before.text) != before.text and before.text not in ("sports", "electronics"):
            before.tag = BARE_POSSESSIVE  # "the dogs collar"


def _modifies(words: list[Word], index: int, start: int, determined: bool) -> bool:
    """Can this word stand before the noun of a phrase whose body begins at `start`?"""
    word = words[index]
    if word.text in _STOPS or word.text in _DETERMINERS:
        return False
    if word.tag.startswith("JJ") or word.tag == "CD" or word.text in lexicon.COLOURS:
        return True
    if word.text in ("and", "or"):
        return index > start and words[index - 1].text in lexicon.COLOURS | lexicon.SIZES
    return word.tag in ("VBG", "VBN", "RB", "RBS") and (determined or index > start)


def _body_end(words: list[Word], start: int, determiner: str) -> int:
    """One past the last noun of the phrase whose body begins at `start`; `start` if there is none."""
    end = start
    index = start
    while index < len(words):
        word = words[index]
        before = words[index - 1]
        # "the light blue car" and "the orange cat" have not reached their noun, whatever the tags say.
        waiting = end == start or (is_noun(before) and before.text in lexicon.COLOURS | lexicon.SHADES)
        waiting = waiting and (end == start or word.tag.startswith(("JJ", "CC")) or word.text in lexicon.COLOURS)
        if index > start and word.after_pause and end > start:
            break
        if is_noun(word) and (waiting or word.text not in lexicon.COLOURS | _NEVER_HEADS):
            end = index + 1
            if word.tag == BARE_POSSESSIVE:
                break
        elif not (waiting and _modifies(words, index, start, bool(determiner))):
            break
        index += 1
    if end == start and start < len(words) and determiner in lexicon.OWNERS | {"the"}:
        # "The" must lead to a noun: the tagger took "the sink" or "the remote" for something else.
        word = words[start]
        nominal = word.tag in ("VB", "VBZ", "VBP", "MD", "JJ") and word.text not in _STOPS
        if nominal and word.text not in lexicon.POINTERS | lexicon.COLOURS | lexicon.SIZES:
            word.tag = "NN"
            return _body_end(words, start, determiner)
    return end


def name(phrase: Phrase) -> None:
    """Sets the phrase's noun and attributes from its words."""
    body = phrase.body
    while len(body) > 1 and is_noun(body[-2]) and singular(body[-1].text) in lexicon.PROPERTIES:
        body = body[:-1]
    *before, last = body
    first, _, head = last.text.rpartition(" ")
    if last.tag == BARE_POSSESSIVE:
        head = singular(head) if singular(head) != head else head.removesuffix("s")
    nouns = [f"{first} {singular(head)}".strip()]
    descriptive = lexicon.COLOURS | lexicon.MATERIALS | lexicon.POINTERS | lexicon.SIZES | lexicon.KINDS
    while before and (
        before[-1].text in lexicon.IMITATIONS or (is_noun(before[-1]) and before[-1].text not in descriptive)
    ):
        nouns.insert(0, before.pop().text)
    phrase.noun = " ".join(nouns)
    phrase.attributes = []
    texts = [word.text for word in before]
    if last.quoted or head in lexicon.COLOURS - {"orange"} or lexicon.ABSENT.intersection(texts) or len(head) < 2:
        phrase.noun = ""
    if "or" in texts or "non" in texts or not phrase.noun:
        return
    for index, word in enumerate(before):
        following = texts[index + 1] if index + 1 < len(texts) else ""
        if word.text in lexicon.SHADES and following in lexicon.COLOURS:
            continue
        if word.text in lexicon.COLOURS:
            shade = texts[index - 1] if index and texts[index - 1] in lexicon.SHADES else ""
            phrase.attributes.append(f"{shade} {word.text}".strip())
        elif word.text in lexicon.MATERIALS | lexicon.NUMBERS or (
            word.tag in ("JJ", "VBG", "VBN") and word.text not in lexicon.POINTERS
        ):
            phrase.attributes.append(word.text)


def find_phrases(words: list[Word]) -> list[Phrase]:
    phrases: list[Phrase] = []
    index = 0
    owner = None
    while index < len(words):
        determiner = words[index].text if words[index].text in _DETERMINERS and not owner else ""
        start = index + bool(determiner)
        stop = _body_end(words, start, "the" if owner else determiner)
        if stop == start:
            index += 1
            owner = None
            continue
        phrase = Phrase(index, stop, determiner, words[start:stop], owner)
        name(phrase)
        phrases.append(phrase)
        apostrophe = stop < len(words) and words[stop].text == "'s"
        phrase.possessive = apostrophe or words[stop - 1].tag == BARE_POSSESSIVE
        index = stop + apostrophe
        owner = phrase if phrase.possessive else None
    return phrases
