"""Labelled pairs of photo and question, held as indices so that millions fit in memory."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from askance.errors import AskanceError
from askance.inputs.folder import SPLITS
from askance.inputs.photos import Photo
from askance.inputs.tables import read_rows
from askance.models.encoders import Gallery

Answered = tuple["Rows", np.ndarray]  # VQA training pairs and their answer ids
_LABELS = {"true": True, "1": True, "yes": True, "false": False, "0": False, "no": False}


@dataclass(frozen=True)
class Rows:
    gallery: Gallery
    texts: list[str]  # the distinct questions
    photos: np.ndarray
    questions: np.ndarray  # indices into `texts`
    labels: np.ndarray
    descriptions: dict[str, dict[int, str]] = field(default_factory=dict)  # "caption" or "question", by photo
    answered: Answered | None = None  # for pretraining
    prose: Sequence[str] = ()  # other sentences about training photos, to learn word vectors from

    @classmethod
    def of(cls, gallery: Gallery, triples: Iterable[tuple[int, str, bool]]) -> Rows:
        index: dict[str, int] = {}
        numbered = ((photo, index.setdefault(text, len(index)), label) for photo, text, label in triples)
        table = np.fromiter(numbered, np.dtype((np.int32, 3))).reshape(-1, 3)
        photos, questions, labels = table.T
        return cls(gallery, list(index), photos, questions, labels.astype(bool))

    def __len__(self) -> int:
        return len(self.photos)

    def __getitem__(self, chosen: np.ndarray | slice) -> Rows:
        """Keeps only the chosen rows' questions, so that a vocabulary made from them has seen no others."""
        used, questions = np.unique(self.questions[chosen], return_inverse=True)
        texts = [self.texts[n] for n in used.tolist()]
        return replace(self, texts=texts, photos=self.photos[chosen], questions=questions, labels=self.labels[chosen])

    def pairs(self) -> list[tuple[Photo, str]]:
        asked = zip(self.photos.tolist(), self.questions.tolist(), strict=True)
        return self.gallery.pairs([(row, self.texts[n]) for row, n in asked])

    def sample(self, count: int | None) -> Rows:
        if count is None or len(self) <= count:
            return self
        chosen = np.random.default_rng(0).choice(len(self), count, replace=False)
        return self[np.sort(chosen)]

    def photos_by_turns(self) -> list[int]:
        """The photos of random rows, a relevant one and an irrelevant one in turn, so that any few hold both."""
        queues = [np.random.default_rng(0).permutation(self.photos[self.labels == label]) for label in (True, False)]
        turns = np.concatenate([np.arange(len(queue)) for queue in queues])
        interleaved = np.concatenate(queues)[turns.argsort(kind="stable")]
        return list(dict.fromkeys(interleaved.tolist()))


def read_mined(path: Path, photos: Path) -> dict[str, Rows]:
    """A table of image, question, relevant and split, such as `askance mine premises` writes."""
    images: dict[str, int] = {}
    splits: list[str] = []

    def triples() -> Iterable[tuple[int, str, bool]]:
        for number, row in enumerate(read_rows(path), 1):
            image = row.get("image")
            question = row.get("question")
            label = str(row.get("relevant")).strip().lower()
            split = str(row.get("split")).strip().lower()
            if row.problem or not (image and question and label in _LABELS and split in SPLITS):
                needs = "an image, a question, relevant (true or false) and split (train, val or test)"
                raise AskanceError(row.problem or f"Row {number} of {path} needs {needs}.")
            photo = images.setdefault(str(image).strip(), len(images))
            if photo == len(splits):
                splits.append(split)
            if splits[photo] != split:
                raise AskanceError(f"{image} is in both {splits[photo]} and {split}. Split by photo.")
            yield photo, str(question), _LABELS[label]

    rows = Rows.of(Gallery([]), triples())
    rows.gallery.photos = [Photo(photos / image) for image in images]
    row_splits = np.array(splits, str)[rows.photos]
    return {split: rows[row_splits == split] for split in SPLITS}
