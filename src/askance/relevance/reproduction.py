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
from askance.relevance.classifiers.similarity import DESIGNS
from askance.relevance.classifiers.stored import load_classifier, train_classifier
from askance.relevance.evaluation import check_rows, weakest
from askance.relevance.report import Figures, report
from askance.relevance.study import ATTRIBUTE_FOLDS, DATASETS, RelevanceStudy
from askance.relevance.visual_study import compare_visual_classifiers
from askance.runtime.steps import Steps

SHORTCUTS = ("majority", "question-only", "image-only")
FEATURE_MODELS = ("logistic", "xgboost", "mlp", "relnet1", "relnet2", "relnet3", "relnet4", "vqa-bin")
ANSWER_MODELS = ("entropy", "vqa-mlp")  # they read a VQA model's answer distribution
# Ray et al.'s baselines, and Mahendru et al.'s.
VTFQ_MODELS = (*ANSWER_MODELS, "qc-sim", "qc-sim-mean", "qc-sim-counts", "qq-sim", "qq-sim-mean", "qq-sim-counts")
QRPE_MODELS = ("qpc-sim", "pc-sim", "qc-sim-wide")
GUARD_ROWS = 5000  # of each test set, at most
VALIDATE_ONE_IN = 5  # photos


def figures(said: np.ndarray, rows: Rows) -> dict[str, Any]:
    found = {
        "accuracy": mean(said == rows.labels, rows.photos),
        "balanced_accuracy": balanced_accuracy(said, rows.labels, rows.photos),
    }
    return {name: figure for name, figure in found.items() if figure}


def _shortcut(name: str, encoder: str, train: Rows, test: Rows) -> np.ndarray:
    if name == "majority":
        return np.full(len(test), train.labels.mean() >= 0.5)
    if name == "question-only":
        return shortcuts.question_only(train, test) > 0
    return shortcuts.image_only(train, test, encoder) > 0


def _train_and_validation(rows: Rows) -> tuple[Rows, Rows]:
    train, held_out = shortcuts.folds(rows, rows.photos, VALIDATE_ONE_IN)[0]
    return train, rows[held_out]


def _is_variant(model: str) -> bool:
    """Whether its rows go to details.json instead of results.json."""
    return model in ("vqa-mlp", "pc-sim") or model.endswith(("-grams", "-mean", "-counts", "-wide"))


def _result_rows(visual: Figures, results: dict[str, Figures]) -> list[dict[str, Any]]:
    # The published choice of n-gram length stands for pos-logistic; the report shows all three.
    visual_results = {name.removesuffix(", 2-grams"): {"visual": found} for name, found in visual.items()}
    rows = []
    for model, by_dataset in (*visual_results.items(), *results.items()):
        for dataset, found in by_dataset.items():
            if "balanced_accuracy" in found:
                rows.append({"model": model, "dataset": dataset, "rows": found["accuracy"].count, **flat(found)})
    return rows


