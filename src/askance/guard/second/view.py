"""One photo as the second look's models see it. Each model encodes it once, when it is first needed."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, partial

import numpy as np

from askance.guard.features import FeatureCache, PhotoFeatures
from askance.guard.second.geometry import Detection, around, distinct
from askance.guard.second.words import Words
from askance.guard.verifier import Verifier
from askance.inputs.photos import KeptPhoto, Photo
from askance.models.blip import Blip
from askance.models.owlvit import DECODED_SIDE, Box, OwlVit
from askance.questions.probes import YES_NO

LEAST_SHARE = 1e-5  # of BLIP's first word. Differences below this are noise


@dataclass(frozen=True)
class Models:
    features: FeatureCache
    verifier: Verifier
    words: Words
    detector: OwlVit
    common_names: np.ndarray  # the detector's vectors of the things that the first look knows best
    blip: Blip


class View:
    def __init__(self, models: Models, photo: Photo, features: PhotoFeatures) -> None:
        self.models = models
        self.features = features
        self._photo = KeptPhoto(photo)
        self.boxes = cache(partial(models.detector.boxes, self._photo))

    def encode_for_probes(self) -> None:
        self.models.blip.features_of(self._photo)

    def box_logits(self, name: str) -> np.ndarray:
        return self.boxes().logits(self.models.detector.name_vector(name)[None])[:, 0]

    def detections(self, name: str, count: int) -> list[Detection]:
        """The best, however unlikely, first. No two are of the same thing."""
        return distinct(self.boxes().corners, self.box_logits(name), count)

    def close_up(self, box: Box) -> PhotoFeatures:
        image = self._photo.image(DECODED_SIDE)
        return self.models.features.of(Photo(image.crop(around(box, *image.size))))

    def shares(self, question: str, answers: Sequence[str]) -> np.ndarray:
        """How likely BLIP's answer is to begin as each of these does."""
        return self.models.blip.first_word(self._photo, question, answers).clip(LEAST_SHARE, 1 - LEAST_SHARE)

    def yes(self, question: str) -> float:
        """BLIP's log odds of yes against no."""
        yes, no = self.shares(question, YES_NO)
        return float(np.log(yes / no))
