"""Makes, calibrates, saves and loads classifiers by name."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
from scipy.special import expit

from askance.errors import AskanceError
from askance.guard.budget import Calibration
from askance.inputs.photos import Photo
from askance.learning.checkpoints import load_checkpoint, save_checkpoint
from askance.learning.metrics import best_threshold
from askance.learning.odds import all_log_odds
from askance.models.encoders import Gallery
from askance.questions.premises import Claim, read_each
from askance.relevance.classifiers import entropy, relnets, similarity, streaming, vqa_bin
from askance.relevance.classifiers.base import Classifier, ClassifierSettings
from askance.relevance.classifiers.rows import Rows

CLASSIFIERS: dict[str, type[Classifier]] = {
    "logistic": streaming.Logistic,
    "xgboost": streaming.Boosted,
    **dict.fromkeys(relnets.EPOCHS, relnets.RelNetClassifier),
    "vqa-bin": vqa_bin.VqaBinClassifier,
    **dict.fromkeys(similarity.DESIGNS, similarity.SimilarityClassifier),
    **dict.fromkeys(("entropy", "vqa-mlp"), entropy.EntropyClassifier),
}
CALIBRATION_SCORES = 5000  # kept in a checkpoint, at most

GalleryMaker = Callable[[list[Photo]], Gallery]


def _things(claims: Sequence[Claim]) -> set[str]:
    """What a question assumes to be there. The empty string stands for nothing at all."""
    return {claim.noun for claim in claims if claim.order == 1} or {""}


def _doubted(train: Rows) -> frozenset[str]:
    """Enough things to account for every irrelevant question: "the dog in the water" adds none to "the dog"."""
    doubted: set[str] = set()
    assumed = [_things(reading.claims) for reading in read_each(train[~train.labels].texts).values()]
    for things in sorted(assumed, key=len):
        if doubted.isdisjoint(things):
            doubted |= things
    return frozenset(doubted)


@dataclass
class Trained:
    """A classifier, shifted on validation rows so that 0.5 is its balanced cut."""

    classifier: Classifier
    shift: float
    calibration: Calibration
    doubted: frozenset[str]  # the things that it learnt to doubt; none in a checkpoint from 0.1.0

    def can_judge(self, claims: Sequence[Claim]) -> bool:
        """On any other question its score is arbitrary, and would stop fair ones far over the budget."""
        return not self.doubted.isdisjoint(_things(claims))

    def predict(self, rows: Rows) -> np.ndarray:
        return expit(all_log_odds(self.classifier.predict(rows)) - self.shift)

    def relevance(self, pairs: Sequence[tuple[Photo, str]], gallery_of: GalleryMaker) -> np.ndarray:
        photos = list(dict.fromkeys(photo for photo, _ in pairs))
        row_of = {photo: row for row, photo in enumerate(photos)}
        triples = ((row_of[photo], question, True) for photo, question in pairs)
        return self.predict(Rows.of(gallery_of(photos), triples))

    def save(self, path: Path) -> None:
        config = {
            "name": self.classifier.name,
            "settings": asdict(self.classifier.settings),
            "learnt": self.classifier.learnt,
            "shift": self.shift,
            "fair": asdict(self.calibration),
            "doubted": sorted(self.doubted),
        }
        save_checkpoint(path, "relevance", self.classifier.arrays(), config)


def train_classifier(
    name: str, settings: ClassifierSettings, train: Rows, validations: Sequence[Rows], state: Path | None = None
) -> Trained:
    """The cut and the false-alarm budget come from the first validation set."""
    for rows, split in ((train, "training"), (validations[0], "validation")):
        if len(set(rows.labels.tolist())) < 2:
            raise AskanceError(f"The {split} rows need both relevant and irrelevant questions.")
    classifier = CLASSIFIERS[name](name, settings)
    classifier.fit(train, [rows for rows in validations if len(rows)], state)
    scores = all_log_odds(classifier.predict(validations[0]))
    labels = validations[0].labels
    shift = best_threshold(scores, labels)
    fair = np.sort(scores[labels] - shift)
    stride = 1 + len(fair) // CALIBRATION_SCORES
    return Trained(classifier, shift, Calibration.fit(fair[::stride].tolist()), _doubted(train))


def load_classifier(path: Path) -> Trained:
    arrays, config = load_checkpoint(path, "relevance")
    classifier = CLASSIFIERS[config["name"]](config["name"], ClassifierSettings(**config["settings"]))
    classifier.learnt = config["learnt"]
    classifier.restore(arrays)
    doubted = frozenset(config.get("doubted", ()))
    return Trained(classifier, config["shift"], Calibration(**config["fair"]), doubted)
