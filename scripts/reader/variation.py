"""Multiplies the marked messages, so that each epoch sees them with other things, padding, settings and slips."""

import random
import re
from collections.abc import Sequence
from dataclasses import replace

from askance.questions.lexicon import singular
from askance.questions.premises import STATEMENT
from scripts.reader.markup import STATUSES, Marked, Piece

# The share of messages that get each change.
SWAPPED = 0.45
PADDED = 0.12
WITH_BACKSTORY = 0.12
WITH_PASTED_TEXT = 0.05
WITH_OPTIONS = 0.03
WITH_EARLIER_TURNS = 0.06
MISTYPED = 0.15
DICTATED = 0.2
OTHER_ENDING = 0.3  # and every message with no marks, since its source's punctuation would give its kind away
LONG_PASTE = 0.2  # of pasted texts
NAMES_SWAPPED = 0.6
STORY_FIRST = 0.7
EACH_PADDING = 0.6
WORDS_MISTYPED = 0.1
THINGS_MISTYPED = 0.5
SENTENCES = 3  # the most that are added, or in a long paste
LONG_SENTENCES = 14
SHORT = 110  # characters; only such messages are added to

THINGS = frozenset(STATUSES.values())
OPENINGS = "hi,|Hello!|hey|please|quick question:|ok so|Sorry to bother you.|um|Good morning.|one more -|so".split("|")
CLOSINGS = "thanks|Thank you!|please|cheers|Just curious.|thx|Keep it short.|Answer in one word.|any idea".split("|")
PASTES = (
    "<context>\n{}\n</context>\n|Notes:\n{}\n\nQuestion: |Search results:\n{}\n---\nUser: |[Document] {} [End]\n"
    '|My friend wrote: "{}" Anyway: |Use this if it helps.\n"""\n{}\n"""\n|Background: {}\n\n|From the article: {}\n\n'
    "|### Retrieved\n{}\n### Question\n|I copied this from a book: {}\nNow my photo. |Memory:\n- {}\n\n"
).split("|")
LATER_PASTES = '\n\nReference text:\n{}|\n<docs>{}</docs>| The listing said "{}"|\n\n> {}|\nSources:\n[1] {}'.split("|")
OPTIONS = (
    *((lead, ("A) ", " B) ", " C) ", " D) ")) for lead in (" ", " Choose one: ")),
    *((lead, ("A. ", "\nB. ", "\nC. ", "\nD. ")) for lead in ("\n", "\nOptions:\n")),
    *((lead, ("", ", ", ", ", " or ")) for lead in (" Options: ", " Pick from ", " Is it ")),
    (" ", ("(a) ", " (b) ", " (c) ", " (d) ")),
    (" Choices: ", ("", " / ", " / ", " / ")),
)
_KEYS = "qwertyuiop asdfghjkl zxcvbnm"
_SENTENCE_END = re.compile(r"(?<=[.!]) ")


def plain_message(kind: str, text: str) -> Marked:
    return Marked(kind, (Piece(text),))


def around(message: Marked, before: Sequence[Piece] = (), after: Sequence[Piece] = ()) -> Marked:
    def moved(place: int | None) -> int | None:
        return None if place is None else place + len(before)

    own = (replace(piece, subject=moved(piece.subject), other=moved(piece.other)) for piece in message.pieces)
    return replace(message, pieces=(*before, *own, *after))


def as_statement(caption: Marked) -> Marked:
    return around(caption, [Piece(STATEMENT.format(""))])


def _only_mentioned(message: Marked) -> list[Piece]:
    return [Piece(piece.text, "mentioned" if piece.role in THINGS else "") for piece in message.pieces]


def _asides(message: Marked) -> list[list[Piece]]:
    """Its whole sentences that only mention things, and ask nothing."""
    sentences: list[list[Piece]] = [[]]
    for piece in message.pieces:
        first, *rest = [piece.text] if piece.role else _SENTENCE_END.split(piece.text)
        sentences[-1].append(replace(piece, text=first))
        sentences += [[Piece(text)] for text in rest]
    return [
        sentence
        for sentence in sentences[:-1]
        if {piece.role for piece in sentence} == {"", "mentioned"}
        and not re.search(r"[?\n]|\b(this|these|photo|picture)\b", "".join(piece.text for piece in sentence).lower())
    ]


def _is_plural(name: str) -> bool:
    last = name.lower().rpartition(" ")[2]
    return singular(last) != last


