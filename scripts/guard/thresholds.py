"""Fits what depends on the reader, `relevance` and the budget's scale: `python -m scripts.guard.thresholds DATA`.

`train` ends with this. Run it alone after training the reader again.
"""

from dataclasses import asdict
from pathlib import Path

import typer
from safetensors.numpy import load_file

from askance.guard.budget import Calibration
from askance.guard.evidence import Evidence
from askance.guard.features import FeatureCache
from askance.guard.reading import read
from askance.guard.relevance import relevance_inputs
from askance.guard.stages import first_look
from askance.guard.verifier import Verifier
from askance.guard.weights import GuardWeights
from askance.inputs.files import WEIGHTS
from askance.inputs.folder import DataFolder
from askance.inputs.photos import Photo
from askance.inputs.progress import in_batches
from askance.inputs.relevance_sets import Pair, read_vtfq
from askance.inputs.vqa import VqaQuestion, read_questions
from askance.learning.checkpoints import save_checkpoint
from askance.questions.premises import read_question
from askance.runtime.threads import parallel
from scripts.guard.regression import Example, fit_from_even_odds
from scripts.guard.store import calibrates

RELEVANCE_PENALTY = 10
BATCH = 128


class Thresholds:
    def __init__(self, data: DataFolder, weights: GuardWeights) -> None:
        self._data = data
        self._verifier = Verifier(weights)
        self._features = FeatureCache(weights, "cpu", on_disk=True)

    def _relevance_example(self, pair: Pair) -> Example:
        features = self._features.of(Photo(self._data.photos[pair.image_id]))
        reading = read_question(pair.question)
        findings = self._verifier.weigh(features, reading.claims)
        evidence = Evidence(pair.question, findings=findings, asked=reading.asked)
        *inputs, _intercept = relevance_inputs(self._verifier, features, evidence)
        return inputs, pair.relevant

    def relevance(self) -> list[float]:
        pairs = [pair for pair in read_vtfq(self._data) if self._data.split[pair.image_id] != "test"]
        return fit_from_even_odds(parallel(self._relevance_example, pairs), RELEVANCE_PENALTY)

    def _margins(self, rows: list[VqaQuestion]) -> list[float]:
        features = self._features.of_each([Photo(self._data.photos[row.image_id]) for row in rows])
        return parallel(
            lambda n: first_look.weigh(self._verifier, features[n], read(rows[n].question)).margin, range(len(rows))
        )

    def fair(self) -> Calibration:
        photos = {id_ for id_ in self._verifier.weights.tensors["trained_on"].tolist() if calibrates(self._data, id_)}
        rows = [row for row in read_questions(self._data) if row.image_id in photos]
        rows.sort(key=lambda row: row.image_id)
        return Calibration.fit([one for batch in in_batches("Checking", rows, BATCH) for one in self._margins(batch)])


def refit(data: DataFolder, source: Path, target: Path) -> None:
    weights = GuardWeights(source)
    thresholds = Thresholds(data, weights)
    weights.config["relevance"] = thresholds.relevance()
    weights.config["fair"] = asdict(thresholds.fair())
    save_checkpoint(target, "guard", load_file(source), weights.config)


def main(data: Path, output: Path = WEIGHTS) -> None:
    refit(DataFolder(data), WEIGHTS / "guard.safetensors", output / "guard.safetensors")


if __name__ == "__main__":
    typer.run(main)
