"""The Lance table behind a library: one row for each photo file."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import Any, NamedTuple

import lance
import numpy as np
import pyarrow as pa
from filelock import FileLock, Timeout

from askance.errors import AskanceError
from askance.inputs.progress import say
from askance.inputs.tables import chunks
from askance.models.siglip import SIGLIP

FORMAT_VERSION = 1
ENCODER = f"{SIGLIP.name}@{SIGLIP.revision}"
# Below this many rows an exact scan is fast enough.
APPROXIMATE_FROM = 100_000
PROBES = 64  # partitions of the approximate index that a search reads
REFINE = 3  # times as many rows as are wanted get their exact distance
SAMPLES_A_PARTITION = 40  # vectors that the index learns each partition from
INDEX_CACHE_BYTES = 2**30
MAX_FRAGMENTS = 16  # each commit adds one, and many slow a scan down
VALUES_A_FILTER = 5000
KEEP_OLD_VERSIONS = timedelta(hours=1)  # for readers that still have one open

SCHEMA = pa.schema(
    {
        "path": pa.string(),
        "digest": pa.string(),
        "size": pa.int64(),
        "modified": pa.int64(),
        "device": pa.string(),
        "thumbnail": pa.binary(),
        "vector": pa.list_(pa.float32(), 768),
    },
    metadata={"askance.format": str(FORMAT_VERSION), "askance.encoder": ENCODER},
)


class StoredFile(NamedTuple):
    digest: str
    size: int
    modified: int
    device: str


@dataclass(frozen=True, slots=True)
class Neighbour:
    path: str
    digest: str
    thumbnail: bytes
    similarity: float


def _quoted(value: str) -> str:
    return "'" + value.replace("'", "''") + "'"


def _among(column: str, values: Sequence[str]) -> str:
    return f"{column} IN ({', '.join(map(_quoted, values))})"


class Store:
    def __init__(self, folder: str | Path) -> None:
        self.folder = Path(folder).absolute()
        self._uri = self.folder / "photos.lance"
        self._opened: Any = None

    def exists(self) -> bool:
        return any(self._uri.glob("_versions/*.manifest"))

    @contextmanager
    def _explaining_failure(self, action: str) -> Iterator[None]:
        try:
            yield
        except (OSError, ValueError, RuntimeError) as error:
            cause = str(error).partition(", location:")[0].partition(", /")[0]
            raise AskanceError(f"The library {self.folder} could not be {action}: {cause}") from error

    def table(self) -> Any:
        """At its latest version."""
        if not self.exists():
            raise AskanceError(f"{self.folder} is not a library. Make one with `askance index FOLDER --library …`.")
        with self._explaining_failure("opened"):
            if self._opened is None or self._opened.version != self._opened.latest_version:
                self._opened = lance.dataset(self._uri, index_cache_size_bytes=INDEX_CACHE_BYTES)
        stored = {key.decode(): value.decode() for key, value in (self._opened.schema.metadata or {}).items()}
        if stored.get("askance.format") != str(FORMAT_VERSION):
            raise AskanceError(f"{self.folder} has format {stored.get('askance.format')}, which needs a newer askance.")
        if stored.get("askance.encoder") != ENCODER:
            raise AskanceError(
                f"{self.folder} holds vectors from {stored.get('askance.encoder')}, which cannot be compared with "
                f"those from {ENCODER}. Index into a new library."
            )
        return self._opened

    @contextmanager
    def writing(self) -> Iterator[None]:
        """One writer at a time; readers go on seeing the last commit."""
        with self._explaining_failure("written"):
            self.folder.mkdir(parents=True, exist_ok=True)
            lock = FileLock(self.folder / "writer.lock")
            try:
                lock.acquire(timeout=0)
            except Timeout:
                say(f"Waiting for another process that is writing to {self.folder}.")
                lock.acquire()
            try:
                if not self.exists():
                    lance.write_dataset(SCHEMA.empty_table(), self._uri)
                yield
            finally:
                lock.release()

    def files(self) -> dict[str, StoredFile]:
        """By path."""
        columns = self.table().to_table(columns=["path", *StoredFile._fields]).to_pydict()
        return {path: StoredFile(*rest) for path, *rest in zip(*columns.values(), strict=True)}

    def rows_with(self, digests: Sequence[str], columns: list[str]) -> dict[str, dict[str, Any]]:
        """One row for each of these digests that the library has."""
        tables = (
            self.table().to_table(columns=["digest", *columns], filter=_among("digest", some))
            for some in chunks(digests, VALUES_A_FILTER)
        )
        return {row["digest"]: row for table in tables for row in table.to_pylist()}

    def paths_of(self, digest: str) -> list[str]:
        return self.table().to_table(columns=["path"], filter=_among("digest", [digest]))["path"].to_pylist()

    def holds(self, file: Path) -> bool:
        """Whether it is an indexed photo, by any path that leads to it, even if it is now missing."""
        named = self.table().to_table(columns=["path"], filter=f"ends_with(path, {_quoted(file.name)})")
        return any(Path(path).resolve() == file.resolve() for path in named["path"].to_pylist())

    def put(self, rows: list[dict[str, Any]] | pa.Table, replacing: bool = False) -> None:
        """One commit: all of the rows, or none."""
        data = pa.Table.from_pylist(rows, SCHEMA) if isinstance(rows, list) else rows
        if replacing:
            self.table().merge_insert("path").when_matched_update_all().when_not_matched_insert_all().execute(data)
        else:
            lance.write_dataset(data, self.table(), mode="append")

    def remove(self, paths: Sequence[str]) -> None:
        for some in chunks(paths, VALUES_A_FILTER):
            self.table().delete(_among("path", some))

    def tidy(self) -> None:
        """Merges small commits, and keeps the approximate index up with the table."""
        if len(self.table().get_fragments()) > MAX_FRAGMENTS:
            self.table().optimize.compact_files()
        table = self.table()
        if table.has_index:
            table.optimize.optimize_indices()
        elif (count := table.count_rows()) >= APPROXIMATE_FROM:
            table.create_index(
                "vector", "IVF_SQ", metric="l2", num_partitions=math.isqrt(count), sample_rate=SAMPLES_A_PARTITION
            )
        self.table().cleanup_old_versions(KEEP_OLD_VERSIONS)

    def nearest(self, vector: np.ndarray, count: int, exact: bool = False) -> list[Neighbour]:
        table = self.table()
        query: dict[str, Any] = {"column": "vector", "q": vector, "k": count, "metric": "l2", "use_index": not exact}
        if table.has_index and not exact:
            query |= {"nprobes": PROBES, "refine_factor": REFINE}
        with self._explaining_failure("searched"):
            found = table.to_table(columns=["path", "digest", "thumbnail", "_distance"], nearest=query).to_pylist()
        found.sort(key=lambda row: (row["_distance"], row["path"]))
        # Between unit vectors, the squared distance is twice one minus the cosine.
        return [Neighbour(row["path"], row["digest"], row["thumbnail"], 1 - row["_distance"] / 2) for row in found]
