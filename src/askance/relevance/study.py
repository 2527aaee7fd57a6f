"""The data of the relevance research, for `train`, `eval` and `reproduce`."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property

import numpy as np

from askance.errors import AskanceError
from askance.inputs import relevance_sets as sets
from askance.inputs.coco import read_captions
from askance.inputs.folder import SPLITS, DataFile, DataFolder
from askance.inputs.progress import say
from askance.relevance.classifiers.base import ClassifierSettings
from askance.relevance.classifiers.descriptions import read_descriptions, read_given
from askance.relevance.classifiers.rows import Rows
from askance.relevance.classifiers.similarity import FORMS
from askance.relevance.corpus import Corpus
from askance.relevance.evaluation import statement_question
from askance.relevance.mining import Recipe, mine_premises

DESCRIBED = {"train": 600, "val": 200}  # photos that are enough for the models that read generated text
ANSWERS = 1000
FOLDS = 4  # of the attribute statements
DATASETS = ("first-order", "second-order", "qrpe", "vtfq")


class RelevanceStudy:
    def __init__(
        self,
        data: DataFolder,
        corpus: Corpus,
        settings: ClassifierSettings,
        texts: dict[str, DataFile] | None = None,
        caption_limit: int | None = None,
    ) -> None:
        self.data, self.corpus, self.settings, self.caption_limit = data, corpus, settings, caption_limit
        files = {"caption": data.find("imagecaptions.json"), "question": data.find("imagequestions.json")}
        given = read_given(texts or {}, corpus.gallery)
        self.descriptions = {
            kind: {row: text for file in some for row, text in read_descriptions(file, corpus.gallery).items()}
            | given.get(kind, {})
            for kind, some in files.items()
        }

    def _rows(self, triples: Iterable[tuple[int, str, bool]]) -> Rows:
        return replace(Rows.of(self.corpus.gallery, triples), descriptions=self.descriptions)

    def _of_pairs(self, pairs: Iterable[sets.Pair]) -> Rows:
        return self._rows((self.corpus.row_of[pair.image_id], pair.question, pair.relevant) for pair in pairs)

    def split(self, rows: Rows) -> dict[str, Rows]:
        return {name: rows[(self.corpus.splits == name)[rows.photos]] for name in SPLITS}

    @cached_property
    def mined(self) -> dict[int, Rows]:
        """By the order of the false premise."""
        orders: list[int] = []

        def triples() -> Iterable[tuple[int, str, bool]]:
            for row in mine_premises(self.corpus, self.settings.encoder, Recipe()):
                orders.append(row.order)
                yield row[:3]

        rows = self._rows(triples())
        return {order: rows[np.array(orders) == order] for order in (1, 2, 3)}

    @cached_property
    def first_order(self) -> dict[str, Rows]:
        return self.split(self.mined[1])

    @cached_property
    def second_order(self) -> dict[str, Rows]:
        """The attribute statements where the data has them, else rows mined from Visual Genome."""
        return self.split(self.attributes if len(self.attributes) else self.mined[2])

    @cached_property
    def vtfq(self) -> dict[str, Rows]:
        return self.split(self._of_pairs(sets.read_vtfq(self.data)))

    @cached_property
    def qrpe(self) -> dict[str, Rows]:
        """Whole tuples to test on. Training and validation also take the half of one whose photo is theirs."""
        split, tuples = self.data.split, sets.read_all_qrpe(self.data)
        halves = dict.fromkeys(pair for both in tuples for pair in both)
        whole = sets.with_both_photos(self.data, tuples)
        tested = self._of_pairs(p for both in whole if {split[p.image_id] for p in both} == {"test"} for p in both)
        return self.split(self._of_pairs(pair for pair in halves if pair.image_id in split)) | {"test": tested}

    @cached_property
    def attributes(self) -> Rows:
        statements = [row for row in sets.read_statements(self.data) if row.kind.startswith("attribute")]
        sides = ((row, text) for row in statements for text in (row.true, row.false))
        return self._of_pairs(
            sets.Pair(row.image_id, statement_question(text), text == row.true) for row, text in sides
        )

    def dataset(self, name: str) -> dict[str, Rows]:
        if name not in DATASETS:
            raise AskanceError(f"There is no data set {name}. The choices are {', '.join(DATASETS)}.")
        return getattr(self, name.replace("-", "_"))

    @cached_property
    def _answered(self) -> tuple[Rows, np.ndarray] | None:
        asked = [q for q in self.corpus.questions if q.answer and self.corpus.splits[q.photo] == "train"]
        _, ids, counts = np.unique(np.array([q.answer for q in asked], object), return_inverse=True, return_counts=True)
        ranks = (-counts).argsort(kind="stable").argsort()[ids]
        rows = self._rows((q.photo, q.question, True) for q in asked)
        return (rows[ranks < ANSWERS], ranks[ranks < ANSWERS]) if asked else None

    @cached_property
    def _human_captions(self) -> dict[int, list[str]]:
        """Of the training photos alone."""
        rows = ((self.corpus.row_of[id_], some) for id_, some in read_captions(self.data).items())
        return {row: some for row, some in rows if self.corpus.splits[row] == "train"}

    @cached_property
    def _prose(self) -> list[str]:
        asked = {q.question for q in self.corpus.questions if self.corpus.splits[q.photo] == "train"}
        return sorted(asked.union(*self._human_captions.values()))

    def _described(self, rows: Rows, kind: str, split: str) -> Rows:
        """The rows whose photos have a text, and of as many more as are worth a captioner's seconds."""
        texts = self.descriptions[kind]
        if kind == "caption" and split == "train":  # never elsewhere: in use, a photo comes with no caption
            texts = {row: some[0] for row, some in self._human_captions.items()} | texts
        photos = rows.photos_by_turns()
        missing = [photo for photo in photos if photo not in texts]
        most = min(DESCRIBED.get(split, len(photos)), self.caption_limit or len(photos))
        left_out = missing[max(0, most - (len(photos) - len(missing))) :]
        if left_out:
            say(f"Using {len(photos) - len(left_out):,} of {len(photos):,} {split} photos, as each needs a {kind}.")
        return replace(rows[~np.isin(rows.photos, left_out)], descriptions={kind: texts})

    def prepared(self, name: str, rows: Rows, split: str) -> Rows:
        """A split's rows as the model `name` needs them."""
        if name in FORMS:
            rows = self._described(rows, FORMS[name][0][-1], split)
        if split != "train":
            return rows
        return replace(rows, prose=self._prose, answered=self._answered if name == "vqa-bin" else None)
