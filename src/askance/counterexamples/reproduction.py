"""`reproduce counterexamples`: every row of Grand et al.'s tables, from raw files."""

from collections.abc import Callable
from dataclasses import asdict
from functools import cached_property, partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from askance.counterexamples import published
from askance.counterexamples.evaluation import all_scores, recalls, score_in_batches
from askance.counterexamples.mutan import Mutan
from askance.counterexamples.neuralcx import NeuralCx
from askance.counterexamples.report import Measured, Results, report
from askance.counterexamples.stored import load_scorer, save_scorer
from askance.counterexamples.study import CONDITIONS, Condition, Study
from askance.counterexamples.two_headed import TwoHeaded
from askance.counterexamples.vqa_sides import MutanSide
from askance.errors import AskanceError
from askance.guard.guard import Guard
from askance.inputs.files import write_json
from askance.inputs.folder import SPLITS
from askance.inputs.progress import say
from askance.learning.document import Document
from askance.learning.metrics import flat
from askance.library import scorers
from askance.library.cases import Cases, Scorer
from askance.library.default_scorer import DefaultScorer
from askance.models.answerers import Model, load_answerer
from askance.runtime.steps import Steps

BASELINE_WEIGHTS = {"hard-negative": 0.0, "embedding": 1.0}  # λ: both are the embedding model
SWEPT_WEIGHTS = [0.0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99, 1.0]
SWEPT_LAYERS = (1, 2, 3)  # as published
ANSWERER_EXAMPLES = 2000  # a hub answerer is asked 24 times for each example
PICKS_KEPT = 200  # the report finds its hits and misses among these


def _rows(measured: Measured, **fields: Any) -> list[dict[str, Any]]:
    """One for each test set. `fields` say how the scorer differs from NeuralCX as published."""
    rows = []
    for dataset, result in measured.items():
        figures = result["figures"]
        row = {"model": "neuralcx", "dataset": dataset, "vqa": "pretrained", "ablated": []} | fields
        rows.append(row | {"examples": figures["recall@1"].count} | flat(figures))
    return rows


def _result_rows(results: Results) -> list[dict[str, Any]]:
    rows = []
    for (model, vqa), measured in results.table.items():
        rows += _rows(measured, model=model, vqa=vqa)
    for groups, measured in results.ablations.items():
        if groups:  # the table has the row with none
            rows += _rows(measured, ablated=list(groups))
    return rows


def _detail_rows(results: Results) -> list[dict[str, Any]]:
    rows = []
    for (layers, hidden), measured in results.shapes.items():
        rows += _rows(measured, layers=layers, hidden=hidden)
    for seed, (with_z, without_z) in enumerate(results.seeds):
        rows += _rows(with_z, seed=seed)
        rows += _rows(without_z, seed=seed, ablated=["Z"])
    for model, measured in results.with_answerer.items():
        rows += _rows(measured, model=model, answerer=results.answerer)
    return rows


