"""The HTML report of `reproduce counterexamples`."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import stats

from askance.counterexamples import published
from askance.counterexamples.study import Study
from askance.learning.document import Document, Strip
from askance.library.cases import NEIGHBOURS
from askance.models.blip import BLIP_CAVEAT

Measured = dict[str, Any]  # by test set: its figures and first picks


@dataclass(frozen=True)
class Results:
    table: dict[tuple[str, str | None], Measured]
    ablations: dict[tuple[str, ...], Measured]
    shapes: dict[tuple[int, int], Measured]
    seeds: list[list[Measured]]  # with Z, and without
    with_answerer: dict[str, Measured]
    weights: list[float]
    curves: dict[str, dict[str, list[float]]]
    answerer: str


def _cells(measured: Measured, dataset: str, *names: str) -> list[Any]:
    return [measured[dataset]["figures"].get(f"recall@{name}") for name in names]


def _set_up(page: Document, study: Study) -> None:
    sizes, tests = study.sizes, " and ".join(f"{len(examples):,} {name}" for name, examples in study.tests.items())
    page.text(
        f"Sizes: {'published' if study.published else 'small, to fit this data and a small machine'}. NeuralCX has 2 "
        f"layers of {sizes.hidden}; MUTAN has rank {sizes.rank}, width {sizes.fusion_width} and {len(study.answers)} "
        f"answers. Photos are encoded with {study.encoder}, and the neighbours are {study.neighbours[1]}.",
        f"Scorers train on {len(study.train):,} examples and are tested on {tests} examples. Mined test examples have "
        f"open answers. {study.data.skipped.get('VQA', 0):,} questions were skipped because their photos are not here. "
        "Small print gives 95% intervals, resampling whole pairs. docs/counterexamples.md lists each substitution.",
    )
    splits = ("train", "val", "test")
    page.table(
        ["VQA-CX filter", *splits], ([step, *(f"{n[s]:,}" for s in splits)] for step, n in study.human[1].items())
    )


def _main_table(page: Document, results: Results, dataset: str) -> None:
    page.heading(f"Scorers on {dataset} examples")
    rows = [(*key, measured) for key, measured in results.table.items()]
    rows += [(model, results.answerer, measured) for model, measured in results.with_answerer.items()]
    shown = ("1", "5", "5_over_distance", "5_answers_differ", "5_unknown_answer")
    header = ["Scorer", "VQA", "R@1", "R@5", "R@5 over distance", "R@5, answers differ", "R@5, unknown answer"]
    width = 2 * (dataset == "human")
    page.table(
        header + ["Published R@1", "Published R@5"][:width],
        (
            [m, vqa, *_cells(one, dataset, *shown), *published.COUNTEREXAMPLES.get((m, vqa), (None, None))[:width]]
            for m, vqa, one in rows
        ),
    )


def z_verdict(results: Results, dataset: str) -> str:
    gains = np.array([np.subtract(*(_cells(one, dataset, "5")[0].value for one in pair)) for pair in results.seeds])
    spread = stats.t.ppf(0.975, len(gains) - 1) * gains.std(ddof=1) / len(gains) ** 0.5
    sampling = _cells(results.seeds[0][0], dataset, "5_over_distance")[0]
    # Seeds share one test set, so agreement between them is not enough: the gain must clear its noise as well.
    noise = (sampling.high - sampling.low) / 2
    verdict = "Z helps" if gains.mean() > 0 else "Z hurts"
    return (
        f"On {dataset} examples, Z changes recall@5 by {gains.mean():+.1f} ± {spread:.1f} points over {len(gains)} "
        f"seeds, and the test set resolves differences of about {noise:.1f}. "
        f"{verdict if abs(gains.mean()) > max(spread, noise) else 'This data is too small to tell whether Z helps'}."
    )


def _gallery(study: Study, results: Results, hits: bool) -> list[Strip]:
    strips: list[Strip] = []
    for dataset, examples in study.tests.items():
        picks, cases = np.array(results.table["askance", None][dataset]["picks"]), examples.cases
        for n in np.flatnonzero((picks == examples.targets[: len(picks)]) == hits)[:2]:
            own, target, pick = (
                cases.gallery.photos[cases.rows[n, place]] for place in (0, examples.targets[n] + 1, picks[n] + 1)
            )
            cards = [(own, f"Original: {cases.answers[n]}"), (target, f"Target: {examples.other_answers[n]}")]
            strips.append((cases.questions[n], cards if hits else [*cards, (pick, "Picked instead")]))
    return strips


def report(study: Study, results: Results) -> Document:
    page, datasets = Document("VQA counterexamples, reproduced"), list(study.tests)
    _set_up(page, study)
    for dataset in datasets:
        _main_table(page, results, dataset)
    page.text(f"The askance row asks {results.answerer}.", BLIP_CAVEAT * ("blip" in results.answerer))
    columns = [f"R@{k}, {dataset}" for dataset in datasets for k in (1, 5)]

    def both(measured: Measured) -> list[Any]:
        return [cell for dataset in datasets for cell in _cells(measured, dataset, "1", "5")]

    page.heading("Ablations of NeuralCX")
    page.table(
        ["Replaced by noise", *columns, "Published R@1", "Published R@5", ""],
        (
            [", ".join(groups) or "nothing", *both(one), *published.ABLATIONS[groups]]
            for groups, one in results.ablations.items()
        ),
    )
    page.heading("Does Z help?")
    page.text(*(z_verdict(results, dataset) for dataset in datasets))
    page.heading("Depth and width")
    page.table(["Layers", "Width", *columns], ([*shape, *both(one)] for shape, one in results.shapes.items()))
    page.heading("Plots")
    with page.plot("The embedding model", "λ", "recall@5 (%)") as axes:
        for vqa, curves in results.curves.items():
            for dataset, curve in curves.items():
                axes.plot(results.weights, curve, marker=".", label=f"{vqa.replace('pretrained', 'MUTAN')}, {dataset}")
    with page.plot("Where the target is", "rank among the neighbours", "share of examples (%)") as axes:
        shares = [np.full(len(examples), 100 / len(examples)) for examples in study.tests.values()]
        axes.hist(
            [e.targets + 1 for e in study.tests.values()],
            np.arange(0.5, NEIGHBOURS + 1),
            weights=shares,
            label=datasets,
        )
    for title, hits in (("Hits", True), ("Misses", False)):
        page.heading(f"{title} of the askance scorer")
        page.strips(_gallery(study, results, hits))
    return page
