"""From a log's folder to the review's files."""

import re
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from askance.inputs.private import make_private_folder
from askance.inputs.progress import progress
from askance.reports.decision_log import LogFolder
from askance.reports.review.page import Pictures, pictures_of, write_page
from askance.reports.review.sampling import Survey, survey
from askance.reports.review.table import write_table

PAGE_NAME = "review.html"
_REVIEW_FILE = re.compile(r"\.?review(-\d+)?\.(html|csv|sha256)")


class Review(NamedTuple):
    survey: Survey
    page: Path
    table: Path | None  # there is none without photos


def _pictures(found: Survey, log: Path) -> Pictures:
    photo_sets = {asked.decision.photos for asked in found.rows + found.others}
    pictures = {}
    with progress("Reading photos", len(photo_sets)) as advance:
        for photos in photo_sets:
            pictures[photos] = pictures_of(photos, log)
            advance(1)
    return pictures


def _without_damaged_photos(found: Survey, pictures: Pictures) -> Survey:
    """One such row would stop `calibrate`."""
    damaged = [asked for asked in found.rows if not pictures[asked.decision.photos]]
    return replace(
        found,
        rows=[asked for asked in found.rows if pictures[asked.decision.photos]],
        population=found.population - len(damaged),
        others=damaged + found.others,
        other_population=found.other_population + len(damaged),
        without_photos=found.without_photos + sum(asked.times for asked in damaged),
    )


def write_review(log: Path, output: Path, max_rows: int) -> Review:
    found = survey(LogFolder(log), max_rows)
    make_private_folder(output, _REVIEW_FILE)
    pictures = _pictures(found, log)
    found = _without_damaged_photos(found, pictures)
    table = write_table(output, found.rows) if found.rows else None
    page = output / PAGE_NAME
    write_page(page, found, pictures, log, table)
    return Review(found, page, table)
