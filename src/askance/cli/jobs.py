"""`check`, `ask` and `explain` as one kind of job, for the command line, bulk runs and Ray actors."""

import importlib.metadata
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from askance.cli.options import model_files
from askance.errors import AskanceError
from askance.guard.asking import answer_pairs, unchecked
from askance.guard.guard import Earlier, Guard
from askance.guard.results import Answer, Check
from askance.inputs.files import WEIGHTS
from askance.inputs.photos import Photo
from askance.library import scorers
from askance.models.answerers import DEFAULT_MODEL, Model, load_answerer

if TYPE_CHECKING:  # Lance is slow to import, and only `explain` needs it
    from askance.library.library import Library


@dataclass(frozen=True)
class JobSettings:
    command: Literal["check", "ask", "explain"]
    guard: str | None = None
    budget: float | None = None
    careful: bool = False
    light: bool = False
    guarded: bool = True
    model: str | None = None
    library: str | None = None
    top: int = 3
    scorer: str = "askance"
    device: str | None = None

    @property
    def result_type(self) -> type[Check]:
        if self.command != "explain":
            return Check if self.command == "check" else Answer
        from askance.library.explaining import Explanation

        return Explanation

    def files(self) -> list[Path]:
        """Those that the settings name, apart from the library."""
        return model_files(self.guard, self.model, self.scorer)

    def with_absolute_paths(self) -> JobSettings:
        """For workers, whose current folder is another."""
        paths = {"guard": self.guard, "library": self.library}
        if self.model and os.path.exists(self.model):  # noqa: PTH110  (a long name makes Path.exists raise)
            paths["model"] = self.model
        if self.scorer not in scorers.NAMES:
            paths["scorer"] = self.scorer
        absolute: dict[str, Any] = {name: str(Path(path).absolute()) for name, path in paths.items() if path}
        return replace(self, **absolute)

    def versions(self) -> list[Any]:
        """What else the results depend on: the release, the endpoint, and the files that the settings name."""
        files = [*WEIGHTS.iterdir(), *self.files()]
        if self.library:
            files += Path(self.library).glob("photos.lance/_versions/*.manifest")
        stamps = sorted((str(file.absolute()), file.stat().st_size, file.stat().st_mtime_ns) for file in files)
        environment = [os.environ.get(name) for name in ("OPENAI_BASE_URL", "ASKANCE_DEVICE")]
        return [importlib.metadata.version("askance"), environment, stamps]


class Job:
    def __init__(self, settings: JobSettings) -> None:
        self.settings = settings

    @cached_property
    def _model(self) -> Model:
        settings = self.settings
        if settings.guarded:  # the guard's, whose second look may have encoded the photo already
            return self._guard.answerer(settings.model)
        return load_answerer(settings.model or DEFAULT_MODEL, settings.device)

    @cached_property
    def _guard(self) -> Guard:
        settings = self.settings
        careful = settings.careful and (settings.model or True)
        return Guard(
            settings.guard, budget=settings.budget, careful=careful, light=settings.light, device=settings.device
        )

    @cached_property
    def _library(self) -> Library:
        from askance.library.library import Library

        return Library(self.settings.library or "", guard=self._guard)

    def run(self, rows: Sequence[tuple[Photo | None, str, str | None]], earlier: Earlier = ()) -> Sequence[Check]:
        """Each row is a photo, a question, and an answer to explain."""
        settings = self.settings
        if settings.command == "explain":
            return self._library.explain_rows(rows, settings.top, settings.scorer, settings.model)
        pairs = [(photo, question) for photo, question, _ in rows]
        checks = self._guard.check_pairs(pairs, earlier) if settings.guarded else unchecked(pairs)
        return checks if settings.command == "check" else answer_pairs(self._model, pairs, checks)

    def __call__(self, rows: list[dict[str, Any]]) -> list[dict[str, Any]]:
        """The same for a bulk run, whose rows and results are JSON."""
        usable = [row for row in rows if "problem" not in row]
        photos = {row["image"]: Photo(row["image"]) for row in usable if row["image"]}
        asked = [(photos.get(row["image"]), row["question"], row["answer"]) for row in usable]
        results = iter(self.run(asked, [row["earlier"] for row in usable]))
        failed = self.settings.result_type.failed
        return [(failed(AskanceError(row["problem"])) if "problem" in row else next(results)).to_dict() for row in rows]
