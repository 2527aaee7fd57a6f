"""A photo beside its counterexamples, as a page or a picture."""

import textwrap
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont, ImageOps

from askance.guard.sentences import FINE
from askance.inputs.files import replacing
from askance.inputs.photos import Photo
from askance.learning.document import Document
from askance.library.explaining import Explanation
from askance.reports.page import write_page

SUFFIXES = (".html", ".png")
_CELL, _GAP, _LINE, _COLUMNS = 300, 16, 26, 4


def _picture(path: Path, headings: list[str], cards: list[tuple[Photo, str]]) -> None:
    columns, pitch = min(max(len(cards), 2), _COLUMNS), _CELL + _GAP
    lines = [line for heading in headings for line in textwrap.wrap(heading, 28 * columns)]
    top, row_height = _GAP * 2 + _LINE * len(lines), pitch + 3 * _LINE
    sheet = Image.new("RGB", (_GAP + columns * pitch, top + -(-len(cards) // columns) * row_height), "white")
    draw, font = ImageDraw.Draw(sheet), ImageFont.load_default(19)
    draw.multiline_text((_GAP, _GAP), "\n".join(lines), "black", font)
    for index, (photo, caption) in enumerate(cards):
        left, upper = _GAP + index % columns * pitch, top + index // columns * row_height
        sheet.paste(ImageOps.pad(photo.within(2 * _CELL), (_CELL, _CELL), color="#eee"), (left, upper))
        wrapped = [line for part in caption.split("\n") for line in textwrap.wrap(part, 30)]
        draw.multiline_text((left, upper + _CELL + 6), "\n".join(wrapped[:3]), "black", font)
    with replacing(path) as scratch:
        sheet.save(scratch, "PNG")


def write_sheet(path: Path, photo: Photo, question: str, result: Explanation) -> None:
    cards = [(photo, f"{result.answer or 'No answer'}\nYour photo")]
    cards += [(Photo(c.image), f"{c.answer or ''}\n{Path(c.image).name}".strip()) for c in result.counterexamples]
    note = "" if result.message == FINE else result.message
    if path.suffix.lower() == ".png":
        _picture(path, [question, note], cards)
        return
    page = Document(question)
    page.text(note)
    page.strips([("Your photo, then look-alikes", cards)])
    write_page(path, page)
