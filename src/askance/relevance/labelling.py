"""Has an answerer label photos that have no labels. The guard takes no part, so it can be scored on the result."""

import random
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from askance.errors import AskanceError
from askance.inputs.folder import DataFolder
from askance.inputs.photos import Photo
from askance.inputs.progress import in_batches, say
from askance.library.indexing import find_photos
from askance.library.neighbours import neighbour_lists
from askance.library.store import Store
from askance.models.answerers import Model, ModelSource, load_answerer
from askance.models.encoders import DEFAULT_ENCODER, Gallery
from askance.models.replies import Reply
from askance.questions import lexicon
from askance.questions.premises import Claim, read_statement
from askance.questions.probes import YES_NO, existence_question, yes_log_odds
from askance.relevance.corpus import ABSENT, PRESENT, UNKNOWN, Asked, Corpus, model_labelled, public_corpus

NAMING_QUESTIONS = (
    "What is the main thing in this photo?",
    "What object is in this photo?",
    "What is in the background?",
)
# Each must suit a person as well as a thing.
WORDINGS = (
    "What color is the {}?",
    "Where is the {}?",
    "What is next to the {}?",
    "What is above the {}?",
    "Is the {} in focus?",
    "What does the {} look like?",
    "How big is this {}?",
    "Is this {} on the left?",
    "Can you describe the {} for me?",
    "What is under the {}?",
    "Is there any text on the {}?",
    "Is that {} moving?",
    "What is the {} doing?",
    "Is the {} indoors or outdoors?",
    "Is anything behind the {}?",
    "How far is the {}?",
)
SURE = 2.2  # log odds; about nine to one
SURE_OF_COLOUR = 0.5  # the answer's own confidence
NEIGHBOURS_LISTED = 50
NEIGHBOURS_PROBED = 3
SPLIT_SHARES = ["train"] * 7 + ["val"] + ["test"] * 2
BATCH = 48
TRIAL_SIDE = 32  # pixels; a small decode is enough to show that a file is readable


def _replies(
    model: Model, gallery: Gallery, asked: list[tuple[int, str]], label: str, candidates: Sequence[str] = ()
) -> Iterator[tuple[tuple[int, str], Reply]]:
    for batch in in_batches(label, sorted(asked), BATCH):
        yield from zip(batch, model.replies_or_raise(gallery.pairs(batch), candidates), strict=True)


def _probe(model: Model, gallery: Gallery, wanted: set[tuple[int, str]], label: str) -> dict[tuple[int, str], float]:
    """The log odds that each photo has its noun."""
    nouns = {existence_question(noun): noun for _, noun in wanted}
    asked = [(row, existence_question(noun)) for row, noun in wanted]
    replies = _replies(model, gallery, asked, label, YES_NO)
    return {(row, nouns[question]): yes_log_odds(reply) for (row, question), reply in replies}


def _readable(folder: Path, limit: int | None) -> dict[str, Photo]:
    """By content, so that copies count once."""
    store = Store(folder)
    problems: list[str] = []
    paths = store.files() if store.exists() else dict(find_photos(folder.resolve(), problems))
    photos: dict[str, Photo] = {}
    for path in sorted(paths):
        try:
            photo = Photo(path)
            photo.image(at_least=TRIAL_SIDE)
            photos.setdefault(photo.digest, photo.fresh())
        except AskanceError as error:
            problems.append(str(error))
    for problem in problems:
        say(f"Skipped: {problem!r}")
    if len(photos) < 2:
        raise AskanceError(f"{folder} needs at least two different photos, and has {len(photos)}.")
    return dict(sorted(photos.items())[:limit])


def _split_of(digest: str) -> str:
    return SPLIT_SHARES[int(digest[-6:], 16) % len(SPLIT_SHARES)]


