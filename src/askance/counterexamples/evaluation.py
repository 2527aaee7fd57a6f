"""Measures scorers and answerers."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from askance.counterexamples.examples import Examples
from askance.errors import AskanceError
from askance.inputs.folder import DataFolder
from askance.inputs.photos import Photo
from askance.inputs.progress import in_batches
from askance.inputs.vqa import VqaQuestion
from askance.learning.metrics import Figure, mean, recall_at
from askance.library.cases import Cases, Scorer
from askance.models.answerers import Model
from askance.questions.answers import Mode, vqa_accuracy

CASES_A_BATCH = 32
QUESTIONS_A_BATCH = 48


def score_in_batches(score: Callable[[Cases], np.ndarray], cases: Cases) -> np.ndarray:
    batches = in_batches("Scoring", list(range(len(cases))), CASES_A_BATCH)
    return np.concatenate([score(cases[np.array(batch)]) for batch in batches])


def all_scores(scorer: Scorer, cases: Cases) -> np.ndarray:
    # Trained scorers batch for themselves, and share work across all the cases.
    scores = scorer.score(cases) if hasattr(scorer, "bind") else score_in_batches(scorer.score, cases)
    if np.shape(scores) != cases.ranks.shape:
        raise AskanceError(f"A scorer must give scores of shape {cases.ranks.shape}, not {np.shape(scores)}.")
    return scores


def recalls(scores: np.ndarray, examples: Examples, known_answers: Sequence[str] = ()) -> dict[str, Figure]:
    """Recall@1 and @5; the gain over nearest-first on the same examples; and recall on two telling subsets."""
    answers = examples.cases.answers
    subsets = {"": np.ones(len(examples), bool), "_answers_differ": answers != examples.other_answers}
    if known_answers:
        subsets["_unknown_answer"] = ~np.isin(answers, np.array(known_answers, object))
    pairs = examples.pairs
    figures = {}
    for k in (1, 5):
        hits = recall_at(k, scores, examples.targets)
        distance_hits = examples.targets < k
        figures[f"recall@{k}_over_distance"] = mean(hits - distance_hits, pairs, signed=True)
        for suffix, chosen in subsets.items():
            figures[f"recall@{k}{suffix}"] = mean(hits[chosen], pairs[chosen])
    return {name: figure for name, figure in figures.items() if figure}


def vqa_results(model: Model, data: DataFolder, questions: list[VqaQuestion]) -> list[dict[str, Any]]:
    """The official results file's rows, in the questions' order."""
    answers = {}
    by_photo = sorted(questions, key=lambda row: row.image_id)
    for batch in in_batches("Answering", by_photo, QUESTIONS_A_BATCH):
        photos = {row.image_id: Photo(data.photos[row.image_id]) for row in batch}
        replies = model.replies_or_raise([(photos[row.image_id], row.question) for row in batch])
        for row, reply in zip(batch, replies, strict=True):
            answers[row] = reply.answer
    return [{"question_id": row.question_id, "answer": answers[row]} for row in questions]


def _answers_by_id(results: Any, questions: list[VqaQuestion]) -> dict[int, str]:
    try:
        answers = {row["question_id"]: str(row["answer"]) for row in results}
    except (KeyError, TypeError) as error:
        raise AskanceError("A results file is a list of objects with question_id and answer.") from error
    wanted = {row.question_id for row in questions}
    if answers.keys() != wanted or len(results) != len(wanted):
        missing = len(wanted - answers.keys())
        extra = len(results) - len(wanted & answers.keys())
        raise AskanceError(f"The results lack {missing} annotated questions, and have {extra} others or repeats.")
    return answers


def vqa_accuracies(results: Any, questions: list[VqaQuestion], mode: Mode) -> dict[str, Figure | None]:
    """Overall, by answer type and by question type. The results must cover exactly these questions."""
    answers = _answers_by_id(results, questions)
    accuracies = defaultdict(list)
    photos = defaultdict(list)
    for row in questions:
        accuracy = vqa_accuracy(answers[row.question_id], row.answers, mode)
        for group in ("overall", f"answer type: {row.answer_type}", f"question type: {row.question_type}"):
            accuracies[group].append(accuracy)
            photos[group].append(row.image_id)
    overall_first = sorted(accuracies, key=lambda group: (group != "overall", group))
    return {group: mean(accuracies[group], photos[group]) for group in overall_first}
