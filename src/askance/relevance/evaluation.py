"""Measures a guard on the development sets, each figure beside what the question alone achieves."""

import io
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from PIL import Image, ImageEnhance, ImageFilter

from askance.errors import AskanceError
from askance.guard.guard import Guard
from askance.guard.results import Check
from askance.inputs import relevance_sets as sets
from askance.inputs.folder import DataFolder
from askance.inputs.photos import Photo
from askance.inputs.progress import in_batches
from askance.inputs.relevance_sets import Pair
from askance.inputs.vqa import read_questions
from askance.learning.metrics import Figure, balanced_accuracy, mean
from askance.learning.sampling import fixed_sample
from askance.models.encoders import Gallery
from askance.questions.categories import as_noun
from askance.questions.premises import read_each
from askance.questions.synonyms import THING_SYNONYMS
from askance.questions.words import is_held_out
from askance.relevance.classifiers.rows import Rows
from askance.relevance.classifiers.shortcuts import folds, question_only

DATASETS = ("vqa", "degraded", "qrpe", "repope", "vtfq", "statements", "visual")  # each is a method of Evaluation
DEGRADED_PHOTOS = 200
DEGRADED_QUALITY = 85  # of the JPEG
QUESTION_ONLY_FOLDS = 5
BATCH = 128


def _darkened(image: Image.Image, brightness: float) -> Image.Image:
    return ImageEnhance.Brightness(image).enhance(brightness)


def _blurred(image: Image.Image, pixels_in_224: int) -> Image.Image:
    return image.filter(ImageFilter.GaussianBlur(pixels_in_224 * max(image.size) / 224))


DEGRADATIONS: dict[str, Callable[[Image.Image], Image.Image]] = {
    "darkened to 35%": partial(_darkened, brightness=0.35),
    "darkened to 15%": partial(_darkened, brightness=0.15),
    "blurred by 1 pixel in 224": partial(_blurred, pixels_in_224=1),
    "blurred by 3 pixels in 224": partial(_blurred, pixels_in_224=3),
}


@dataclass(frozen=True)
class Measure:
    dataset: str
    name: str
    figure: Figure | None
    question_only: Figure | None = None


def _text_rows(pairs: Sequence[Pair]) -> Rows:
    return Rows.of(Gallery([]), ((pair.image_id, pair.question, pair.relevant) for pair in pairs))


def weakest(check: Check) -> float:
    return min((premise.probability for premise in check.premises), default=1.0)


def statement_question(phrase: str) -> str:
    words = phrase.lower().rstrip(".").split()
    if words[0] in ("a", "an", "the"):
        words = words[1:]
    return f"Where is the {' '.join(words)}?"


def statement_pairs(statements: Sequence[sets.Statement]) -> list[Pair]:
    """Each statement as two questions: its true side, then its false one."""
    return [
        Pair(statement.image_id, statement_question(phrase), relevant=phrase == statement.true)
        for statement in statements
        for phrase in (statement.true, statement.false)
    ]


def _true_above_false(scores: np.ndarray) -> np.ndarray:
    """For each statement, from the scores of its `statement_pairs`. A tie counts half."""
    return (np.sign(scores[::2] - scores[1::2]) + 1) / 2


def _names_object(message: str, noun: str) -> bool:
    opening = message.partition(" in this photo")[0]
    synonyms = [word for word, same in THING_SYNONYMS.items() if same == noun]
    return any(f" {word} " in f" {opening} " for word in (noun, *synonyms))


def _degraded(photo: Photo, degradation: str) -> Photo:
    buffer = io.BytesIO()
    DEGRADATIONS[degradation](photo.image()).save(buffer, "JPEG", quality=DEGRADED_QUALITY)
    return Photo(buffer.getvalue())


def check_rows(guard: Guard, rows: Rows) -> list[Check]:
    """Goes photo by photo, so that each is encoded once."""
    checks: dict[int, Check] = {}
    by_photo = rows.photos.argsort(kind="stable").tolist()
    for batch in in_batches("Checking", by_photo, BATCH):
        for n, check in zip(batch, guard.check_pairs(rows[np.array(batch)].pairs()), strict=True):
            if check.error:
                raise check.error
            checks[n] = check
    return [checks[n] for n in range(len(rows))]


