"""What a question takes for granted, as opposed to what it asks."""

from dataclasses import dataclass, field

from askance.questions import lexicon
from askance.questions.clauses import Clause, split_clauses
from askance.questions.phrases import Phrase, find_phrases, is_noun, join_fixed_expressions, mend_tags, name
from askance.questions.tagger import tagger
from askance.questions.words import Word

_PLACES = lexicon.PLACE_PREPOSITIONS | set(lexicon.LONG_PREPOSITIONS)
_CONTAINERS = frozenset(("glass", "cup", "bowl", "plate", "bottle", "box", "bag", "basket", "vase"))
# What follows these is an idea of a thing: "what is the bowl for", "why does it look like the moon".
_NOTIONAL = frozenset(("like", "for", "as", "about", "than", "before", "after", "during", "called", "named"))
_SHOWN = frozenset("shown pictured seen depicted displayed featured parked held eaten served ridden worn".split())
_SEEKING = frozenset(("looking", "waiting", "searching", "making", "building", "drawing", "painting", "imitating"))


@dataclass(frozen=True, slots=True)
class Claim:
    """A premise before any photo is seen: a noun, with an attribute, or with a relation to another noun."""

    noun: str
    modifier: str = ""
    other: str = ""
    span: tuple[int, int] = field(default=(0, 0), compare=False)
    owner: str = field(default="", compare=False)

    @property
    def order(self) -> int:
        return 3 if self.other else 2 if self.modifier else 1

    @property
    def kind(self) -> str:
        return "relation" if self.other else lexicon.attribute_kind(self.modifier) if self.modifier else "object"

    @property
    def text(self) -> str:
        return f"{self.noun} {self.modifier} {self.other}" if self.other else f"{self.modifier} {self.noun}".strip()


@dataclass(frozen=True, slots=True)
class Reading:
    claims: tuple[Claim, ...]
    asked: tuple[str, ...]  # things named but not assumed, like the dog of "Is there a dog?"


