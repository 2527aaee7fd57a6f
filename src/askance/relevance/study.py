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
from askance.relevance.classifiers.rows import Answered, Rows
from askance.relevance.classifiers.similarity import DESIGNS
from askance.relevance.corpus import Asked, Corpus
from askance.relevance.evaluation import statement_pairs
from askance.relevance.mining import mine_premises
from askance.relevance.recipes import Recipe

DESCRIBED = {"train": 600, "val": 200}  # photos that are enough for the models that read generated text
PRETRAINING_ANSWERS = 1000  # VQA-Bin first learns to give the commonest ones
ATTRIBUTE_FOLDS = 4
DATASETS = ("first-order", "second-order", "qrpe", "vtfq")
DESCRIPTION_FILES = {"caption": "imagecaptions.json", "question": "imagequestions.json"}


class RelevanceStudy:
    def __init__(
        self,
        data: DataFolder,
        corpus: Corpus,
        settings: ClassifierSettings,
        texts: dict[str, DataFile] | None = None,
        caption_limit: int | None = None,
    ) -> None:
        self.data = data
        self.corpus = corpus
        self.settings = settings
        self.caption_limit = caption_limit
        given = read_given(texts or {}, corpus.gallery)
        self.descriptions: dict[str, dict[int, str]] = {}
        for kind, name in DESCRIPTION_FILES.items():
            in_data: dict[int, str] = {}
            for file in data.find(name):
                in_data |= read_descriptions(file, corpus.gallery)
            self.descriptions[kind] = in_data | given.get(kind, {})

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
                yield row.photo, row.question, row.relevant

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
        split_of = self.data.split
        tuples = sets.read_all_qrpe(self.data)
        tested: list[sets.Pair] = []
        for both in sets.with_both_photos(self.data, tuples):
            if all(split_of[pair.image_id] == "test" for pair in both):
                tested += both
        halves = dict.fromkeys(pair for both in tuples for pair in both if pair.image_id in split_of)
        return self.split(self._of_pairs(halves)) | {"test": self._of_pairs(tested)}

    @cached_property
    def attributes(self) -> Rows:
        statements = [row for row in sets.read_statements(self.data) if row.kind.startswith("attribute")]
        return self._of_pairs(statement_pairs(statements))

    def dataset(self, name: str) -> dict[str, Rows]:
        if name not in DATASETS:
            raise AskanceError(f"There is no data set {name}. The choices are {', '.join(DATASETS)}.")
        return getattr(self, name.replace("-", "_"))

    @cached_property
    def _training_questions(self) -> list[Asked]:
        return [asked for asked in self.corpus.questions if self.corpus.splits[asked.photo] == "train"]

    @cached_property
    def _answered(self) -> Answered | None:
        questions = [asked for asked in self._training_questions if asked.answer]
        if not questions:
            return None
        answers = np.array([asked.answer for asked in questions], object)
        _, answer_ids, counts = np.unique(answers, return_inverse=True, return_counts=True)
        commonest_first = (-counts).argsort(kind="stable")
        ranks = commonest_first.argsort()[answer_ids]
        common = ranks < PRETRAINING_ANSWERS
        rows = self._rows((asked.photo, asked.question, True) for asked in questions)
        return rows[common], ranks[common]

    @cached_property
    def _human_captions(self) -> dict[int, list[str]]:
        """Of the training photos alone."""
        by_photo = {self.corpus.row_of[id_]: captions for id_, captions in read_captions(self.data).items()}
        return {photo: captions for photo, captions in by_photo.items() if self.corpus.splits[photo] == "train"}

    @cached_property
    def _prose(self) -> list[str]:
        questions = {asked.question for asked in self._training_questions}
        return sorted(questions.union(*self._human_captions.values()))

    def _described(self, rows: Rows, kind: str, split: str) -> Rows:
        """The rows whose photos have a text, and of as many more as are worth a captioner's seconds."""
        texts = self.descriptions[kind]
        if kind == "caption" and split == "train":  # never elsewhere: in use, a photo comes with no caption
            texts = {photo: captions[0] for photo, captions in self._human_captions.items()} | texts
        photos = rows.photos_by_turns()
        missing = [photo for photo in photos if photo not in texts]
        available = len(photos) - len(missing)
        wanted = min(DESCRIBED.get(split, len(photos)), self.caption_limit or len(photos))
        to_generate = max(0, wanted - available)
        left_out = missing[to_generate:]
        if left_out:
            say(f"Using {len(photos) - len(left_out):,} of {len(photos):,} {split} photos, as each needs a {kind}.")
        return replace(rows[~np.isin(rows.photos, left_out)], descriptions={kind: texts})

    def prepared(self, name: str, rows: Rows, split: str) -> Rows:
        """A split's rows as the model `name` needs them."""
        if name in DESIGNS:
            rows = self._described(rows, DESIGNS[name].description, split)
        if split != "train":
            return rows
        return replace(rows, prose=self._prose, answered=self._answered if name == "vqa-bin" else None)
