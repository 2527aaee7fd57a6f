"""A photo beside its counterexamples, as a page or a picture."""

import math
import textwrap
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont, ImageOps, PngImagePlugin

from askance.errors import AskanceError
from askance.guard.sentences import FINE
from askance.inputs.files import replacing
from askance.inputs.outputs import SHEET_MARK, check_output
from askance.inputs.photos import Photo
from askance.learning.document import Document
from askance.library.explaining import Explanation
from askance.library.store import Store
from askance.reports.page import write_page

MIN_COLUMNS = 2
MAX_COLUMNS = 4
HEADING_LETTERS = 28  # on a line, for each column
CAPTION_LETTERS = 30
CAPTION_LINES = 3
# These are pixels.
CELL = 300
GAP = 16
CAPTION_GAP = 6
LINE_HEIGHT = 26
FONT_SIZE = 19


def check_sheet(path: Path, inputs: list[str | Path | None], store: Store) -> None:
    if path.suffix.lower() not in (".html", ".png"):
        raise AskanceError(f"The sheet {path} must end in .html or .png.")
    if store.holds(path):
        raise AskanceError(f"The sheet {path} would replace a photo in the library.")
    check_output(path, inputs)


def _picture(headings: list[str], cards: list[tuple[Photo, str]]) -> Image.Image:
    columns = min(max(len(cards), MIN_COLUMNS), MAX_COLUMNS)
    rows = math.ceil(len(cards) / columns)
    lines = [line for heading in headings for line in textwrap.wrap(heading, HEADING_LETTERS * columns)]
    heading_height = 2 * GAP + LINE_HEIGHT * len(lines)
    column_width = CELL + GAP
    row_height = CELL + GAP + CAPTION_LINES * LINE_HEIGHT
    sheet = Image.new("RGB", (GAP + columns * column_width, heading_height + rows * row_height), "white")
    draw = ImageDraw.Draw(sheet)
    font = ImageFont.load_default(FONT_SIZE)
    draw.multiline_text((GAP, GAP), "\n".join(lines), "black", font)
    for index, (photo, caption) in enumerate(cards):
        left = GAP + index % columns * column_width
        top = heading_height + index // columns * row_height
        sheet.paste(ImageOps.pad(photo.within(2 * CELL), (CELL, CELL), color="#eee"), (left, top))
        wrapped = [line for part in caption.split("\n") for line in textwrap.wrap(part, CAPTION_LETTERS)]
        draw.multiline_text((left, top + CELL + CAPTION_GAP), "\n".join(wrapped[:CAPTION_LINES]), "black", font)
    return sheet


def write_sheet(path: Path, photo: Photo, question: str, result: Explanation) -> None:
    cards = [(photo, f"{result.answer or 'No answer'}\nYour photo")]
    cards += [(Photo(c.image), f"{c.answer or ''}\n{Path(c.image).name}".strip()) for c in result.counterexamples]
    note = "" if result.message == FINE else result.message
    if path.suffix.lower() == ".png":
        mark = PngImagePlugin.PngInfo()
        mark.add_text(*SHEET_MARK)
        with replacing(path) as scratch:
            _picture([question, note], cards).save(scratch, "PNG", pnginfo=mark)
        return
    document = Document(question)
    document.text(note)
    document.strips([("Your photo, then look-alikes", cards)])
    write_page(path, document)
