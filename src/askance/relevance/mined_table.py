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
from askance.relevance.recipes import Mined

SAMPLES_PER_ORDER = 12
SHORTCUT_ROWS = 200_000  # of each split, at most
ORDER_TITLES = {1: "First order: objects", 2: "Second order: attributes", 3: "Third order: relations"}
PREMISE_COLUMNS = {
    "image": pa.string(),
    "question": pa.string(),
    "relevant": pa.bool_(),
    "order": pa.int64(),
    "premise": pa.string(),
    "evidence": pa.string(),
    "split": pa.string(),
    "labelled_by": pa.string(),
}


def shortcut_scores(corpus: Corpus, rows: Rows, encoder: str) -> dict[str, Figure | None]:
    """Balanced accuracy on the test photos' rows, after training on the training photos'."""
    train = rows[(corpus.splits == "train")[rows.photos]].sample(SHORTCUT_ROWS)
    test = rows[(corpus.splits == "test")[rows.photos]].sample(SHORTCUT_ROWS)
    if not (len(train) and len(test)):
        return {}
    scores = {"question-only": question_only(train, test), "image-only": image_only(train, test, encoder)}
    return {name: balanced_accuracy(logits > 0, test.labels, test.photos) for name, logits in scores.items()}


class _Sheet:
    """A reservoir sample: an even chance for each question, within the order of its false premise."""

    def __init__(self) -> None:
        self._offered = Counter[int]()
        self._generator = random.Random(0)
        self._samples: dict[int, list[list[Mined]]] = defaultdict(list)

    def offer(self, group: list[Mined]) -> None:
        negative = next((row for row in group if not row.relevant), None)
        if negative is None:
            return
        positives = [row for row in group if row.relevant]
        shown = [*positives[:1], negative]
        slot = self._generator.randint(0, self._offered[negative.order])
        self._offered[negative.order] += 1
        kept = self._samples[negative.order]
        if len(kept) < SAMPLES_PER_ORDER:
            kept.append(shown)
        elif slot < SAMPLES_PER_ORDER:
            kept[slot] = shown

    def document(self, table: Path, corpus: Corpus) -> Document:
        def card(row: Mined) -> tuple[Photo, str]:
            verdict = "Applies" if row.relevant else "Does not"
            return corpus.gallery.photos[row.photo], f"{verdict}: {row.evidence}"

        page = Document("Mined false premises")
        page.text(f"A random sample of {table.name}, {corpus.labelled_by}.")
        for order, samples in sorted(self._samples.items()):
            page.heading(ORDER_TITLES[order])
            page.strips((rows[-1].question, [card(row) for row in rows]) for rows in samples)
        return page


def write_premises(
    path: Path, corpus: Corpus, mined: Iterator[Mined], encoder: str
) -> tuple[list[list[Any]], dict[str, Figure | None], Document]:
    """Streams the rows out. Gives (split, order, relevant, irrelevant) counts, the shortcut scores and the sheet."""
    counts: Counter[tuple[str, int, bool]] = Counter()
    splits = corpus.splits.tolist()
    sheet = _Sheet()
    triples: list[tuple[int, str, bool]] = []

    def records() -> Iterator[dict[str, Any]]:
        for _, grouped in groupby(mined, lambda row: (row.origin, row.question)):
            group = list(grouped)
            sheet.offer(group)
            for row in group:
                counts[splits[row.photo], row.order, row.relevant] += 1
                triples.append((row.photo, row.question, row.relevant))
                yield {
                    "image": corpus.path(row.photo),
                    "question": row.question,
                    "relevant": row.relevant,
                    "order": row.order,
                    "premise": row.premise,
                    "evidence": row.evidence,
                    "split": splits[row.photo],
                    "labelled_by": corpus.labelled_by,
                }
        if not triples:
            raise AskanceError(
                "Nothing could be mined: no question has a premise that a similar photo is known to lack."
            )

    write_rows(path, records(), PREMISE_COLUMNS)
    groups = sorted({(split, order) for split, order, _ in counts})
    table = [[split, order, counts[split, order, True], counts[split, order, False]] for split, order in groups]
    scores = shortcut_scores(corpus, Rows.of(corpus.gallery, triples), encoder)
    return table, scores, sheet.document(path, corpus)
