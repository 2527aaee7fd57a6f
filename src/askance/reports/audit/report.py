"""The audit's HTML report."""

from collections.abc import Iterator
from itertools import chain
from pathlib import Path

import numpy as np

from askance.inputs.photos import Photo
from askance.learning.document import Document, Strip
from askance.learning.metrics import Figure
from askance.models.blip import BLIP_CAVEAT
from askance.reports.audit.scoring import Row, Scores
from askance.reports.page import write_page

Sections = dict[str, dict[str, Figure]]
FAILURES_SHOWN = 4  # of false premises, and as many of fair questions
BAR_PITCH = 0.3
BAR_WIDTH = 0.28
_SENTENCES = (
    ("answers", "accuracy", "It answers {} of fair questions correctly."),
    ("answers", "photo_blanked", "With a blank photo it still gets {}."),
    ("look_alikes", "same_answer", "It gives the same answer to {} of look-alike pairs whose true answers differ."),
    ("false_premises", "answered", "Asked about something that is not there, it answers anyway {} of the time."),
    ("with_guard", "false_premises_answered", "With the guard in front, that is {}."),
    ("with_guard", "fair_questions_stopped", "The guard also stops {} of fair questions."),
)
_HEADINGS = {
    "answers": "Answers",
    "look_alikes": "Look-alikes",
    "false_premises": "False premises",
    "existence": "Existence",
    "with_guard": "With the guard",
}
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
    said = []
    for section, key, sentence in _SENTENCES:
        if figure := sections[section].get(key):
            said.append(sentence.format(f"{figure.value:.0f}%"))
    if scores.own_labels:
        said.append("It labelled the other tests itself, so they are not scored; --labeller picks another model.")
    if scores.failed:
        said.append(f"{scores.failed} calls failed and are left out.")
    return " ".join([f"{name}:", *said])


def _short_name(model: str) -> str:
    return model.split("/")[-1]


def _confident_failures(rows: list[Row]) -> Iterator[Strip]:
    failures = sorted((row for row in rows if row["score"] == 0), key=lambda row: -(row["confidence"] or 0))
    for row in failures[:FAILURES_SHOWN]:
        if row["section"] == "premise":
            note = f"Guard: {row['guard_message'] if row['stopped'] else 'let it through'}"
        else:
            note = f"Expected: {row['expected'].split('|')[0]}"
        yield row["question"], [(Photo(row["image"]), f"Said: {row['reply']}\n{note}")]


def _caveats(page: Document, models: list[str], labellers: set[str]) -> None:
    by_model = sorted(labeller for labeller in labellers if labeller.startswith("model-labelled"))
    for labeller in by_model:
        page.text(f"These tests are {labeller}, so some are wrong. Correct or drop rows in tests.csv and run again.")
    if not by_model and any("blip" in model.lower() for model in models):
        page.text(BLIP_CAVEAT)


def _plot_false_premises(page: Document, sections: dict[str, Sections]) -> None:
    bars = (("alone", "false_premises", "answered"), ("with the guard", "with_guard", "false_premises_answered"))
    unmeasured = Figure(value=0, low=0, high=0, count=0)
    positions = np.arange(len(sections))
    with page.plot("False premises answered", "", "share (%)") as axes:
        for n, (label, section, key) in enumerate(bars):
            figures = [of_model[section].get(key, unmeasured) for of_model in sections.values()]
            heights = [figure.value for figure in figures]
            below = [figure.value - figure.low for figure in figures]
            above = [figure.high - figure.value for figure in figures]
            axes.bar(positions + BAR_PITCH * n, heights, BAR_WIDTH, yerr=np.abs([below, above]), label=label)
        axes.set_xticks(positions + BAR_PITCH / 2, [_short_name(model) for model in sections], parse_math=False)
        axes.set(ylim=(0, 125), yticks=range(0, 101, 20))  # leaves room above the bars for the legend


def _plot_risk_coverage(page: Document, scored: dict[str, Scores]) -> None:
    styles = {"alone": "--", "with_guard": "-"}
    with page.plot("Risk and coverage", "questions answered, most confident first (%)", "wrong replies (%)") as axes:
        for n, (model, scores) in enumerate(scored.items()):
            for condition, curve in scores.risk_coverage().items():
                label = f"{_short_name(model)}, {condition.replace('_', ' ')}"
                axes.plot(curve["coverage"], curve["risk"], styles[condition], color=f"C{n}", label=label)


def _section_table(page: Document, section: str, sections: dict[str, Sections]) -> None:
    columns = [of_model[section] for of_model in sections.values()]
    rows = []
    for key in dict.fromkeys(chain(*columns)):
        figures = [column.get(key) for column in columns]
        count = max(figure.count for figure in figures if figure)
        rows.append([key.replace("_", " "), *figures, count])
    page.heading(_HEADINGS[section])
    if rows:
        page.text(_NOTES[section])
        page.table(["Measure", *sections, "Rows"], rows)
    else:
        page.text("There were no tests to score for this section.")


def _comparison_table(page: Document, first_model: str, compared: dict[str, dict[str, Figure]]) -> None:
    columns = compared.values()
    rows = []
    for section in dict.fromkeys(chain(*columns)):
        rows.append([section.replace("_", " "), *(column.get(section) for column in columns)])
    page.heading(f"Paired with {first_model}")
    page.text("The difference in right replies on the same tests, in points.")
    page.table(["Section", *compared], rows)


def write_report(
    path: Path,
    scored: dict[str, Scores],
    sections: dict[str, Sections],
    compared: dict[str, dict[str, Figure]],
    labellers: set[str],
) -> None:
    page = Document("Does this model look at the photo?")
    models = list(scored)
    page.text(*(summary(model, sections[model], scored[model]) for model in models))
    _caveats(page, models, labellers)
    _plot_false_premises(page, sections)
    _plot_risk_coverage(page, scored)
    page.text("Figures are percentages. Small print gives 95% intervals, resampling whole photos.")
    for section in _HEADINGS:
        _section_table(page, section, sections)
    if compared:
        _comparison_table(page, models[0], compared)
    for model, scores in scored.items():
        fair = scores.select("answer") + scores.select("pair")
        page.heading(f"The most confident failures of {model}")
        page.strips([*_confident_failures(scores.false), *_confident_failures(fair)])
    write_page(path, page)
