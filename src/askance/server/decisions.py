"""The decision log."""

from pathlib import Path

from askance.guard.results import Check
from askance.inputs.photos import Photo


class DecisionLog:
    def __init__(self, folder: Path, keep_photos: bool) -> None:
        raise NotImplementedError

    def record(
        self, *, route: str, mode: str, question: str, photos: list[Photo], verdict: str, reason: str, check: Check
    ) -> None:
        raise NotImplementedError

    def close(self) -> None:
        raise NotImplementedError
