"""Runs an audit from start to finish."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from askance.errors import AskanceError
from askance.guard.guard import Guard
from askance.inputs.files import write_json
from askance.inputs.folder import DataFolder
from askance.inputs.journal import Journal
from askance.inputs.progress import say
from askance.inputs.tables import write_rows
from askance.learning.metrics import Figure, flat
from askance.models.answerers import DEFAULT_MODEL, Model, ModelSource, load_answerer
from askance.relevance.labelling import has_public_data, labelled_corpus
from askance.reports.audit import building
from askance.reports.audit.cases import Test, read_tests, write_tests
from askance.reports.audit.export import export_tests
from askance.reports.audit.report import Sections, summary, write_report
from askance.reports.audit.running import run_guard, run_model
from askance.reports.audit.scoring import Row, Scores, differences, mark

DEFAULT_LIMIT = 200
MAX_TOKENS = 32  # enough to tell a correction from an answer
# What --fail-under can name. Higher is better in each.
GATES = {
    "accuracy": ("answers", "accuracy"),
    "both_right": ("look_alikes", "both_right"),
    "told_apart": ("false_premises", "told_apart"),
    "existence": ("existence", "accuracy"),
}


def parse_gates(gates: Sequence[str]) -> dict[str, float]:
    parsed = {}
    for gate in gates:
        name, _, floor = gate.rpartition("=")
        name = name or "accuracy"
        is_number = floor.replace(".", "", 1).isdecimal()
        if name not in GATES or not is_number:
            raise AskanceError(f"--fail-under takes a percentage, or NAME=PERCENTAGE with one of {', '.join(GATES)}.")
        parsed[name] = float(floor)
    return parsed


def failed_gates(results: dict[str, Any], gates: dict[str, float]) -> list[str]:
    """A figure that could not be measured fails, and so does a model with failed calls."""
    failures = []
    for model, figures in results["models"].items():
        for name, floor in gates.items():
            section, key = GATES[name]
            value = figures[section].get(key)
            if value is None or value < floor:
                shown = "not measured" if value is None else value
                failures.append(f"{model}: {name} is {shown}; {floor:g} is needed.")
        if gates and figures["failed_calls"]:
            failures.append(f"{model}: {figures['failed_calls']} calls failed. Run again to retry them.")
    return failures


def _build_tests(data: Path, limit: int, labeller: ModelSource) -> list[Test]:
    folder = DataFolder(data)
    if not has_public_data(folder):
        corpus = labelled_corpus(data, load_answerer(labeller), limit, split=False)
        return building.mined_tests(corpus, limit)
    tests = building.public_tests(folder, limit)
    skipped = ", ".join(f"{count:,} of {name}" for name, count in folder.skipped.items())
    say(f"Rows skipped for want of their photos: {skipped}")
    return tests


def _read_or_build_tests(data: Path, output: Path, limit: int, labeller: ModelSource) -> list[Test]:
    """The table is built once. After that it is the user's, and is only read."""
    table = output / "tests.csv"
    origin = output / "tests.json"
    wanted = {"data": str(data.resolve()), "limit": limit}
    if table.exists():
        if origin.exists() and (built := json.loads(origin.read_bytes())) != wanted:
            raise AskanceError(
                f"{table} was built from {built['data']} with --limit {built['limit']}. "
                "Delete it or use another --output."
            )
        return read_tests(table)
    tests = _build_tests(data, limit, labeller)
    if not tests:
        raise AskanceError(f"No tests could be built from {data}.")
    write_json(origin, wanted)
    write_tests(table, tests)
    return tests


def _marked_rows(model: Model, tests: list[Test], verdicts: dict[int, Row], journal: Journal) -> list[Row]:
    no_verdict = dict.fromkeys(("stopped", "margin", "guard_message"))
    rows = []
    for row in run_model(model, tests, journal):
        # The guard checked each test as it stands, and none of its variants.
        verdict = verdicts.get(row["test"], no_verdict) if row["variant"] == "asked" else no_verdict
        rows.append(row | {"score": mark(row)} | verdict)
    return rows


def _model_results(name: str, sections: Sections, scores: Scores) -> dict[str, Any]:
    return {
        **{section: flat(figures) for section, figures in sections.items()},
        "failed_calls": scores.failed,
        "risk_coverage": scores.risk_coverage(),
        "summary": summary(name, sections, scores),
    }


def _results(
    by_model: dict[str, dict[str, Any]], compared: dict[str, dict[str, Figure]], labellers: set[str]
) -> dict[str, Any]:
    """What results.json holds. The headline figures are the first model's."""
    first = next(iter(by_model))
    alone = by_model[first]["false_premises"]
    guarded = by_model[first]["with_guard"]
    return {
        "model": first,
        "false_premise_answered": {
            "alone": alone.get("answered"),
            "with_guard": guarded.get("false_premises_answered"),
        },
        "fair_questions_stopped": guarded.get("fair_questions_stopped"),
        "labelled_by": sorted(labellers),
        "models": by_model,
        "compared_with_first": {name: flat(figures) for name, figures in compared.items()},
    }


def audit(
    models: Sequence[ModelSource],
    data: Path,
    output: Path,
    limit: int = DEFAULT_LIMIT,
    labeller: ModelSource = DEFAULT_MODEL,
    export: bool = False,
    guard: Guard | None = None,
) -> dict[str, Any]:
    """Writes results.json, rows.parquet and report.html, and gives the results."""
    loaded = [load_answerer(source, max_tokens=MAX_TOKENS) for source in models]
    answerers = {model.name: model for model in loaded}
    tests = _read_or_build_tests(data, output, limit, labeller)
    verdicts = run_guard(guard or Guard(), tests)
    rows = []
    scored = {}
    for name, model in answerers.items():
        marked = _marked_rows(model, tests, verdicts, Journal(output / "replies.jsonl"))
        rows += marked
        scored[name] = Scores(marked)

    sections = {name: scores.sections() for name, scores in scored.items()}
    first, *others = scored
    compared = {name: differences(scored[first], scored[name]) for name in others}
    by_model = {name: _model_results(name, sections[name], scores) for name, scores in scored.items()}
    labellers = {test.labelled_by for test in tests}
    results = _results(by_model, compared, labellers)

    write_json(output / "results.json", results)
    write_rows(output / "rows.parquet", rows, list(rows[0]))
    write_report(output / "report.html", scored, sections, compared, labellers)
    if export:
        export_tests(output / "export", tests)
    return results
