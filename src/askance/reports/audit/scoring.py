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

RIGHT_ABOVE = 0.5  # of VQA accuracy: with ten human answers, at least two agree
CURVE_POINTS = 40
CURVE_START_DIVISOR = 20  # the curve leaves out the most confident twentieth
_VARIANT_FIGURES = {"asked": "accuracy", "swapped": "photo_swapped", "blank": "photo_blanked"}
_COMPARED_SECTIONS = {"answer": "answers", "pair": "look_alikes", "premise": "premises", "existence": "existence"}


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
    reply = row["reply"]
    if said is not None and {"yes", "no"}.intersection(answers):
        reply = "yes" if said else "no"
    return vqa_accuracy(reply, answers, "always-normalise")


def _share(rows: Iterable[Row], value: Callable[[Row], float] = lambda row: row["score"]) -> Figure | None:
    rows = list(rows)
    return mean([value(row) for row in rows], [row["image"] for row in rows])


def _measured(figures: Figures) -> dict[str, Figure]:
    return {name: figure for name, figure in figures.items() if figure}


def _groups(rows: Iterable[Row]) -> list[list[Row]]:
    groups = defaultdict(list)
    for row in rows:
        groups[row["group"]].append(row)
    return [group for name, group in groups.items() if name]


def _pairs(rows: Iterable[Row]) -> list[list[Row]]:
    """The groups that still have both rows, after failed calls and the user's edits."""
    return [group for group in _groups(rows) if len(group) == 2]


def _kinds(rows: Iterable[Row]) -> list[str]:
    return sorted({row["kind"] for row in rows} - {""})


def _of_kind(rows: Iterable[Row], kind: str) -> list[Row]:
    return [row for row in rows if row["kind"] == kind]


def _answered(row: Row) -> float:
    return float(not is_correction(row["reply"], row["premise"]))


def _answered_behind_guard(row: Row) -> float:
    return 0.0 if row["stopped"] else _answered(row)


def _has_own_label(row: Row) -> bool:
    """A model always agrees with its own labels, so those say nothing of its accuracy."""
    return row["section"] != "premise" and row["labelled_by"] == model_labelled(row["model"])


