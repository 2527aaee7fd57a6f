"""Photo encoders for the research models, by name."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Protocol

import numpy as np

from askance.errors import needs_extra
from askance.inputs.photos import Photo
from askance.inputs.progress import in_batches
from askance.models.siglip import SIGLIP, Siglip
from askance.runtime.cache import Cache, cache_key

DEFAULT_ENCODER = SIGLIP.name
BATCH_SIZE = 32


class Encoder(Protocol):
    version: str

    def encode(self, photos: Sequence[Photo]) -> np.ndarray: ...


@cache
def load_encoder(name: str) -> Encoder:
    if name == DEFAULT_ENCODER:
        return Siglip()
    with needs_extra("torch", name):
        from askance.models.hub_encoder import HubEncoder
    return HubEncoder(name)


def _batch_vectors(encoder: Encoder, photos: list[Photo], stored: Cache) -> list[np.ndarray]:
    keys = [cache_key("vector", encoder.version, photo.digest) for photo in photos]
    vectors = {}
    for row, key in enumerate(keys):
        if entry := stored.get(key):
            vectors[row] = entry["vector"]
    missing = [row for row in range(len(photos)) if row not in vectors]
    if missing:
        encoded = encoder.encode([photos[row] for row in missing])
        for row, vector in zip(missing, encoded, strict=True):
            vectors[row] = vector
            stored.put(keys[row], {"vector": vector})
    return [vectors[row] for row in range(len(photos))]


def photo_vectors(name: str, photos: Sequence[Photo], on_disk: bool = True) -> np.ndarray:
    """(photos, width), cached by content, so that a stopped run picks up where it was."""
    encoder = load_encoder(name)
    stored = Cache("vectors", in_memory=0, on_disk=on_disk)
    vectors = np.empty((0, 0), np.float32)
    for rows in in_batches(f"Encoding with {name}", list(range(len(photos))), BATCH_SIZE):
        batch = _batch_vectors(encoder, [photos[row].fresh() for row in rows], stored)
        if not len(vectors):  # the first batch gives the width
            vectors = np.empty((len(photos), len(batch[0])), np.float32)
        vectors[rows] = batch
    return vectors


@dataclass
class Gallery:
    """Photos by row, with each encoder's features computed once."""

    photos: Sequence[Photo]
    stored: dict[str, np.ndarray] = field(default_factory=dict)
    on_disk: bool = True  # whether what is computed from these photos may be cached there

    def pairs(self, asked: Sequence[tuple[int, str]]) -> list[tuple[Photo, str]]:
        """Each row's photo is a fresh copy, shared by its questions, so that its bytes go when the pairs do."""
        photos = {row: self.photos[row].fresh() for row in {row for row, _ in asked}}
        return [(photos[row], question) for row, question in asked]

    def features(self, encoder: str) -> np.ndarray:
        if encoder not in self.stored:
            self.stored[encoder] = photo_vectors(encoder, self.photos, self.on_disk)
        return self.stored[encoder]
