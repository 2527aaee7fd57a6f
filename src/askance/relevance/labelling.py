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

OPENERS = ("What is the main thing in this photo?", "What object is in this photo?", "What is in the background?")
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
NEIGHBOURS_PROBED = 3


def _replies(
    model: Model, gallery: Gallery, asked: list[tuple[int, str]], label: str, candidates: Sequence[str] = ()
) -> Iterator[tuple[tuple[int, str], Reply]]:
    for batch in in_batches(label, sorted(asked), 48):
        yield from zip(batch, model.replies_or_raise(gallery.pairs(batch), candidates), strict=True)


def _probe(model: Model, gallery: Gallery, wanted: set[tuple[int, str]], label: str) -> dict[tuple[int, str], float]:
    nouns = {existence_question(noun): noun for _, noun in wanted}
    asked = [(row, existence_question(noun)) for row, noun in wanted]
    return {
        (row, nouns[text]): yes_log_odds(reply) for (row, text), reply in _replies(model, gallery, asked, label, YES_NO)
    }


def _readable(folder: Path, limit: int | None) -> dict[str, Photo]:
    """By content, so that copies count once."""
    store, problems, photos = Store(folder), list[str](), dict[str, Photo]()
    for path in sorted(store.files() if store.exists() else dict(find_photos(folder.resolve(), problems))):
        try:
            (photo := Photo(path)).image(32)
            photos.setdefault(photo.digest, photo.fresh())
        except AskanceError as error:
            problems.append(str(error))
    for problem in problems:
        say(f"Skipped: {problem!r}")
    if len(photos) < 2:
        raise AskanceError(f"{folder} needs at least two different photos, and has {len(photos)}.")
    return dict(sorted(photos.items())[:limit])


def labelled_corpus(folder: Path, model: Model, limit: int | None = None, split: bool = True) -> Corpus:
    """From a folder of photos or a library. Only what the model is sure of becomes a label."""
    by_digest = _readable(folder, limit)
    gallery = Gallery(photos := list(by_digest.values()))
    shares = ["train"] * 7 + ["val"] + ["test"] * 2 if split else ["test"] * 10
    splits = np.array([shares[int(digest[-6:], 16) % 10] for digest in by_digest])
    opened = _replies(model, gallery, [(row, text) for row in range(len(photos)) for text in OPENERS], "Naming things")
    named = {(row, c.noun) for (row, _), reply in opened for c in read_statement(f"the {reply.answer}")[:1]}
    beliefs = _probe(model, gallery, named, "Confirming them")
    present = sorted(key for key, belief in beliefs.items() if belief > SURE)
    lists = neighbour_lists(gallery.features(DEFAULT_ENCODER), 50, splits)
    others = [([int(o) for o in lists[row] if o >= 0 and (o, noun) not in named], noun) for row, noun in present]
    nearby = {(other, noun) for rows, noun in others for other in rows[:NEIGHBOURS_PROBED]}
    beliefs |= _probe(model, gallery, nearby, "Looking for them in similar photos")

    nouns = sorted({noun for _, noun in present})
    state, columns = np.full((len(photos), len(nouns)), UNKNOWN, np.int8), {noun: n for n, noun in enumerate(nouns)}
    for (row, noun), belief in beliefs.items():
        if abs(belief) > SURE and noun in columns:
            state[row, columns[noun]] = PRESENT if belief > 0 else ABSENT
    questions, facts = [], defaultdict(set)
    coloured = {(row, f"What color is the {noun}?"): noun for row, noun in present}
    for (row, text), reply in _replies(model, gallery, list(coloured), "Asking their colours"):
        colour = reply.answer.lower().rstrip(".")
        sure = colour in lexicon.COLOURS and (reply.confidence is None or reply.confidence > 0.5)
        questions.append(Asked(row, text, colour if sure else ""))
        if sure:
            facts[row].add(Claim(coloured[row, text], colour))
    return Corpus(gallery, splits, questions, nouns, state, dict(facts), model_labelled(model.name))


def has_public_data(data: DataFolder) -> bool:
    return bool(data.photos and data.find("*mscoco_*_annotations.json", "instances_*2014.json", "coco_*pope_*.json"))


def with_varied_questions(corpus: Corpus) -> Corpus:
    """A model that has met only one wording does not find the thing in another."""
    choose, present = random.Random(0).choice, np.argwhere(corpus.state == PRESENT).tolist()
    return replace(corpus, varied=[Asked(row, choose(WORDINGS).format(corpus.nouns[n]), "") for row, n in present])


def load_corpus(data: DataFolder, labeller: ModelSource, limit: int | None = None) -> Corpus:
    if has_public_data(data):
        return public_corpus(data)
    return with_varied_questions(labelled_corpus(data.root, load_answerer(labeller), limit))
