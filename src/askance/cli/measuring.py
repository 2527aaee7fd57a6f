"""`askance eval` for the guard and for answerers, which needs no PyTorch."""

import json
from dataclasses import asdict
from pathlib import Path

from askance.cli.printing import print_table
from askance.counterexamples.evaluation import vqa_accuracies, vqa_results
from askance.errors import AskanceError
from askance.guard.guard import Guard
from askance.inputs.files import write_text
from askance.inputs.folder import DataFile, DataFolder
from askance.inputs.progress import say
from askance.inputs.vqa import read_all_questions, read_questions
from askance.learning.sampling import fixed_sample
from askance.models.answerers import DEFAULT_MODEL, load_answerer
from askance.models.blip import BLIP_CAVEAT
from askance.questions.answers import Mode
from askance.relevance.evaluation import Evaluation, Measure


def print_figures(measures: list[Measure], as_json: bool = False) -> None:
    measures = [measure for measure in measures if measure.figure]
    if as_json:
        print(*(json.dumps(asdict(measure)) for measure in measures), sep="\n")
        return
    width = 4 + any(measure.question_only for measure in measures)
    rows = ([m.dataset, m.name, m.figure and m.figure.count, m.figure, m.question_only][:width] for m in measures)
    print_table(["data set", "measure", "rows", "percent (95% interval)", "question only"][:width], rows)


def report_skipped(data: DataFolder) -> None:
    if skipped := [f"{count:,} of {name}" for name, count in data.skipped.items() if count]:
        say(f"Rows skipped because their photos are not here: {', '.join(skipped)}.")


def guard(
    data: DataFolder,
    datasets: list[str],
    split: str,
    limit: int | None,
    path: str | None,
    budget: float | None,
    careful: bool,
    model: str | None,
) -> list[Measure]:
    chosen = Guard(path, budget=budget, careful=(model or DEFAULT_MODEL) if careful else None)
    if careful and not model:
        say(BLIP_CAVEAT)
    return Evaluation(chosen, data, split, limit).run(datasets)


def vqa(
    data: DataFolder, model: str | None, results: Path | None, output: Path | None, mode: Mode, limit: int | None
) -> list[Measure]:
    """Question ids repeat between VQA v1 and v2, so a results file is for one version."""
    if results:
        with DataFile(results).json() as content:
            ids, annotated = {row["question_id"] for row in content}, read_all_questions(data)
        version = max((1, 2), key=lambda v: sum(row.version == v and row.question_id in ids for row in annotated))
        questions = [row for row in annotated if row.version == version and row.question_id in ids]
        if len(questions) < len(ids):
            raise AskanceError(f"{results} has {len(ids) - len(questions):,} question ids that are not annotated here.")
        say(f"The results cover {len(ids):,} of {sum(row.version == version for row in annotated):,} questions.")
    else:
        tested = [row for row in read_questions(data) if data.split[row.image_id] == "test"]
        version = max((1, 2), key=lambda v: sum(row.version == v for row in tested))
        kept = set(fixed_sample({row.image_id for row in tested if row.version == version}, limit))
        questions = [row for row in tested if row.version == version and row.image_id in kept]
        content = vqa_results(load_answerer(model or DEFAULT_MODEL), data, questions)
        if output:
            write_text(output, json.dumps(content))
        if not model:
            say(BLIP_CAVEAT)
    if not questions:
        raise AskanceError(f"{data.root} has no annotated test questions.")
    return [
        Measure(f"vqa v{version}", name, figure) for name, figure in vqa_accuracies(content, questions, mode).items()
    ]
