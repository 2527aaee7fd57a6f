"""What the guard hands back."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, fields, is_dataclass
from typing import Any, Literal, TypeVar

import numpy as np

from askance.errors import AskanceError
from askance.inputs.photos import Photo, PhotoSource, as_photo

Verdict = Literal["ok", "not_visual", "false_premise", "error"]
Status = Literal["holds", "unsure", "false"]
Photos = PhotoSource | Iterable[PhotoSource | None] | None
Questions = str | Iterable[str]
Result = TypeVar("Result", bound="Check")

FINE = "I found nothing wrong with this question."
UNCHECKED = "This question was not checked."


@dataclass(frozen=True)
class Premise:
    text: str
    order: int
    probability: float
    status: Status
    span: tuple[int, int] = field(default=(0, 0), repr=False)  # where the question says it


def _plain(value: Any) -> Any:
    if is_dataclass(value):
        return {part.name: _plain(getattr(value, part.name)) for part in fields(value) if part.repr}
    return [_plain(item) for item in value] if isinstance(value, tuple) else value


@dataclass(frozen=True)
class Check:
    verdict: Verdict
    message: str
    relevance: float | None = None
    premises: tuple[Premise, ...] = ()
    error: AskanceError | None = field(default=None, repr=False, compare=False)

    @classmethod
    def failed(cls: type[Result], error: AskanceError) -> Result:
        return cls("error", str(error), error=error.with_traceback(None))

    def to_dict(self) -> dict[str, Any]:
        return _plain(self)


@dataclass(frozen=True)
class Answer(Check):
    answer: str | None = None
    confidence: float | None = None


NOT_CHECKED = Check("ok", UNCHECKED, 0.5)


def one_or_many(
    job: Callable[[list[tuple[Photo | None, str]]], Sequence[Result]], photos: Photos, questions: Questions
) -> Any:
    """One photo and one question give one result, or raise. Otherwise they are paired, and errors are results."""
    stack = isinstance(photos, np.ndarray) and photos.ndim == 4
    single = isinstance(photos, str | bytes | bytearray | memoryview | np.ndarray) or not isinstance(photos, Iterable)
    one_photo, one_question = single and not stack, isinstance(questions, str) or not isinstance(questions, Iterable)
    sources: list[Any] = [photos] if one_photo else list(photos)  # type: ignore[arg-type]
    loaded = [None if source is None else as_photo(source) for source in sources]
    texts: list[Any] = [questions] if one_question else list(questions)
    if not (one_photo or one_question) and len(loaded) != len(texts):
        raise AskanceError(f"There are {len(loaded)} photos and {len(texts)} questions; they must pair up.")
    count = len(texts) if one_photo else len(loaded)
    results: list[Result] = []
    for start in range(0, count, 64):
        rows = range(start, min(start + 64, count))
        results += job([(loaded[0 if one_photo else n], texts[0 if one_question else n]) for n in rows])
        if not one_photo:
            loaded[start : rows.stop] = [None] * len(rows)  # lets go of their bytes
    if not (one_photo and one_question):
        return results
    if results[0].error:
        raise results[0].error
    return results[0]
