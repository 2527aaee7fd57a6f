"""Sums with boxes."""

from typing import NamedTuple

import numpy as np

from askance.models.owlvit import Box

CANDIDATES = 80  # only this many of the best boxes can be detections
SAME_THING_FROM = 0.4  # of two boxes' intersection over their union
LEAST_AREA = 1e-4
CLOSE_UP_MARGIN = 1.3
LEAST_CLOSE_UP = 0.2  # of the photo's longer side: any less has too few pixels, and no context


class Detection(NamedTuple):
    logit: float
    box: Box


def area(box: Box) -> float:
    left, top, right, bottom = box
    return max((right - left) * (bottom - top), LEAST_AREA)


def _shared_extent(one: Box, other: Box) -> tuple[float, float]:
    """Across and down. It is negative where there is a gap."""
    return min(one[2], other[2]) - max(one[0], other[0]), min(one[3], other[3]) - max(one[1], other[1])


def intersection(one: Box, other: Box) -> float:
    across, down = _shared_extent(one, other)
    return max(across, 0) * max(down, 0)


def overlap(one: Box, other: Box) -> float:
    """Intersection over union."""
    shared = intersection(one, other)
    return shared / (area(one) + area(other) - shared)


def gap(one: Box, other: Box) -> float:
    across, down = _shared_extent(one, other)
    return float(np.hypot(min(across, 0), min(down, 0)))


def distinct(corners: np.ndarray, logits: np.ndarray, count: int) -> list[Detection]:
    """Non-maximum suppression."""
    kept: list[Detection] = []
    for n in np.argsort(-logits)[:CANDIDATES]:
        box = tuple(corners[n].tolist())
        if all(overlap(box, other.box) < SAME_THING_FROM for other in kept):
            kept.append(Detection(float(logits[n]), box))
        if len(kept) == count:
            break
    return kept


def around(box: Box, width: int, height: int) -> tuple[int, int, int, int]:
    """A square about the box, in pixels, cut off at the photo's edges."""
    start, end = np.reshape(box, (2, 2)) * (width, height)
    reach = max(CLOSE_UP_MARGIN * max(end - start), LEAST_CLOSE_UP * max(width, height)) / 2
    centre = (start + end) / 2
    left, top = np.floor(centre - reach).clip(0).tolist()
    right, bottom = np.minimum(np.ceil(centre + reach), (width, height)).tolist()
    return int(left), int(top), int(right), int(bottom)
