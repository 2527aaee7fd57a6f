"""Fetches the full public data sets, resumably."""

import zipfile
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

import httpx

from askance.errors import AskanceError
from askance.inputs.progress import progress, say

_VQA = "https://cvmlp.s3.amazonaws.com/vqa/mscoco/vqa"
_GENOME = "https://homes.cs.washington.edu/~ranjay/visualgenome/data/dataset"
_QRPE = "https://raw.githubusercontent.com/virajprabhu/premise-emnlp17/HEAD/question_relevance/data"
SOURCES = {
    "vqa": [
        f"{_VQA}/v2_{part}_{split}_mscoco.zip"
        for part in ("Questions", "Annotations", "Complementary_Pairs")
        for split in ("Train", "Val")
    ],
    "neighbours": [
        f"http://visualqa.org/data/mscoco/vqa/mscoco_{split}2014_nn_images.json" for split in ("train", "val")
    ],
    "coco": ["http://images.cocodataset.org/annotations/annotations_trainval2014.zip"],
    "photos": [f"http://images.cocodataset.org/zips/{split}2014.zip" for split in ("train", "val")],
    "visual-genome": [
        f"{_GENOME}/{part}.json.zip" for part in ("image_data", "objects", "attributes", "relationships")
    ],
    "vtfq": ["https://raw.githubusercontent.com/arijitray1993/VQARelevance/HEAD/data/applicabledatauniqueqi.json"],
    "qrpe": [f"{_QRPE}/{split}/{split}.json" for split in ("train", "test")],
}
ATTEMPTS = 4
TIMEOUT_SECONDS = 60


def _transfer(url: str, partial: Path, version_file: Path) -> None:
    offset = partial.stat().st_size if partial.exists() and version_file.exists() else 0
    headers = {"Accept-Encoding": "identity"}
    if offset:
        # With If-Range, a file that has changed since comes back whole instead of being spliced.
        headers |= {"Range": f"bytes={offset}-", "If-Range": version_file.read_text()}
    with httpx.stream("GET", url, headers=headers, follow_redirects=True, timeout=TIMEOUT_SECONDS) as reply:
        if reply.status_code == httpx.codes.REQUESTED_RANGE_NOT_SATISFIABLE and offset:
            is_complete = reply.headers.get("Content-Range") == f"bytes */{offset}"
            if not is_complete:
                partial.unlink()
                _transfer(url, partial, version_file)
            return
        reply.raise_for_status()
        if "text/html" in reply.headers.get("Content-Type", ""):
            raise AskanceError(f"{url} gave a web page instead of the file.")
        if reply.status_code != httpx.codes.PARTIAL_CONTENT:
            offset = 0
        total = offset + int(reply.headers.get("Content-Length", 0))
        with partial.open("ab" if offset else "wb") as file, progress(partial.stem, total, offset) as advance:
            version_file.unlink(missing_ok=True)
            if version := reply.headers.get("ETag") or reply.headers.get("Last-Modified"):
                version_file.write_text(version)
            for part in reply.iter_bytes():
                advance(file.write(part))


def fetch(url: str, target: Path) -> None:
    partial = target.with_name(f"{target.name}.partial")
    version_file = target.with_name(f"{target.name}.version")
    target.parent.mkdir(parents=True, exist_ok=True)
    for attempt in range(1, ATTEMPTS + 1):
        try:
            _transfer(url, partial, version_file)
            break
        except httpx.HTTPStatusError as error:
            raise AskanceError(f"{url} answered {error.response.status_code}.") from error
        except httpx.HTTPError as error:
            if attempt == ATTEMPTS:
                raise AskanceError(f"{url} could not be fetched ({error}). Run the command again to resume.") from error
    version_file.unlink(missing_ok=True)
    if target.suffix == ".zip" and not zipfile.is_zipfile(partial):
        partial.unlink()
        raise AskanceError(f"{url} did not give a zip file.")
    partial.replace(target)


def _unpack(archive: Path) -> None:
    """Photos are unpacked; everything else is read from its zip."""
    with zipfile.ZipFile(archive) as photos:
        for member in photos.infolist():
            path = archive.parent / member.filename
            if not (path.is_file() and path.stat().st_size == member.file_size):
                photos.extract(member, archive.parent)


def download(names: Sequence[str], folder: Path, mirror: str | None = None) -> None:
    """One address that is gone does not stop the others. A mirror holds the same file names under one URL."""
    if unknown := [name for name in names if name not in SOURCES]:
        raise AskanceError(f"There is no data set {unknown[0]}. The choices are {', '.join(SOURCES)}.")
    failures = 0
    for name in names or SOURCES:
        for url in SOURCES[name]:
            target = folder / name / PurePosixPath(url).name
            try:
                if not target.exists():
                    fetch(f"{mirror.rstrip('/')}/{target.name}" if mirror else url, target)
                if name == "photos":
                    _unpack(target)
                say(f"Have {target}")
            except (AskanceError, zipfile.BadZipFile) as error:
                failures += 1
                say(f"Failed: {error}")
    if failures:
        raise AskanceError(f"{failures} of the files could not be fetched. The rest are in {folder}.")
