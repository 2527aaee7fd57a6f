"""Brings a library up to date with folders of photos."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from askance.errors import AskanceError, PhotoError
from askance.inputs.photos import SUFFIXES, Photo
from askance.inputs.progress import in_batches, progress
from askance.inputs.tables import chunks
from askance.inputs.walking import walk
from askance.library.store import Store
from askance.models.siglip import Siglip
from askance.runtime.cluster import run_batches
from askance.runtime.threads import parallel

BATCH = 64  # photos in one commit, and so the most that a kill can lose
HASH_BATCH = 256
REUSE_BATCH = 20_000  # rows held in memory while they are copied to new paths


class Stamp(NamedTuple):
    size: int
    modified: int
    device: str


@dataclass
class IndexReport:
    encoded: int = 0
    reused: int = 0  # renamed, touched or duplicated files, whose content was known
    unchanged: int = 0
    removed: int = 0
    offline: int = 0  # kept, because their drive or folder cannot be reached
    unreadable: list[str] = field(default_factory=list)


def find_photos(root: Path, problems: list[str]) -> Iterator[tuple[str, Stamp]]:
    for entry in walk(root, problems):
        if entry.name[entry.name.rfind(".") :].lower() not in SUFFIXES:
            continue
        try:
            entry.path.encode()
            status = entry.stat()
        except OSError as error:
            problems.append(f"{entry.path} cannot be read: {error.strerror}.")
        except UnicodeError:
            problems.append(f"{entry.path!r} has a name that is not UTF-8.")
        else:
            yield entry.path, Stamp(status.st_size, status.st_mtime_ns, str(status.st_dev))


class _Encoder:
    """The worker: gives a row for each path, or the reason why it has none."""

    def __init__(self, device: str | None) -> None:
        self._siglip = Siglip(device)

    def _row(self, path: str) -> dict[str, Any] | str:
        photo = Photo(path)
        try:
            encoded = self._siglip.encode_photo(photo)
        except PhotoError as error:
            return str(error)
        vector = encoded.vector.tolist()
        return {"path": path, "digest": photo.digest, "thumbnail": encoded.thumbnail.hex(), "vector": vector}

    def __call__(self, paths: list[str]) -> list[dict[str, Any] | str]:
        return parallel(self._row, paths)


def _digest(path: str) -> str | PhotoError:
    try:
        return Photo(path).digest
    except PhotoError as error:
        return error


def _is_offline(path: str, device: str, devices_seen: set[str]) -> bool:
    """A missing file was deleted only if the folder that held it can be read, and is on the same drive."""
    folder = next(parent for parent in Path(path).parents if os.path.lexists(parent))
    if not os.access(folder, os.R_OK | os.X_OK) or Path(path).is_symlink():
        return True
    return str(folder.stat().st_dev) != device and device not in devices_seen


class _Run:
    def __init__(self, store: Store, roots: Sequence[Path]) -> None:
        self.store = store
        self.report = IndexReport()
        self.stored = store.files()
        self.by_root = {root: dict(find_photos(root, self.report.unreadable)) for root in roots}
        self.found = {path: stamp for files in self.by_root.values() for path, stamp in files.items()}
        self.written: set[str] = set()
        self.spoilt: list[str] = []  # stored files that have changed into something unreadable

    def _put(self, rows: list[dict[str, Any]]) -> None:
        for row in rows:
            row["size"], row["modified"], row["device"] = self.found[row["path"]]
        if rows:
            self.store.put(rows, replacing=any(row["path"] in self.stored for row in rows))
            self.written.update(row["path"] for row in rows)

    def _reuse(self, digests: dict[str, str]) -> None:
        # All are read before any is written: two files may have swapped names.
        known = self.store.rows_with(sorted(set(digests.values())), ["thumbnail", "vector"])
        rows = [known[digest] | {"path": path} for path, digest in digests.items() if digest in known]
        self._put(rows)
        self.report.reused += len(rows)

    def _encode(self, paths: list[str], device: str | None, ray: str | None) -> None:
        with progress("Encoding", len(paths)) as advance:
            for rows in run_batches(partial(_Encoder, device), chunks(paths, BATCH), ray):
                good = [row | {"thumbnail": bytes.fromhex(row["thumbnail"])} for row in rows if isinstance(row, dict)]
                self._put(good)
                self.report.encoded += len(good)
                self.report.unreadable += [row for row in rows if isinstance(row, str)]
                advance(len(rows))

    def _is_unchanged(self, path: str) -> bool:
        stored = self.stored.get(path)
        found = self.found[path]
        return stored is not None and stored.size == found.size and stored.modified == found.modified

    def add(self, device: str | None, ray: str | None) -> None:
        changed = [path for path in self.found if not self._is_unchanged(path)]
        self.report.unchanged = len(self.found) - len(changed)
        known = {file.digest for file in self.stored.values()}
        old: dict[str, str] = {}  # path to a digest that the library has
        new: dict[str, str] = {}  # a digest that it lacks, to the first path with it
        copies: dict[str, str] = {}  # each further path to such a digest
        for paths in in_batches("Reading", changed, HASH_BATCH):
            for path, digest in zip(paths, parallel(_digest, paths), strict=True):
                if isinstance(digest, PhotoError):
                    self.report.unreadable.append(str(digest))
                elif digest in known:
                    old[path] = digest
                elif new.setdefault(digest, path) != path:
                    copies[path] = digest
        for some in chunks(old.items(), REUSE_BATCH):
            self._reuse(dict(some))
        # A row that was to be reused may since have been overwritten.
        self._encode([*new.values(), *(path for path in old if path not in self.written)], device, ray)
        for some in chunks(copies.items(), REUSE_BATCH):
            self._reuse(dict(some))
        self.report.unreadable += [f"{path} is a copy of an unreadable file." for path in copies.keys() - self.written]
        self.spoilt = [path for path in changed if path in self.stored and path not in self.written]

    def remove(self, prune: bool) -> None:
        devices_seen = {self.stored[path].device for path in self.found if path in self.stored}
        gone = set(self.spoilt)
        for root, files in self.by_root.items():
            prefix = str(root).rstrip(os.sep) + os.sep
            for path, file in self.stored.items():
                if path in self.found or not path.startswith(prefix) or os.path.exists(path):  # noqa: PTH110
                    continue
                # A folder with no photos left looks just like the mount point of an unplugged drive.
                if prune or (files and not _is_offline(path, file.device, devices_seen)):
                    gone.add(path)
                else:
                    self.report.offline += 1
        self.store.remove(sorted(gone))
        self.report.removed = len(gone)


def index_folders(
    store: Store, folders: Sequence[str | Path], prune: bool = False, device: str | None = None, ray: str | None = None
) -> IndexReport:
    roots = [Path(folder).resolve() for folder in folders]
    for folder, root in zip(folders, roots, strict=True):
        if not root.is_dir() and not (prune and not root.exists()):
            raise AskanceError(f"{folder} is not a folder. Is its drive plugged in? The library was not changed.")
    with store.writing():
        run = _Run(store, roots)
        run.add(device, ray)
        run.remove(prune)
        if run.written or run.report.removed or not store.table().has_index:
            store.tidy()
        return run.report
