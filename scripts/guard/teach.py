"""Has the second look's detector seek every listed thing in the training photos, resumably.

Run `python -m scripts.guard.teach DATA WORK` after `labels`. Captions and questions name only a few of a photo's
things, so a head that learns from them alone learns what fits a scene, and not what is in it.
"""

import json
from functools import partial
from pathlib import Path

import numpy as np
import typer

from askance.inputs.files import replacing
from askance.inputs.folder import DataFolder
from askance.inputs.photos import Photo
from askance.models.owlvit import Boxes, OwlVit
from askance.questions.names import plain_name
from askance.runtime.threads import parallel
from scripts.guard.encode import PHOTOS_A_SHARD, photo_ids
from scripts.guard.store import calibrates

GRID = 13  # patches to a side. The training photos are small, so more would show little more


def box_scores(detector: OwlVit, names: np.ndarray, photo: Photo) -> np.ndarray:
    """(names, 2): each one's best box, and its best box that no other name fits better."""
    logits = Boxes(**detector.encode(photo.image(), GRID, GRID)).logits(names)
    trailing = logits.max(1, keepdims=True) - logits
    return np.stack([logits.max(0), (logits - trailing).max(0)], axis=1).astype(np.float16)


def main(data: Path, work: Path) -> None:
    folder = DataFolder(data)
    labels = json.loads((work / "labels.json").read_text())
    detector = OwlVit()
    names = np.stack(parallel(detector.name_vector, map(plain_name, labels["things"])))
    ids = [id_ for id_ in photo_ids(folder) if str(id_) in labels["photos"] and not calibrates(folder, id_)]
    for start in range(0, len(ids), PHOTOS_A_SHARD):
        path = work / "boxes" / f"{start:06}.npz"
        if not path.exists():
            some = ids[start : start + PHOTOS_A_SHARD]
            scores = parallel(partial(box_scores, detector, names), (Photo(folder.photos[id_]) for id_ in some))
            with replacing(path) as scratch:
                np.savez(scratch, ids=some, scores=scores)
            print(f"{start + len(some)} of {len(ids)}", flush=True)


if __name__ == "__main__":
    typer.run(main)
