"""The table to correct, which never replaces one that has been corrected."""

import csv
import hashlib
import io
from itertools import count
from pathlib import Path

from askance.inputs.fair_questions import IMAGE_SEPARATOR, NO, YES, escaped
from askance.inputs.private import write_private
from askance.inputs.tables import to_json
from askance.reports.decision_log import photo_name
from askance.reports.review.sampling import Asked

COLUMNS = ("fair", "doubted", "question", "message", "times", "image", "more_images", "earlier")
FIRST_TABLE = "review.csv"
DIGEST_NAME = ".review.sha256"  # of the last table as it was written, to tell whether it has been edited


def cells(asked: Asked) -> list[str]:
    """A pass is taken as fair. A doubt is left empty, and `calibrate` refuses the table until it is marked."""
    decision = asked.decision
    image, *more_images = map(photo_name, decision.photos)
    row = {
        "fair": "" if decision.doubted else YES,
        "doubted": YES if decision.doubted else NO,
        "question": decision.question,
        "message": decision.message if decision.doubted else "",
        "times": str(asked.times),
        "image": image,
        "more_images": IMAGE_SEPARATOR.join(more_images),
        "earlier": to_json(decision.earlier) if decision.earlier else "",
    }
    return [escaped(row[column]) for column in COLUMNS]


def _digest(content: bytes) -> bytes:
    return hashlib.sha256(content).hexdigest().encode()


def _free_path(folder: Path) -> Path:
    record = folder / DIGEST_NAME
    unedited = record.read_bytes() if record.exists() else None
    paths = (folder / (FIRST_TABLE if number == 1 else f"review-{number}.csv") for number in count(1))
    return next(path for path in paths if not path.exists() or _digest(path.read_bytes()) == unedited)


def write_table(folder: Path, rows: list[Asked]) -> Path:
    text = io.StringIO()
    csv.writer(text).writerows([COLUMNS, *map(cells, rows)])
    content = text.getvalue().encode("utf-8-sig", errors="replace")  # Excel needs the mark to read UTF-8
    path = _free_path(folder)
    write_private(path, content)
    write_private(folder / DIGEST_NAME, _digest(content))
    return path
