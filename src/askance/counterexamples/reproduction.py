"""`reproduce counterexamples`: every row of Grand et al.'s tables, from raw files."""

from collections.abc import Callable
from dataclasses import asdict
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np

from askance.counterexamples import published
from askance.counterexamples.evaluation import all_scores, in_parts, recalls
from askance.counterexamples.mutan import Mutan
from askance.counterexamples.report import Results, report
from askance.counterexamples.stored import load_scorer, save_scorer
from askance.counterexamples.study import CONDITIONS, Condition, Study
from askance.counterexamples.vqa_sides import MutanSide
from askance.errors import AskanceError
from askance.guard.guard import Guard
from askance.inputs.files import write_json
from askance.inputs.progress import say
from askance.learning.document import Document
from askance.learning.metrics import flat
from askance.library import scorers
from askance.library.cases import Scorer
from askance.library.default_scorer import DefaultScorer
from askance.models.answerers import Model, load_answerer
from askance.runtime.steps import Steps

WEIGHTS = [round(0.1 * step, 1) for step in range(10)] + [0.95, 0.99, 1.0]
# A hub answerer is asked 24 times for each example.
ANSWERER_EXAMPLES = 2000


class CounterexampleReproduction:
    def __init__(self, study: Study, output: Path, answerer: str) -> None:
        self.study, self.output, self.answerer = study, output, answerer
        self.steps = Steps(output, study.data.fingerprint(), study.encoder, asdict(study.sizes), study.limit)

    @cached_property
    def _mutan(self) -> Path:
        return self.steps.file("mutan", lambda path: self.study.trained_mutan(path.with_suffix(".state")).save(path))

    @cached_property
    def _model(self) -> Model:
        return load_answerer(self.answerer)

    def _measure(self, name: str, make: Callable[[], Scorer], limit: int | None = None) -> dict[str, Any]:
        """Figures for each test set, with each example's first pick under `picks`."""

        def job() -> dict[str, Any]:
            scorer, measured = make(), {}
            for dataset, examples in self.study.tests.items():
                scores = all_scores(scorer, examples.cases[:limit])
                figures = recalls(scores, examples[:limit], self.study.answers)
                measured[dataset] = {"figures": figures, "picks": scores.argmax(1)[:200].tolist()}
            return measured

        return self.steps.run(name, job)

    def _trained(self, name: str, train: Callable[[Path], Any]) -> dict[str, Any]:
        def make(path: Path) -> None:
            save_scorer(train(path.with_suffix(".state")), path)

        return self._measure(name, lambda: load_scorer(self.steps.file(name, make)))

    def _neuralcx(
        self,
        vqa: Condition = "pretrained",
        ablated: tuple[str, ...] = (),
        layers: int = 2,
        hidden: int = 0,
        seed: int = 0,
    ) -> dict[str, Any]:
        study, hidden = self.study, hidden or self.study.sizes.hidden
        return self._trained(
            f"neuralcx {vqa} {layers}x{hidden} seed {seed}" + "".join(f" no {group}" for group in ablated),
            lambda state: study.neuralcx(study.vqa_side(vqa, self._mutan, seed), ablated, layers, hidden, seed, state),
        )

    def _distributions(self, vqa: str) -> scorers.Distributions:
        if vqa == self.answerer:
            return scorers.AnswererDistributions(self._model, self.study.answers)
        return MutanSide(Mutan.load(self._mutan) if vqa == "pretrained" else self.study.new_mutan())

    def _untrained(self, model: str, vqa: str) -> dict[str, Any]:
        limit = ANSWERER_EXAMPLES if vqa == self.answerer else None
        weight = float(model == "embedding")
        return self._measure(f"{model} {vqa}", lambda: scorers.Embedding(self._distributions(vqa), weight), limit)

    def _sweep(self, vqa: str) -> dict[str, list[float]]:
        scorer, curves = scorers.Embedding(self._distributions(vqa)), {}
        for dataset, all_examples in self.study.tests.items():
            examples = all_examples[: ANSWERER_EXAMPLES if vqa == self.answerer else None]
            terms = in_parts(lambda cases: np.stack(scorer.terms(cases), 2), examples.cases, "Scoring", 32)
            blends = (scorer.blend(terms[..., 0], terms[..., 1], weight) for weight in WEIGHTS)
            curves[dataset] = [recalls(scores, examples)["recall@5"].value for scores in blends]
        return curves

    def _results(self) -> Results:
        study, baselines = self.study, ("hard-negative", "embedding")
        table: dict[tuple[str, str | None], Any] = {("random", None): self._measure("random", scorers.Random)}
        table |= {(m, vqa): self._untrained(m, vqa) for m in baselines for vqa in ("untrained", "pretrained")}
        table["distance", None] = self._measure("distance", scorers.Distance)
        table["two-headed", "trainable"] = self._trained("two-headed", study.two_headed)
        table |= {("neuralcx", vqa): self._neuralcx(vqa) for vqa in CONDITIONS}
        ablations = {groups: self._neuralcx(ablated=groups) for groups in published.ABLATIONS}
        widths = [study.sizes.hidden * factor // 2 for factor in (1, 2, 4)]
        shapes = {
            (layers, hidden): self._neuralcx(layers=layers, hidden=hidden) for layers in (1, 2, 3) for hidden in widths
        }
        seeds = [
            [self._neuralcx(ablated=groups, seed=seed) for groups in ((), ("Z",))] for seed in range(study.sizes.seeds)
        ]
        table["askance", None] = self._measure(
            f"askance {self.answerer}", lambda: DefaultScorer(Guard(), self._model, study.answers), ANSWERER_EXAMPLES
        )
        with_answerer = {model: self._untrained(model, self.answerer) for model in baselines}
        curves = {
            vqa: self.steps.run(f"sweep {vqa}", partial(self._sweep, vqa)) for vqa in ("pretrained", self.answerer)
        }
        return Results(table, ablations, shapes, seeds, with_answerer, WEIGHTS, curves, self.answerer)

    def run(self) -> tuple[Results, Document]:
        """Writes results.json and details.json, and gives the results with their report."""
        for step, counts in self.study.human[1].items():
            say(f"{step}: " + ", ".join(f"{counts[split]:,} {split}" for split in ("train", "val", "test")))
        if not self.study.tests:
            raise AskanceError(
                f"{self.study.data.root} gives no test examples. It needs VQA questions and their photos."
            )
        results = self._results()

        def rows(measured: dict[str, Any], **fields: Any) -> list[dict[str, Any]]:
            return [
                {"model": "neuralcx", "dataset": dataset, "vqa": "pretrained", "ablated": [], **fields}
                | {"examples": one["figures"]["recall@1"].count, **flat(one["figures"])}
                for dataset, one in measured.items()
            ]

        main = [row for (model, vqa), one in results.table.items() for row in rows(one, model=model, vqa=vqa)]
        main += [row for groups, one in results.ablations.items() if groups for row in rows(one, ablated=list(groups))]
        details = [row for (n, width), one in results.shapes.items() for row in rows(one, layers=n, hidden=width)]
        for seed, (whole, without) in enumerate(results.seeds):
            details += rows(whole, seed=seed) + rows(without, seed=seed, ablated=["Z"])
        details += [r for m, one in results.with_answerer.items() for r in rows(one, model=m, answerer=self.answerer)]
        write_json(self.output / "results.json", main)
        write_json(self.output / "details.json", details)
        return results, report(self.study, results)
