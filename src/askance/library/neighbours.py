"""Exact neighbour lists for a whole collection at once."""

import numpy as np

BLOCK_ELEMENTS = 20_000_000  # distances held in memory at once
AXES_SAMPLE = 10_000  # vectors


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-12)


def reduced(vectors: np.ndarray, width: int) -> np.ndarray:
    """Projected on the main axes of a sample. Uncentred, so that cosines stay as they were."""
    sample = vectors[:: 1 + len(vectors) // AXES_SAMPLE]
    return vectors @ np.linalg.eigh(sample.T @ sample)[1][:, -width:]


def neighbour_lists(vectors: np.ndarray, count: int, groups: np.ndarray | None = None) -> np.ndarray:
    """(vectors, count) rows by cosine, nearest first, self excluded, within each group. -1 fills short lists."""
    lists = np.full((len(vectors), count), -1, np.int32)
    for group in [None] if groups is None else np.unique(groups):
        rows = np.arange(len(vectors)) if groups is None else np.flatnonzero(groups == group)
        members = unit(vectors[rows])
        width = min(count, len(rows) - 1)
        step = 1 + BLOCK_ELEMENTS // max(len(rows), 1)
        for start in range(0, len(rows) if width > 0 else 0, step):
            distances = -members[start : start + step] @ members.T
            np.fill_diagonal(distances[:, start:], np.inf)
            nearest = np.argpartition(distances, width - 1, axis=1)[:, :width]
            order = np.take_along_axis(distances, nearest, 1).argsort(1, kind="stable")
            lists[rows[start : start + step], :width] = rows[np.take_along_axis(nearest, order, 1)]
    return lists
