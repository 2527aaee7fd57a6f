"""What the guard hands back."""

from dataclasses import dataclass, field, fields, is_dataclass
from typing import Any, Literal, Self

from askance.errors import AskanceError
from askance.models.owlvit import Box
from askance.questions.premises import Claim

DECIMALS = 6  # of the probabilities and scores in a result

Verdict = Literal["ok", "not_visual", "false_premise", "urgent", "error"]  # only an answer is ever "urgent"
Status = Literal["holds", "unsure", "false"]


@dataclass(frozen=True)
class Premise:
    text: str
    order: int
    probability: float
    status: Status
    span: tuple[int, int] = field(default=(0, 0), repr=False)  # where the question says it
    box: Box | None = None


def field_names(result: Any) -> list[str]:
    """Those that a result shows. Keyword fields go last, so that a table's other columns keep their places."""
    return [part.name for part in sorted(fields(result), key=lambda part: part.kw_only is True) if part.repr]


def _plain(value: Any) -> Any:
    if is_dataclass(value):
        return {name: _plain(getattr(value, name)) for name in field_names(value)}
    return [_plain(item) for item in value] if isinstance(value, tuple) else value


@dataclass(frozen=True)
class Check:
    verdict: Verdict
    message: str
    relevance: float | None = None
    premises: tuple[Premise, ...] = ()
    error: AskanceError | None = field(default=None, repr=False, compare=False)
    blamed: Claim | None = field(default=None, repr=False, compare=False, kw_only=True)  # what `message` names
    urgent: bool = field(default=False, kw_only=True)

    @classmethod
    def failed(cls, error: AskanceError) -> Self:
        return cls("error", str(error), error=error.with_traceback(None))

    def to_dict(self) -> dict[str, Any]:
        return _plain(self)


@dataclass(frozen=True)
class Answer(Check):
    answer: str | None = None
    confidence: float | None = None
