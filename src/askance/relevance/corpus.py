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
from askance.runtime.threads import parallel

PRESENT = 1
ABSENT = 0
UNKNOWN = -1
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
        synonyms = {word: columns[noun] for word, noun in THING_SYNONYMS.items() if noun in columns}
        return synonyms | columns

    def path(self, photo: int) -> str:
        return self.gallery.photos[photo].name


def _singular_noun(name: str) -> str:
    first, _, last = name.rpartition(" ")
    return f"{first} {singular(last)}".strip()


def _scene_claim(noun: str, modifier: str, other: str = "") -> Claim:
    return Claim(_singular_noun(noun), modifier, _singular_noun(other) if other else "")


def _read_facts(data: DataFolder, row_of: dict[int, int]) -> dict[int, set[Claim]]:
    facts: dict[int, set[Claim]] = defaultdict(set)
    for id_, scene in read_scene_facts(data).items():
        facts[row_of[id_]] |= {_scene_claim(*fact) for fact in scene if len(fact) > 1}
    statements = read_statements(data)
    for row, claims in zip(statements, parallel(read_statement, (row.true for row in statements)), strict=True):
        facts[row_of[row.image_id]] |= {claim for claim in claims if claim.order > 1}
    return dict(facts)


def public_corpus(data: DataFolder) -> Corpus:
    ids = sorted(data.split)
    if not ids:
        raise AskanceError(f"{data.root} has no COCO photos. `askance download` fetches the public data sets.")
    row_of = {id_: row for row, id_ in enumerate(ids)}
    state = np.full((len(ids), len(CATEGORIES)), UNKNOWN, np.int8)
    for id_, names in read_objects(data).items():
        state[row_of[id_]] = ABSENT
        state[row_of[id_], [CATEGORIES.index(as_noun(name)) for name in names]] = PRESENT
    questions = [Asked(row_of[q.image_id], q.question, q.answer, q.answers) for q in read_questions(data)]
    return Corpus(
        gallery=Gallery([Photo(data.photos[id_]) for id_ in ids]),
        splits=np.array([data.split[id_] for id_ in ids]),
        questions=questions,
        nouns=list(CATEGORIES),
        state=state,
        facts=_read_facts(data, row_of),
        row_of=row_of,
    )
