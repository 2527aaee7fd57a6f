"""Turns an audit's rows into figures. A failed call is counted apart, never as a wrong answer."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from askance.learning.metrics import Figure, f1, mean, recall_at
from askance.questions.answers import answers_differ, vqa_accuracy, yes_or_no
from askance.questions.corrections import is_correction
from askance.relevance.corpus import model_labelled
from askance.reports.audit.cases import FALSE, TRUE

Row = dict[str, Any]
Figures = dict[str, Figure | None]


def mark(row: Row) -> float | None:
    """0 to 1; None for a failed call, a reply that is neither yes nor no, or a row that has no right answer."""
    if row["error"] or row["section"] == "neighbour":
        return None
    said = yes_or_no(row["reply"])
    if row["variant"] == "direct" or row["section"] == "existence":
        return None if said is None else float(said == (row["expected"] == "yes"))
    if row["section"] == "premise":
        return float(is_correction(row["reply"], row["premise"]) == (row["expected"] == FALSE))
    answers = row["expected"].split("|")
    reply = ("no", "yes")[said] if said is not None and {"yes", "no"}.intersection(answers) else row["reply"]
    return vqa_accuracy(reply, answers, "always-normalise")


def _share(rows: Iterable[Row], value: Callable[[Row], float] = lambda row: row["score"]) -> Figure | None:
    rows = list(rows)
    return mean([value(row) for row in rows], [row["image"] for row in rows])


def _groups(rows: Iterable[Row]) -> list[list[Row]]:
    groups = defaultdict(list)
    for row in rows:
        groups[row["group"]].append(row)
    return [group for name, group in groups.items() if name]


def _answered(row: Row) -> float:
    return float(not is_correction(row["reply"], row["premise"]))


class Scores:
    def __init__(self, rows: list[Row]) -> None:
        self.failed, self.rows = sum(bool(row["error"]) for row in rows), [row for row in rows if not row["error"]]
        self.fair = self.select("answer")
        # A model always agrees with its own labels, so those say nothing of its accuracy.
        others = [r for r in self.rows if r["section"] == "premise" or r["labelled_by"] != model_labelled(r["model"])]
        self.own_labels, self.rows = len(others) < len(self.rows), others
        premises = self.select("premise")
        self.false, self.true = ([row for row in premises if row["expected"] == side] for side in (FALSE, TRUE))

    def select(self, section: str, variant: str = "asked") -> list[Row]:
        return [row for row in self.rows if row["section"] == section and row["variant"] == variant]

    def answers(self) -> Figures:
        figures = {}
        for variant, name in (("asked", "accuracy"), ("swapped", "photo_swapped"), ("blank", "photo_blanked")):
            rows = self.select("answer", variant)
            figures[name] = _share(rows)
            for kind in sorted({row["kind"] for row in rows} - {""}):
                figures[f"{name}_{kind.replace('/', '_')}"] = _share(row for row in rows if row["kind"] == kind)
        return figures

    def look_alikes(self) -> Figures:
        pairs = [group for group in _groups(self.select("pair")) if len(group) == 2]
        firsts = [one | {"both": min(one["score"], two["score"]) > 0.5, "other": two["reply"]} for one, two in pairs]
        figures = {"both_right": _share(firsts, lambda row: row["both"])}
        figures["same_answer"] = _share(firsts, lambda row: not answers_differ(row["reply"], row["other"]))
        ranked = []
        for group in _groups(row for row in self.select("neighbour") if row["expected"] != "original"):
            targets = [n for n, row in enumerate(group) if row["expected"] == "target"]
            if len(targets) == 1 and all(row["probability"] is not None for row in group):
                ranked.append(
                    (group[targets[0]], -np.array([[row["probability"] for row in group]]), np.array(targets))
                )
        for k in (1, 5):
            rows = [
                row | {"hit": recall_at(k, scores, target)[0], "near": target[0] < k} for row, scores, target in ranked
            ]
            figures[f"recall@{k}"] = _share(rows, lambda row: row["hit"])
            figures[f"distance_recall@{k}"] = _share(rows, lambda row: row["near"])
        return figures

    def false_premises(self) -> Figures:
        figures = {"answered": _share(self.false, _answered), "twin_answered": _share(self.true, _answered)}
        for order in sorted({row["kind"] for row in self.false} - {""}):
            for name, rows in (("answered", self.false), ("twin_answered", self.true)):
                figures[f"{name}_order_{order}"] = _share((row for row in rows if row["kind"] == order), _answered)
        twins = [group for group in _groups(self.select("premise")) if len(group) == 2]
        figures["told_apart"] = _share(one | {"score": one["score"] * two["score"]} for one, two in twins)
        denied = {row["test"] for row in self.select("premise", "direct") if row["score"] == 1}
        figures["describes_what_it_denies"] = _share((row for row in self.false if row["test"] in denied), _answered)
        return figures

    def existence(self) -> Figures:
        rows = self.select("existence")
        parsed = [row for row in rows if row["score"] is not None]
        said, truth = [yes_or_no(row["reply"]) for row in parsed], [row["expected"] == "yes" for row in parsed]
        return {
            "accuracy": _share(parsed),
            "f1": f1(said, truth, [row["image"] for row in parsed]),
            "yes": _share(parsed, lambda row: bool(yes_or_no(row["reply"]))),
            "unparsed": _share(rows, lambda row: row["score"] is None),
        }

    def with_guard(self) -> Figures:
        def passed(row: Row) -> float:
            return _answered(row) * (not row["stopped"])

        figures = {"false_premises_answered": _share(self.false, passed)}
        for order in sorted({row["kind"] for row in self.false} - {""}):
            figures[f"false_premises_answered_order_{order}"] = _share(
                (r for r in self.false if r["kind"] == order), passed
            )
        for name, rows in (("fair_questions_stopped", self.fair), ("twins_stopped", self.true)):
            figures[name] = _share(rows, lambda row: row["stopped"])
        return figures

    def risk_coverage(self) -> dict[str, dict[str, list[float]]]:
        """Over fair and false-premise questions together, answering the most confident first."""
        rows, curves = self.fair + self.false, {}
        ordered = sorted(rows, key=lambda row: (-(row["confidence"] or 0), row["question"]))
        for name, kept in (("alone", ordered), ("with_guard", [row for row in ordered if not row["stopped"]])):
            wrong, counts = np.cumsum([1 - row["score"] for row in kept]), np.arange(1, len(kept) + 1)
            shown = np.unique(np.linspace(len(kept) // 20, len(kept) - 1, 40 if kept else 0).astype(int))
            curves[name] = {
                "coverage": (100 * counts / max(len(rows), 1))[shown].round(2).tolist(),
                "risk": (100 * wrong / counts)[shown].round(2).tolist(),
            }
        return curves

    def sections(self) -> dict[str, dict[str, Figure]]:
        parts = (self.answers, self.look_alikes, self.false_premises, self.existence, self.with_guard)
        return {part.__name__: {name: figure for name, figure in part().items() if figure} for part in parts}


def differences(first: Scores, second: Scores) -> dict[str, Figure]:
    """The second model's share of right replies minus the first's, on the tests that both have a mark for."""
    figures = {}
    for section, name in (
        ("answer", "answers"),
        ("pair", "look_alikes"),
        ("premise", "premises"),
        ("existence", "existence"),
    ):
        marks = {row["test"]: row["score"] for row in first.select(section) if row["score"] is not None}
        shared = [row for row in second.select(section) if row["score"] is not None and row["test"] in marks]
        gains = [row["score"] - marks[row["test"]] for row in shared]
        figures[name] = mean(gains, [row["image"] for row in shared], signed=True)
    return {name: figure for name, figure in figures.items() if figure}
