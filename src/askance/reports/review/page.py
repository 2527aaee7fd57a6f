"""Writes the review as one page that loads nothing from elsewhere."""

import base64
import hashlib
import math
from pathlib import Path

from jinja2 import StrictUndefined, Template

from askance.errors import PhotoError
from askance.inputs.photos import Photo, data_url
from askance.inputs.private import write_private
from askance.reports.decision_log import photo_name
from askance.reports.review import sentences
from askance.reports.review.sampling import Survey
from askance.reports.review.table import COLUMNS, cells

PICTURE_SIDE = 512
PICTURE_QUALITY = 70
SAVED_TABLE = "corrected.csv"  # the script adds the time to this name

Pictures = dict[tuple[str, ...], list[str]]  # the data URLs for each set of photos

_TEMPLATE = Path(__file__).with_name("page.html.jinja")
_SCRIPT = Path(__file__).with_name("page.js")


def _across(photo_count: int) -> int:
    """The columns of the smallest square grid that holds them."""
    return math.ceil(math.sqrt(photo_count or 1))


def pictures_of(photos: tuple[str, ...], log: Path) -> list[str]:
    """Empty, if any is missing or damaged. Several share the area of one, which bounds the page's size."""
    side = PICTURE_SIDE // _across(len(photos))
    try:
        jpegs = [Photo(log / photo_name(photo)).jpeg(side, PICTURE_QUALITY) for photo in photos]
    except PhotoError:
        return []
    return [data_url("jpeg", jpeg) for jpeg in jpegs]


def write_page(path: Path, survey: Survey, pictures: Pictures, log: Path, table: Path | None) -> None:
    script = _SCRIPT.read_text(encoding="utf-8")
    source = _TEMPLATE.read_text(encoding="utf-8")
    html = Template(source, autoescape=True, trim_blocks=True, undefined=StrictUndefined).render(
        survey=survey,
        pictures=pictures,
        across=_across,
        sentences=sentences,
        table=table and table.absolute(),
        table_command=table and sentences.calibrate_command(sentences.quoted(table), log),
        saved_command=sentences.calibrate_command(f"~/Downloads/{SAVED_TABLE}", log),
        data={"name": SAVED_TABLE, "columns": COLUMNS, "rows": [cells(asked) for asked in survey.rows]},
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
    write_private(path, html.encode(errors="replace"))
