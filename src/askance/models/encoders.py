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


def photo_vectors(name: str, photos: Sequence[Photo], on_disk: bool = True) -> np.ndarray:
    """(photos, width), cached by content, so that a stopped run picks up where it was."""
    encoder, stored, vectors = load_encoder(name), Cache("vectors", 0, on_disk), np.empty((0, 0), np.float32)
    for rows in in_batches(f"Encoding with {name}", list(range(len(photos))), 32):
        batch = {row: photos[row].fresh() for row in rows}
        keys = {row: cache_key("vector", encoder.version, photo.digest) for row, photo in batch.items()}
        found = {row: entry["vector"] for row in rows if (entry := stored.get(keys[row]))}
        if missing := [row for row in rows if row not in found]:
            for row, vector in zip(missing, encoder.encode([batch[row] for row in missing]), strict=True):
                found[row] = vector
                stored.put(keys[row], {"vector": vector})
        if not len(vectors):
            vectors = np.empty((len(photos), len(found[0])), np.float32)
        vectors[rows] = [found[row] for row in rows]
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