class Evaluation:
    def __init__(self, guard: Guard, data: DataFolder, split: str = "test", limit: int | None = None) -> None:
        self.guard = guard
        self.data = data
        self.split = split
        self.limit = limit

    def _chosen(self, rows: list, photo_of: Callable = lambda row: row.image_id, limit: int | None = None) -> list:
        """The split's rows, on no more photos than either limit allows."""
        rows = [row for row in rows if self.data.split[photo_of(row)] == self.split]
        sample = fixed_sample({photo_of(row) for row in rows}, limit)
        kept = set(sample[: self.limit])
        return [row for row in rows if photo_of(row) in kept]

    def checks(self, pairs: Sequence[Pair], degradation: str = "") -> list[Check]:
        ids = sorted({pair.image_id for pair in pairs})
        photos = [Photo(self.data.photos[id_]) for id_ in ids]
        if degradation:
            photos = [_degraded(photo, degradation) for photo in photos]
        row_of = {id_: row for row, id_ in enumerate(ids)}
        triples = ((row_of[pair.image_id], pair.question, pair.relevant) for pair in pairs)
        return check_rows(self.guard, Rows.of(Gallery(photos), triples))

    def _balanced(
        self, dataset: str, name: str, pairs: list[Pair], predicted: list[bool], photos: list[int]
    ) -> Measure:
        rows = _text_rows(pairs)
        baseline = np.zeros(len(pairs), bool)
        for train, held_out in folds(rows, photos, QUESTION_ONLY_FOLDS):
            baseline[held_out] = question_only(train, rows[held_out]) > 0
        figure = balanced_accuracy(predicted, rows.labels, photos)
        return Measure(dataset, name, figure, question_only=balanced_accuracy(baseline, rows.labels, photos))

    def _fair(self, degradation: str = "", limit: int | None = None) -> Measure:
        rows = self._chosen(read_questions(self.data), limit=limit)
        checks = self.checks([Pair(row.image_id, row.question, relevant=True) for row in rows], degradation)
        photos = [row.image_id for row in rows]
        stopped = [check.verdict != "ok" for check in checks]
        stopped_by_text = [check.verdict == "not_visual" for check in checks]
        name = "fair questions stopped" + (f", photo {degradation}" if degradation else "")
        return Measure("vqa", name, mean(stopped, photos), question_only=mean(stopped_by_text, photos))

    def vqa(self) -> Iterator[Measure]:
        yield self._fair()

    def degraded(self) -> Iterator[Measure]:
        return (self._fair(degradation, DEGRADED_PHOTOS) for degradation in DEGRADATIONS)

    def qrpe(self) -> Iterator[Measure]:
        tuples = [(positive, negative) for positive, negative in sets.read_qrpe(self.data) if positive.order == 1]
        tuples = self._chosen(tuples, photo_of=lambda both: both[0].image_id)
        pairs = [pair for both in tuples for pair in both]  # positives at even places, negatives at odd ones
        # Both halves count under the positive's photo, so that folds and resampling keep them together.
        photos = [both[0].image_id for both in tuples for _ in both]
        checks = self.checks(pairs)
        predicted = [weakest(check) >= 0.5 for check in checks]
        yield self._balanced("qrpe", "weakest premise, balanced", pairs, predicted, photos)

        stopped = np.array([check.verdict == "false_premise" for check in checks], bool)
        yield Measure("qrpe", "negatives stopped", mean(stopped[1::2], photos[1::2]))
        yield Measure("qrpe", "positives stopped", mean(stopped[::2], photos[::2]))

        caught = [n for n in range(1, len(pairs), 2) if stopped[n]]
        named = [_names_object(checks[n].message, as_noun(pairs[n].premise)) for n in caught]
        yield Measure("qrpe", "stopped negatives that name the right object", mean(named, [photos[n] for n in caught]))

    def repope(self) -> Iterator[Measure]:
        for variant in ("adversarial", "popular", "random"):
            rows = self._chosen(sets.read_pope(self.data, variant))
            pairs = [Pair(row.image_id, f"Where is the {row.premise}?", row.relevant) for row in rows]
            predicted = [weakest(check) >= 0.5 for check in self.checks(pairs)]
            yield self._balanced("repope", f"{variant}, balanced", pairs, predicted, [pair.image_id for pair in pairs])

    def vtfq(self) -> Iterator[Measure]:
        pairs = self._chosen(sets.read_vtfq(self.data))
        predicted = [(check.relevance or 0) >= 0.5 for check in self.checks(pairs)]
        yield self._balanced("vtfq", "relevance, balanced", pairs, predicted, [pair.image_id for pair in pairs])

    def statements(self) -> Iterator[Measure]:
        by_kind = defaultdict(list)
        for row in sets.read_statements(self.data):
            by_kind[row.kind].append(row)
        for kind, rows in sorted(by_kind.items()):
            tested = self._chosen(rows)
            photos = [row.image_id for row in tested]
            pairs = statement_pairs(tested)
            scores = np.array([weakest(check) for check in self.checks(pairs)])
            train = statement_pairs([row for row in rows if self.data.split[row.image_id] == "train"])
            baseline = question_only(_text_rows(train), _text_rows(pairs))
            yield Measure(
                "statements",
                f"{kind}, true scored above false",
                mean(_true_above_false(scores), photos),
                question_only=mean(_true_above_false(baseline), photos),
            )

    def visual(self) -> Iterator[Measure]:
        rows = [row for row in sets.read_visual_or_not(self.data) if is_held_out(row.question)]
        rows = fixed_sample(rows, self.limit, lambda row: row.question)
        readings = read_each(row.question for row in rows)
        predicted = [readings[row.question].visual >= 0.5 for row in rows]
        yield Measure("visual", "visual or not, balanced", balanced_accuracy(predicted, [row.visual for row in rows]))

    def run(self, names: Sequence[str]) -> list[Measure]:
        if unknown := [name for name in names if name not in DATASETS]:
            raise AskanceError(f"There is no data set {unknown[0]}. The choices are {', '.join(DATASETS)}.")
        measures: list[Measure] = []
        for name in names or DATASETS:
            measures += [measure for measure in getattr(self, name)() if measure.figure]
        if not measures:
            raise AskanceError(f"{self.data.root} has no {self.split} rows with photos for these data sets.")
        return measures
