"""The premises that the second look learns from. All are on COCO photos outside the test split."""

import random
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from askance.guard.guard import Guard
from askance.inputs.coco import read_objects
from askance.inputs.fair_questions import MarkedQuestion
from askance.inputs.folder import DataFolder
from askance.inputs.photos import Photo
from askance.questions import categories
from askance.questions.names import sought
from askance.questions.premises import Claim, read_each, reader
from scripts.second_look.sources import Sources
from scripts.second_look.written import Written, read_written

DOUBTED_BELOW = 0.5  # photos with a premise that the first look puts below this are encoded anyway
LOOK_ALIKES = 40
ABSENT_THINGS_A_PHOTO = 2
UNUSUAL_USES = 8  # a thing named no more often than this is seldom in another photo by chance
MOVED_THINGS = 1200


class Example(NamedTuple):
    photo: Path
    claim: Claim
    holds: bool
    source: str


def marked_claims(message: Written) -> Iterator[tuple[Claim, bool]]:
    """What is said of a false thing is neither true nor false, and is left out."""
    pieces = message.marked.pieces
    nouns = {n: reader().noun(one.spelling or one.text) for n, one in enumerate(pieces) if one.role == "assumed"}
    false_noun = nouns.get(message.false_piece)  # type: ignore[arg-type]
    for n, piece in enumerate(pieces):
        holds = n != message.false_piece
        if nouns.get(n):
            is_its_part = n - 2 == message.false_piece and pieces[n - 1].text in (" ", "'s ")
            if not (holds and false_noun and (nouns[n] == false_noun or is_its_part)):
                yield Claim(nouns[n]), holds
        elif piece.subject is not None:
            things = [nouns[place] for place in (piece.subject, piece.other) if place is not None]
            modifier = reader().modifier(piece.text, piece.role)
            if modifier and all(things) and false_noun not in things:
                yield Claim(things[0], modifier, "".join(things[1:]), role=piece.role), holds


def _written(root: Path) -> list[Example]:
    return [
        Example(root / message.image, claim, holds, "written")
        for message in read_written("training")
        for claim, holds in marked_claims(message)
    ]


def _is_the_false_one(row: MarkedQuestion, claim: Claim) -> bool:
    if row.kind == "object":
        return claim.order == 1 and row.false_part.lower() in row.question[slice(*claim.span)].lower()
    return claim.kind == {"count": "number"}.get(row.kind, row.kind)


def _read(rows: list[MarkedQuestion], source: str) -> list[Example]:
    readings = read_each(row.question for row in rows)
    return [
        Example(Path(row.images[0]), claim, row.fair, source)
        for row in rows
        for claim in readings[row.question].claims
        if row.fair or _is_the_false_one(row, claim)
    ]


def _moved(written: list[Example]) -> list[Example]:
    """Unusual things, asked of other photos. So the same word is both true and false, and tells nothing alone."""
    things = [one for one in written if one.holds and one.claim.order == 1 and sought(one.claim.noun) != "person"]
    uses = Counter(one.claim.noun.split()[-1] for one in things)
    unusual = [one.claim for one in things if uses[one.claim.noun.split()[-1]] <= UNUSUAL_USES]
    photos = sorted({one.photo for one in written})
    rng = random.Random(0)
    return [Example(rng.choice(photos), claim, False, "moved") for claim in rng.sample(unusual, MOVED_THINGS)]


def _from_look_alikes(guard: Guard, data: DataFolder, asked: list[Example]) -> Iterator[Example]:
    """As in QRPE: a thing asked of a similar photo, which COCO's labels say is not in this one."""
    objects = {data.photos[id_]: some for id_, some in read_objects(data).items() if id_ in data.photos}
    nouns = defaultdict(list)
    for example in asked:
        if example.claim.order == 1:
            nouns[example.photo].append(example.claim.noun)
    paths = list(nouns)
    vectors = np.stack([guard.features.of(Photo(path)).vector for path in paths])
    for path, vector in zip(paths, vectors, strict=True):
        features = guard.features.of(Photo(path))
        if path in objects and any(guard.verifier.presence(features, noun) < DOUBTED_BELOW for noun in nouns[path]):
            present = {None, *map(categories.as_noun, objects[path])}
            near = (noun for n in np.argsort(-vectors @ vector)[1:LOOK_ALIKES] for noun in nouns[paths[n]])
            absent = list(dict.fromkeys(noun for noun in near if categories.category_of(noun) not in present))
            yield from (Example(path, Claim(noun), False, "look-alike") for noun in absent[:ABSENT_THINGS_A_PHOTO])


def examples(guard: Guard, sources: Sources) -> list[Example]:
    """Each premise once to a photo, and photo by photo."""
    written = _written(sources.root)
    asked = _read(sources.vqa(), "vqa")
    found = [*written, *_read(sources.table("coco"), "coco"), *asked]
    found += [*_from_look_alikes(guard, sources.data, asked), *_moved(written)]
    first = {(one.photo, one.claim): one for one in reversed(found)}
    return sorted(first.values(), key=lambda one: one.photo)
