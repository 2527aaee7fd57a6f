"""Writes mined data sets, with their counts, their shortcut scores and a sheet of samples."""

import random
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import Any

import pyarrow as pa

from askance.errors import AskanceError
from askance.inputs.photos import Photo
from askance.inputs.tables import write_rows
from askance.learning.document import Document
from askance.learning.metrics import Figure, balanced_accuracy
from askance.relevance.classifiers.rows import Rows
from askance.relevance.classifiers.shortcuts import image_only, question_only
from askance.relevance.corpus import Corpus
from askance.relevance.mining import Mined

SAMPLES, SHORTCUT_ROWS = 12, 200_000
ORDERS = {1: "First order: objects", 2: "Second order: attributes", 3: "Third order: relations"}
_TEXT = pa.string()
PREMISE_COLUMNS = {"image": _TEXT, "question": _TEXT, "relevant": pa.bool_(), "order": pa.int64()} | dict.fromkeys(
    ("premise", "evidence", "split", "labelled_by"), _TEXT
)


def shortcut_scores(corpus: Corpus, rows: Rows, encoder: str) -> dict[str, Figure | None]:
    """Balanced accuracy on the test photos' rows, after training on the training photos'."""
    train, test = (rows[(corpus.splits == split)[rows.photos]].sample(SHORTCUT_ROWS) for split in ("train", "test"))
    if not (len(train) and len(test)):
        return {}
    scores = {"question-only": question_only(train, test), "image-only": image_only(train, test, encoder)}
    return {name: balanced_accuracy(some > 0, test.labels, test.photos) for name, some in scores.items()}


class _Sheet:
    """An even chance for each question, within the order of its false premise."""

    def __init__(self) -> None:
        self._offered, self._generator = Counter[int](), random.Random(0)
        self._samples: dict[int, list[list[Mined]]] = defaultdict(list)

    def offer(self, group: list[Mined]) -> None:
        if not (false := next((row for row in group if not row.relevant), None)):
            return
        slot, kept = self._generator.randint(0, self._offered[false.order]), self._samples[false.order]
        self._offered[false.order] += 1
        shown = [*[row for row in group if row.relevant][:1], false]
        if len(kept) < SAMPLES:
            kept.append(shown)
        elif slot < SAMPLES:
            kept[slot] = shown

    def document(self, table: Path, corpus: Corpus) -> Document:
        def card(row: Mined) -> tuple[Photo, str]:
            verdict = "Applies" if row.relevant else "Does not"
            return corpus.gallery.photos[row.photo], f"{verdict}: {row.evidence}"

        page = Document("Mined false premises")
        page.text(f"A random sample of {table.name}, {corpus.labelled_by}.")
        for order, samples in sorted(self._samples.items()):
            page.heading(ORDERS[order])
            page.strips((rows[-1].question, [card(row) for row in rows]) for rows in samples)
        return page


def write_premises(
    path: Path, corpus: Corpus, mined: Iterator[Mined], encoder: str
) -> tuple[list[list[Any]], dict[str, Figure | None], Document]:
    """Streams the rows out. Gives (split, order, relevant, irrelevant) counts, the shortcut scores and the sheet."""
    counts: Counter[tuple[str, int, bool]] = Counter()
    splits, sheet, kept = corpus.splits.tolist(), _Sheet(), list[tuple[int, str, bool]]()

    def records() -> Iterator[dict[str, Any]]:
        for _, grouped in groupby(mined, lambda row: (row.origin, row.question)):
            sheet.offer(group := list(grouped))
            for row in group:
                counts[splits[row.photo], row.order, row.relevant] += 1
                kept.append(row[:3])
                yield {"image": corpus.path(row.photo), "question": row.question, "relevant": row.relevant} | {
                    **{"order": row.order, "premise": row.premise, "evidence": row.evidence},
                    **{"split": splits[row.photo], "labelled_by": corpus.labelled_by},
                }
        if not kept:
            raise AskanceError(
                "Nothing could be mined: no question has a premise that a similar photo is known to lack."
            )

    write_rows(path, records(), PREMISE_COLUMNS)
    table = [[s, o, counts[s, o, True], counts[s, o, False]] for s, o in sorted({key[:2] for key in counts})]
    return table, shortcut_scores(corpus, Rows.of(corpus.gallery, kept), encoder), sheet.document(path, corpus)