class CounterexampleReproduction:
    def __init__(self, study: Study, output: Path, answerer: str) -> None:
        self.study = study
        self.output = output
        self.answerer = answerer
        self.steps = Steps(output, study.data.fingerprint(), study.encoder, asdict(study.sizes), study.limit)

    @cached_property
    def _mutan_checkpoint(self) -> Path:
        def write(path: Path) -> None:
            self.study.trained_mutan(path.with_suffix(".state")).save(path)

        return self.steps.file("mutan", write)

    @cached_property
    def _answerer_model(self) -> Model:
        return load_answerer(self.answerer)

    def _measure(self, name: str, make_scorer: Callable[[], Scorer], limit: int | None = None) -> Measured:
        def job() -> Measured:
            scorer = make_scorer()
            measured = {}
            for dataset, all_examples in self.study.tests.items():
                examples = all_examples[:limit]
                scores = all_scores(scorer, examples.cases)
                figures = recalls(scores, examples, self.study.answers)
                measured[dataset] = {"figures": figures, "picks": scores.argmax(1)[:PICKS_KEPT].tolist()}
            return measured

        return self.steps.run(name, job)

    def _train_and_measure(self, name: str, train: Callable[[Path], NeuralCx | TwoHeaded]) -> Measured:
        def write(path: Path) -> None:
            save_scorer(train(path.with_suffix(".state")), path)

        return self._measure(name, lambda: load_scorer(self.steps.file(name, write)))

    def _neuralcx(
        self,
        vqa: Condition = "pretrained",
        ablated: tuple[str, ...] = (),
        layers: int = 2,
        hidden: int | None = None,
        seed: int = 0,
    ) -> Measured:
        hidden = hidden or self.study.sizes.hidden

        def train(state: Path) -> NeuralCx:
            side = self.study.vqa_side(vqa, self._mutan_checkpoint, seed)
            return self.study.neuralcx(side, ablated=ablated, layers=layers, hidden=hidden, seed=seed, state=state)

        ablations = "".join(f" no {group}" for group in ablated)
        return self._train_and_measure(f"neuralcx {vqa} {layers}x{hidden} seed {seed}{ablations}", train)

    def _distributions(self, vqa: str) -> scorers.Distributions:
        """`vqa` is the answerer's name, or MUTAN's condition: pretrained or untrained."""
        if vqa == self.answerer:
            return scorers.AnswererDistributions(self._answerer_model, self.study.answers)
        if vqa == "pretrained":
            return MutanSide(Mutan.load(self._mutan_checkpoint))
        return MutanSide(self.study.new_mutan())

    def _limit(self, vqa: str) -> int | None:
        return ANSWERER_EXAMPLES if vqa == self.answerer else None

    def _baseline(self, model: str, vqa: str) -> Measured:
        def make_scorer() -> Scorer:
            return scorers.Embedding(self._distributions(vqa), BASELINE_WEIGHTS[model])

        return self._measure(f"{model} {vqa}", make_scorer, self._limit(vqa))

    def _default_scorer(self) -> Measured:
        def make_scorer() -> Scorer:
            return DefaultScorer(Guard(light=True), self._answerer_model, self.study.answers)

        return self._measure(f"askance {self.answerer}", make_scorer, ANSWERER_EXAMPLES)

    def _sweep_weights(self, vqa: str) -> dict[str, list[float]]:
        """By test set, the embedding model's recall@5 at each λ."""
        scorer = scorers.Embedding(self._distributions(vqa))

        def stacked_terms(cases: Cases) -> np.ndarray:
            return np.stack(scorer.terms(cases), axis=-1)

        curves = {}
        for dataset, all_examples in self.study.tests.items():
            examples = all_examples[: self._limit(vqa)]
            terms = score_in_batches(stacked_terms, examples.cases)
            blends = (scorer.blend(terms[..., 0], terms[..., 1], weight) for weight in SWEPT_WEIGHTS)
            curves[dataset] = [recalls(scores, examples)["recall@5"].value for scores in blends]
        return curves

    def _sweep_shapes(self) -> dict[tuple[int, int], Measured]:
        usual = self.study.sizes.hidden
        shapes = product(SWEPT_LAYERS, (usual // 2, usual, usual * 2))
        return {(layers, hidden): self._neuralcx(layers=layers, hidden=hidden) for layers, hidden in shapes}

    def _published_scorers(self) -> dict[tuple[str, str | None], Measured]:
        table: dict[tuple[str, str | None], Measured] = {}
        table["random", None] = self._measure("random", scorers.Random)
        for model, vqa in product(BASELINE_WEIGHTS, ("untrained", "pretrained")):
            table[model, vqa] = self._baseline(model, vqa)
        table["distance", None] = self._measure("distance", scorers.Distance)
        table["two-headed", "trainable"] = self._train_and_measure("two-headed", self.study.two_headed)
        for condition in CONDITIONS:
            table["neuralcx", condition] = self._neuralcx(condition)
        return table

    def _results(self) -> Results:
        table = self._published_scorers()
        ablations = {groups: self._neuralcx(ablated=groups) for groups in published.ABLATIONS}
        shapes = self._sweep_shapes()
        seeds = [
            (self._neuralcx(seed=seed), self._neuralcx(ablated=("Z",), seed=seed))
            for seed in range(self.study.sizes.seeds)
        ]
        table["askance", None] = self._default_scorer()
        with_answerer = {model: self._baseline(model, self.answerer) for model in BASELINE_WEIGHTS}
        curves = {}
        for vqa in ("pretrained", self.answerer):
            curves[vqa] = self.steps.run(f"sweep {vqa}", partial(self._sweep_weights, vqa))
        return Results(
            table=table,
            ablations=ablations,
            shapes=shapes,
            seeds=seeds,
            with_answerer=with_answerer,
            weights=SWEPT_WEIGHTS,
            curves=curves,
            answerer=self.answerer,
        )

    def run(self) -> tuple[Results, Document]:
        """Writes results.json and details.json, and gives the results with their report."""
        for name, counts in self.study.human.filter_counts.items():
            say(f"{name}: " + ", ".join(f"{counts[split]:,} {split}" for split in SPLITS))
        if not self.study.tests:
            raise AskanceError(
                f"{self.study.data.root} gives no test examples. It needs VQA questions and their photos."
            )
        results = self._results()
        write_json(self.output / "results.json", _result_rows(results))
        write_json(self.output / "details.json", _detail_rows(results))
        return results, report(self.study, results)
