"""What `train`, `eval` and `reproduce` do with their options."""

from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import gensim  # noqa: F401  (a missing extra should show before hours of work, not after)
import matplotlib  # noqa: F401

from askance.cli.measuring import print_figures, vqa
from askance.counterexamples import study as counterexamples
from askance.counterexamples.evaluation import all_scores, recalls
from askance.counterexamples.reproduction import CounterexampleReproduction
from askance.counterexamples.stored import load_scorer, save_scorer
from askance.errors import AskanceError
from askance.guard.guard import Guard
from askance.inputs.folder import DataFile, DataFolder
from askance.inputs.progress import say
from askance.learning.checkpoints import read_header
from askance.learning.metrics import Figure
from askance.library import scorers
from askance.library.cases import Scorer
from askance.models.answerers import DEFAULT_MODEL
from askance.models.encoders import DEFAULT_ENCODER
from askance.relevance import study as relevance
from askance.relevance.classifiers.base import DEFAULT_CAPTIONER, ClassifierSettings
from askance.relevance.classifiers.descriptions import read_given
from askance.relevance.classifiers.relnets import EPOCHS as RELNETS
from askance.relevance.classifiers.rows import Rows, read_mined
from askance.relevance.classifiers.shortcuts import question_only
from askance.relevance.classifiers.stored import CLASSIFIERS, Trained, load_classifier, train_classifier
from askance.relevance.corpus import public_corpus
from askance.relevance.evaluation import Measure
from askance.relevance.labelling import load_corpus
from askance.relevance.reproduction import RelevanceReproduction, figures
from askance.relevance.visual_study import compare_visual_classifiers
from askance.reports.page import write_page
from askance.runtime.steps import run_key

__all__ = ["TrainingOptions", "evaluate", "print_figures", "reproduce", "train"]
FULL_SIZE_FROM = 100_000  # photos
COUNTEREXAMPLE_MODELS = ("mutan", "neuralcx", "two-headed")


@dataclass(frozen=True)
class TrainingOptions:
    model: str
    data: Path
    output: Path
    dataset: str = "first-order"
    validate: list[str] | None = None
    fine_tune: bool = False
    vqa: str | None = None
    condition: counterexamples.Condition = "pretrained"
    ablate: list[str] | None = None
    layers: int = 2
    hidden: int | None = None
    photos: Path | None = None
    encoder: str | None = None
    sizes: str = "auto"
    epochs: int | None = None
    glove: Path | None = None
    captions: Path | None = None
    generated_questions: Path | None = None
    captioner: str | None = None
    seed: int = 0

    def settings(self, published: bool) -> ClassifierSettings:
        answerer = str(Path(self.vqa).absolute()) if self.vqa and Path(self.vqa).exists() else self.vqa or DEFAULT_MODEL
        glove, captioner = str(self.glove) if self.glove else None, self.captioner or DEFAULT_CAPTIONER
        return ClassifierSettings(
            self.encoder or DEFAULT_ENCODER,
            published,
            self.epochs,
            glove,
            self.fine_tune,
            answerer,
            captioner,
            self.seed,
        )

    def texts(self) -> dict[str, DataFile]:
        files = {"caption": self.captions, "question": self.generated_questions}
        return {kind: DataFile(path) for kind, path in files.items() if path}

    def state(self, fingerprint: object) -> Path:
        """Named after the data and options, so that a run resumes only from itself."""
        return self.output.with_name(f"{self.output.name}.{run_key(repr(asdict(self)), fingerprint)}.state")


def is_published(data: DataFolder, sizes: str) -> bool:
    return sizes == "published" or (sizes == "auto" and len(data.split) >= FULL_SIZE_FROM)


def _published(data: DataFolder, sizes: str) -> bool:
    if not (published := is_published(data, sizes)) and sizes == "auto":
        say(f"Using small sizes for {len(data.split):,} labelled photos. --sizes published gives the papers'.")
    return published


def _scorer_measures(scorer: Scorer, study: counterexamples.Study, datasets: list[str]) -> list[Measure]:
    tests = {name: examples for name, examples in study.tests.items() if name in datasets or not datasets}
    figures = {name: recalls(all_scores(scorer, examples.cases), examples) for name, examples in tests.items()}
    return [Measure(name, what, figure) for name, some in figures.items() for what, figure in some.items()]


def _classifier_measures(model: Trained, dataset: str, rows: dict[str, Rows]) -> list[Measure]:
    if not len(test := rows["test"]):
        return []
    ours = figures(model.predict(test) >= 0.5, test)
    blind = figures(question_only(rows["train"], test) > 0, test)
    return [Measure(dataset, name, figure, blind[name]) for name, figure in ours.items()]


def _train_counterexamples(request: TrainingOptions) -> list[Measure]:
    data, encoder = DataFolder(request.data), request.encoder or DEFAULT_ENCODER
    study = counterexamples.Study(
        data, load_corpus(data, DEFAULT_MODEL), encoder, _published(data, request.sizes), request.epochs
    )
    state = request.state(data.fingerprint())
    if request.model == "mutan":
        study.trained_mutan(state).save(request.output)
        return vqa(data, str(request.output), None, None, "official", 2000)[:4] if study.corpus.row_of else []
    if request.model == "two-headed":
        scorer: Any = study.two_headed(state)
    else:
        if not request.vqa and request.condition in ("pretrained", "trainable"):
            raise AskanceError("This needs --vqa: a checkpoint from `askance train mutan`, or any answerer.")
        side = study.vqa_side(request.condition, request.vqa or "", request.seed)
        scorer = study.neuralcx(side, tuple(request.ablate or ()), request.layers, request.hidden, request.seed, state)
    save_scorer(scorer, request.output)
    return _scorer_measures(scorer, study, [])


