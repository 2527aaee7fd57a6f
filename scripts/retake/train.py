"""Trains the head: `python -m scripts.retake.train DATA [TABLE...]`.

It learns from generated images and from training photos, spoilt as a camera would spoil them. The photos that the
tables name are left out. benchmarks/retake.py measures it on other photos and other templates.
"""

from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Annotated

import numpy as np
import typer
from sklearn.linear_model import LogisticRegression

from askance.guard.legibility import PhotoProblem, find_problem
from askance.guard.retake import REASONS, RETAKE_WEIGHTS, SPOILT, head_inputs
from askance.inputs.files import WEIGHTS
from askance.inputs.folder import DataFolder
from askance.inputs.photos import Photo
from askance.learning.checkpoints import save_checkpoint
from askance.models.blocks import WIDTH
from askance.models.siglip import SIDE, Siglip
from scripts.left_out import photos_named
from scripts.retake import camera, drawn, scenes
from scripts.retake.studio import Studio, Template, studio

SEED = 0  # the benchmark has another
VECTOR_SCALE = 0.1  # so that SigLIP's many numbers do not drown the few measurements
PENALTY = 2
# The reason, and how many images. None stands for a spoilt camera photo, which keeps the pixels' own reason.
CASES: dict[Template, tuple[PhotoProblem | None, int]] = {
    camera.dark_photo: (None, 170),
    camera.dark_shaken_photo: (None, 40),
    camera.dark_page: (None, 60),
    camera.dark_room_with_lights: (None, 60),
    camera.covered_lens: (None, 60),
    camera.defocused_photo: (None, 130),
    camera.shaken_photo: (None, 130),
    camera.noiseless_photo: (None, 100),
    camera.blurred_page: (None, 110),
    camera.blurred_thing_on_a_wall: (None, 60),
    drawn.terminal: ("not a photo", 65),
    drawn.menu: ("not a photo", 65),
    drawn.splash_screen: ("not a photo", 65),
    drawn.outlines: ("not a photo", 65),
    drawn.doodle: ("not a photo", 65),
    drawn.soft_drawing: ("not a photo", 65),
    drawn.enlarged_icon: ("not a photo", 65),
    drawn.enlarged_badge: ("not a photo", 40),
    scenes.stars: ("night", 55),
    scenes.moon: ("night", 55),
    scenes.sparks: ("night", 55),
    scenes.lit_scene: ("night", 55),
    scenes.moonlit_landscape: ("night", 60),
    scenes.gradient: ("plain", 40),
    scenes.blank: ("plain", 40),
    scenes.open_sky: ("plain", 40),
    scenes.fog: ("plain", 40),
    scenes.shallow_focus: ("plain", 40),
}


def _suspects(s: Studio, template: Template) -> Iterator[Photo]:
    """The head only ever sees images that look dark or blurred."""
    while True:
        photo = Photo(template(s))
        if find_problem(photo.square(SIDE), looks_drawn=False) in SPOILT:
            yield photo


def fit(inputs: np.ndarray, reasons: Sequence[PhotoProblem | None]) -> dict[str, np.ndarray]:
    """The standardisation is folded into the layer."""
    mean = inputs.mean(0)
    scale = inputs.std(0)
    scale[:WIDTH] = scale[:WIDTH].mean() / VECTOR_SCALE
    model = LogisticRegression(alpha=PENALTY, max_iter=1000)
    model.fit((inputs - mean) / scale, [REASONS.index(reason) for reason in reasons])
    weight = model.coef_ / scale
    return {"weight": weight.astype(np.float32), "bias": (model.intercept_ - weight @ mean).astype(np.float32)}


def main(data: Path, tables: Annotated[list[Path] | None, typer.Argument()] = None, output: Path = WEIGHTS) -> None:
    folder = DataFolder(data)
    named = photos_named(tables or [])
    s = studio(
        folder, [id_ for id_, split in sorted(folder.split.items()) if split == "train" and id_ not in named], SEED
    )
    encoder = Siglip()
    inputs: list[np.ndarray] = []
    reasons: list[PhotoProblem | None] = []
    for template, (reason, count) in CASES.items():
        inputs += [head_inputs(encoder.encode_photo(photo)) for photo in islice(_suspects(s, template), count)]
        reasons += [reason] * count
    save_checkpoint(output / RETAKE_WEIGHTS.name, "retake", fit(np.stack(inputs), reasons), {"images": len(reasons)})


if __name__ == "__main__":
    typer.run(main)
