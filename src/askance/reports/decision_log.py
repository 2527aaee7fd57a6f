"""The decision log's format, which the server writes and `askance review` reads."""

import io
import re
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

from askance.errors import AskanceError
from askance.inputs.journal import Journal
from askance.inputs.photos import DIGEST_LENGTH, Photo
from askance.inputs.private import make_private_file, make_private_folder, write_private
from askance.models.owlvit import DECODED_SIDE

FORMAT_VERSION = 1
JOURNAL_NAME = "decisions.jsonl"
PHOTOS_NAME = "photos"
PNG_EFFORT = 1  # the least, since the chats need the cores

_PHOTO_ID = re.compile(rf"[0-9a-f]{{{DIGEST_LENGTH}}}")
_PHOTO_FILE = re.compile(rf"{_PHOTO_ID.pattern}\.png")
_LOG_FILE = re.compile(f"{re.escape(JOURNAL_NAME)}|{PHOTOS_NAME}")


@dataclass(frozen=True, slots=True)
class LoggedPremise:
    text: str
    probability: float
    status: str


@dataclass(frozen=True, slots=True)
class Decision:
    time: datetime
    route: str
    mode: str
    verdict: str
    reason: str
    question: str
    message: str
    premises: tuple[LoggedPremise, ...]
    photos: tuple[str, ...] = ()  # their ids, oldest first
    earlier: tuple[str, ...] = ()  # what the guard read of the turns before the question

    @property
    def doubted(self) -> bool:
        return self.verdict == "false_premise"


def _entry(decision: Decision) -> dict[str, Any]:
    return {"format": FORMAT_VERSION, **asdict(decision), "time": decision.time.isoformat(timespec="milliseconds")}


def _decision(entry: dict[str, Any]) -> Decision | None:
    """None for an entry that is damaged."""
    try:
        texts = {name: entry[name] for name in ("route", "mode", "verdict", "reason", "question", "message")}
        premises = [LoggedPremise(one["text"], float(one["probability"]), one["status"]) for one in entry["premises"]]
        earlier = tuple(entry.get("earlier", ()))
        sound = (
            entry["format"] == FORMAT_VERSION
            and all(isinstance(text, str) for text in (*texts.values(), *earlier))
            and all(map(_PHOTO_ID.fullmatch, entry["photos"]))  # an id becomes a path
        )
        time = datetime.fromisoformat(entry["time"])
        decision = Decision(time, premises=tuple(premises), photos=tuple(entry["photos"]), earlier=earlier, **texts)
        return decision if sound else None
    except KeyError, TypeError, ValueError:
        return None


def photo_name(photo_id: str) -> str:
    """From the log's folder."""
    return f"{PHOTOS_NAME}/{photo_id}.png"


def _as_the_guard_saw(photo: Photo) -> bytes:
    """The decoded, upright pixels alone. Any loss, as from saving a JPEG again, would change some verdicts."""
    image = photo.image(DECODED_SIDE).copy()
    image.info = {}
    buffer = io.BytesIO()
    image.save(buffer, "PNG", compress_level=PNG_EFFORT)
    return buffer.getvalue()


class LogFolder:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.journal = Journal(folder / JOURNAL_NAME)

    def prepare(self, with_photos: bool) -> None:
        """Makes whatever is missing. Raises OSError if the log cannot be written."""
        make_private_folder(self.folder, _LOG_FILE)
        make_private_file(self.journal.path)
        if with_photos:
            make_private_folder(self.folder / PHOTOS_NAME, _PHOTO_FILE)

    def add(self, decisions: Iterable[Decision]) -> None:
        # The operator may have rotated or deleted the log, and a new one must be private too.
        if not self.journal.path.exists():
            self.prepare(with_photos=False)
        self.journal.add(map(_entry, decisions))

    def add_photo(self, photo: Photo) -> None:
        path = self.folder / photo_name(photo.digest)
        if not path.parent.exists():
            self.prepare(with_photos=True)
        if not path.exists():
            write_private(path, _as_the_guard_saw(photo))

    def stored_photos(self) -> set[str]:
        return {path.stem for path in (self.folder / PHOTOS_NAME).glob("*.png")}

    def line_count(self) -> int:
        """Damaged lines included."""
        with self.journal.path.open("rb") as lines:
            return sum(not line.isspace() for line in lines)

    def decisions(self) -> Iterator[Decision]:
        """Oldest first, without those that are damaged."""
        for entry in self.journal.entries():
            version = entry.get("format")
            if isinstance(version, int) and version > FORMAT_VERSION:
                raise AskanceError(f"{self.journal.path} has format {version}, which needs a newer askance.")
            if decision := _decision(entry):
                yield decision
