"""The report of `reproduce relevance`: our figures beside the published ones."""

from typing import Any

from askance.learning.document import Document
from askance.relevance import published
from askance.relevance.study import ATTRIBUTE_FOLDS, DESCRIBED, RelevanceStudy

Figures = dict[str, dict[str, Any]]
VISUAL_COLUMNS = {
    "balanced_accuracy": "Balanced",
    "visual_precision": "Visual precision",
    "visual_recall": "Visual recall",
    "non_visual_precision": "Non-visual precision",
    "non_visual_recall": "Non-visual recall",
}


def _visual(page: Document, visual: Figures) -> None:
    rows = []
    for name, figures in visual.items():
        ours = [figures.get(measure) for measure in VISUAL_COLUMNS]
        theirs = ", ".join(map(str, published.VISUAL[name])) if name in published.VISUAL else None
        rows.append([name, *ours, theirs])
    page.heading("Visual or not")
    page.text("Case and punctuation are removed here. The published figures had both to go by.")
    page.table(["Model", *VISUAL_COLUMNS.values(), "Published, in that order"], rows)


def _mined(page: Document, study: RelevanceStudy) -> None:
    rows = []
    for order, mined in study.mined.items():
        ours = [f"{count:,}" for count in (mined.labels.sum(), (~mined.labels).sum())]
        theirs = [f"{count:,}" for count in published.MINED[order]] if order in published.MINED else ["–", "–"]
        rows.append([order, *ours, *theirs])
    page.heading("Mined rows")
    page.table(["Order", "Relevant", "Irrelevant", "Published relevant", "Published irrelevant"], rows)


def _notes(study: RelevanceStudy) -> dict[str, tuple[str, str]]:
    """Each data set's title, and how the models met it."""
    described = {split: min(most, study.caption_limit or most) for split, most in DESCRIBED.items()}
    if len(study.attributes):
        second_order = f"Attribute statements, in {ATTRIBUTE_FOLDS} folds by photo; the guard on test photos only."
    else:
        second_order = "Rows mined from Visual Genome on test photos, after training on first-order rows, as published."
    return {
        "first-order": ("First order", "Mined rows on test photos."),
        "second-order": ("Second order", second_order),
        "qrpe": (
            "QRPE",
            "All but the guard are trained on mined first-order rows. "
            "QPC-Sim and its parts train on the photos that have people's captions, "
            f"made up to {described['train']} with generated ones if need be. "
            f"They validate on {described['val']} photos and are tested with generated captions alone: "
            f"from a file where there is one, else by {study.settings.captioner}.",
        ),
        "vtfq": (
            "VTFQ",
            "The shortcuts, Ray et al.'s baselines and the guard learn from VTFQ, the rest from mined rows.",
        ),
    }


def report(study: RelevanceStudy, visual: Figures, results: dict[str, Figures]) -> Document:
    page = Document("Question relevance, reproduced")
    settings = study.settings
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
            if figures := by_dataset.get(dataset):
                accuracy = figures["accuracy"]
                theirs = published.RELEVANCE.get(name, {}).get(dataset)
                rows.append([name, f"{accuracy.count:,}", accuracy, figures.get("balanced_accuracy"), theirs])
        page.heading(title)
        page.text(note)
        page.table(["Model", "Rows", "Accuracy", "Balanced accuracy", "Published accuracy"], rows)
    return page
