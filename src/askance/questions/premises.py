"""What a message takes for granted, as opposed to what it asks or only mentions."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache, lru_cache
from itertools import pairwise

from askance.inputs.progress import in_batches
from askance.learning.odds import EVEN
from askance.models.reader import CLASSES, ReaderModel, recent
from askance.questions import lexicon
from askance.questions.names import with_object
from askance.questions.spans import Detail, Thing, find_spans
from askance.questions.spelling import Speller
from askance.questions.words import plain
from askance.runtime.threads import parallel

READINGS_IN_MEMORY = 512
BATCH = 1024
# Missing one of these costs far more than taking another message for it.
URGENT_FROM = 0.2
INSISTS_FROM = 0.3
STATEMENT = "This photo shows {}"

_OWNS = re.compile(r"(['’]s?)? ")  # what stands between a thing and its part: "the dog's collar", "the bus window"
_KINDS = {"count": "number", "action": "action"}


@dataclass(frozen=True, slots=True)
class Claim:
    """A premise before any photo is seen: a noun, with an attribute, or with a relation to another noun."""

    noun: str
    modifier: str = ""
    other: str = ""
    span: tuple[int, int] = field(default=(0, 0), compare=False)
    owner: str = field(default="", compare=False)
    assumed: float = field(default=1.0, compare=False)  # the probability that the message takes it for granted
    role: str = field(default="", compare=False)  # the modifier's, where the reader gave it

    @property
    def order(self) -> int:
        return 3 if self.other else 2 if self.modifier else 1

    @property
    def kind(self) -> str:
        if self.order != 2:
            return "relation" if self.other else "object"
        return _KINDS.get(self.role) or lexicon.attribute_kind(self.modifier)

    @property
    def text(self) -> str:
        return f"{self.noun} {self.modifier} {self.other}" if self.other else f"{self.modifier} {self.noun}".strip()

    @property
    def wording(self) -> str:
        """As a sentence would have it, but for any article."""
        match self.kind:
            case "relation":
                return f"{self.noun} {self.modifier} the {self.other}"
            case "action":
                return f"{self.noun} {with_object(self.modifier)}"
            case "number":
                return f"{self.modifier} {lexicon.plural(self.noun)}"
        return self.text


@dataclass(frozen=True, slots=True)
class Reading:
    claims: tuple[Claim, ...]
    asked: tuple[str, ...]  # things named but not assumed, like the dog of "Is there a dog?"
    visual: float  # the probability that it needs the photo
    urgency: float  # the probability that it asks for help with health or safety
    insists: bool
    english: bool

    @property
    def urgent(self) -> bool:
        return self.urgency >= URGENT_FROM


def _surest(claims: Iterable[Claim]) -> tuple[Claim, ...]:
    """Each claim once, where it is most surely assumed; the simplest first, then in the message's order."""
    best = {claim: claim for claim in sorted(claims, key=lambda claim: claim.assumed) if claim.assumed >= EVEN}
    return tuple(sorted(best.values(), key=lambda claim: (claim.order, claim.span)))


class Reader:
    def __init__(self, model: ReaderModel) -> None:
        self.version = model.version
        self._model = model
        self._things = Speller(model.config["words"])
        self._colours = Speller(dict.fromkeys(lexicon.COLOURS, 1))
        self.read = lru_cache(READINGS_IN_MEMORY)(self._read)

    def noun(self, name: str) -> str:
        words = [self._things.spelt(word) for word in plain(name).split()]
        noun = " ".join([*words[:-1], *map(lexicon.singular, words[-1:])])
        if noun in lexicon.PORTIONS:  # "a slice of pizza" speaks of the pizza
            return ""
        return "person" if noun in lexicon.RELATIVES else noun

    def modifier(self, text: str, role: str) -> str:
        words = [word for word in plain(text).split() if word not in lexicon.BE]
        if role == "attribute":
            words = [self._colours.spelt(word) for word in words]
        return "two" if words == ["both"] else " ".join(words)

    def _thing_claims(self, text: str, nouns: dict[Thing, str]) -> Iterator[Claim]:
        owners = {part: nouns[whole] for whole, part in pairwise(nouns) if _OWNS.fullmatch(text, whole.end, part.start)}
        for thing, noun in nouns.items():
            yield Claim(noun, span=(thing.start, thing.end), owner=owners.get(thing, ""), assumed=thing.assumed)

    def _detail_claims(self, text: str, nouns: dict[Thing, str], details: list[Detail]) -> Iterator[Claim]:
        for detail in details:
            things = [thing for thing in (detail.subject, detail.other) if thing]
            modifier = self.modifier(text[detail.start : detail.end], detail.role)
            if modifier and all(thing in nouns for thing in things):
                yield Claim(
                    nouns[detail.subject],
                    modifier,
                    nouns[detail.other] if detail.other else "",
                    span=(min(detail.start, detail.subject.start), max(detail.end, things[-1].end)),
                    assumed=min(detail.probability, *(thing.assumed for thing in things)),
                    role=detail.role,
                )

    def _read(self, text: str, earlier: tuple[str, ...] = ()) -> Reading:
        scores = self._model.scores(text, earlier)
        things, details = find_spans(scores)
        wanted = (thing for thing in things if max(thing.assumed, thing.asked) >= EVEN)
        nouns = {thing: noun for thing in wanted if (noun := self.noun(text[thing.start : thing.end]))}
        claims = _surest([*self._thing_claims(text, nouns), *self._detail_claims(text, nouns, details)])
        assumed = {claim.noun for claim in claims}
        kinds = dict(zip(CLASSES["kind"], scores.kinds.T.tolist(), strict=True))  # each for every window
        return Reading(
            claims,
            asked=tuple(noun for noun in dict.fromkeys(nouns.values()) if noun not in assumed),
            visual=1 - min(kinds["none"]),
            urgency=max(kinds["urgent"]),
            insists=max(kinds["insists"]) >= INSISTS_FROM,
            english=min(kinds["foreign"]) < EVEN,
        )


@cache
def reader() -> Reader:
    return Reader(ReaderModel())


def read_question(question: str, earlier: tuple[str, ...] = ()) -> Reading:
    """`earlier` holds the texts of the turns before it, the oldest first."""
    return reader().read(question, recent(earlier))


def read_each(questions: Iterable[str]) -> dict[str, Reading]:
    """Each distinct one once, on all the cores."""
    distinct = list(dict.fromkeys(questions))
    readings = [one for batch in in_batches("Reading", distinct, BATCH) for one in parallel(read_question, batch)]
    return dict(zip(distinct, readings, strict=True))


def read_statement(statement: str) -> list[Claim]:
    """Everything a caption says is there."""
    return list(read_question(STATEMENT.format(statement)).claims)
