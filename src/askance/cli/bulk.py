"""Bulk runs: one row out for each row in, streamed, and resumed after a kill."""

import hashlib
import json
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict, fields
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from askance.cli.jobs import Job, JobSettings
from askance.errors import AskanceError
from askance.inputs.progress import progress, say
from askance.inputs.tables import Row, chunks, column_types, read_rows, table_format, to_json, write_rows
from askance.runtime.cache import cache_key
from askance.runtime.cluster import run_batches

BATCH = {"check": 48, "ask": 24, "explain": 4}


def _request(row: Row, photos: Path) -> dict[str, Any]:
    image, question, answer = row.get("image"), row.get("question"), row.get("answer")
    if row.problem or not isinstance(image, str | None):
        return {"problem": row.problem or "The image must be a path."}
    if isinstance(answer, bool):
        answer = "yes" if answer else "no"
    return {
        "image": image and str(photos / image.strip()),
        "question": question if isinstance(question, str | None) else 0,
        "answer": None if answer is None else str(answer),
    }


def _survey(source: Path) -> tuple[int, list[str]]:
    """Reads the input through once, so that a fault in its form shows before any work is done."""
    count, columns = 0, {}
    for count, row in enumerate(read_rows(source), 1):  # noqa: B007
        columns.update(dict.fromkeys(row.values))
    names = {name.strip().lower() for name in columns}
    if count and "question" not in names:
        raise AskanceError(f"{source} has no rows with a column named question.")
    lookalikes = sorted(name for name in names if re.search("image|img|photo|picture|file|path", name))
    if "image" not in names and lookalikes:
        raise AskanceError(f"{source} has no column named image. If {lookalikes[0]} holds the photos, rename it.")
    return count, list(columns)


def _finished_rows(journal: Path) -> int:
    """Cuts off a line that a kill left half written."""
    count = length = 0
    with journal.open("a+b") as file:
        file.seek(0)
        for line in file:
            if not line.endswith(b"}\n") or b"\0" in line:
                break
            count, length = count + 1, length + len(line)
        file.truncate(length)
    return count


def _result_types() -> dict[str, Any]:
    import pyarrow as pa

    text, number = pa.string(), pa.float64()
    premise = pa.struct({"text": text, "order": pa.int64(), "probability": number, "status": text})
    example = pa.struct({"image": text, "score": number, "answer": text})
    lists = {"premises": pa.list_(premise), "counterexamples": pa.list_(example)}
    return {"verdict": text, "message": text, "answer": text, "relevance": number, "confidence": number, **lists}


def _write(settings: JobSettings, source: Path, columns: list[str], journal: Path, output: Path) -> Counter[str]:
    added = [part.name for part in fields(settings.result_type) if part.repr]
    renamed = {name: name for name in columns}
    for name in (name for name in columns if name.lower() in added):
        while renamed[name].lower() in added or renamed[name] in columns:
            renamed[name] = f"input_{renamed[name]}"
    verdicts: Counter[str] = Counter()

    def joined() -> Iterator[dict[str, Any]]:
        with journal.open("rb") as lines:
            for row, result in zip(read_rows(source), map(json.loads, lines), strict=True):
                verdicts[result["verdict"]] += 1
                yield {renamed[name]: value for name, value in row.values.items()} | result

    header: list[str] | dict[str, Any] = [*renamed.values(), *added]
    if table_format(output) == "parquet":
        kept, new = column_types(source), _result_types()
        header = {renamed[name]: kept[name] for name in columns} | {name: new[name] for name in added}
    write_rows(output, joined(), header)
    return verdicts


def run_bulk(settings: JobSettings, source: Path, photos: Path | None, output: Path, ray: str | None) -> Counter[str]:
    """Results collect in a journal named after the input and settings, so no other run can resume from it."""
    table_format(output)
    count, columns = _survey(source)
    if output.is_dir() or (output.exists() and output.samefile(source)):
        raise AskanceError(f"The output {output} must be a file other than the input.")
    if photos and not photos.is_dir():
        raise AskanceError(f"{photos} is not a folder.")
    photos = (photos or Path()).absolute()
    if ray:
        settings = settings.with_absolute_paths()
    with source.open("rb") as file:
        content = hashlib.file_digest(file, "sha256").hexdigest()
    run = cache_key(content, str(photos), asdict(settings), settings.versions())[:12]
    output.parent.mkdir(parents=True, exist_ok=True)
    journal, lock = (output.with_name(f"{output.name}.{run}.{kind}") for kind in ("partial", "lock"))
    try:
        with FileLock(lock, timeout=0):
            if done := _finished_rows(journal):
                say(f"Resuming after {done:,} of {count:,} rows.")
            requests = (_request(row, photos) for row in islice(read_rows(source), done, None))
            try:
                with journal.open("a", encoding="utf-8") as lines, progress(settings.command, count, done) as advance:
                    for results in run_batches(partial(Job, settings), chunks(requests, BATCH[settings.command]), ray):
                        lines.writelines(to_json(result) + "\n" for result in results)
                        lines.flush()
                        advance(len(results))
            finally:
                if count and not journal.stat().st_size:
                    journal.unlink()
                    lock.unlink(missing_ok=True)
            verdicts = _write(settings, source, columns, journal, output)
            journal.unlink()
    except Timeout:
        raise AskanceError(f"Another run is already writing {output}.") from None
    lock.unlink(missing_ok=True)
    return verdicts
