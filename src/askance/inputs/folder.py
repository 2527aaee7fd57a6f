"""Finds the public data sets' files in a folder, by their official names, zipped or not."""

import gzip
import json
import re
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import Any

from askance.errors import AskanceError
from askance.inputs.walking import walk

SPLITS = ("train", "val", "test")
VALIDATES_ONE_IN = 12  # of val2014's photos; the rest are for testing
# Readers find only these, and no output may replace one.
PUBLIC_NAMES = """
    splits.json *mscoco_*.json instances_*2014.json captions_*2014.json coco_*pope_*.json
    image_data.json objects.json attributes.json relationships.json
    applicabledatauniqueqi.json imagecaptions.json imagequestions.json
    *_fpd.json attributes_t*.json train.json test.json
    vl_checklist.jsonl sugarcrepe.jsonl visual_or_not.jsonl *v_or_n*.dat haloquest_false_premise.jsonl
""".split()
_COCO_NAME = re.compile(r"COCO_(?:train|val)2014_(\d{12})\.jpg$", re.IGNORECASE)


def coco_id(name: str) -> int:
    match = _COCO_NAME.search(name)
    if not match:
        raise ValueError(f"{name!r} is not a COCO 2014 file name")
    return int(match[1])


def _default_split(id_: int, path: Path) -> str:
    if "train2014" in path.name:
        return "train"
    return "val" if id_ % VALIDATES_ONE_IN == 0 else "test"


@dataclass(frozen=True)
class DataFile:
    path: Path
    member: str | None = None

    @property
    def name(self) -> str:
        return PurePosixPath(self.member).name if self.member else self.path.name.removesuffix(".gz")

    def matches(self, patterns: Sequence[str]) -> bool:
        return any(fnmatchcase(self.name.lower(), pattern.lower()) for pattern in patterns)

    def text(self) -> str:
        if self.member:
            with zipfile.ZipFile(self.path) as archive:
                data = archive.read(self.member)
        else:
            data = self.path.read_bytes()
        if self.path.suffix == ".gz":
            data = gzip.decompress(data)
        return data.decode("utf-8-sig")

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except (KeyError, TypeError, ValueError, AttributeError, EOFError, zipfile.BadZipFile, zlib.error) as error:
            cause = f"it lacks the field {error}" if isinstance(error, KeyError) else str(error)
            raise AskanceError(f"{self.path} ({self.name}) is not in its official layout: {cause}.") from error

    @contextmanager
    def json(self) -> Iterator[Any]:
        """Inside the block, a missing field becomes an error that names this file."""
        with self._reading():
            yield json.loads(self.text())

    @contextmanager
    def lines(self) -> Iterator[list[str]]:
        with self._reading():
            yield [line.strip() for line in re.split("[\r\n]", self.text()) if line.strip()]


class DataFolder:
    def __init__(self, root: str | Path) -> None:
        self.root = Path(root)
        if not self.root.is_dir():
            raise AskanceError(f"{root} is not a folder.")
        self.photos: dict[int, Path] = {}
        self.skipped: dict[str, int] = {}
        self._files: list[DataFile] = []
        paths = (Path(entry.path) for entry in walk(self.root.absolute(), problems=[]))
        for path in sorted(paths, key=lambda path: (path.parts[:-1], path.name)):
            self._add(path)

    def _add(self, path: Path) -> None:
        if _COCO_NAME.match(path.name):
            self.photos.setdefault(coco_id(path.name), path)
        elif path.suffix.lower() == ".zip":
            try:
                with zipfile.ZipFile(path) as archive:
                    members = [name for name in archive.namelist() if not name.endswith((".jpg", "/"))]
            except zipfile.BadZipFile as error:
                raise AskanceError(f"{path} is not a whole zip file. Download it again.") from error
            self._files += [DataFile(path, name) for name in members if "__MACOSX" not in name]
        else:
            self._files.append(DataFile(path))

    @cached_property
    def _public(self) -> list[DataFile]:
        return [file for file in self._files if file.matches(PUBLIC_NAMES)]

    def public_files(self) -> list[Path]:
        """The files that a reader might open, apart from photos."""
        return [file.path for file in self._public]

    def find(self, *patterns: str) -> list[DataFile]:
        """A file that is there both zipped and unzipped counts once."""
        found: dict[str, DataFile] = {}
        unzipped_first = sorted(self._public, key=lambda file: file.member is not None)
        for file in unzipped_first:
            if file.matches(patterns):
                found.setdefault(file.name, file)
        return [found[name] for name in sorted(found)]

    @cached_property
    def split(self) -> dict[int, str]:
        """Each photo's split: from `splits.json`, else train2014 trains and a twelfth of val2014 validates."""
        for file in self.find("splits.json"):
            with file.json() as listed:
                return {id_: name for name in SPLITS for id_ in listed[name] if id_ in self.photos}
        return {id_: _default_split(id_, path) for id_, path in self.photos.items()}

    def present(self, name: str, rows: list[Any]) -> list[Any]:
        """The rows whose photo is here. `skipped` keeps count of the others."""
        kept = [row for row in rows if row.image_id in self.split]
        self.skipped[name] = len(rows) - len(kept)
        return kept

    def fingerprint(self) -> str:
        """Changes when a file is added, removed or resized."""
        files = [(file.name, file.path.stat().st_size) for file in self._files if file.path.suffix != ".md"]
        listing = repr((files, sorted(self.photos)))
        return f"{zlib.crc32(listing.encode()):08x}"
