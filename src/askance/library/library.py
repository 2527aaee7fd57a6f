"""`Library`: your photos' vectors, to index and to explain with."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from askance.errors import AskanceError
from askance.guard.guard import Guard
from askance.guard.pairing import Photos, Questions, one_or_many
from askance.inputs.photos import Photo
from askance.library import scorers
from askance.library.cases import Scorer
from askance.library.explaining import Explainer, Explanation, NearestPhotos
from askance.library.indexing import IndexReport, index_folders
from askance.library.store import Store
from askance.models.answerers import ModelSource

DEFAULT_TOP = 3
MAX_TOP = 1000


class Library:
    """A folder that holds the vectors of your photos. The photos themselves stay where they are."""

    def __init__(self, path: str | Path, *, guard: Guard | None = None, device: str | None = None) -> None:
        self.store = Store(path)
        self._device = device
        self._trained: dict[Path, Scorer] = {}
        if guard:
            self.guard = guard

    @cached_property
    def guard(self) -> Guard:
        return Guard(device=self._device)

    def __len__(self) -> int:
        return self.store.table().count_rows() if self.store.exists() else 0

    def index(self, *folders: str | Path, prune: bool = False, ray: str | None = None) -> IndexReport:
        """Adds, updates and removes what has changed under `folders`. `prune` also drops unreachable photos."""
        return index_folders(self.store, folders, prune, self._device, ray)

    def _explainer(self, top: int, scorer: str | Path | Scorer, model: ModelSource | None) -> Explainer | NearestPhotos:
        """Whatever would fail for every row raises here."""
        if not 1 <= top <= MAX_TOP:
            raise AskanceError(f"top must be between 1 and {MAX_TOP}, not {top}.")
        self.store.table()
        if scorer == "distance":
            return NearestPhotos(self.store, self.guard, top)
        if isinstance(scorer, Path) or (isinstance(scorer, str) and scorer not in scorers.NAMES):
            path = Path(scorer)
            if path not in self._trained:
                self._trained[path] = scorers.from_checkpoint(path, self.guard.on_disk)
            scorer = self._trained[path]
        return Explainer(self.store, self.guard, top, scorer, self.guard.answerer(model))

    def explain_rows(
        self,
        rows: Sequence[tuple[Photo | None, str, str | None]],
        top: int = DEFAULT_TOP,
        scorer: str | Path | Scorer = "askance",
        model: ModelSource | None = None,
    ) -> list[Explanation]:
        """Each row is a photo, a question and, if it is not to be the model's own, the answer to explain."""
        explainer = self._explainer(top, scorer, model)
        results = []
        for photo, question, answer in rows:
            try:
                results.append(explainer.explain(photo, question, (answer or "").strip() or None))
            except AskanceError as error:
                results.append(Explanation.failed(error))
        return results

    def explain(
        self,
        photo: Photos,
        question: Questions,
        answer: str | None = None,
        *,
        top: int = DEFAULT_TOP,
        scorer: str | Path | Scorer = "askance",
        model: ModelSource | None = None,
    ) -> Any:
        """An `Explanation`, or a list of them. Without `answer`, the model's own answer is explained."""
        return one_or_many(
            lambda pairs: self.explain_rows([(*pair, answer) for pair in pairs], top, scorer, model), photo, question
        )
