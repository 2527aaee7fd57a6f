"""`askance eval` for the research's scorers and trained models."""

from pathlib import Path

from askance.cli import measuring
from askance.counterexamples.evaluation import all_scores, recalls
from askance.counterexamples.stored import load_scorer
from askance.counterexamples.study import Study
from askance.errors import AskanceError
from askance.guard.guard import Guard
from askance.inputs.folder import DataFolder
from askance.inputs.progress import say
from askance.learning.checkpoints import read_header
from askance.learning.odds import EVEN
from askance.library import scorers
from askance.library.cases import Scorer
from askance.models.encoders import DEFAULT_ENCODER
from askance.relevance.classifiers.rows import Rows
from askance.relevance.classifiers.shortcuts import question_only
from askance.relevance.classifiers.stored import Trained, load_classifier
from askance.relevance.corpus import public_corpus
from askance.relevance.evaluation import Measure
from askance.relevance.reproduction import figures
from askance.relevance.study import DATASETS, RelevanceStudy
from askance.relevance.visual_study import compare_visual_classifiers

FULL_SIZE_FROM = 100_000  # photos


def _is_full_size(data: DataFolder) -> bool:
    return len(data.split) >= FULL_SIZE_FROM


def choose_published_sizes(data: DataFolder, sizes: str) -> bool:
    """From `--sizes`."""
    if sizes != "auto":
        return sizes == "published"
    if not _is_full_size(data):
        say(f"Using small sizes for {len(data.split):,} labelled photos. --sizes published gives the papers'.")
    return _is_full_size(data)


def scorer_measures(scorer: Scorer, study: Study, datasets: list[str]) -> list[Measure]:
    return [
        Measure(dataset, name, figure)
        for dataset, examples in study.tests.items()
        if dataset in datasets or not datasets
        for name, figure in recalls(all_scores(scorer, examples.cases), examples).items()
    ]


def classifier_measures(model: Trained, dataset: str, splits: dict[str, Rows]) -> list[Measure]:
    if not len(test := splits["test"]):
        return []
    measured = figures(model.predict(test) >= EVEN, test)
    baseline = figures(question_only(splits["train"], test) > 0, test)
    return [Measure(dataset, name, figure, baseline[name]) for name, figure in measured.items()]


def _classifier(data: DataFolder, path: Path, datasets: list[str], limit: int | None) -> list[Measure]:
    model = load_classifier(path)
    study = RelevanceStudy(data, public_corpus(data), model.classifier.settings)
    measures = []
    for dataset, splits in {name: study.dataset(name) for name in datasets or DATASETS}.items():
        measures += classifier_measures(model, dataset, splits | {"test": splits["test"].sample(limit)})
    return measures


def evaluate(
    data: DataFolder, subject: str, datasets: list[str], model: str | None, encoder: str | None, limit: int | None
) -> list[Measure]:
    if subject == "visual":
        compared = compare_visual_classifiers(data, _is_full_size(data))
        return [Measure(name, what, figure) for name, some in compared.items() for what, figure in some.items()]
    named = subject in scorers.NAMES
    if not named and not Path(subject).is_file():
        choices = ", ".join(("guard", "vqa", "visual", *scorers.NAMES))
        raise AskanceError(f"{subject} is neither a checkpoint nor one of {choices}.")
    kind = "scorer" if named else read_header(Path(subject))["kind"]
    if kind == "mutan":
        return measuring.answerer(data, subject, limit=limit)
    if kind != "scorer":
        return _classifier(data, Path(subject), datasets, limit)
    study = Study(data, public_corpus(data), encoder or DEFAULT_ENCODER, _is_full_size(data), limit=limit)
    scorer = scorers.by_name(subject, Guard(light=True), model, study.answers) if named else load_scorer(Path(subject))
    return scorer_measures(scorer, study, datasets)
