"""Trains and calibrates the shipped guard: `python -m scripts.guard.train DATA WORK`, after the other three steps."""

from pathlib import Path

import numpy as np
import torch
import typer

from askance.guard.weights import GuardWeights
from askance.inputs.files import WEIGHTS
from askance.inputs.folder import DataFolder
from askance.inputs.vqa import read_questions
from askance.learning.checkpoints import save_checkpoint
from askance.models.minilm import minilm
from scripts.guard.calibrate import Calibrator
from scripts.guard.match import train_match
from scripts.guard.modifiers import modifiers_by_kind, train_modifiers
from scripts.guard.objects import train_objects
from scripts.guard.store import Store
from scripts.guard.taught import taught_labels
from scripts.guard.tensors import MINILM_WIDTH, Tensors
from scripts.guard.thresholds import refit

RIDGE_PENALTY = 0.5


def distil(store: Store) -> torch.Tensor:
    """A ridge map from MiniLM's vector of a word to SigLIP's, for words that are not listed."""
    source = torch.tensor(minilm().vectors(store.things))
    target = store.text[: len(store.things)] - store.statistics["text_mean"]
    return torch.linalg.solve(source.T @ source + RIDGE_PENALTY * torch.eye(MINILM_WIDTH), source.T @ target)


def stored_arrays(store: Store, w: Tensors) -> dict[str, np.ndarray]:
    """Matrices are stored in half precision, and the words' vectors as integers."""
    arrays = {name: (value.half() if value.ndim == 2 else value).numpy() for name, value in (w | store.words).items()}
    return arrays | {
        "text": store.text_integers,
        "text_scales": store.text_scales,
        "trained_on": np.array(store.ids, np.int32),
    }


def main(data: Path, work: Path, output: Path = WEIGHTS) -> None:
    folder = DataFolder(data)
    store = Store(folder, work)
    questions = read_questions(folder)

    objects = train_objects(store, taught_labels(store, work))
    modifiers = train_modifiers(store, objects)
    match = train_match(store, questions, work)
    arrays = stored_arrays(store, objects | modifiers | match | {"distil": distil(store)})

    # Calibration reads the weights back, so that it scores them as the product will.
    uncalibrated = work / "uncalibrated.safetensors"
    words = {"things": store.things, "modifiers": store.modifiers, "kinds": modifiers_by_kind(store)}
    save_checkpoint(uncalibrated, "guard", arrays, words)
    save_checkpoint(uncalibrated, "guard", arrays, Calibrator(store, GuardWeights(uncalibrated)).fit())
    refit(folder, uncalibrated, output / "guard.safetensors")


if __name__ == "__main__":
    typer.run(main)
