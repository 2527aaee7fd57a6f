"""Trains and calibrates the shipped guard: `python scripts/guard/train.py DATA WORK`."""

import sys
from pathlib import Path

import numpy as np
from calibrate import Calibrator
from descriptions import described, distil, kind_counts, train_match, train_modifiers
from objects import train_objects
from store import Store

from askance.guard.verifier import Verifier
from askance.inputs.files import WEIGHTS
from askance.inputs.folder import DataFolder
from askance.inputs.relevance_sets import read_vtfq
from askance.inputs.vqa import read_questions
from askance.learning.checkpoints import save_checkpoint

PATH = WEIGHTS / "guard.safetensors"


def finish(data: DataFolder, work: Path, store: Store, w: dict) -> Calibrator:
    questions = read_questions(data)
    w = w | train_modifiers(store, w) | train_match(store, questions, work) | distil(store, w)
    tensors = {name: (value.half() if value.ndim == 2 else value).numpy() for name, value in (w | store.words).items()}
    tensors |= {
        "text": store.text_integers,
        "text_scales": store.text_scales,
        "trained_on": np.array(store.ids, np.int32),
    }
    kinds = {
        kind: used.nonzero()[:, 0].tolist() for kind, used in kind_counts(store, described(store, store.train)).items()
    }
    config = {"things": store.things, "modifiers": store.modifiers, "kinds": kinds}
    save_checkpoint(work / PATH.name, "guard", tensors, config)
    calibrator = Calibrator(store, Verifier(work / PATH.name))
    save_checkpoint(PATH, "guard", tensors, calibrator.fit(questions, read_vtfq(data)))
    return calibrator


if __name__ == "__main__":
    folder, scratch = DataFolder(sys.argv[1]), Path(sys.argv[2])
    photos = Store(folder, scratch)
    finish(folder, scratch, photos, train_objects(photos))
