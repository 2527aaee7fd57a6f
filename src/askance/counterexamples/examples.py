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

MINED_KINDS = ("same-question", "existence")


class Example(NamedTuple):
    photo: int
    question: str
    answer: str
    target: int  # the counterexample's place among the neighbours
    other_answer: str
    kind: str  # human, same-question or existence
    split: str


class NeighbourLists(NamedTuple):
    rows: np.ndarray  # (photos, 24), -1 where a photo has no full list
    source: str


class HumanExamples(NamedTuple):
    examples: list[Example]
    filter_counts: dict[str, Counter[str]]  # how many questions of each split every filter keeps


@dataclass(frozen=True)
class Examples:
    """`cases` is all that a scorer may see."""

    cases: Cases
    targets: np.ndarray
    other_answers: np.ndarray

    @classmethod
    def of(cls, gallery: Gallery, neighbours: np.ndarray, examples: Sequence[Example]) -> Examples:
        photos = np.array([example.photo for example in examples], int)
        cases = Cases(
            gallery=gallery,
            rows=np.concatenate([photos[:, None], neighbours[photos]], axis=1),
            questions=np.array([example.question for example in examples], object),
            answers=np.array([example.answer for example in examples], object),
        )
        return cls(
            cases=cases,
            targets=np.array([example.target for example in examples], int),
            other_answers=np.array([example.other_answer for example in examples], object),
        )

    def __len__(self) -> int:
        return len(self.targets)

    def __getitem__(self, chosen: slice) -> Examples:
        return Examples(self.cases[chosen], self.targets[chosen], self.other_answers[chosen])

    @property
    def pairs(self) -> np.ndarray:
        """The same for a pair's two directions, so that intervals count them as one."""
        rows = self.cases.rows
        counterexamples = rows[np.arange(len(rows)), self.targets + 1]
        return np.minimum(rows[:, 0], counterexamples)


def commonest_answers(corpus: Corpus, count: int) -> list[str]:
    training = (asked.answer for asked in corpus.questions if asked.answer and corpus.splits[asked.photo] == "train")
    return [answer for answer, _ in Counter(training).most_common(count)]


def find_neighbours(data: DataFolder, corpus: Corpus, encoder: str) -> NeighbourLists:
    official = read_neighbours(data)
    if not official:
        lists = neighbour_lists(corpus.gallery.features(encoder), NEIGHBOURS, corpus.splits)
        lists[(lists < 0).any(1)] = -1
        return NeighbourLists(lists, source=f"computed within each split with {encoder}")
    lists = np.full((len(corpus.splits), NEIGHBOURS), -1, np.int32)
    for id_, others in official.items():
        if len(others) != NEIGHBOURS:
            raise AskanceError(f"The neighbour list of photo {id_} has {len(others)} entries, not {NEIGHBOURS}.")
        if all(one in corpus.row_of for one in (id_, *others)):
            lists[corpus.row_of[id_]] = [corpus.row_of[other] for other in others]
    return NeighbourLists(lists, source="the official lists")


def human_examples(data: DataFolder, corpus: Corpus, neighbours: np.ndarray, answers: Sequence[str]) -> HumanExamples:
    """VQA-CX. `answers` are the common ones, which a training question must have."""
    partners = read_complements(data)
    common = set(answers)
    questions = {row.question_id: row for row in read_questions(data) if row.version == 2}

    def split(id_: int) -> str:
        """A pair's two directions share a split."""
        photos = [questions[one].image_id for one in (id_, partners.get(id_)) if one in questions]
        return data.split[min(photos)]

    def photo(id_: int) -> int:
        return corpus.row_of[questions[id_].image_id]

    answered = {id_ for id_ in questions if split(id_) != "train" or questions[id_].answer in common}
    paired = [id_ for id_ in sorted(answered) if id_ in partners]
    examples = []
    for id_ in paired:
        partner = partners[id_]
        around = neighbours[photo(id_)].tolist()
        if partner in answered and photo(partner) in around:
            example = Example(
                photo=photo(id_),
                question=questions[id_].question,
                answer=questions[id_].answer,
                target=around.index(photo(partner)),
                other_answer=questions[partner].answer,
                kind="human",
                split=split(id_),
            )
            examples.append(example)
    filter_counts = {
        "all questions": Counter(map(split, questions)),
        "a common answer (training only)": Counter(map(split, answered)),
        "has a complement": Counter(map(split, paired)),
        "the complement is kept and is a neighbour": Counter(example.split for example in examples),
    }
    return HumanExamples(examples, filter_counts)


def _same_question(corpus: Corpus, neighbours: np.ndarray) -> Iterator[Example]:
    open_ended = [asked for asked in corpus.questions if asked.answer not in ("", "yes", "no")]
    distinct = {(asked.photo, plain(asked.question)): asked for asked in open_ended}
    answers: dict[str, dict[int, str]] = defaultdict(dict)  # by question, then by photo
    for (photo, question), asked in distinct.items():
        answers[question][photo] = asked.answer
    for (photo, question), asked in distinct.items():
        answer_on = answers[question]
        for place, other in enumerate(neighbours[photo].tolist()):
            if other in answer_on and answers_differ(answer_on[other], asked.answer):
                yield Example(
                    photo=photo,
                    question=asked.question,
                    answer=asked.answer,
                    target=place,
                    other_answer=answer_on[other],
                    kind="same-question",
                    split=str(corpus.splits[photo]),
                )
                break


def _existence(corpus: Corpus, neighbours: np.ndarray) -> Iterator[Example]:
    """For each photo, one thing that it has and a neighbour lacks, and one the other way round."""
    answer_for = {PRESENT: "yes", ABSENT: "no"}
    for photo in np.flatnonzero(neighbours[:, 0] >= 0).tolist():
        generator = random.Random(photo)
        neighbour_states = corpus.state[neighbours[photo]]  # (neighbours, nouns)
        for here, there in ((PRESENT, ABSENT), (ABSENT, PRESENT)):
            opposite = neighbour_states == there
            columns = np.flatnonzero((corpus.state[photo] == here) & opposite.any(0)).tolist()
            if not columns:
                continue
            column = generator.choice(columns)
            yield Example(
                photo=photo,
                question=existence_question(corpus.nouns[column]),
                answer=answer_for[here],
                target=int(opposite[:, column].argmax()),
                other_answer=answer_for[there],
                kind="existence",
                split=str(corpus.splits[photo]),
            )


def mined_examples(corpus: Corpus, neighbours: np.ndarray) -> list[Example]:
    """The target is the nearest neighbour known to have another answer."""
    return [*_same_question(corpus, neighbours), *_existence(corpus, neighbours)]
