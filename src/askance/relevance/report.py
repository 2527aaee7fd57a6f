"""The report of `reproduce relevance`: our figures beside the published ones."""

from typing import Any

from askance.learning.document import Document
from askance.relevance import published
from askance.relevance.study import DESCRIBED, FOLDS, RelevanceStudy

Figures = dict[str, dict[str, Any]]


def _visual(page: Document, visual: Figures) -> None:
    measures = [f"{label}_{what}" for label in ("visual", "non_visual") for what in ("precision", "recall")]
    titles = [name.replace("n_v", "n-v").replace("_", " ").capitalize() for name in measures]
    rows = []
    for name, one in visual.items():
        theirs = ", ".join(map(str, published.VISUAL.get(name, ()))) or None
        rows.append([name, *(one.get(measure) for measure in ("balanced_accuracy", *measures)), theirs])
    page.heading("Visual or not")
    page.text("Case and punctuation are removed here. The published figures had both to go by.")
    page.table(["Model", "Balanced", *titles, "Published, in that order"], rows)


def _mined(page: Document, study: RelevanceStudy) -> None:
    rows = []
    for order, mined in study.mined.items():
        ours = [f"{count:,}" for count in (mined.labels.sum(), (~mined.labels).sum())]
        rows.append([order, *ours, *([f"{count:,}" for count in published.MINED.get(order, ())] or ["–", "–"])])
    page.heading("Mined rows")
    page.table(["Order", "Relevant", "Irrelevant", "Published relevant", "Published irrelevant"], rows)


def _notes(study: RelevanceStudy) -> dict[str, tuple[str, str]]:
    """Each data set's title, and how the models met it."""
    train, validation = (min(most, study.caption_limit or most) for most in DESCRIBED.values())
    return {
        "first-order": ("First order", "Mined rows on test photos."),
        "second-order": (
            "Second order",
            f"Attribute statements, in {FOLDS} folds by photo; the guard on test photos only."
            if len(study.attributes)
            else "Rows mined from Visual Genome on test photos, after training on first-order rows, as published.",
        ),
        "qrpe": (
            "QRPE",
            "All but the guard are trained on mined first-order rows. "
            "QPC-Sim and its parts train on the photos that have people's captions, "
            f"made up to {train} with generated ones if need be. They validate on {validation} photos and are tested "
            f"with generated captions alone: from a file where there is one, else by {study.settings.captioner}.",
        ),
        "vtfq": (
            "VTFQ",
            "The shortcuts, Ray et al.'s baselines and the guard learn from VTFQ, the rest from mined rows.",
        ),
    }


def report(study: RelevanceStudy, visual: Figures, results: dict[str, Figures]) -> Document:
    page, settings = Document("Question relevance, reproduced"), study.settings
    skipped = ", ".join(f"{count:,} of {name}" for name, count in study.data.skipped.items() if count) or "none"
    page.text(
        f"Sizes: {'published' if settings.published else 'small, to fit this data and a small machine'}. Photos are "
        f"encoded with {settings.encoder}. Rows skipped because their photos are not here: {skipped}. Small print "
        "gives 95% intervals, resampling whole photos. docs/relevance.md lists each substitution.",
        "Our mined rows are balanced for each question and the published ones are not, so only the QRPE figures "
        "compare like with like. A model that does not beat the question-only row has not used the photo.",
    )
    _visual(page, visual)
    _mined(page, study)
    for dataset, (title, note) in _notes(study).items():
        rows = []
        for name, by_dataset in results.items():
            if one := by_dataset.get(dataset):
                ours = f"{one['accuracy'].count:,}", one["accuracy"], one.get("balanced_accuracy")
                rows.append([name, *ours, published.RELEVANCE.get(name, {}).get(dataset)])
        page.heading(title)
        page.text(note)
        page.table(["Model", "Rows", "Accuracy", "Balanced accuracy", "Published accuracy"], rows)
    return page
