"""Tells a spoilt camera photo, which is worth retaking, from an image that is meant to be dark or soft."""

from pathlib import Path

import numpy as np

from askance.guard.legibility import LUMA, PhotoProblem, edges, flatness
from askance.inputs.files import WEIGHTS
from askance.inputs.photos import Photo
from askance.learning.checkpoints import checkpoint_version, load_checkpoint
from askance.models.siglip import SIDE, EncodedPhoto

RETAKE_WEIGHTS = WEIGHTS / "retake.safetensors"
SPOILT: tuple[PhotoProblem, ...] = ("dark", "blurred")
# The head's classes. The first is a spoilt camera photo, which keeps the reason that its pixels gave.
REASONS: tuple[PhotoProblem | None, ...] = (None, "not a photo", "night", "plain")
ADVISE_ABOVE = 0.5  # the probability of a spoilt camera photo

BRIGHTEST_PIXELS = 10  # about a few stars
EDGE_PIXELS = 30  # about the outline of one small thing
EDGE_STEPS = (1, 2, 4)  # in pixels
FAINT_EDGE = 2  # levels; keeps an edge of mere noise from seeming sharp
FAINT_TEXTURE = 0.1  # levels; keeps the logarithm finite


def _peak(values: np.ndarray, count: int) -> float:
    return float(np.partition(values, -count, axis=None)[-count:].mean())


def measurements(pixels: np.ndarray) -> np.ndarray:
    """Of pixels (224, 224, 3). Peaks matter most: stars and thin lines are bright and sharp, but lost in a mean."""
    grey = pixels @ LUMA
    # Each holds both directions, since a shaken camera blurs only one.
    fine, middling, coarse = np.array(
        [[_peak(edges(rows, step), EDGE_PIXELS) for rows in (grey, grey.T)] for step in EDGE_STEPS]
    )
    contrast = _peak(np.abs(grey - np.median(grey)), BRIGHTEST_PIXELS)
    commonest_share = np.bincount(grey.round().astype(int).ravel()).max() / grey.size
    return np.array(
        [
            *np.log1p(np.percentile(grey, [1, 50, 99])),
            _peak(grey, BRIGHTEST_PIXELS),
            flatness(grey),
            commonest_share,
            np.log1p(contrast),
            *np.log1p(np.sort(fine)),
            min(fine / (middling + FAINT_EDGE)),
            min(fine / (coarse + FAINT_EDGE)),
            np.log(edges(grey, EDGE_STEPS[0]).mean() + FAINT_TEXTURE),
            np.log(edges(grey, EDGE_STEPS[-1]).mean() + FAINT_TEXTURE),
        ]
    )


def head_inputs(encoded: EncodedPhoto) -> np.ndarray:
    return np.concatenate([encoded.vector, measurements(encoded.pixels)])


class RetakeHead:
    """One linear layer, made by scripts/retake. It changes why an image is not judged, never whether."""

    def __init__(self, path: Path = RETAKE_WEIGHTS) -> None:
        self._tensors, _ = load_checkpoint(path, "retake")
        self.version = checkpoint_version(path)

    def true_reason(self, problem: PhotoProblem | None, photo: Photo, encoded: EncodedPhoto) -> PhotoProblem | None:
        if problem not in SPOILT:
            return problem
        logits = self._tensors["weight"] @ head_inputs(encoded) + self._tensors["bias"]
        if np.exp(logits[0] - np.logaddexp.reduce(logits)) <= ADVISE_ABOVE:
            return REASONS[1 + logits[1:].argmax()]
        if problem == "blurred" and max(photo.image(SIDE).size) < SIDE:
            return "plain"  # enlarging a thumbnail for the encoder is what blurred it
        return problem
