"""The HTML report of `reproduce counterexamples`."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import stats

from askance.counterexamples import published
from askance.counterexamples.study import Study
from askance.inputs.folder import SPLITS
from askance.learning.document import Document, Strip
from askance.learning.metrics import Figure
from askance.library.cases import NEIGHBOURS
from askance.models.blip import BLIP_CAVEAT

Measured = dict[str, Any]  # by test set: its figures and first picks

STRIPS_A_TEST_SET = 2  # of hits, and as many of misses
_MAIN_COLUMNS = {
    "R@1": "recall@1",
    "R@5": "recall@5",
    "R@5 over distance": "recall@5_over_distance",
    "R@5, answers differ": "recall@5_answers_differ",
    "R@5, unknown answer": "recall@5_unknown_answer",
}
_PUBLISHED_COLUMNS = ["Published R@1", "Published R@5"]


@dataclass(frozen=True)
class Results:
    table: dict[tuple[str, str | None], Measured]  # by scorer and VQA condition
    ablations: dict[tuple[str, ...], Measured]
    shapes: dict[tuple[int, int], Measured]  # by layers and width
    seeds: list[tuple[Measured, Measured]]  # with Z, and without
    with_answerer: dict[str, Measured]  # by baseline
    weights: list[float]  # the embedding model's λ
    curves: dict[str, dict[str, list[float]]]  # by VQA model and test set: recall@5 at each λ
    answerer: str


def _figures(measured: Measured, dataset: str) -> dict[str, Figure]:
    return measured[dataset]["figures"]


def _recall_header(datasets: list[str]) -> list[str]:
    return [f"R@{k}, {dataset}" for dataset in datasets for k in (1, 5)]


def _recall_cells(measured: Measured, datasets: list[str]) -> list[Figure | None]:
    return [_figures(measured, dataset).get(f"recall@{k}") for dataset in datasets for k in (1, 5)]


def _set_up(page: Document, study: Study) -> None:
    sizes = study.sizes
    tests = " and ".join(f"{len(examples):,} {name}" for name, examples in study.tests.items())
    page.text(
        f"Sizes: {'published' if study.published else 'small, to fit this data and a small machine'}. NeuralCX has 2 "
        f"layers of {sizes.hidden}; MUTAN has rank {sizes.rank}, width {sizes.fusion_width} and {len(study.answers)} "
        f"answers. Photos are encoded with {study.encoder}, and the neighbours are {study.neighbours.source}.",
        f"Scorers train on {len(study.train):,} examples and are tested on {tests} examples. Mined test examples have "
        f"open answers. {study.data.skipped.get('VQA', 0):,} questions were skipped because their photos are not here. "
        "Small print gives 95% intervals, resampling whole pairs. docs/counterexamples.md lists each substitution.",
    )
    rows = []
    for name, counts in study.human.filter_counts.items():
        rows.append([name, *(f"{counts[split]:,}" for split in SPLITS)])
    page.table(["VQA-CX filter", *SPLITS], rows)


def _main_table(page: Document, results: Results, dataset: str) -> None:
    has_published = dataset == "human"
    header = ["Scorer", "VQA", *_MAIN_COLUMNS]
    if has_published:
        header += _PUBLISHED_COLUMNS
    scorers = list(results.table.items())
    scorers += [((model, results.answerer), measured) for model, measured in results.with_answerer.items()]
    rows = []
    for (model, vqa), measured in scorers:
        figures = _figures(measured, dataset)
        row: list[Any] = [model, vqa, *(figures.get(name) for name in _MAIN_COLUMNS.values())]
        if has_published:
            theirs = published.COUNTEREXAMPLES.get((model, vqa), published.Recalls())
            row += [theirs.at_1, theirs.at_5]
        rows.append(row)
    page.heading(f"Scorers on {dataset} examples")
    page.table(header, rows)


def _ablation_table(page: Document, results: Results, datasets: list[str]) -> None:
    rows = []
    for groups, measured in results.ablations.items():
        name = ", ".join(groups) or "nothing"
        theirs = published.ABLATIONS[groups]
        rows.append([name, *_recall_cells(measured, datasets), theirs.at_1, theirs.at_5, theirs.remark])
    page.heading("Ablations of NeuralCX")
    page.table(["Replaced by noise", *_recall_header(datasets), *_PUBLISHED_COLUMNS, ""], rows)


def _shape_table(page: Document, results: Results, datasets: list[str]) -> None:
    rows = [[*shape, *_recall_cells(measured, datasets)] for shape, measured in results.shapes.items()]
    page.heading("Depth and width")
    page.table(["Layers", "Width", *_recall_header(datasets)], rows)


def z_verdict(results: Results, dataset: str) -> str:
    def recall(measured: Measured) -> float:
        return _figures(measured, dataset)["recall@5"].value

    gains = np.array([recall(with_z) - recall(without_z) for with_z, without_z in results.seeds])
    gain = gains.mean()
    t = stats.t.ppf(0.975, df=len(gains) - 1)  # for a two-sided 95% interval
    spread = t * gains.std(ddof=1) / len(gains) ** 0.5
    # Seeds share one test set, so agreement between them is not enough: the gain must clear its noise as well.
    first_with_z, _ = results.seeds[0]
    paired = _figures(first_with_z, dataset)["recall@5_over_distance"]
    noise = (paired.high - paired.low) / 2
    if abs(gain) > max(spread, noise):
        verdict = "Z helps" if gain > 0 else "Z hurts"
    else:
        verdict = "This data is too small to tell whether Z helps"
    return (
        f"On {dataset} examples, Z changes recall@5 by {gain:+.1f} ± {spread:.1f} points over {len(gains)} "
        f"seeds, and the test set resolves differences of about {noise:.1f}. {verdict}."
    )


def _plot_embedding_model(page: Document, results: Results) -> None:
    with page.plot("The embedding model", "λ", "recall@5 (%)") as axes:
        for vqa, curves in results.curves.items():
            for dataset, curve in curves.items():
                axes.plot(results.weights, curve, marker=".", label=f"{vqa.replace('pretrained', 'MUTAN')}, {dataset}")


def _plot_target_ranks(page: Document, study: Study) -> None:
    ranks = [examples.targets + 1 for examples in study.tests.values()]
    shares = [np.full(len(examples), 100 / len(examples)) for examples in study.tests.values()]
    edges = np.arange(0.5, NEIGHBOURS + 1)
    with page.plot("Where the target is", "rank among the neighbours", "share of examples (%)") as axes:
        axes.hist(ranks, edges, weights=shares, label=list(study.tests))


def _strips(study: Study, results: Results, hits: bool) -> list[Strip]:
    """The first examples that the askance scorer got right, or got wrong."""
    strips: list[Strip] = []
    for dataset, examples in study.tests.items():
        cases = examples.cases
        picks = np.array(results.table["askance", None][dataset]["picks"])
        right = picks == examples.targets[: len(picks)]
        for n in np.flatnonzero(right == hits)[:STRIPS_A_TEST_SET]:
            own, *neighbours = (cases.gallery.photos[row] for row in cases.rows[n])
            cards = [
                (own, f"Original: {cases.answers[n]}"),
                (neighbours[examples.targets[n]], f"Target: {examples.other_answers[n]}"),
            ]
            if not hits:
                cards.append((neighbours[picks[n]], "Picked instead"))
            strips.append((cases.questions[n], cards))
    return strips


def report(study: Study, results: Results) -> Document:
    page = Document("VQA counterexamples, reproduced")
    datasets = list(study.tests)
    _set_up(page, study)
    for dataset in datasets:
        _main_table(page, results, dataset)
    page.text(f"The askance row asks {results.answerer}.")
    if "blip" in results.answerer:
        page.text(BLIP_CAVEAT)
    _ablation_table(page, results, datasets)
    page.heading("Does Z help?")
    page.text(*(z_verdict(results, dataset) for dataset in datasets))
    _shape_table(page, results, datasets)
    page.heading("Plots")
    _plot_embedding_model(page, results)
    _plot_target_ranks(page, study)
    page.heading("Hits of the askance scorer")
    page.strips(_strips(study, results, hits=True))
    page.heading("Misses of the askance scorer")
    page.strips(_strips(study, results, hits=False))
    return page
