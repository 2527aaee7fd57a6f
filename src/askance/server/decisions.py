"""Writes the decision log in the background. Whatever goes wrong here, only log entries are lost."""

import sys
import tempfile
import threading
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from queue import SimpleQueue
from typing import NamedTuple

from askance.errors import AskanceError
from askance.guard.results import Check
from askance.inputs.photos import Photo
from askance.inputs.progress import say
from askance.questions.words import MAX_QUESTION_LENGTH
from askance.reports.decision_log import PHOTOS_NAME, Decision, LogFolder, LoggedPremise

MAX_WAITING_BYTES = 256_000_000
TEXT_BYTES = 25_000  # allowed for each decision's other texts and premises, so that at most about 10,000 wait
CLOSE_SECONDS = 60  # a disk that hangs must not keep the server from stopping
_TOO_SLOW = "the disk cannot keep up"


class _Waiting(NamedTuple):
    decision: Decision
    photos: list[Photo]
    size: int  # bytes


def _cause(error: Exception) -> str:
    """Never the error's message, which might quote a user."""
    return (isinstance(error, OSError) and error.strerror) or type(error).__name__


class DecisionLog:
    def __init__(self, folder: Path, keep_photos: bool) -> None:
        self._log = LogFolder(folder)
        self._keep_photos = keep_photos
        try:
            self._log.prepare(keep_photos)
            if keep_photos:
                tempfile.TemporaryFile(dir=folder / PHOTOS_NAME).close()
        except OSError as error:
            raise AskanceError(f"The log cannot be written in {folder}: {_cause(error)}.") from error

        self._queue: SimpleQueue[_Waiting | None] = SimpleQueue()  # None ends it
        self._waiting_bytes = 0
        self._counting = threading.Lock()  # never held while writing
        self._loss = ""  # why an entry was lost
        self._warned = False
        self._writer = threading.Thread(target=self._write_all, name="askance-log", daemon=True)
        self._writer.start()

    def record(
        self,
        *,
        route: str,
        mode: str,
        question: str,
        photos: list[Photo],
        verdict: str,
        reason: str,
        check: Check,
        earlier: tuple[str, ...] = (),
    ) -> None:
        """Runs on the event loop, so it only queues. Even standard error could block, and is left to the writer."""
        decision = Decision(
            time=datetime.now(UTC),
            route=route,
            mode=mode,
            verdict=verdict,
            reason=reason,
            question=question[:MAX_QUESTION_LENGTH],  # a longer one is never checked
            message=check.message,
            premises=tuple(LoggedPremise(one.text, one.probability, one.status) for one in check.premises),
            earlier=earlier,
        )
        size = TEXT_BYTES + sys.getsizeof(decision.question) + sum(sys.getsizeof(photo.source) for photo in photos)
        with self._counting:
            if self._waiting_bytes + size > MAX_WAITING_BYTES:
                self._loss = _TOO_SLOW
                return
            self._waiting_bytes += size
        self._queue.put(_Waiting(decision, photos, size))

    def close(self) -> None:
        """Waits for what is queued to be written."""
        self._queue.put(None)
        self._writer.join(CLOSE_SECONDS)
        if self._writer.is_alive():
            self._loss = _TOO_SLOW
        self._warn_once()

    def _write(self, waiting: _Waiting) -> None:
        # The line goes first: it is worth having without its photos, and they are not without it.
        self._log.add([replace(waiting.decision, photos=tuple(photo.digest for photo in waiting.photos))])
        if self._keep_photos:
            for photo in waiting.photos:
                self._log.add_photo(photo)

    def _write_all(self) -> None:
        while waiting := self._queue.get():
            try:
                self._write(waiting)
            except Exception as error:  # the next entry may fare better
                self._loss = _cause(error)
            with self._counting:
                self._waiting_bytes -= waiting.size
            self._warn_once()

    def _warn_once(self) -> None:
        if self._loss and not self._warned:
            self._warned = True
            with suppress(OSError):  # standard error may be on the same full disk
                say(f"The decision log is losing entries: {self._loss}. Chats go on, and this is said only once.")