class _ClauseReader:
    def __init__(self, clause: Clause) -> None:
        self.mood = clause.mood
        self.embedded = clause.embedded
        self.words = join_fixed_expressions(clause.words)
        mend_tags(self.words)
        self.texts = [word.text for word in self.words]
        self.phrases = find_phrases(self.words)
        self.negation = next((n for n, text in enumerate(self.texts) if text in lexicon.NEGATIONS), len(self.texts))
        self.copular = self.mood == "yes/no" and not self.embedded and self.texts[0] in lexicon.BE
        self.counting = self.texts[:2] in (["how", "many"], ["how", "much"])
        self.hypothetical = self.mood == "supposed" or bool(lexicon.MODALS.intersection(self.texts))
        # "Why is the man holding an umbrella?" grants all that it says.
        self.factive = self.texts[0] == "why" and not self.hypothetical and self.text(1) in lexicon.BE
        if self.copular:
            self._split_off_predicate()

    def text(self, index: int) -> str:
        return self.texts[index] if 0 <= index < len(self.texts) else ""

    def _ends_clause(self, index: int) -> bool:
        rest = " ".join(self.texts[index:])
        return rest in ("", "please", "here", "in the photo", "in the picture") or self.text(index) == "or"

    def _split_off_predicate(self) -> None:
        """In "Is the table wood?" and "Is this dog food?" the last noun is what is asked."""
        subject = next((p for p in self.phrases if p.root.first == 1 and not p.possessive), None)
        if subject is None or not self._ends_clause(subject.stop):
            return
        if subject.determiner in lexicon.DEMONSTRATIVES:
            subject.determiner = "a"
        elif len(subject.body) > 1 and is_noun(subject.body[-2]) and self.text(subject.stop) != "in":
            subject.body = subject.body[:-1]
            subject.stop -= 1
            name(subject)
        elif subject.owner and self.text(subject.stop) != "in":  # "are the flowers roses"
            subject.noun = ""

    def _is_predicate(self, phrase: Phrase, previous: Phrase | None) -> bool:
        """ "Is this the kitchen?" and "Is the man the driver?" ask about their second half."""
        first = phrase.root.first
        if self.embedded:
            return self.text(first - 1) in lexicon.BE
        if not self.copular:
            return False
        pronoun = first == 2 and self.text(1) in {*lexicon.DEMONSTRATIVES, "it", "he", "she", "they", "there"}
        return pronoun or bool(previous and previous.root.first == 1 and previous.stop == first)

    def _is_alternative(self, phrase: Phrase) -> bool:
        compared = any(word.tag in ("JJR", "RBR") for word in self.words)
        return not compared and "or" in (self.text(phrase.root.first - 1), self.text(phrase.stop))

    def _definite_is_assumed(self, phrase: Phrase, previous: Phrase | None) -> bool:
        before = self.text(phrase.root.first - 1)
        if self._is_predicate(phrase, previous) or before in ("like", "as", "for", "called", "named"):
            return False
        if before == "count" or (before == "see" and self.mood == "yes/no"):
            return False
        if self.mood == "yes/no" and phrase.root.determiner in lexicon.OWNERS and before.endswith("ing"):
            return False  # "Is he wearing his helmet?"
        if phrase.first > self.negation:
            is_subject = phrase.root.first == self.negation + 1 and self.text(self.negation - 1) in lexicon.AUXILIARIES
            return is_subject or before in _PLACES or before == "from"
        return self.text(phrase.stop) not in ("missing", "gone", "visible", "present", "there")

    def _indefinite_is_assumed(self, phrase: Phrase, previous: Phrase | None) -> bool:
        first = phrase.root.first
        determiner = phrase.root.determiner
        before = self.text(first - 1)
        if phrase.first >= self.negation or before in _NOTIONAL or before in _SEEKING or determiner == "any":
            return False
        if before == "of" and previous and previous.stop == first - 1:
            return (
                previous.assumed and not determiner and previous.head in lexicon.KINDS | lexicon.PORTIONS | _CONTAINERS
            )
        if self.hypothetical:
            return False
        if previous and previous.assumed and previous.is_thing and self._is_restrictive(previous, phrase):
            return True
        if self.mood != "wh" or self.counting:
            return False
        if self.factive:
            return not (previous and previous.stop == first)
        if first == 2 and before in lexicon.BE and self.texts[0] == "where":
            return not any(word.tag == "VBN" for word in self.words)
        if first == 3 and self.texts[1] in ("color", "colour") and not determiner:
            return before in lexicon.BE
        if before in _PLACES and determiner and any(word.tag == "VBG" for word in self.words[:first]):
            return self.text(1) in lexicon.BE  # "What is the man doing on a horse?"
        # "Who is wearing a hat?"
        return first >= 2 and self.words[first - 1].tag == "VBG" and self.text(first - 2) in lexicon.BE

    def _wh_is_assumed(self, phrase: Phrase) -> bool:
        """ "Which dog is bigger?" assumes a dog. "What animal eats this?" and "What dog would suit me?" do not."""
        if self.hypothetical or self.negation < len(self.texts) and phrase.root.determiner != "which":
            return False
        rest = self.words[phrase.stop :]
        if phrase.head in lexicon.KINDS or phrase.root.determiner != "what":
            return not {"used", "needed", "made"}.intersection(self.texts)
        verb = next((word.text for word in rest if word.tag.startswith("VB")), "is")
        general = any(word.tag == "VBN" and word.text not in _SHOWN for word in rest)
        return (verb in lexicon.BE and not general) or "have" in self.texts

    def _link(self, left: Phrase, right: Phrase) -> str:
        """The verb and preposition that join two phrases, if nothing else stands between them."""
        between = self.words[left.stop : right.root.first]
        if len(between) > 2 and between[0].text in ("that", "who", "which") and between[1].text in lexicon.BE:
            between = between[2:]
        if between and between[0].tag in ("VBG", "VBN") and between[0].text not in lexicon.AUXILIARIES:
            verb = [between[0].text]
            between = between[1:]
        else:
            verb = []
        if len(between) > 1 or (between and between[0].text not in _PLACES and between[0].text != "with"):
            return ""
        return " ".join(verb + [word.text for word in between])

    def _is_restrictive(self, left: Phrase, right: Phrase) -> bool:
        """Does `right` say which `left` is meant ("the cat on the sofa"), or is that link what is asked?"""
        if left.possessive or not self._link(left, right) or right.first > self.negation or self.mood == "supposed":
            return False
        if self.factive or self.text(left.stop) in ("that", "who", "which"):
            return True
        if left.root.determiner in ("what", "which"):
            return False
        following = self.words[right.stop] if right.stop < len(self.words) else None
        predicate_follows = following is not None and (
            following.tag.startswith(("VB", "JJ", "MD"))
            or following.text in lexicon.COLOURS
            or (following.text in ("a", "an") and self.words[left.stop].tag != "VBG")
        )
        if predicate_follows or self.mood == "yes/no":
            return predicate_follows
        if self.mood == "stated":
            return not self.hypothetical
        # "What is the man putting on the plate?" leaves its gap inside the link.
        asks_property = self.texts[0] in ("where", "who", "how") or self.text(1) in lexicon.PROPERTIES
        has_verb = self.words[left.stop].tag.startswith("VB")
        return self.text(left.root.first - 1) in lexicon.BE | {"of"} and (asks_property or not has_verb)

    def read(self) -> list[Claim]:
        claims = []
        previous = None
        for phrase in self.phrases:
            determiner = phrase.root.determiner
            if self._is_alternative(phrase) or (self.counting and phrase.root.first == 1):
                phrase.assumed = False
            elif determiner in lexicon.DEFINITE:
                phrase.assumed = self._definite_is_assumed(phrase, previous)
            elif determiner in ("what", "which", "whose"):
                phrase.assumed = phrase.root.first <= 1 and self._wh_is_assumed(phrase)
            else:
                phrase.assumed = self._indefinite_is_assumed(phrase, previous)
            if phrase.assumed and phrase.is_thing:
                claims += _own_claims(phrase)
                if previous and previous.assumed and previous.is_thing and self._is_restrictive(previous, phrase):
                    span = (previous.body[0].start, phrase.body[-1].end)
                    if not phrase.possessive:
                        claims.append(Claim(previous.noun, self._link(previous, phrase), phrase.noun, span))
            previous = previous if phrase.possessive else phrase
        return claims