def _train_classifier(request: TrainingOptions) -> list[Measure]:
    study, name = None, request.model
    if request.fine_tune and name not in (*RELNETS, "vqa-bin"):
        raise AskanceError(f"--fine-tune is for the models that take the encoder's features as they are, not {name}.")
    if request.data.is_dir():
        data = DataFolder(request.data)
        settings, fingerprint = request.settings(_published(data, request.sizes)), data.fingerprint()
        most = relevance.DESCRIBED["train"]  # for the test photos too, which only give a figure at the end
        study = relevance.RelevanceStudy(data, load_corpus(data, DEFAULT_MODEL), settings, request.texts(), most)
    else:
        settings, fingerprint = request.settings(request.sizes == "published"), str(request.data.stat().st_mtime_ns)

    def rows(source: str) -> dict[str, Rows]:
        if study and not Path(source).is_file():
            return {split: study.prepared(name, some, split) for split, some in study.dataset(source).items()}
        table = read_mined(Path(source), request.photos or Path())
        texts = read_given(request.texts(), table["train"].gallery) if len(table["train"].gallery.photos) else {}
        return {split: replace(some, descriptions=texts) for split, some in table.items()}

    sets = {
        source: rows(source) for source in (request.dataset if study else str(request.data), *(request.validate or ()))
    }
    if empty := [source for source, some in sets.items() if not len(some["val"])]:
        raise AskanceError(f"{empty[0]} has no rows on validation photos here.")
    train, *validations = next(iter(sets.values()))["train"], *(some["val"] for some in sets.values())
    model = train_classifier(name, settings, train, validations, request.state(fingerprint))
    model.save(request.output)
    return [measure for source, some in sets.items() for measure in _classifier_measures(model, source, some)]


def train(request: TrainingOptions) -> list[Measure]:
    if request.model not in (*COUNTEREXAMPLE_MODELS, *CLASSIFIERS):
        raise AskanceError(
            f"There is no model {request.model}. The choices are {', '.join((*COUNTEREXAMPLE_MODELS, *CLASSIFIERS))}."
        )
    if request.output.is_dir() or request.output.resolve() == request.data.resolve():
        raise AskanceError(f"The output {request.output} must be a file other than the data.")
    return _train_counterexamples(request) if request.model in COUNTEREXAMPLE_MODELS else _train_classifier(request)


def evaluate(
    data: DataFolder, subject: str, datasets: list[str], model: str | None, encoder: str | None, limit: int | None
) -> list[Measure]:
    if subject == "visual":
        compared = compare_visual_classifiers(data, is_published(data, "auto"))
        return [Measure(name, what, figure) for name, some in compared.items() for what, figure in some.items()]
    if subject not in scorers.NAMES and not Path(subject).is_file():
        raise AskanceError(
            f"{subject} is neither a checkpoint nor one of guard, vqa, visual, {', '.join(scorers.NAMES)}."
        )
    kind = "scorer" if subject in scorers.NAMES else read_header(Path(subject))["kind"]
    if kind == "mutan":
        return vqa(data, subject, None, None, "official", limit)
    if kind == "scorer":
        published = is_published(data, "auto")
        study = counterexamples.Study(data, public_corpus(data), encoder or DEFAULT_ENCODER, published, limit=limit)
        scorer = (
            scorers.by_name(subject, Guard(), model, study.answers)
            if subject in scorers.NAMES
            else load_scorer(Path(subject))
        )
        return _scorer_measures(scorer, study, datasets)
    trained = load_classifier(Path(subject))
    sets = relevance.RelevanceStudy(data, public_corpus(data), trained.classifier.settings)
    rows = {name: sets.dataset(name) for name in datasets or relevance.DATASETS}
    return [
        m
        for name, some in rows.items()
        for m in _classifier_measures(trained, name, some | {"test": some["test"].sample(limit)})
    ]


def reproduce(request: TrainingOptions, limit: int | None) -> list[Measure]:
    data = DataFolder(request.data)
    corpus, published = public_corpus(data), _published(data, request.sizes)
    if request.model == "relevance":
        study = relevance.RelevanceStudy(data, corpus, request.settings(published), request.texts(), limit)
        rows, report = RelevanceReproduction(study, request.output).run()
        write_page(request.output / "report.html", report)
        return [
            Measure(
                row["dataset"],
                f"{row['model']}, balanced",
                Figure(row["balanced_accuracy"], low, high, row["rows"]),
            )
            for row in rows
            for low, high in [row["balanced_accuracy_interval"]]
        ]
    examples = counterexamples.Study(data, corpus, request.encoder or DEFAULT_ENCODER, published, request.epochs, limit)
    results, report = CounterexampleReproduction(examples, request.output, request.vqa or DEFAULT_MODEL).run()
    write_page(request.output / "report.html", report)
    return [
        Measure(dataset, ", ".join(filter(None, (*key, "recall@5"))), measured[dataset]["figures"]["recall@5"])
        for dataset in examples.tests
        for key, measured in results.table.items()
    ]
