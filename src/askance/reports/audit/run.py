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
from askance.learning.metrics import flat
from askance.models.answerers import DEFAULT_MODEL, ModelSource, load_answerer
from askance.relevance.labelling import has_public_data, labelled_corpus
from askance.reports.audit import building
from askance.reports.audit.cases import Test, read_tests, write_tests
from askance.reports.audit.export import export_tests
from askance.reports.audit.report import summary, write_report
from askance.reports.audit.running import run_guard, run_model
from askance.reports.audit.scoring import Scores, differences, mark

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
        if (name or "accuracy") not in GATES or not floor.replace(".", "", 1).isdecimal():
            raise AskanceError(f"--fail-under takes a percentage, or NAME=PERCENTAGE with one of {', '.join(GATES)}.")
        parsed[name or "accuracy"] = float(floor)
    return parsed


def failed_gates(results: dict[str, Any], gates: dict[str, float]) -> list[str]:
    """A figure that could not be measured fails, and so does a model with failed calls."""
    failures = []
    for model, figures in results["models"].items():
        for name, floor in gates.items():
            value = figures[GATES[name][0]].get(GATES[name][1])
            if value is None or value < floor:
                failures.append(
                    f"{model}: {name} is {'not measured' if value is None else value}; {floor:g} is needed."
                )
        if gates and figures["failed_calls"]:
            failures.append(f"{model}: {figures['failed_calls']} calls failed. Run again to retry them.")
    return failures


def _tests(data: Path, output: Path, limit: int, labeller: ModelSource) -> list[Test]:
    """The table is built once. After that it is the user's, and is only read."""
    table, origin = output / "tests.csv", output / "tests.json"
    wanted = {"data": str(data.resolve()), "limit": limit}
    if table.exists():
        if origin.exists() and (built := json.loads(origin.read_bytes())) != wanted:
            raise AskanceError(
                f"{table} was built from {built['data']} with --limit {built['limit']}. "
                "Delete it or use another --output."
            )
        return read_tests(table)
    if has_public_data(folder := DataFolder(data)):
        tests = building.public_tests(folder, limit)
        say(
            "Rows skipped for want of their photos: "
            + ", ".join(f"{n:,} of {name}" for name, n in folder.skipped.items())
        )
    else:
        tests = building.mined_tests(labelled_corpus(data, load_answerer(labeller), limit, split=False), limit)
    if not tests:
        raise AskanceError(f"No tests could be built from {data}.")
    write_json(origin, wanted)
    write_tests(table, tests)
    return tests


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
    answerers = {model.name: model for model in (load_answerer(one, max_tokens=MAX_TOKENS) for one in models)}
    tests = _tests(data, output, limit, labeller)
    verdicts, unjudged = run_guard(guard or Guard(), tests), dict.fromkeys(("stopped", "margin", "guard_message"))
    rows = {
        name: [
            row
            | {"score": mark(row)}
            | (verdicts.get(row["test"], unjudged) if row["variant"] == "asked" else unjudged)
            for row in run_model(model, tests, Journal(output / "replies.jsonl"))
        ]
        for name, model in answerers.items()
    }
    scored = {name: Scores(some) for name, some in rows.items()}
    sections, (first, *others) = {name: scores.sections() for name, scores in scored.items()}, scored
    compared = {name: differences(scored[first], scored[name]) for name in others}
    by_model: dict[str, dict[str, Any]] = {
        name: {part: flat(figures) for part, figures in sections[name].items()}
        | {"failed_calls": scores.failed, "risk_coverage": scores.risk_coverage()}
        | {"summary": summary(name, sections[name], scores)}
        for name, scores in scored.items()
    }
    guarded, labellers = by_model[first]["with_guard"], {test.labelled_by for test in tests}
    alone = by_model[first]["false_premises"].get("answered")
    results = {
        "model": first,
        "false_premise_answered": {"alone": alone, "with_guard": guarded.get("false_premises_answered")},
        "fair_questions_stopped": guarded.get("fair_questions_stopped"),
        "labelled_by": sorted(labellers),
        "models": by_model,
        "compared_with_first": {name: flat(figures) for name, figures in compared.items()},
    }
    write_json(output / "results.json", results)
    write_rows(output / "rows.parquet", (row for some in rows.values() for row in some), list(rows[first][0]))
    write_report(output / "report.html", scored, sections, compared, labellers)
    if export:
        export_tests(output / "export", tests)
    return results
