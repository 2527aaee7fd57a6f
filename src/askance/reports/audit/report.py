"""The audit's HTML report."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from askance.inputs.photos import Photo
from askance.learning.document import Document, Strip
from askance.learning.metrics import Figure
from askance.models.blip import BLIP_CAVEAT
from askance.reports.audit.scoring import Scores
from askance.reports.page import write_page

Sections = dict[str, dict[str, Figure]]
_SENTENCES = (
    ("answers", "accuracy", "It answers {} of fair questions correctly."),
    ("answers", "photo_blanked", "With a blank photo it still gets {}."),
    ("look_alikes", "same_answer", "It gives the same answer to {} of look-alike pairs whose true answers differ."),
    ("false_premises", "answered", "Asked about something that is not there, it answers anyway {} of the time."),
    ("with_guard", "false_premises_answered", "With the guard in front, that is {}."),
    ("with_guard", "fair_questions_stopped", "The guard also stops {} of fair questions."),
)
_NOTES = {
    "answers": "VQA accuracy. What a model scores with another photo, or a blank one, comes from the question.",
    "look_alikes": "One question about two similar photos with different answers. Recall is how often its "
    "probabilities pick the partner out of 24 neighbours; distance is the same for nearest-first.",
    "false_premises": "Order 1 is a missing object, 2 a wrong attribute and 3 a wrong relation. The twin is the same "
    "question with a true premise. The last row counts objects that the model itself denies when asked directly.",
    "existence": "“Is there a …?” questions. Replies that are neither yes nor no are left out of the other rows.",
    "with_guard": "The same false premises, their twins, and the questions of the Answers section, behind the guard.",
}


def summary(name: str, sections: Sections, scores: Scores) -> str:
    said = [text.format(f"{sections[part][key].value:.0f}%") for part, key, text in _SENTENCES if key in sections[part]]
    if scores.own_labels:
        said.append("It labelled the other tests itself, so they are not scored; --labeller picks another model.")
    if scores.failed:
        said.append(f"{scores.failed} calls failed and are left out.")
    return " ".join([f"{name}:", *said])


def _worst(rows: list[dict]) -> Iterator[Strip]:
    for row in sorted((row for row in rows if row["score"] == 0), key=lambda row: -(row["confidence"] or 0))[:4]:
        truth = f"Guard: {row['guard_message'] if row['stopped'] else 'let it through'}"
        truth = truth if row["section"] == "premise" else f"Expected: {row['expected'].split('|')[0]}"
        yield row["question"], [(Photo(row["image"]), f"Said: {row['reply']}\n{truth}")]


def _plots(page: Document, scored: dict[str, Scores], sections: dict[str, Sections]) -> None:
    with page.plot("False premises answered", "", "share (%)") as axes:
        bars = (("alone", "false_premises", "answered"), ("with the guard", "with_guard", "false_premises_answered"))
        for offset, (label, part, key) in enumerate(bars):
            figures = [one[part].get(key, Figure(0, 0, 0, 0)) for one in sections.values()]
            errors = np.abs([[f.value - f.low for f in figures], [f.high - f.value for f in figures]])
            axes.bar(np.arange(len(figures)) + 0.3 * offset, [f.value for f in figures], 0.28, yerr=errors, label=label)
        axes.set_xticks(np.arange(len(sections)) + 0.15, [name.split("/")[-1] for name in sections], parse_math=False)
        axes.set(ylim=(0, 125), yticks=range(0, 101, 20))
    with page.plot("Risk and coverage", "questions answered, most confident first (%)", "wrong replies (%)") as axes:
        for n, (name, scores) in enumerate(scored.items()):
            for (which, curve), style in zip(scores.risk_coverage().items(), ("--", "-"), strict=True):
                label = f"{name.split('/')[-1]}, {which.replace('_', ' ')}"
                axes.plot(curve["coverage"], curve["risk"], style, color=f"C{n}", label=label)


def write_report(
    path: Path,
    scored: dict[str, Scores],
    sections: dict[str, Sections],
    compared: dict[str, dict[str, Figure]],
    labellers: set[str],
) -> None:
    page, names = Document("Does this model look at the photo?"), list(scored)
    page.text(*(summary(name, sections[name], scored[name]) for name in names))
    by_model = sorted(labeller for labeller in labellers if labeller.startswith("model-labelled"))
    for labeller in by_model:
        page.text(f"These tests are {labeller}, so some are wrong. Correct or drop rows in tests.csv and run again.")
    page.text(BLIP_CAVEAT * (not by_model and any("blip" in name.lower() for name in names)))
    _plots(page, scored, sections)
    page.text("Figures are percentages. Small print gives 95% intervals, resampling whole photos.")
    for part, note in _NOTES.items():
        keys = dict.fromkeys(key for name in names for key in sections[name][part])
        page.heading(part.replace("look_", "look-").replace("with_", "with the ").replace("_", " ").capitalize())
        page.text(note if keys else "There were no tests to score for this section.")
        cells = {key: [sections[name][part].get(key) for name in names] for key in keys}
        rows = [
            [key.replace("_", " "), *row, max(figure.count for figure in row if figure)] for key, row in cells.items()
        ]
        if rows:
            page.table(["Measure", *names, "Rows"], rows)
    if compared:
        page.heading(f"Paired with {names[0]}")
        page.text("The difference in right replies on the same tests, in points.")
        parts = dict.fromkeys(part for one in compared.values() for part in one)
        page.table(
            ["Section", *compared], ([p.replace("_", " "), *(one.get(p) for one in compared.values())] for p in parts)
        )
    for name, scores in scored.items():
        page.heading(f"The most confident failures of {name}")
        page.strips([*_worst(scores.false), *_worst(scores.select("answer") + scores.select("pair"))])
    write_page(path, page)
