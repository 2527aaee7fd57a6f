"""Splits the tables of photos unlike the training set: one half may be fitted on, and the other is reported."""

import zlib
from pathlib import Path

ROOMS_TOGETHER = 100  # in `indoor`, neighbouring numbers show the same room


def is_reported(image: str, split: str | None = None) -> bool:
    """`split` is the row's own, where it has one."""
    path = Path(image)
    if split:
        return split == "test"
    if path.parent.name == "indoor":
        return int(path.stem) // ROOMS_TOGETHER % 2 == 1
    return zlib.crc32(path.stem.encode()) % 2 == 1
