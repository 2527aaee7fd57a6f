"""Recognises a resized or recompressed copy of a photo. SigLIP's vectors cannot: a second shot is as near."""

import numpy as np
from PIL import Image

SIDE = 14
# Between copies, the thumbnails' values (0 to 255) differ by less than these.
MEAN_GAP_LIMIT = 3
PEAK_GAP_LIMIT = 24


def thumbnail(pixels: np.ndarray) -> bytes:
    return Image.fromarray(pixels).resize((SIDE, SIDE), Image.Resampling.BOX).tobytes()


def are_copies(one: bytes, others: list[bytes]) -> bool:
    """Is the first thumbnail's photo a copy of any of the others?"""
    stacked = np.frombuffer(b"".join(others), np.uint8).reshape(len(others), -1)
    gaps = np.abs(stacked.astype(np.int16) - np.frombuffer(one, np.uint8))
    is_copy = (gaps.mean(1) < MEAN_GAP_LIMIT) & (gaps.max(1) < PEAK_GAP_LIMIT)
    return bool(is_copy.any())
