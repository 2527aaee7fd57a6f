"""Makes, calibrates, saves and loads classifiers by name."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

import numpy as np

from askance.errors import AskanceError
from askance.inputs.photos import Photo
from askance.learning.checkpoints import load_checkpoint, save_checkpoint
from askance.learning.metrics import best_threshold
from askance.relevance.budget import Calibration
from askance.relevance.classifiers import entropy, relnets, similarity, streaming, vqa_bin
from askance.relevance.classifiers.base import Classifier, Settings
from askance.relevance.classifiers.rows import Rows

CLASSIFIERS: dict[str, type[Classifier]] = {
    "logistic": streaming.Logistic,
    "xgboost": streaming.Boosted,
    **dict.fromkeys(relnets.EPOCHS, relnets.RelNetClassifier),
    "vqa-bin": vqa_bin.VqaBinClassifier,
    **dict.fromkeys(similarity.FORMS, similarity.SimilarityClassifier),
    **dict.fromkeys(("entropy", "vqa-mlp"), entropy.EntropyClassifier),
}


def _log_odds(probabilities: np.ndarray) -> np.ndarray:
    clipped = probabilities.astype(float).clip(1e-7, 1 - 1e-7)
    return np.log(clipped / (1 - clipped))


class Trained:
    """A classifier, shifted on validation rows so that 0.5 is its balanced cut."""

    def __init__(self, classifier: Classifier, shift: float, calibration: Calibration) -> None:
        self.classifier, self.shift, self.calibration = classifier, shift, calibration

    def _shifted(self, probabilities: np.ndarray) -> np.ndarray:
        return 1 / (1 + np.exp(self.shift - _log_odds(probabilities)))

    def predict(self, rows: Rows) -> np.ndarray:
        return self._shifted(self.classifier.predict(rows))

    def relevance(self, pairs: Sequence[tuple[Photo, str]]) -> np.ndarray:
        return self._shifted(self.classifier.relevance(pairs))

    def save(self, path: Path) -> None:
        model = self.classifier
        config = {"name": model.name, "settings": asdict(model.settings), "learnt": model.learnt, "shift": self.shift}
        save_checkpoint(path, "relevance", model.arrays(), config | {"fair": asdict(self.calibration)})


def train_classifier(
    name: str, settings: Settings, train: Rows, validations: Sequence[Rows], state: Path | None = None
) -> Trained:
    """The cut and the false-alarm budget come from the first validation set."""
    for rows, split in ((train, "training"), (validations[0], "validation")):
        if len(set(rows.labels.tolist())) < 2:
            raise AskanceError(f"The {split} rows need both relevant and irrelevant questions.")
    classifier = CLASSIFIERS[name](name, settings)
    classifier.fit(train, [rows for rows in validations if len(rows)], state)
    scores, labels = _log_odds(classifier.predict(validations[0])), validations[0].labels
    shift = best_threshold(scores, labels)
    fair = np.sort(scores[labels] - shift)
    return Trained(classifier, shift, Calibration.fit(fair[:: 1 + len(fair) // 5000].tolist()))


def load_classifier(path: Path) -> Trained:
    arrays, config = load_checkpoint(path, "relevance")
    classifier = CLASSIFIERS[config["name"]](config["name"], Settings(**config["settings"]))
    classifier.learnt = config["learnt"]
    classifier.restore(arrays)
    return Trained(classifier, config["shift"], Calibration(**config["fair"]))
