"""Photos with what is known about them: what both miners start from."""

from collections import defaultdict
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from askance.errors import AskanceError
from askance.inputs.coco import read_objects
from askance.inputs.folder import DataFolder
from askance.inputs.photos import Photo
from askance.inputs.relevance_sets import read_statements
from askance.inputs.visual_genome import read_scene_facts
from askance.inputs.vqa import read_questions
from askance.models.encoders import Gallery
from askance.questions.categories import CATEGORIES, as_noun
from askance.questions.lexicon import singular
from askance.questions.premises import Claim, read_statement
from askance.questions.synonyms import THING_SYNONYMS

PRESENT, ABSENT, UNKNOWN = 1, 0, -1
HUMAN = "built from public labels"


def model_labelled(name: str) -> str:
    return f"model-labelled by {name}"


@dataclass(frozen=True, slots=True)
class Asked:
    photo: int  # a row of the gallery
    question: str
    answer: str
    answers: tuple[str, ...] = ()


@dataclass
class Corpus:
    gallery: Gallery
    splits: np.ndarray  # each photo's
    questions: list[Asked]
    nouns: list[str]
    state: np.ndarray  # (photos, nouns): PRESENT, ABSENT or UNKNOWN
    facts: dict[int, set[Claim]] = field(default_factory=dict)  # attributes and relations that hold, by photo
    labelled_by: str = HUMAN
    row_of: dict[int, int] = field(default_factory=dict)  # by COCO id
    varied: list[Asked] | None = None  # to mine premises from, where `questions` all have one wording

    @cached_property
    def column_of(self) -> dict[str, int]:
        columns = {noun: column for column, noun in enumerate(self.nouns)}
        return {word: columns[same] for word, same in THING_SYNONYMS.items() if same in columns} | columns

    def path(self, photo: int) -> str:
        return self.gallery.photos[photo].name


def _read_facts(data: DataFolder, row_of: dict[int, int]) -> dict[int, set[Claim]]:
    def noun(name: str) -> str:
        first, _, last = name.rpartition(" ")
        return f"{first} {singular(last)}".strip()

    facts: dict[int, set[Claim]] = defaultdict(set)
    for id_, tuples in read_scene_facts(data).items():
        facts[row_of[id_]] |= {Claim(noun(t[0]), t[1], noun(t[2]) if t[2:] else "") for t in tuples if t[1:]}
    for row in read_statements(data):
        facts[row_of[row.image_id]] |= {claim for claim in read_statement(row.true) if claim.order > 1}
    return dict(facts)


def public_corpus(data: DataFolder) -> Corpus:
    ids = sorted(data.split)
    if not ids:
        raise AskanceError(f"{data.root} has no COCO photos. `askance download` fetches the public data sets.")
    row_of, state = {id_: row for row, id_ in enumerate(ids)}, np.full((len(ids), len(CATEGORIES)), UNKNOWN, np.int8)
    for id_, names in read_objects(data).items():
        state[row_of[id_]] = ABSENT
        state[row_of[id_], [CATEGORIES.index(as_noun(name)) for name in names]] = PRESENT
    questions = [Asked(row_of[q.image_id], q.question, q.answer, q.answers) for q in read_questions(data)]
    gallery, splits = Gallery([Photo(data.photos[id_]) for id_ in ids]), np.array([data.split[id_] for id_ in ids])
    return Corpus(gallery, splits, questions, list(CATEGORIES), state, _read_facts(data, row_of), HUMAN, row_of)