def _name_things(model: Model, gallery: Gallery) -> set[tuple[int, str]]:
    asked = [(row, question) for row in range(len(gallery.photos)) for question in NAMING_QUESTIONS]
    named = set()
    for (row, _), reply in _replies(model, gallery, asked, "Naming things"):
        if claims := read_statement(f"the {reply.answer}"):
            named.add((row, claims[0].noun))
    return named


def _likely_negatives(
    gallery: Gallery, splits: np.ndarray, present: list[tuple[int, str]], named: set[tuple[int, str]]
) -> set[tuple[int, str]]:
    """For each thing that is present, the nearest photos in which it was not named."""
    neighbours = neighbour_lists(gallery.features(DEFAULT_ENCODER), NEIGHBOURS_LISTED, splits)
    negatives: set[tuple[int, str]] = set()
    for row, noun in present:
        others = [other for other in neighbours[row].tolist() if other >= 0 and (other, noun) not in named]
        negatives.update((other, noun) for other in others[:NEIGHBOURS_PROBED])
    return negatives


def _state(logits: dict[tuple[int, str], float], photos: int, nouns: list[str]) -> np.ndarray:
    state = np.full((photos, len(nouns)), UNKNOWN, np.int8)
    columns = {noun: column for column, noun in enumerate(nouns)}
    for (row, noun), logit in logits.items():
        if abs(logit) > SURE and noun in columns:
            state[row, columns[noun]] = PRESENT if logit > 0 else ABSENT
    return state


def _ask_colours(
    model: Model, gallery: Gallery, present: list[tuple[int, str]]
) -> tuple[list[Asked], dict[int, set[Claim]]]:
    nouns = {(row, f"What color is the {noun}?"): noun for row, noun in present}
    questions = []
    facts = defaultdict(set)
    for (row, question), reply in _replies(model, gallery, list(nouns), "Asking their colours"):
        colour = reply.answer.lower().rstrip(".")
        sure = colour in lexicon.COLOURS and (reply.confidence is None or reply.confidence > SURE_OF_COLOUR)
        questions.append(Asked(row, question, colour if sure else ""))
        if sure:
            facts[row].add(Claim(nouns[row, question], colour))
    return questions, dict(facts)


def labelled_corpus(folder: Path, model: Model, limit: int | None = None, split: bool = True) -> Corpus:
    """From a folder of photos or a library. Only what the model is sure of becomes a label."""
    by_digest = _readable(folder, limit)
    gallery = Gallery(list(by_digest.values()))
    splits = np.array([_split_of(digest) if split else "test" for digest in by_digest])

    named = _name_things(model, gallery)
    logits = _probe(model, gallery, named, "Confirming them")
    present = sorted(key for key, logit in logits.items() if logit > SURE)
    negatives = _likely_negatives(gallery, splits, present, named)
    logits |= _probe(model, gallery, negatives, "Looking for them in similar photos")

    nouns = sorted({noun for _, noun in present})
    state = _state(logits, len(by_digest), nouns)
    questions, facts = _ask_colours(model, gallery, present)
    return Corpus(gallery, splits, questions, nouns, state, facts, model_labelled(model.name))


def has_public_data(data: DataFolder) -> bool:
    return bool(data.photos and data.find("*mscoco_*_annotations.json", "instances_*2014.json", "coco_*pope_*.json"))


def with_varied_questions(corpus: Corpus) -> Corpus:
    """A model that has met only one wording does not find the thing in another."""
    generator = random.Random(0)
    questions = []
    for row, column in np.argwhere(corpus.state == PRESENT).tolist():
        wording = generator.choice(WORDINGS)
        questions.append(Asked(row, wording.format(corpus.nouns[column]), answer=""))
    return replace(corpus, varied=questions)


def load_corpus(data: DataFolder, labeller: ModelSource, limit: int | None = None) -> Corpus:
    if has_public_data(data):
        return public_corpus(data)
    return with_varied_questions(labelled_corpus(data.root, load_answerer(labeller), limit))
