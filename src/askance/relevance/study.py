"""The data of the relevance research, for `train`, `eval` and `reproduce`."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np

from askance.errors import AskanceError
from askance.inputs import relevance_sets as sets
from askance.inputs.coco import read_captions
from askance.inputs.folder import SPLITS, DataFile, DataFolder, coco_id
from askance.relevance.classifiers.base import Settings
from askance.relevance.classifiers.rows import Rows
from askance.relevance.classifiers.similarity import FORMS
from askance.relevance.corpus import Corpus
from askance.relevance.evaluation import statement_question
from askance.relevance.mining import Recipe, mine_premises

CAPTIONED_TRAINING_PHOTOS = 600  # when there are no people's captions to train on
ANSWERS = 1000


def _read_descriptions(file: DataFile, corpus: Corpus) -> dict[int, str]:
    """A JSON object from a COCO file name to one string."""
    with file.json() as content:
        return {
            corpus.row_of[id_]: str(text) for name, text in content.items() if (id_ := coco_id(name)) in corpus.row_of
        }


class Study:
    def __init__(self, data: DataFolder, corpus: Corpus, settings: Settings, captions: Path | None = None) -> None:
        self.data, self.corpus, self.settings = data, corpus, settings
        files = {"caption": data.find("imagecaptions.json"), "question": data.find("imagequestions.json")}
        files["caption"] += [DataFile(captions)] if captions else []
        self.descriptions = {
            kind: {row: text for file in some for row, text in _read_descriptions(file, corpus).items()}
            for kind, some in files.items()
        }

    def _rows(self, triples: Iterable[tuple[int, str, bool]]) -> Rows:
        return replace(Rows.of(self.corpus.gallery, triples), descriptions=self.descriptions)

    def _of_pairs(self, pairs: Iterable[sets.Pair]) -> Rows:
        return self._rows((self.corpus.row_of[pair.image_id], pair.question, pair.relevant) for pair in pairs)

    def split(self, rows: Rows) -> dict[str, Rows]:
        return {name: rows[(self.corpus.splits == name)[rows.photos]] for name in SPLITS}

    @cached_property
    def mined(self) -> tuple[dict[str, Rows], dict[int, list[int]]]:
        """First-order rows by split, and each order's counts of irrelevant and relevant rows."""
        counts = {order: [0, 0] for order in (1, 2, 3)}

        def first_order() -> Iterable[tuple[int, str, bool]]:
            for row in mine_premises(self.corpus, self.settings.encoder, Recipe()):
                counts[row.order][row.relevant] += 1
                if row.order == 1:
                    yield row[:3]

        return self.split(self._rows(first_order())), counts

    @cached_property
    def vtfq(self) -> dict[str, Rows]:
        return self.split(self._of_pairs(sets.read_vtfq(self.data)))

    @cached_property
    def qrpe(self) -> dict[str, Rows]:
        """Tuples whose two photos share a split, true and false in turn."""
        tuples, split = sets.read_qrpe(self.data), self.data.split
        within = {name: [t for t in tuples if split[t[0].image_id] == split[t[1].image_id] == name] for name in SPLITS}
        return {name: self._of_pairs(pair for both in some for pair in both) for name, some in within.items()}

    @cached_property
    def attributes(self) -> Rows:
        statements = [row for row in sets.read_statements(self.data) if row.kind.startswith("attribute")]
        sides = ((row, text) for row in statements for text in (row.true, row.false))
        return self._of_pairs(
            sets.Pair(row.image_id, statement_question(text), text == row.true) for row, text in sides
        )

    def dataset(self, name: str) -> dict[str, Rows]:
        if name not in ("first-order", "second-order", "qrpe", "vtfq"):
            raise AskanceError(
                f"There is no data set {name}. The choices are first-order, second-order, qrpe and vtfq."
            )
        return (
            self.mined[0]
            if name == "first-order"
            else self.split(self.attributes)
            if name == "second-order"
            else getattr(self, name)
        )

    @cached_property
    def _answered(self) -> tuple[Rows, np.ndarray] | None:
        asked = [q for q in self.corpus.questions if q.answer and self.corpus.splits[q.photo] == "train"]
        _, ids, counts = np.unique(np.array([q.answer for q in asked], object), return_inverse=True, return_counts=True)
        ranks = (-counts).argsort(kind="stable").argsort()[ids]
        rows = self._rows((q.photo, q.question, True) for q in asked)
        return (rows[ranks < ANSWERS], ranks[ranks < ANSWERS]) if asked else None

    @cached_property
    def _human_captions(self) -> dict[int, str]:
        rows = ((self.corpus.row_of[id_], some[0]) for id_, some in read_captions(self.data).items())
        return {row: caption for row, caption in rows if self.corpus.splits[row] != "test"}

    def for_training(self, name: str, rows: Rows) -> Rows:
        """Adds what a model needs besides its rows. People's captions may stand in here, but never in a test."""
        if name == "vqa-bin":
            return replace(rows, answered=self._answered)
        photos = np.unique(rows.photos)
        if name not in FORMS or len(photos) <= CAPTIONED_TRAINING_PHOTOS:
            return rows
        captions = self._human_captions | self.descriptions["caption"]
        if "caption" in FORMS[name][0] and np.isin(photos, list(captions)).any():
            return replace(rows[np.isin(rows.photos, list(captions))], descriptions={"caption": captions})
        return rows[np.isin(rows.photos, np.random.default_rng(0).permutation(photos)[:CAPTIONED_TRAINING_PHOTOS])]
