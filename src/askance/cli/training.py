"""What `train` does with its options."""

from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from askance.cli import measuring
from askance.cli.measuring_research import choose_published_sizes, classifier_measures, scorer_measures
from askance.cli.options import model_files
from askance.counterexamples.stored import save_scorer
from askance.counterexamples.study import Condition, Study
from askance.errors import AskanceError
from askance.inputs.folder import DataFile, DataFolder
from askance.inputs.outputs import check_output
from askance.models.answerers import DEFAULT_MODEL
from askance.models.encoders import DEFAULT_ENCODER
from askance.relevance.classifiers.base import DEFAULT_CAPTIONER, ClassifierSettings
from askance.relevance.classifiers.descriptions import read_given
from askance.relevance.classifiers.relnets import EPOCHS as RELNETS
from askance.relevance.classifiers.rows import Rows, read_mined
from askance.relevance.classifiers.stored import CLASSIFIERS, train_classifier
from askance.relevance.evaluation import Measure
from askance.relevance.labelling import load_corpus
from askance.relevance.study import DESCRIBED, RelevanceStudy
from askance.runtime.steps import run_key

COUNTEREXAMPLE_MODELS = ("mutan", "neuralcx", "two-headed")
MUTAN_TEST_PHOTOS = 2000
MUTAN_FIGURES = 4  # overall, and the three answer types


@dataclass(frozen=True)
class TrainingOptions:
    model: str
    data: Path
    output: Path
    dataset: str = "first-order"
    validate: list[str] | None = None
    fine_tune: bool = False
    vqa: str | None = None
    condition: Condition = "pretrained"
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

    def classifier_settings(self, published: bool) -> ClassifierSettings:
        answerer = self.vqa or DEFAULT_MODEL
        return ClassifierSettings(
            encoder=self.encoder or DEFAULT_ENCODER,
            published=published,
            epochs=self.epochs,
            glove=str(self.glove) if self.glove else None,
            fine_tune=self.fine_tune,
            answerer=str(Path(answerer).absolute()) if self.vqa and Path(answerer).exists() else answerer,
            captioner=self.captioner or DEFAULT_CAPTIONER,
            seed=self.seed,
        )

    def texts(self) -> dict[str, DataFile]:
        files = {"caption": self.captions, "question": self.generated_questions}
        return {kind: DataFile(path) for kind, path in files.items() if path}

    def input_files(self) -> list[str | Path | None]:
        """Apart from those in a data folder."""
        tables = [self.data, *(self.validate or ())]
        texts = [self.glove, self.captions, self.generated_questions]
        return [*tables, *texts, *model_files(self.vqa, self.encoder, self.captioner)]

    def state(self, fingerprint: object) -> Path:
        """Named after the data and options, so that a run resumes only from itself."""
        return self.output.with_name(f"{self.output.name}.{run_key(repr(asdict(self)), fingerprint)}.state")


def _scorer(study: Study, options: TrainingOptions, state: Path) -> Any:
    if options.model == "two-headed":
        return study.two_headed(state, options.seed)
    if not options.vqa and options.condition in ("pretrained", "trainable"):
        raise AskanceError("This needs --vqa: a checkpoint from `askance train mutan`, or any answerer.")
    side = study.vqa_side(options.condition, options.vqa or "", options.seed)
    return study.neuralcx(side, tuple(options.ablate or ()), options.layers, options.hidden, options.seed, state)


def _train_counterexample_model(options: TrainingOptions) -> list[Measure]:
    data = DataFolder(options.data)
    check_output(options.output, data.public_files())
    published = choose_published_sizes(data, options.sizes)
    corpus = load_corpus(data, DEFAULT_MODEL)
    study = Study(data, corpus, options.encoder or DEFAULT_ENCODER, published, options.epochs)
    state = options.state(data.fingerprint())
    if options.model != "mutan":
        scorer = _scorer(study, options, state)
        save_scorer(scorer, options.output)
        return scorer_measures(scorer, study, [])
    study.trained_mutan(state, options.seed).save(options.output)
    if not corpus.row_of:  # a plain folder has no people's answers to test on
        return []
    return measuring.answerer(data, str(options.output), limit=MUTAN_TEST_PHOTOS)[:MUTAN_FIGURES]


def _splits(source: str, study: RelevanceStudy | None, options: TrainingOptions) -> dict[str, Rows]:
    """`source` is the name of one of the study's data sets, or the path of a table."""
    if study and not Path(source).is_file():
        return {split: study.prepared(options.model, rows, split) for split, rows in study.dataset(source).items()}
    table = read_mined(Path(source), options.photos or Path())
    gallery = table["train"].gallery
    texts = read_given(options.texts(), gallery) if len(gallery.photos) else {}
    return {split: replace(rows, descriptions=texts) for split, rows in table.items()}


def _train_classifier(options: TrainingOptions) -> list[Measure]:
    name = options.model
    if options.fine_tune and name not in (*RELNETS, "vqa-bin"):
        raise AskanceError(f"--fine-tune is for the models that take the encoder's features as they are, not {name}.")
    study = None
    if options.data.is_dir():
        data = DataFolder(options.data)
        check_output(options.output, data.public_files())
        settings = options.classifier_settings(choose_published_sizes(data, options.sizes))
        fingerprint = data.fingerprint()
        most_described = DESCRIBED["train"]  # for the test photos too, which only give a figure at the end
        study = RelevanceStudy(data, load_corpus(data, DEFAULT_MODEL), settings, options.texts(), most_described)
    else:
        settings = options.classifier_settings(options.sizes == "published")
        fingerprint = str(options.data.stat().st_mtime_ns)

    trained_on = options.dataset if study else str(options.data)
    sets = {source: _splits(source, study, options) for source in (trained_on, *(options.validate or ()))}
    if empty := [source for source, splits in sets.items() if not len(splits["val"])]:
        raise AskanceError(f"{empty[0]} has no rows on validation photos here.")
    validations = [splits["val"] for splits in sets.values()]
    model = train_classifier(name, settings, sets[trained_on]["train"], validations, options.state(fingerprint))
    model.save(options.output)
    return [measure for source, splits in sets.items() for measure in classifier_measures(model, source, splits)]


def train(options: TrainingOptions) -> list[Measure]:
    choices = (*COUNTEREXAMPLE_MODELS, *CLASSIFIERS)
    if options.model not in choices:
        raise AskanceError(f"There is no model {options.model}. The choices are {', '.join(choices)}.")
    check_output(options.output, options.input_files())
    if options.model in COUNTEREXAMPLE_MODELS:
        return _train_counterexample_model(options)
    return _train_classifier(options)
