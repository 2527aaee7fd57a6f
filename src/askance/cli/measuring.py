"""`askance eval` for the guard and for answerers, which needs no PyTorch."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

from askance.cli.options import model_files
from askance.cli.printing import print_table
from askance.counterexamples.evaluation import vqa_accuracies, vqa_results
from askance.errors import AskanceError
from askance.guard.guard import Guard
from askance.inputs.fair_questions import read_marked_questions
from askance.inputs.files import write_text
from askance.inputs.folder import DataFile, DataFolder
from askance.inputs.outputs import check_output
from askance.inputs.progress import say
from askance.inputs.vqa import VqaQuestion, read_all_questions, read_questions
from askance.learning.sampling import fixed_sample
from askance.models.answerers import DEFAULT_MODEL, load_answerer
from askance.models.blip import BLIP_CAVEAT
from askance.questions.answers import Mode
from askance.relevance.evaluation import Evaluation, Measure
from askance.relevance.table_evaluation import measure_rows

VQA_VERSIONS = (1, 2)


def print_figures(measures: list[Measure], as_json: bool = False) -> None:
    measures = [measure for measure in measures if measure.figure]
    if as_json:
        print(*(json.dumps(asdict(measure)) for measure in measures), sep="\n")
        return
    header = ["data set", "measure", "rows", "percent (95% interval)"]
    if any(measure.question_only for measure in measures):
        header.append("question only")
    rows = ([m.dataset, m.name, m.figure and m.figure.count, m.figure, m.question_only] for m in measures)
    print_table(header, (row[: len(header)] for row in rows))


def report_skipped(data: DataFolder) -> None:
    if skipped := [f"{count:,} of {name}" for name, count in data.skipped.items() if count]:
        say(f"Rows skipped because their photos are not here: {', '.join(skipped)}.")


def guard_on_data(guard: Guard, data: DataFolder, datasets: list[str], split: str, limit: int | None) -> list[Measure]:
    if guard.second_look:
        say(BLIP_CAVEAT)
    return Evaluation(guard, data, split, limit).run(datasets)


def guard_on_table(guard: Guard, table: Path, photos: Path, limit: int | None) -> list[Measure]:
    rows = read_marked_questions(table)
    if not rows:
        raise AskanceError(f"{table} has no rows.")
    kept = set(fixed_sample({row.images[0] for row in rows}, limit))
    return measure_rows(guard, table.stem, [row for row in rows if row.images[0] in kept], photos)


def _of_one_version(questions: list[VqaQuestion]) -> tuple[int, list[VqaQuestion]]:
    """Question ids repeat between VQA v1 and v2, so a results file is for the version that has the most."""
    version = max(VQA_VERSIONS, key=lambda version: sum(row.version == version for row in questions))
    return version, [row for row in questions if row.version == version]


def _accuracies(results: Any, questions: list[VqaQuestion], mode: Mode) -> list[Measure]:
    figures = vqa_accuracies(results, questions, mode)
    return [Measure(f"vqa v{questions[0].version}", name, figure) for name, figure in figures.items()]


def results_file(data: DataFolder, path: Path, mode: Mode) -> list[Measure]:
    with DataFile(path).json() as results:
        ids = {row["question_id"] for row in results}
    annotated = read_all_questions(data)
    version, questions = _of_one_version([row for row in annotated if row.question_id in ids])
    if not ids:
        raise AskanceError(f"{path} has no results.")
    if len(questions) < len(ids):
        raise AskanceError(f"{path} has {len(ids) - len(questions):,} question ids that are not annotated here.")
    say(f"The results cover {len(ids):,} of {sum(row.version == version for row in annotated):,} questions.")
    return _accuracies(results, questions, mode)


def answerer(
    data: DataFolder, model: str | None, output: Path | None = None, mode: Mode = "official", limit: int | None = None
) -> list[Measure]:
    """On at most `limit` test photos. `output` gets the official results file."""
    if output:
        check_output(output, [*data.public_files(), *model_files(model)])
    _, tested = _of_one_version([row for row in read_questions(data) if data.split[row.image_id] == "test"])
    if not tested:
        raise AskanceError(f"{data.root} has no annotated test questions.")
    kept = set(fixed_sample({row.image_id for row in tested}, limit))
    questions = [row for row in tested if row.image_id in kept]
    results = vqa_results(load_answerer(model or DEFAULT_MODEL), data, questions)
    if output:
        write_text(output, json.dumps(results))
    if not model:
        say(BLIP_CAVEAT)
    return _accuracies(results, questions, mode)
