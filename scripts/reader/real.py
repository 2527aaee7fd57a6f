"""Real messages to train on. Their text is not kept here: `real.txt` has a digest of each, and its marks over x's."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from askance.inputs.coco import read_captions
from askance.inputs.folder import DataFolder
from askance.inputs.relevance_sets import read_false_premise_replies, read_visual_or_not
from askance.inputs.vqa import read_questions
from askance.questions.words import is_held_out
from scripts.reader.markup import Marked, lines, parse

MARKS = Path(__file__).with_name("real.txt")
DIGEST_LENGTH = 12


def digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:DIGEST_LENGTH]


def texts_by_source(data: DataFolder, tables: Iterable[Path]) -> dict[str, list[str]]:
    """None is held out, or about a test photo. Each row of the JSON Lines `tables` has `question` and `source`."""
    texts = defaultdict(set)
    for row in read_visual_or_not(data):
        texts[row.source].add(row.question)
    for row_of_table in (json.loads(line) for table in tables for line in lines(table)):
        texts[row_of_table["source"]].add(row_of_table["question"])
    texts["vqa"] = {row.question for row in read_questions(data) if data.split[row.image_id] == "train"}
    texts["haloquest"] = {question for question, _ in read_false_premise_replies(data)}
    texts["captions"] = {
        text for id_, some in read_captions(data).items() if data.split[id_] == "train" for text in some
    }
    return {source: sorted(text for text in some if not is_held_out(text)) for source, some in sorted(texts.items())}


def _filled(marks: Marked, text: str) -> Marked:
    pieces = []
    for piece in marks.pieces:
        pieces.append(replace(piece, text=text[: len(piece.text)]))
        text = text[len(piece.text) :]
    return replace(marks, pieces=tuple(pieces))


def marked_by_source(texts: dict[str, list[str]]) -> dict[str, list[Marked]]:
    """Those of the texts that have marks."""
    marks = dict(line.split(" ", 1) for line in lines(MARKS))
    return {
        source: [_filled(parse(marks[key]), text) for text in some if (key := digest(text)) in marks]
        for source, some in texts.items()
    }
