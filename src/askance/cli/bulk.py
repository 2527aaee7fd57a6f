"""Bulk runs: one row out for each row in, streamed, and resumed after a kill."""

import hashlib
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from askance.cli.jobs import Job, JobSettings
from askance.errors import AskanceError
from askance.guard.results import field_names
from askance.inputs.conversations import earlier_in
from askance.inputs.journal import Journal
from askance.inputs.outputs import check_output
from askance.inputs.progress import progress, say
from askance.inputs.tables import Row, chunks, column_types, read_rows, table_format, write_rows
from askance.runtime.cache import cache_key
from askance.runtime.cluster import run_batches

BATCH = {"check": 48, "ask": 24, "explain": 4}  # rows; a few seconds' work each
RUN_ID_LENGTH = 12
NOT_TEXT = 0  # stands for a question of any other type, which JSON might not carry to a worker


def _job_row(row: Row, photos: Path) -> dict[str, Any]:
    image = row.get("image")
    if row.problem or not isinstance(image, str | None):
        return {"problem": row.problem or "The image must be a path."}
    try:
        earlier = earlier_in(row)
    except AskanceError as error:
        return {"problem": str(error)}
    question = row.get("question")
    answer = row.get("answer")
    if isinstance(answer, bool):
        answer = "yes" if answer else "no"
    return {
        "image": image and str(photos / image.strip()),
        "question": question if isinstance(question, str | None) else NOT_TEXT,
        "answer": None if answer is None else str(answer),
        "earlier": earlier,
    }


def _count_and_columns(source: Path) -> tuple[int, list[str]]:
    """Reads the input through once, so that a fault in its form shows before any work is done."""
    count = 0
    columns: dict[str, None] = {}
    for row in read_rows(source):
        count += 1
        columns.update(dict.fromkeys(row.values))
    names = {name.strip().lower() for name in columns}
    if count and "question" not in names:
        raise AskanceError(f"{source} has no rows with a column named question.")
    lookalikes = sorted(name for name in names if re.search("image|img|photo|picture|file|path", name))
    if "image" not in names and lookalikes:
        raise AskanceError(f"{source} has no column named image. If {lookalikes[0]} holds the photos, rename it.")
    return count, list(columns)


def _finished(journal: Journal) -> Iterator[dict[str, Any]]:
    """The results from the first row on. Those after a damaged one are passed over, and done again."""
    expected = 0
    for entry in journal.entries():
        if entry.pop("row", None) == expected:
            expected += 1
            yield entry


def _result_types() -> dict[str, Any]:
    import pyarrow as pa

    text = pa.string()
    number = pa.float64()
    premise = {"text": text, "order": pa.int64(), "probability": number, "status": text, "box": pa.list_(number)}
    return {
        "verdict": text,
        "message": text,
        "relevance": number,
        "premises": pa.list_(pa.struct(premise)),
        "urgent": pa.bool_(),
        "answer": text,
        "confidence": number,
        "counterexamples": pa.list_(pa.struct({"image": text, "score": number, "answer": text})),
    }


def _is_worth_keeping(output: Path) -> bool:
    """Anything is, but an empty file or an earlier run's table of errors alone."""
    if not output.exists() or not output.stat().st_size:
        return False
    try:
        return any(row.get("verdict") != "error" for row in read_rows(output, key="verdict"))
    except AskanceError:
        return True


class BulkRun:
    def __init__(self, settings: JobSettings, source: Path, photos: Path | None, output: Path, ray: str | None) -> None:
        table_format(output)
        self._count, self._columns = _count_and_columns(source)
        check_output(output, [source, *settings.files()])
        if photos and not photos.is_dir():
            raise AskanceError(f"{photos} is not a folder.")
        self._settings = settings
        self._source = source
        self._photos = (photos or Path()).absolute()
        self._output = output
        self._ray = ray

    def _run_id(self) -> str:
        """From the input and the settings, so that no other run can resume from this one's journal."""
        with self._source.open("rb") as file:
            content = hashlib.file_digest(file, "sha256").hexdigest()
        return cache_key(content, str(self._photos), asdict(self._settings), self._settings.versions())[:RUN_ID_LENGTH]

    def _finish_rows(self, journal: Journal) -> None:
        if done := sum(1 for _ in _finished(journal)):
            say(f"Resuming after {done:,} of {self._count:,} rows.")
        settings = self._settings.with_absolute_paths() if self._ray else self._settings
        rows = (_job_row(row, self._photos) for row in islice(read_rows(self._source), done, None))
        with progress(settings.command, self._count, done) as advance:
            for results in run_batches(partial(Job, settings), chunks(rows, BATCH[settings.command]), self._ray):
                journal.add({"row": number} | result for number, result in enumerate(results, done))
                done += len(results)
                advance(len(results))

    def _spare_a_good_output(self, journal: Journal) -> None:
        all_failed = self._count and all(result["verdict"] == "error" for result in _finished(journal))
        if all_failed and _is_worth_keeping(self._output):
            cause = next(_finished(journal))["message"]
            journal.path.unlink()  # so that the next run tries them again
            raise AskanceError(f"Every row failed, so {self._output} was left as it was. The first: {cause}")

    def _write(self, journal: Journal) -> Counter[str]:
        added = field_names(self._settings.result_type)
        renamed = {name: name for name in self._columns}
        for name in (name for name in self._columns if name.lower() in added):
            while renamed[name].lower() in added or renamed[name] in self._columns:
                renamed[name] = f"input_{renamed[name]}"
        verdicts: Counter[str] = Counter()

        def joined() -> Iterator[dict[str, Any]]:
            for row, result in zip(read_rows(self._source), _finished(journal), strict=True):
                verdicts[result["verdict"]] += 1
                yield {renamed[name]: value for name, value in row.values.items()} | result

        header: list[str] | dict[str, Any] = [*renamed.values(), *added]
        if table_format(self._output) == "parquet":
            input_types = column_types(self._source)
            header = {renamed[name]: input_types[name] for name in self._columns}
            header |= {name: _result_types()[name] for name in added}
        write_rows(self._output, joined(), header)
        return verdicts

    def run(self) -> Counter[str]:
        """Gives the count of each verdict."""
        self._output.parent.mkdir(parents=True, exist_ok=True)
        stem = f"{self._output}.{self._run_id()}"
        journal = Journal(Path(f"{stem}.partial"))
        lock = FileLock(f"{stem}.lock", timeout=0)
        try:
            lock.acquire()
        except Timeout:
            raise AskanceError(f"Another run is already writing {self._output}.") from None
        try:
            self._finish_rows(journal)
            self._spare_a_good_output(journal)
            verdicts = self._write(journal)
            journal.path.unlink(missing_ok=True)
            return verdicts
        finally:
            lock.release()
            if not journal.path.exists():
                Path(lock.lock_file).unlink(missing_ok=True)
