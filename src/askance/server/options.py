"""How a server is set up."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from askance.models.answerers import ModelSource

Mode = Literal["warn", "hint", "stop", "observe"]


@dataclass(frozen=True)
class Options:
    model: ModelSource | None = None
    library: str | None = None
    upstream: str | None = None
    mode: Mode | None = None
    key: str | None = None
    upstream_key: str | None = None
    origins: tuple[str, ...] = ()
    check_seconds: float = 2.0  # a chat whose check takes longer goes on unchecked
    log: Path | None = None
    log_photos: bool = False

    @property
    def default_mode(self) -> Mode:
        return self.mode or ("warn" if self.upstream else "stop")