def _own_claims(phrase: Phrase) -> list[Claim]:
    end = phrase.body[-1].end
    owner = phrase.owner.noun if phrase.owner else ""
    start = next((word.start for word in phrase.body if phrase.noun.startswith(word.text)), phrase.body[-1].start)
    described = [Claim(phrase.noun, word, span=(phrase.body[0].start, end)) for word in phrase.attributes]
    whole = (
        phrase.noun.rpartition(" ")[0] if phrase.head in lexicon.PARTS and phrase.noun not in lexicon.COMPOUNDS else ""
    )
    if whole and whole not in lexicon.NOT_THINGS:  # "the bus window" assumes a bus
        described.append(Claim(lexicon.singular(whole), span=(start, phrase.body[-1].start)))
    return [Claim(phrase.noun, span=(start, end), owner=owner or whole), *described]


def read_words(words: list[Word]) -> Reading:
    claims: list[Claim] = []
    asked: list[str] = []
    in_doubt = False
    for clause in split_clauses(words):
        reader = _ClauseReader(clause)
        found = reader.read()
        # After "if there is a dog", both "the dog" and "the collar" hang on that if.
        if not in_doubt:
            claims += found
        asked += [phrase.noun for phrase in reader.phrases if phrase.is_thing]
        in_doubt = in_doubt or (
            clause.mood in ("supposed", "yes/no") and any(p.is_thing and not p.assumed for p in reader.phrases)
        )
    assumed = {claim.noun for claim in claims}
    ordered = sorted(dict.fromkeys(claims), key=lambda claim: claim.order)
    return Reading(tuple(ordered), tuple(noun for noun in dict.fromkeys(asked) if noun not in assumed))


def read_question(question: str) -> Reading:
    return read_words(tagger().tag(question))


def read_statement(statement: str) -> list[Claim]:
    """Everything a caption says is there."""
    reader = _ClauseReader(Clause("stated", tagger().tag(statement) or [Word("", 0, 0)]))
    for phrase in reader.phrases:
        phrase.determiner = phrase.determiner if phrase.determiner == "no" else "the"
    return list(dict.fromkeys(reader.read()))
