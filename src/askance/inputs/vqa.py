"""Readers for VQA v1 and v2: questions, annotations, complementary pairs and neighbour lists."""

import sys
from dataclasses import dataclass

from askance.inputs.folder import DataFolder


@dataclass(frozen=True, slots=True)
class VqaQuestion:
    version: int  # question ids repeat between v1 and v2
    question_id: int
    image_id: int
    question: str
    answer: str
    answers: tuple[str, ...]
    answer_type: str
    question_type: str


def read_all_questions(data: DataFolder) -> list[VqaQuestion]:
    """Every annotated question, whether or not its photo is here."""
    rows = []
    for version, prefix in ((1, ""), (2, "v2_")):
        texts: dict[int, str] = {}
        for file in data.find(f"{prefix}OpenEnded_mscoco_*_questions.json"):
            with file.json() as content:
                texts |= {int(row["question_id"]): row["question"] for row in content["questions"]}
        for file in data.find(f"{prefix}mscoco_*_annotations.json"):
            with file.json() as content:
                rows += [
                    VqaQuestion(
                        version,
                        int(row["question_id"]),
                        int(row["image_id"]),
                        texts[int(row["question_id"])],
                        row["multiple_choice_answer"],
                        tuple(sys.intern(vote["answer"]) for vote in row["answers"]),
                        row["answer_type"],
                        row["question_type"],
                    )
                    for row in content["annotations"]
                    if int(row["question_id"]) in texts
                ]
    return rows


def read_questions(data: DataFolder) -> list[VqaQuestion]:
    return data.present("VQA", read_all_questions(data))


def read_complements(data: DataFolder) -> dict[int, int]:
    """Each v2 question's partner. An id in several pairs keeps its last one."""
    partners = {}
    for file in data.find("v2_mscoco_*_complementary_pairs.json"):
        with file.json() as pairs:
            for first, second in pairs:
                partners[first] = second
                partners[second] = first
    return partners


def read_neighbours(data: DataFolder) -> dict[int, list[int]]:
    lists: dict[int, list[int]] = {}
    for file in data.find("mscoco_*_nn_images.json"):
        with file.json() as content:
            lists |= {int(id_): [int(other) for other in others] for id_, others in content.items()}
    return lists