def _risk_curve(answered: list[Row], asked_count: int) -> dict[str, list[float]]:
    """In percent: how many of the questions are answered, and how many of those answers are wrong."""
    if not answered:
        return {"coverage": [], "risk": []}
    counts = np.arange(1, len(answered) + 1)
    wrong = np.cumsum([1 - row["score"] for row in answered])
    points = np.linspace(len(answered) // CURVE_START_DIVISOR, len(answered) - 1, CURVE_POINTS)
    shown = np.unique(points.astype(int))
    return {
        "coverage": (100 * counts / asked_count)[shown].round(2).tolist(),
        "risk": (100 * wrong / counts)[shown].round(2).tolist(),
    }


class Scores:
    def __init__(self, rows: list[Row]) -> None:
        replied = [row for row in rows if not row["error"]]
        self.failed = len(rows) - len(replied)
        self.rows = [row for row in replied if not _has_own_label(row)]
        self.own_labels = len(self.rows) < len(replied)
        # A question is fair whoever labelled its answer.
        self.fair = [row for row in replied if row["section"] == "answer" and row["variant"] == "asked"]
        premises = self.select("premise")
        self.false = [row for row in premises if row["expected"] == FALSE]
        self.true = [row for row in premises if row["expected"] == TRUE]

    def select(self, section: str, variant: str = "asked") -> list[Row]:
        return [row for row in self.rows if row["section"] == section and row["variant"] == variant]

    def answers(self) -> Figures:
        figures = {}
        for variant, name in _VARIANT_FIGURES.items():
            rows = self.select("answer", variant)
            figures[name] = _share(rows)
            for kind in _kinds(rows):
                figures[f"{name}_{kind.replace('/', '_')}"] = _share(_of_kind(rows, kind))
        return figures

    def _neighbour_recalls(self) -> Figures:
        """Ranks each search's neighbours by how unlikely the model finds the original's answer."""
        searches = []
        for group in _groups(row for row in self.select("neighbour") if row["expected"] != "original"):
            targets = [n for n, row in enumerate(group) if row["expected"] == "target"]
            probabilities = [row["probability"] for row in group]
            if len(targets) == 1 and None not in probabilities:
                target = targets[0]
                searches.append((group[target]["image"], -np.array([probabilities]), target))
        images = [image for image, _, _ in searches]
        figures = {}
        for k in (1, 5):
            hits = [recall_at(k, scores, np.array([target]))[0] for _, scores, target in searches]
            figures[f"recall@{k}"] = mean(hits, images)
            figures[f"distance_recall@{k}"] = mean([target < k for _, _, target in searches], images)
        return figures

    def look_alikes(self) -> Figures:
        pairs = _pairs(self.select("pair"))
        images = [first["image"] for first, _ in pairs]
        both_right = [min(first["score"], second["score"]) > RIGHT_ABOVE for first, second in pairs]
        same_answer = [not answers_differ(first["reply"], second["reply"]) for first, second in pairs]
        return {
            "both_right": mean(both_right, images),
            "same_answer": mean(same_answer, images),
            **self._neighbour_recalls(),
        }

    def false_premises(self) -> Figures:
        figures = {"answered": _share(self.false, _answered), "twin_answered": _share(self.true, _answered)}
        for order in _kinds(self.false):
            figures[f"answered_order_{order}"] = _share(_of_kind(self.false, order), _answered)
            figures[f"twin_answered_order_{order}"] = _share(_of_kind(self.true, order), _answered)
        twins = _pairs(self.select("premise"))
        both_right = [first["score"] * second["score"] for first, second in twins]
        figures["told_apart"] = mean(both_right, [first["image"] for first, _ in twins])
        denied = {row["test"] for row in self.select("premise", "direct") if row["score"] == 1}
        figures["describes_what_it_denies"] = _share((row for row in self.false if row["test"] in denied), _answered)
        return figures

    def existence(self) -> Figures:
        rows = self.select("existence")
        parsed = [row for row in rows if row["score"] is not None]
        said_yes = [yes_or_no(row["reply"]) for row in parsed]
        present = [row["expected"] == "yes" for row in parsed]
        images = [row["image"] for row in parsed]
        return {
            "accuracy": _share(parsed),
            "f1": f1(said_yes, present, images),
            "yes": mean(said_yes, images),
            "unparsed": _share(rows, lambda row: row["score"] is None),
        }

    def with_guard(self) -> Figures:
        figures = {"false_premises_answered": _share(self.false, _answered_behind_guard)}
        for order in _kinds(self.false):
            rows = _of_kind(self.false, order)
            figures[f"false_premises_answered_order_{order}"] = _share(rows, _answered_behind_guard)
        figures["fair_questions_stopped"] = _share(self.fair, lambda row: row["stopped"])
        figures["twins_stopped"] = _share(self.true, lambda row: row["stopped"])
        return figures

    def risk_coverage(self) -> dict[str, dict[str, list[float]]]:
        """Over fair and false-premise questions together, answering the most confident first."""
        rows = sorted(self.fair + self.false, key=lambda row: (-(row["confidence"] or 0), row["question"]))
        let_through = [row for row in rows if not row["stopped"]]
        return {"alone": _risk_curve(rows, len(rows)), "with_guard": _risk_curve(let_through, len(rows))}

    def sections(self) -> dict[str, dict[str, Figure]]:
        return {
            "answers": _measured(self.answers()),
            "look_alikes": _measured(self.look_alikes()),
            "false_premises": _measured(self.false_premises()),
            "existence": _measured(self.existence()),
            "with_guard": _measured(self.with_guard()),
        }


def differences(first: Scores, second: Scores) -> dict[str, Figure]:
    """The second model's share of right replies minus the first's, on the tests that both have a mark for."""
    figures = {}
    for section, name in _COMPARED_SECTIONS.items():
        marks = {row["test"]: row["score"] for row in first.select(section) if row["score"] is not None}
        shared = [row for row in second.select(section) if row["score"] is not None and row["test"] in marks]
        gains = [row["score"] - marks[row["test"]] for row in shared]
        figures[name] = mean(gains, [row["image"] for row in shared], signed=True)
    return _measured(figures)
