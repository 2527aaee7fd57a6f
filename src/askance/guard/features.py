"""What the guard keeps of its one encoder pass over a photo."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import get_args

import numpy as np

from askance.errors import PhotoError
from askance.guard import heads
from askance.guard.legibility import PhotoProblem, find_problem
from askance.guard.retake import RetakeHead
from askance.guard.weights import GuardWeights
from askance.inputs.photos import Photo
from askance.models.encoders import DEFAULT_ENCODER, Gallery
from askance.models.siglip import Siglip
from askance.runtime.cache import Arrays, Cache, cache_key
from askance.runtime.threads import parallel

PHOTOS_IN_MEMORY = 256
BEST_PROMPTS = 3  # how many of the prompts for images that are no photos count towards the drawn score
_PROBLEMS: tuple[PhotoProblem | None, ...] = (None, *get_args(PhotoProblem))  # the cache holds a place in this


@dataclass(frozen=True, eq=False)
class PhotoFeatures:
    projected: heads.Projected
    regions: np.ndarray
    problem: PhotoProblem | None = None
    thumbnail: bytes = b""

    @property
    def vector(self) -> np.ndarray:
        return self.projected.vector


def drawn_score(weights: GuardWeights, vector: np.ndarray) -> float:
    """How like a screenshot, document or drawing the image is."""
    return float(np.sort(heads.zero_shot(weights.not_photos, vector))[-BEST_PROMPTS:].mean())


def _identity(photo: Photo) -> str | Photo:
    try:
        return photo.digest
    except PhotoError:
        return photo


class FeatureCache:
    """Encodes each photo once, known by its content."""

    def __init__(self, weights: GuardWeights, device: str | None, on_disk: bool) -> None:
        self._weights = weights
        self._encoder = Siglip(device)
        self._retake = RetakeHead()
        self._cache = Cache("guard", PHOTOS_IN_MEMORY, on_disk)
        self._on_disk = on_disk

    def _compute(self, photo: Photo) -> Arrays:
        encoded = self._encoder.encode_photo(photo)
        looks_drawn = drawn_score(self._weights, encoded.vector) > self._weights.config["drawn"]
        problem = self._retake.true_reason(find_problem(encoded.pixels, looks_drawn), photo, encoded)
        return heads.project(self._weights.tensors, encoded.vector, encoded.tokens)._asdict() | {
            "regions": encoded.regions,
            "problem": np.array([_PROBLEMS.index(problem)]),
            "thumbnail": np.frombuffer(encoded.thumbnail, np.uint8),
        }

    def of(self, photo: Photo) -> PhotoFeatures:
        key = cache_key(self._weights.version, self._retake.version, self._encoder.version, photo.digest)
        stored = self._cache.fetch(key, lambda: self._compute(photo))
        projected = heads.Projected(stored["vector"], stored["scene"], stored["keys"])
        problem = _PROBLEMS[stored["problem"][0]]
        return PhotoFeatures(projected, stored["regions"], problem, stored["thumbnail"].tobytes())

    def _or_error(self, photo: Photo) -> PhotoFeatures | PhotoError:
        try:
            return self.of(photo)
        except PhotoError as error:
            return error

    def of_each(self, photos: Sequence[Photo]) -> list[PhotoFeatures | PhotoError]:
        """Copies are told apart first, or two cores could encode the same photo at once."""
        unique = list(dict.fromkeys(photos))
        identities = dict(zip(unique, parallel(_identity, unique), strict=True))
        distinct = {identity: photo for photo, identity in identities.items()}
        features = dict(zip(distinct, parallel(self._or_error, distinct.values()), strict=True))
        return [features[identities[photo]] for photo in photos]

    def gallery(self, photos: list[Photo]) -> Gallery:
        """Lends a trained model the guard's own pass over these photos."""
        vectors = np.stack([features.vector for features in parallel(self.of, photos)])
        return Gallery(photos, {DEFAULT_ENCODER: vectors}, self._on_disk)
