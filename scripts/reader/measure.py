"""Scores a reader on messages that it was not trained on: `python -m scripts.reader.measure DATA [FILE...]`.

With no file, these are the twentieth of the written messages that training leaves out. `--errors` prints the misread.
"""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from askance.guard.reading import NEEDS_NO_PHOTO_FROM
from askance.inputs.files import WEIGHTS
from askance.inputs.folder import DataFolder
from askance.inputs.relevance_sets import read_visual_or_not
from askance.learning.odds import EVEN
from askance.models.reader import ReaderModel
from askance.questions.premises import Reader, Reading
from askance.questions.words import is_held_out
from askance.runtime.threads import parallel
from scripts.reader.markup import DETAILS, Marked, read_marked
from scripts.reader.train import validates, written_by_file

SURE = 0.85  # below this, the guard hardly ever doubts a premise


def _outcomes(reader: Reader, message: Marked, reading: Reading) -> Iterator[tuple[str, bool, bool, str]]:
    """What was measured, whether it happened, whether it should have, and the words concerned."""
    found = {claim.noun: claim.assumed for claim in reading.claims if claim.order == 1}
    heads = {noun.rpartition(" ")[2]: assumed for noun, assumed in found.items()}
    details = " ".join(claim.modifier for claim in reading.claims).split()
    names = {piece: reader.noun(piece.spelling or piece.text).rpartition(" ")[2] for piece in message.pieces}
    assumed = {name for piece, name in names.items() if piece.role == "assumed"}
    for piece, name in names.items():
        if piece.role == "assumed":
            yield f"assumed things found{', misspelt' if piece.spelling else ''}", name in heads, True, piece.text
        elif piece.role in ("asked", "mentioned") and name not in assumed:
            yield f"{piece.role} things taken as assumed", name in heads, False, piece.text
            yield f"{piece.role} things surely taken as assumed", heads.get(name, 0) > SURE, False, piece.text
        elif piece.role in (*DETAILS.values(), "relation"):
            yield f"{piece.role}s found", piece.text.lower().split()[-1] in details, True, piece.text
    said = {
        "urgent": reading.urgent,
        "insists": reading.insists,
        "foreign": not reading.english,
        "none": 1 - reading.visual > NEEDS_NO_PHOTO_FROM,
    }
    for kind, is_said in said.items():
        yield f"`{kind}` {'found' if message.kind == kind else 'said of others'}", is_said, message.kind == kind, ""


def report_messages(reader: Reader, messages: list[Marked], errors: bool) -> None:
    tallies = defaultdict(list)
    readings = parallel(lambda message: reader.read(message.text, message.earlier), messages)
    for message, reading in zip(messages, readings, strict=True):
        for measure, happened, wanted, words in _outcomes(reader, message, reading):
            tallies[measure].append(happened)
            if errors and happened != wanted:
                print(f"{measure}: [{words}] in {' || '.join([*message.earlier, message.text])!r}")
    for measure, tally in sorted(tallies.items()):
        print(f"{measure}: {np.mean(tally):.1%} of {len(tally):,}")


def report_sources(reader: Reader, data: DataFolder) -> None:
    """Each source's held-out questions, balanced against those of the other class."""
    rows = [row for row in read_visual_or_not(data) if is_held_out(row.question)]
    right = np.array(parallel(lambda row: (reader.read(row.question).visual >= EVEN) == row.visual, rows))
    for source, visual in sorted({(row.source, row.visual) for row in rows}):
        own = right[[row.source == source for row in rows]].mean()
        others = right[[row.visual != visual for row in rows]].mean()
        print(f"{source}: {own:.1%} right, balanced {(own + others) / 2:.1%}")


def main(
    data: Path,
    files: Annotated[list[Path] | None, typer.Argument()] = None,
    weights: Path = WEIGHTS,
    errors: bool = False,
) -> None:
    reader = Reader(ReaderModel(weights / "reader.safetensors"))
    if files:
        report_messages(reader, [message for file in files for message in read_marked(file)], errors)
        return
    report_messages(reader, [one for some in written_by_file().values() for one in some if validates(one)], errors)
    report_sources(reader, DataFolder(data))


if __name__ == "__main__":
    typer.run(main)