class RelevanceReproduction:
    def __init__(self, study: RelevanceStudy, output: Path) -> None:
        self.study = study
        self.settings = study.settings
        self.output = output
        given = {kind: sorted(texts.items()) for kind, texts in study.descriptions.items()}
        self.steps = Steps(output, study.data.fingerprint(), asdict(self.settings), given)
        tests = {name: study.dataset(name)["test"] for name in DATASETS}
        self.tests = {name: rows for name, rows in tests.items() if len(rows)}

    def _step_name(self, name: str) -> str:
        return f"{name} {self.study.caption_limit or 'all'}" if name in DESIGNS else name

    def _can_train_on_vtfq(self) -> bool:
        return "vtfq" in self.tests and len(self.study.vtfq["train"]) > 0

    def _predictor(
        self, name: str, settings: ClassifierSettings, train: Rows, validation: Rows
    ) -> Callable[[Rows], np.ndarray]:
        def make(path: Path) -> None:
            train_rows = self.study.prepared(name, train, "train")
            validation_rows = self.study.prepared(name, validation, "val")
            train_classifier(name, settings, train_rows, [validation_rows], path.with_suffix(".state")).save(path)

        model = load_classifier(self.steps.file(self._step_name(name), make))
        return lambda rows: model.predict(rows) >= 0.5

    def _on_attributes(self, name: str) -> dict[str, Any]:
        """Cross-validated by photo."""
        rows = self.study.attributes
        predicted = np.zeros(len(rows), bool)
        for others, held_out in shortcuts.folds(rows, rows.photos, ATTRIBUTE_FOLDS):
            if name in SHORTCUTS:
                predicted[held_out] = _shortcut(name, self.settings.encoder, others, rows[held_out])
            else:
                train, validation = _train_and_validation(others)
                model = train_classifier(name, self.settings, train, [validation])
                predicted[held_out] = model.predict(rows[held_out]) >= 0.5
        return figures(predicted, rows)

    def _on_every_dataset(self, name: str) -> Figures:
        mined = self.study.first_order
        predict: Callable[[Rows], np.ndarray]
        if name in SHORTCUTS:
            predict = partial(_shortcut, name, self.settings.encoder, mined["train"])
        else:
            predict = self._predictor(name, self.settings, mined["train"], mined["val"])
        results = {dataset: figures(predict(rows), rows) for dataset, rows in self.tests.items()}
        if name in SHORTCUTS and self._can_train_on_vtfq():  # a shortcut belongs to its own data set
            vtfq = self.study.vtfq
            results["vtfq"] = figures(_shortcut(name, self.settings.encoder, vtfq["train"], vtfq["test"]), vtfq["test"])
        if len(self.study.attributes):
            results["second-order"] = self._on_attributes(name)
        return results

    def _on_qrpe(self, name: str) -> Figures:
        mined = self.study.first_order
        test = self.study.prepared(name, self.tests["qrpe"], "test")
        predict = self._predictor(name, self.settings, mined["train"], mined["val"])
        return {"qrpe": figures(predict(test), test)}

    def _train_mutan(self, path: Path) -> None:
        settings = self.settings
        vqa = Study(self.study.data, self.study.corpus, settings.encoder, settings.published, settings.epochs)
        vqa.trained_mutan(path.with_suffix(".state")).save(path)

    def _on_vtfq(self, name: str) -> Figures:
        """Trained on VTFQ itself. Its validation photos are few, so some of its training photos validate."""
        settings = self.settings
        if name in ANSWER_MODELS:
            mutan = self.steps.file("mutan", self._train_mutan)
            settings = replace(settings, answerer=str(mutan.absolute()))
        train, validation = _train_and_validation(self.study.vtfq["train"])
        test = self.study.prepared(name, self.tests["vtfq"], "test")
        predict = self._predictor(name, settings, train, validation)
        return {"vtfq": figures(predict(test), test)}

    def _guard(self) -> Figures:
        """Only on test photos, since the guard was trained on the others' labels."""
        guard = Guard(light=True)
        results = {}
        for dataset, test in self.tests.items():
            rows = test.sample(GUARD_ROWS)
            checks = check_rows(guard, rows)
            if dataset == "vtfq":
                scores = [check.relevance or 0 for check in checks]
            else:
                scores = [weakest(check) for check in checks]
            results[dataset] = figures(np.array(scores) >= 0.5, rows)
        return results

    def _results(self) -> dict[str, Figures]:
        jobs: dict[str, Callable[[], Figures]] = {
            name: partial(self._on_every_dataset, name) for name in (*SHORTCUTS, *FEATURE_MODELS)
        }
        jobs["guard"] = self._guard
        if self._can_train_on_vtfq():
            jobs |= {name: partial(self._on_vtfq, name) for name in VTFQ_MODELS}
        if "qrpe" in self.tests:
            jobs |= {name: partial(self._on_qrpe, name) for name in QRPE_MODELS}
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
        rows = _result_rows(visual, results)
        main_rows = [row for row in rows if not _is_variant(row["model"])]
        write_json(self.output / "results.json", main_rows)
        write_json(self.output / "details.json", [row for row in rows if _is_variant(row["model"])])
        return main_rows, report(self.study, visual, results)
