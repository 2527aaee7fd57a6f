"""What the guard hands back."""

from dataclasses import dataclass, field, fields, is_dataclass
from typing import Any, Literal, Self

from askance.errors import AskanceError
from askance.questions.premises import Claim

DECIMALS = 6  # of the probabilities and scores in a result

Verdict = Literal["ok", "not_visual", "false_premise", "error"]
Status = Literal["holds", "unsure", "false"]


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
    blamed: Claim | None = field(default=None, repr=False, compare=False, kw_only=True)  # what `message` names

    @classmethod
    def failed(cls, error: AskanceError) -> Self:
        return cls("error", str(error), error=error.with_traceback(None))

    def to_dict(self) -> dict[str, Any]:
        return _plain(self)


@dataclass(frozen=True)
class Answer(Check):
    answer: str | None = None
    confidence: float | None = None
