"""Pairs up the photos and questions that the Python API is given, singly or in lists."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from askance.errors import AskanceError
from askance.guard.results import Check
from askance.inputs.photos import Photo, PhotoSource, as_photo

BATCH = 64  # the most photos whose bytes are held at once

Photos = PhotoSource | Iterable[PhotoSource | None] | None
Questions = str | Iterable[str]
Pairs = Sequence[tuple[Photo | None, str]]


def _is_one_photo(photos: Photos) -> bool:
    if isinstance(photos, np.ndarray):
        return photos.ndim != 4  # a stack of photos
    return isinstance(photos, str | bytes | bytearray | memoryview) or not isinstance(photos, Iterable)


def one_or_many(job: Callable[[Pairs], Sequence[Check]], photos: Photos, questions: Questions) -> Any:
    """One photo and one question give one result, or raise. Otherwise they are paired, and errors are results."""
    one_photo = _is_one_photo(photos)
    one_question = isinstance(questions, str) or not isinstance(questions, Iterable)
    sources: list[Any] = [photos] if one_photo else list(photos)  # type: ignore[arg-type]
    loaded = [None if source is None else as_photo(source) for source in sources]
    texts: list[Any] = [questions] if one_question else list(questions)
    if not (one_photo or one_question) and len(loaded) != len(texts):
        raise AskanceError(f"There are {len(loaded)} photos and {len(texts)} questions; they must pair up.")
    count = len(texts) if one_photo else len(loaded)
    results: list[Check] = []
    for start in range(0, count, BATCH):
        rows = range(start, min(start + BATCH, count))
        results += job([(loaded[0 if one_photo else n], texts[0 if one_question else n]) for n in rows])
        if not one_photo:
            loaded[start : rows.stop] = [None] * len(rows)  # lets go of their bytes
    if not (one_photo and one_question):
        return results
    if results[0].error:
        raise results[0].error
    return results[0]
