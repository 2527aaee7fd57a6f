"""`reproduce relevance`: the tables of Prabhakar et al., Mahendru et al. and Ray et al., from raw files."""

from collections.abc import Callable
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from askance.counterexamples.study import Study
from askance.errors import AskanceError
from askance.guard.guard import Guard
from askance.inputs.files import write_json
from askance.learning.document import Document
from askance.learning.metrics import balanced_accuracy, flat, mean
from askance.relevance.classifiers import shortcuts
from askance.relevance.classifiers.base import ClassifierSettings
from askance.relevance.classifiers.rows import Rows
from askance.relevance.classifiers.similarity import FORMS
from askance.relevance.classifiers.stored import load_classifier, train_classifier
from askance.relevance.evaluation import check_rows, weakest
from askance.relevance.report import report
from askance.relevance.study import DATASETS, FOLDS, RelevanceStudy
from askance.relevance.visual_study import compare_visual_classifiers
from askance.runtime.steps import Steps

SHORTCUTS = ("majority", "question-only", "image-only")
SEEING = ("logistic", "xgboost", "mlp", "relnet1", "relnet2", "relnet3", "relnet4", "vqa-bin")
RAYS = ("entropy", "vqa-mlp", *(f"{name}{form}" for name in ("qc-sim", "qq-sim") for form in ("", "-mean", "-counts")))
MAHENDRUS = ("qpc-sim", "pc-sim", "qc-sim-wide")
VARIANTS = ("-grams", "-mean", "-counts", "-wide", "vqa-mlp")  # of the rows that results.json has
GUARD_ROWS = 5000


def figures(said: np.ndarray, rows: Rows) -> dict[str, Any]:
    found = {"accuracy": mean(said == rows.labels, rows.photos)}
    found["balanced_accuracy"] = balanced_accuracy(said, rows.labels, rows.photos)
    return {name: figure for name, figure in found.items() if figure}


def _shortcut(name: str, encoder: str, train: Rows, test: Rows) -> np.ndarray:
    if name == "majority":
        return np.full(len(test), train.labels.mean() >= 0.5)
    return (
        shortcuts.question_only(train, test) if name == "question-only" else shortcuts.image_only(train, test, encoder)
    ) > 0


