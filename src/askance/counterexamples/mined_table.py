"""Writes mined counterexamples as a table."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from askance.counterexamples.examples import Example
from askance.errors import AskanceError
from askance.inputs.tables import write_rows
from askance.relevance.corpus import Corpus

EXAMPLE_COLUMNS = {
    "image": pa.string(),
    "question": pa.string(),
    "answer": pa.string(),
    "counterexample": pa.string(),
    "counterexample_answer": pa.string(),
    "kind": pa.string(),
    "split": pa.string(),
    "labelled_by": pa.string(),
    "rank": pa.int64(),
    "neighbours": pa.list_(pa.string()),
}


def write_examples(path: Path, corpus: Corpus, neighbours: np.ndarray, examples: Sequence[Example]) -> None:
    def record(example: Example) -> dict[str, Any]:
        around = [corpus.path(row) for row in neighbours[example.photo].tolist()]
        return {
            "image": corpus.path(example.photo),
            "question": example.question,
            "answer": example.answer,
            "counterexample": around[example.target],
            "counterexample_answer": example.other_answer,
            "kind": example.kind,
            "split": example.split,
            "labelled_by": corpus.labelled_by,
            "rank": example.target + 1,
            "neighbours": around,
        }

    if not examples:
        raise AskanceError("Nothing could be mined. Each split needs at least 25 photos, for 24 neighbours.")
    write_rows(path, map(record, examples), EXAMPLE_COLUMNS)