class Varier:
    def __init__(self, messages: Sequence[Marked], stories: Sequence[Marked], prose: Sequence[Marked]) -> None:
        """`stories` lend their backstory, and `prose` is pasted into other messages."""
        self.rng = random.Random(0)
        names = [piece.spelling or piece.text for one in messages for piece in one.pieces if piece.role in THINGS]
        names += sorted(set(names)) * 2  # so that rare names come up too
        self._names = {plural: [name for name in names if _is_plural(name) == plural] for plural in (False, True)}
        self._asides = [aside for story in stories for aside in _asides(story)]
        self._prose = [*map(_only_mentioned, prose), *self._asides]
        self._turns = [message.earlier for message in messages if message.earlier and message.kind in ("photo", "none")]

    def _chance(self, share: float) -> bool:
        return self.rng.random() < share

    def _swapped(self, message: Marked) -> Marked:
        names = dict.fromkeys(piece.text for piece in message.pieces if piece.role in THINGS)
        swaps = {name: self.rng.choice(self._names[_is_plural(name)]) for name in names if self._chance(NAMES_SWAPPED)}
        pieces = (replace(one, text=swaps.get(one.text, one.text)) if one.role else one for one in message.pieces)
        return replace(message, pieces=tuple(pieces))

    def _some(self, sentences: list[list[Piece]], most: int) -> list[Piece]:
        chosen = self.rng.choices(sentences, k=self.rng.randint(1, most))
        return [piece for sentence in chosen for piece in (*sentence, Piece(" "))]

    def _with_pasted_text(self, message: Marked) -> Marked:
        frame = self.rng.choice(PASTES + LATER_PASTES)
        opening, closing = frame.split("{}")
        most = LONG_SENTENCES if self._chance(LONG_PASTE) else SENTENCES
        pasted = [Piece(opening), *self._some(self._prose, most), Piece(closing)]
        return around(message, before=pasted) if frame in PASTES else around(message, after=pasted)

    def _with_options(self, message: Marked) -> Marked:
        lead, labels = self.rng.choice(OPTIONS)
        options = [Piece(lead)]
        for label in labels:
            options += [Piece(label), Piece(self.rng.choice(self._names[False]), "asked")]
        return around(message, after=options)

    def _added_to(self, message: Marked) -> Marked:
        if message.kind in ("photo", "urgent") and self._chance(WITH_PASTED_TEXT):
            return self._with_pasted_text(message)
        if message.kind == "photo" and message.text.startswith("Wh") and self._chance(WITH_OPTIONS):
            return self._with_options(message)
        if message.kind != "none" and self._chance(WITH_BACKSTORY):
            story = self._some(self._asides, SENTENCES)
            if self._chance(STORY_FIRST):
                return around(message, before=story)
            return around(message, after=[Piece(" "), *story])
        if self._chance(PADDED):
            opening = [Piece(f"{self.rng.choice(OPENINGS)} ")] * self._chance(EACH_PADDING)
            return around(message, opening, [Piece(f" {self.rng.choice(CLOSINGS)}")] * self._chance(EACH_PADDING))
        return message

    def _slip(self, word: str) -> str:
        at = self.rng.randrange(1, len(word))
        letter = word[at].lower()
        key = _KEYS.find(letter)
        neighbour = _KEYS[(key + self.rng.choice((-1, 1))) % len(_KEYS)].strip()
        vowel = self.rng.choice("aeiou") if letter in "aeiouy" else letter * 2
        changes = [word[:at] + new + word[at + 1 :] for new in ("", neighbour, vowel, vowel)]
        return self.rng.choice([*changes, word[: at - 1] + word[at] + word[at - 1] + word[at + 1 :]])

    def _mistyped(self, piece: Piece) -> str:
        share = THINGS_MISTYPED if piece.role in THINGS else WORDS_MISTYPED
        return re.sub("[A-Za-z]{3,}", lambda word: self._slip(word[0]) if self._chance(share) else word[0], piece.text)

    def _retyped(self, message: Marked) -> Marked:
        texts = [piece.text for piece in message.pieces]
        if self._chance(MISTYPED):
            texts = [self._mistyped(piece) for piece in message.pieces]
        if self._chance(DICTATED) and "\n" not in message.text:
            texts = [re.sub("[.,?!'’]", "", text) for text in texts]
        elif (len(texts) == 1 or self._chance(OTHER_ENDING)) and not message.pieces[-1].role:
            asks = re.match(r"(wh|how|is|are|can|do)", message.text.lower())
            texts[-1] = texts[-1].rstrip("?.") + self.rng.choice(("?", "?", "??", "") if asks else (".", ""))
        pieces = (replace(piece, text=text) for piece, text in zip(message.pieces, texts, strict=True))
        return replace(message, pieces=tuple(pieces))

    def varied(self, message: Marked) -> Marked:
        if message.kind == "foreign":
            return self._retyped(message)
        # Whether a message is urgent, or follows from its earlier turns, depends on which things it names.
        if message.kind == "photo" and not message.earlier and self._chance(SWAPPED):
            message = self._swapped(message)
        if len(message.text) < SHORT:
            message = self._added_to(message)
        # In a later turn, "my laptop" is likelier a new topic than a thing in the photo.
        keeps_its_marks = message.kind != "photo" or not re.search(r"\b(my|our)\b", message.text.lower())
        if not message.earlier and keeps_its_marks and self._chance(WITH_EARLIER_TURNS):
            message = replace(message, earlier=self.rng.choice(self._turns))
        return self._retyped(message)
