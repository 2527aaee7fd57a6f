"""Remembers results and photo features: recent ones in memory and, unless turned off, all on disk."""

import hashlib
import json
import os
import sqlite3
import threading
from collections import OrderedDict
from collections.abc import Callable
from contextlib import suppress

import numpy as np
from safetensors.numpy import load, save

from askance.inputs.files import cache_folder

Arrays = dict[str, np.ndarray]
DISK_BYTES = 2 * 2**30  # for each name
EVICTED_AT_ONCE = 256
LOCK_WAIT_SECONDS = 10
KEY_LENGTH = 32
_BYTES_USED = (
    "SELECT (page_count - freelist_count) * page_size FROM pragma_page_count, pragma_freelist_count, pragma_page_size"
)
_DELETE_OLDEST = "DELETE FROM entries WHERE rowid IN (SELECT rowid FROM entries ORDER BY rowid LIMIT ?)"


def cache_key(*parts: object) -> str:
    """A hash, so that the cache holds no question in the clear."""
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:KEY_LENGTH]


class _Disk:
    def __init__(self, name: str) -> None:
        path = cache_folder() / f"{name}.sqlite"
        self._db = sqlite3.connect(path, timeout=LOCK_WAIT_SECONDS, isolation_level=None, check_same_thread=False)
        self._db.executescript(
            "PRAGMA journal_mode=WAL; PRAGMA synchronous=NORMAL;"
            "CREATE TABLE IF NOT EXISTS entries (key TEXT PRIMARY KEY, value BLOB)"
        )

    def get(self, key: str) -> Arrays | None:
        row = self._db.execute("SELECT value FROM entries WHERE key = ?", (key,)).fetchone()
        return load(row[0]) if row else None

    def put(self, key: str, value: Arrays) -> None:
        self._db.execute("INSERT OR REPLACE INTO entries VALUES (?, ?)", (key, save(value)))
        (used,) = self._db.execute(_BYTES_USED).fetchone()
        if used > DISK_BYTES:
            self._db.execute(_DELETE_OLDEST, (EVICTED_AT_ONCE,))


class Cache:
    """Each name has a file of its own, so that bulky features never push out small results.

    A cache that cannot be read or written only costs time, so its errors are ignored.
    """

    def __init__(self, name: str, in_memory: int, on_disk: bool = True) -> None:
        self._recent: OrderedDict[str, Arrays] = OrderedDict()
        self._capacity = in_memory
        self._lock = threading.Lock()
        self._disk = None
        if on_disk and os.environ.get("ASKANCE_NO_CACHE", "0") in ("", "0"):
            with suppress(sqlite3.Error, OSError):
                self._disk = _Disk(name)

    def _keep(self, key: str, value: Arrays) -> None:
        self._recent[key] = value
        self._recent.move_to_end(key)
        if len(self._recent) > self._capacity:
            self._recent.popitem(last=False)

    def get(self, key: str) -> Arrays | None:
        with self._lock:
            value = self._recent.get(key)
            if value is None and self._disk:
                with suppress(sqlite3.Error):
                    value = self._disk.get(key)
            if value is not None:
                self._keep(key, value)
            return value

    def put(self, key: str, value: Arrays) -> None:
        with self._lock:
            self._keep(key, value)
            if self._disk:
                with suppress(sqlite3.Error):
                    self._disk.put(key, value)

    def fetch(self, key: str, compute: Callable[[], Arrays]) -> Arrays:
        value = self.get(key)
        if value is None:
            value = compute()
            self.put(key, value)
        return value