class RelevanceReproduction:
    def __init__(self, study: RelevanceStudy, output: Path) -> None:
        self.study, self.settings, self.output = study, study.settings, output
        given = {kind: sorted(texts.items()) for kind, texts in study.descriptions.items()}
        self.steps = Steps(output, study.data.fingerprint(), asdict(self.settings), given)
        self.tests = {name: rows for name in DATASETS if len(rows := study.dataset(name)["test"])}

    def _step_name(self, name: str) -> str:
        return f"{name} {self.study.caption_limit or 'all'}" if name in FORMS else name

    def _trained(
        self, name: str, settings: ClassifierSettings, train: Rows, validation: Rows
    ) -> Callable[[Rows], np.ndarray]:
        def make(path: Path) -> None:
            rows, check = self.study.prepared(name, train, "train"), self.study.prepared(name, validation, "val")
            train_classifier(name, settings, rows, [check], path.with_suffix(".state")).save(path)

        model = load_classifier(self.steps.file(self._step_name(name), make))
        return lambda rows: model.predict(rows) >= 0.5

    def _second_order(self, name: str) -> dict[str, Any]:
        """Cross-validated by photo; a fifth of each fold's training photos validates."""
        rows = self.study.attributes
        said = np.zeros(len(rows), bool)
        for others, own in shortcuts.folds(rows, rows.photos, FOLDS):
            if name in SHORTCUTS:
                said[own] = _shortcut(name, self.settings.encoder, others, rows[own])
                continue
            train, held = shortcuts.folds(others, others.photos, 5)[0]
            said[own] = train_classifier(name, self.settings, train, [others[held]]).predict(rows[own]) >= 0.5
        return figures(said, rows)

    def _seeing(self, name: str) -> dict[str, Any]:
        mined, vtfq = self.study.first_order, self.study.vtfq
        predict: Callable[[Rows], np.ndarray] = partial(_shortcut, name, self.settings.encoder, mined["train"])
        if name not in SHORTCUTS:
            predict = self._trained(name, self.settings, mined["train"], mined["val"])
        results = {dataset: figures(predict(rows), rows) for dataset, rows in self.tests.items()}
        if name in SHORTCUTS and len(vtfq["train"]) and "vtfq" in results:  # a shortcut belongs to its own data set
            results["vtfq"] = figures(_shortcut(name, self.settings.encoder, vtfq["train"], vtfq["test"]), vtfq["test"])
        return results | ({"second-order": self._second_order(name)} if len(self.study.attributes) else {})

    def _mahendru(self, name: str) -> dict[str, Any]:
        mined, test = self.study.first_order, self.study.prepared(name, self.tests["qrpe"], "test")
        return {"qrpe": figures(self._trained(name, self.settings, mined["train"], mined["val"])(test), test)}

    def _mutan(self, path: Path) -> None:
        study, settings = self.study, self.settings
        vqa = Study(study.data, study.corpus, settings.encoder, settings.published, settings.epochs)
        vqa.trained_mutan(path.with_suffix(".state")).save(path)

    def _ray(self, name: str) -> dict[str, Any]:
        """Trained on VTFQ itself. Its validation photos are few, so a fifth of its training photos validates."""
        vtfq, settings = self.study.vtfq, self.settings
        if name in ("entropy", "vqa-mlp"):
            settings = replace(settings, answerer=str(self.steps.file("mutan", self._mutan).absolute()))
        train, held = shortcuts.folds(vtfq["train"], vtfq["train"].photos, 5)[0]
        test = self.study.prepared(name, vtfq["test"], "test")
        return {"vtfq": figures(self._trained(name, settings, train, vtfq["train"][held])(test), test)}

    def _guard(self) -> dict[str, Any]:
        """Only on test photos, since the guard was trained on the others' labels."""
        guard, results = Guard(), {}
        for dataset, test in self.tests.items():
            rows = test.sample(GUARD_ROWS)
            checks = check_rows(guard, rows)
            scores = [check.relevance or 0 if dataset == "vtfq" else weakest(check) for check in checks]
            results[dataset] = figures(np.array(scores) >= 0.5, rows)
        return results

    def _results(self) -> dict[str, dict[str, Any]]:
        jobs: dict[str, Callable[[], Any]] = {name: partial(self._seeing, name) for name in (*SHORTCUTS, *SEEING)}
        jobs["guard"] = self._guard
        if len(self.study.vtfq["train"]) and "vtfq" in self.tests:
            jobs |= {name: partial(self._ray, name) for name in RAYS}
        if "qrpe" in self.tests:
            jobs |= {name: partial(self._mahendru, name) for name in MAHENDRUS}
        return {name: self.steps.run(self._step_name(name), job) for name, job in jobs.items()}

    def run(self) -> tuple[list[dict[str, Any]], Document]:
        """Writes results.json and details.json, and gives the rows of the first with their report."""
        if not len(self.study.first_order["train"]):
            raise AskanceError(
                f"{self.study.data.root} gives no training rows. It needs VQA questions and COCO's labels."
            )
        settings = self.settings
        visual = self.steps.run(
            "visual", lambda: compare_visual_classifiers(self.study.data, settings.published, settings.epochs)
        )
        results = self._results()
        # The published choice of n-gram length stands for pos-logistic; the report shows all three.
        named = {name.removesuffix(", 2-grams"): {"visual": one} for name, one in visual.items()}
        rows = [
            {"model": model, "dataset": dataset, "rows": one["accuracy"].count, **flat(one)}
            for model, by_dataset in (*named.items(), *results.items())
            for dataset, one in by_dataset.items()
            if "balanced_accuracy" in one
        ]
        variants = [row for row in rows if row["model"].endswith(VARIANTS) or row["model"] == "pc-sim"]
        write_json(self.output / "results.json", [row for row in rows if row not in variants])
        write_json(self.output / "details.json", variants)
        return [row for row in rows if row not in variants], report(self.study, visual, results)
