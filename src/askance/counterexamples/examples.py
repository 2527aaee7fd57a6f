"""Counterexample data sets: VQA-CX from people's complementary pairs, and more mined from other labels."""

import random
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from askance.errors import AskanceError
from askance.inputs.folder import DataFolder
from askance.inputs.vqa import read_complements, read_neighbours, read_questions
from askance.library.cases import NEIGHBOURS, Cases
from askance.library.neighbours import neighbour_lists
from askance.models.encoders import Gallery
from askance.questions.answers import answers_differ
from askance.questions.probes import existence_question
from askance.questions.words import plain
from askance.relevance.corpus import ABSENT, PRESENT, Corpus


class Example(NamedTuple):
    photo: int
    question: str
    answer: str
    target: int  # the counterexample's place among the neighbours
    other_answer: str
    kind: str  # human, same-question or existence
    split: str


@dataclass(frozen=True)
class Examples:
    """`cases` is all that a scorer may see."""

    cases: Cases
    targets: np.ndarray
    other_answers: np.ndarray

    @classmethod
    def of(cls, gallery: Gallery, neighbours: np.ndarray, examples: Sequence[Example]) -> "Examples":
        photos = np.array([example.photo for example in examples], int)
        questions, answers, others = (
            np.array([getattr(example, name) for example in examples], object)
            for name in ("question", "answer", "other_answer")
        )
        cases = Cases(gallery, np.concatenate([photos[:, None], neighbours[photos]], 1), questions, answers)
        return cls(cases, np.array([example.target for example in examples], int), others)

    def __len__(self) -> int:
        return len(self.targets)

    def __getitem__(self, chosen: slice) -> "Examples":
        return Examples(self.cases[chosen], self.targets[chosen], self.other_answers[chosen])

    @property
    def pairs(self) -> np.ndarray:
        """The same for a pair's two directions, so that intervals count them as one."""
        rows = self.cases.rows
        return np.minimum(rows[:, 0], rows[np.arange(len(rows)), self.targets + 1])


def commonest_answers(corpus: Corpus, count: int) -> list[str]:
    training = (asked.answer for asked in corpus.questions if asked.answer and corpus.splits[asked.photo] == "train")
    return [answer for answer, _ in Counter(training).most_common(count)]


def find_neighbours(data: DataFolder, corpus: Corpus, encoder: str) -> tuple[np.ndarray, str]:
    """(photos, 24) rows, -1 where a photo has no full list; and where the lists came from."""
    official = read_neighbours(data)
    if not official:
        lists = neighbour_lists(corpus.gallery.features(encoder), NEIGHBOURS, corpus.splits)
        lists[(lists < 0).any(1)] = -1
        return lists, f"computed within each split with {encoder}"
    lists = np.full((len(corpus.splits), NEIGHBOURS), -1, np.int32)
    for id_, others in official.items():
        if len(others) != NEIGHBOURS:
            raise AskanceError(f"The neighbour list of photo {id_} has {len(others)} entries, not {NEIGHBOURS}.")
        if all(one in corpus.row_of for one in (id_, *others)):
            lists[corpus.row_of[id_]] = [corpus.row_of[other] for other in others]
    return lists, "the official lists"


def human_examples(
    data: DataFolder, corpus: Corpus, neighbours: np.ndarray, answers: Sequence[str]
) -> tuple[list[Example], dict[str, Counter[str]]]:
    """VQA-CX, and how many questions of each split every filter keeps."""
    partners, known = read_complements(data), set(answers)
    questions = {row.question_id: row for row in read_questions(data) if row.version == 2}

    def split(id_: int) -> str:
        """A pair's two directions share a split."""
        photos = [questions[one].image_id for one in (id_, partners.get(id_)) if one in questions]
        return data.split[min(photos)]

    def place(id_: int) -> int:
        photo, other = (corpus.row_of[questions[one].image_id] for one in (id_, partners[id_]))
        return next(iter(np.flatnonzero(neighbours[photo] == other).tolist()), -1)

    steps = {"all questions": list(questions)}
    answered = {id_ for id_ in questions if split(id_) != "train" or questions[id_].answer in known}
    steps["a common answer (training only)"] = sorted(answered)
    steps["has a complement"] = paired = [id_ for id_ in sorted(answered) if id_ in partners]
    steps["the complement is kept and is a neighbour"] = kept = [
        id_ for id_ in paired if partners[id_] in answered and place(id_) >= 0
    ]
    examples = [
        Example(
            corpus.row_of[q.image_id],
            q.question,
            q.answer,
            place(id_),
            questions[partners[id_]].answer,
            "human",
            split(id_),
        )
        for id_ in kept
        for q in [questions[id_]]
    ]
    return examples, {name: Counter(map(split, ids)) for name, ids in steps.items()}


def _same_question(corpus: Corpus, neighbours: np.ndarray) -> Iterator[Example]:
    answers: dict[str, dict[int, str]] = defaultdict(dict)
    open_ended = [asked for asked in corpus.questions if asked.answer not in ("", "yes", "no")]
    for asked in open_ended:
        answers[plain(asked.question)][asked.photo] = asked.answer
    for asked in {(asked.photo, plain(asked.question)): asked for asked in open_ended}.values():
        known = answers[plain(asked.question)]
        for place, other in enumerate(neighbours[asked.photo].tolist()):
            if other in known and answers_differ(known[other], asked.answer):
                split = str(corpus.splits[asked.photo])
                yield Example(asked.photo, asked.question, asked.answer, place, known[other], "same-question", split)
                break


def _existence(corpus: Corpus, neighbours: np.ndarray) -> Iterator[Example]:
    """For each photo, one thing that it has and a neighbour lacks, and one the other way round."""
    for photo in np.flatnonzero(neighbours[:, 0] >= 0).tolist():
        around, generator = corpus.state[neighbours[photo]], random.Random(photo)
        for here, there, answer, other in ((PRESENT, ABSENT, "yes", "no"), (ABSENT, PRESENT, "no", "yes")):
            if columns := np.flatnonzero((corpus.state[photo] == here) & (around == there).any(0)).tolist():
                column = generator.choice(columns)
                question, place = existence_question(corpus.nouns[column]), int((around[:, column] == there).argmax())
                yield Example(photo, question, answer, place, other, "existence", str(corpus.splits[photo]))


def mined_examples(corpus: Corpus, neighbours: np.ndarray) -> list[Example]:
    """The target is the nearest neighbour known to have another answer."""
    return [*_same_question(corpus, neighbours), *_existence(corpus, neighbours)]
