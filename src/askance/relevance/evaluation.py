"""Measures a guard on the development sets, each figure beside what the question alone achieves."""

import io
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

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
from askance.questions.synonyms import THING_SYNONYMS
from askance.questions.visual import is_held_out, visual_probability
from askance.relevance.classifiers.rows import Rows
from askance.relevance.classifiers.shortcuts import folds, question_only

DEGRADATIONS: dict[str, Callable[[Image.Image], Image.Image]] = {
    "darkened to 35%": lambda image: ImageEnhance.Brightness(image).enhance(0.35),
    "darkened to 15%": lambda image: ImageEnhance.Brightness(image).enhance(0.15),
    "blurred by 1 pixel in 224": lambda image: image.filter(ImageFilter.GaussianBlur(max(image.size) / 224)),
    "blurred by 3 pixels in 224": lambda image: image.filter(ImageFilter.GaussianBlur(3 * max(image.size) / 224)),
}
DEGRADED_PHOTOS = 200


@dataclass(frozen=True)
class Measure:
    dataset: str
    name: str
    figure: Figure | None
    question_only: Figure | None = None


def _rows(pairs: Sequence[Pair]) -> Rows:
    return Rows.of(Gallery([]), ((pair.image_id, pair.question, pair.relevant) for pair in pairs))


def weakest(check: Check) -> float:
    return min((premise.probability for premise in check.premises), default=1.0)


def statement_question(phrase: str) -> str:
    words = phrase.lower().rstrip(".").split()
    return f"Where is the {' '.join(words[words[0] in ('a', 'an', 'the') :])}?"


def _degraded(photo: Photo, degradation: str) -> Photo:
    buffer = io.BytesIO()
    DEGRADATIONS[degradation](photo.image()).save(buffer, "JPEG", quality=85)
    return Photo(buffer.getvalue())


def check_rows(guard: Guard, rows: Rows) -> list[Check]:
    """Goes photo by photo, so that each is encoded once."""
    checks: dict[int, Check] = {}
    for batch in in_batches("Checking", rows.photos.argsort(kind="stable").tolist(), 128):
        found = guard.check_pairs(rows[np.array(batch)].pairs())
        if failed := next((check.error for check in found if check.error), None):
            raise failed
        checks.update(zip(batch, found, strict=True))
    return [checks[n] for n in range(len(rows))]


class Evaluation:
    def __init__(self, guard: Guard, data: DataFolder, split: str = "test", limit: int | None = None) -> None:
        self.guard, self.data, self.split, self.limit = guard, data, split, limit

    def _chosen(self, rows: list, photo: Callable = lambda row: row.image_id, limit: int | None = None) -> list:
        """The split's rows, on at most `limit` photos."""
        rows = [row for row in rows if self.data.split[photo(row)] == self.split]
        kept = set(fixed_sample({photo(row) for row in rows}, limit)[: self.limit])
        return [row for row in rows if photo(row) in kept]

    def checks(self, pairs: Sequence[Pair], degradation: str = "") -> list[Check]:
        ids = {id_: row for row, id_ in enumerate(sorted({pair.image_id for pair in pairs}))}
        photos = [Photo(self.data.photos[id_]) for id_ in ids]
        gallery = Gallery([_degraded(photo, degradation) for photo in photos] if degradation else photos)
        return check_rows(self.guard, Rows.of(gallery, ((ids[p.image_id], p.question, p.relevant) for p in pairs)))

    def _balanced(self, dataset: str, name: str, pairs: list[Pair], said: list[bool], photos: list[int]) -> Measure:
        rows, blind = _rows(pairs), np.zeros(len(pairs), bool)
        for others, own in folds(rows, photos, 5):
            blind[own] = question_only(others, rows[own]) > 0
        return Measure(dataset, name, *(balanced_accuracy(guess, rows.labels, photos) for guess in (said, blind)))

    def _fair(self, degradation: str = "", limit: int | None = None) -> Measure:
        rows = self._chosen(read_questions(self.data), limit=limit)
        checks = self.checks([Pair(row.image_id, row.question, True) for row in rows], degradation)
        photos = [row.image_id for row in rows]
        stopped, by_text = [c.verdict != "ok" for c in checks], [c.verdict == "not_visual" for c in checks]
        name = "fair questions stopped" + (f", photo {degradation}" if degradation else "")
        return Measure("vqa", name, mean(stopped, photos), mean(by_text, photos))

    def vqa(self) -> Iterator[Measure]:
        yield self._fair()

    def degraded(self) -> Iterator[Measure]:
        return (self._fair(degradation, DEGRADED_PHOTOS) for degradation in DEGRADATIONS)

    def qrpe(self) -> Iterator[Measure]:
        tuples = [pairs for pairs in sets.read_qrpe(self.data) if pairs[0].order == 1]
        tuples = self._chosen(tuples, lambda pairs: pairs[0].image_id)
        pairs, photos = [pair for both in tuples for pair in both], [both[0].image_id for both in tuples for _ in both]
        checks = self.checks(pairs)
        yield self._balanced("qrpe", "weakest premise, balanced", pairs, [weakest(c) >= 0.5 for c in checks], photos)
        stopped = np.array([check.verdict == "false_premise" for check in checks], bool)
        yield Measure("qrpe", "negatives stopped", mean(stopped[1::2], photos[1::2]))
        yield Measure("qrpe", "positives stopped", mean(stopped[::2], photos[::2]))
        caught = [n for n in range(1, len(pairs), 2) if stopped[n]]
        named = [_names(checks[n].message, as_noun(pairs[n].premise)) for n in caught]
        yield Measure("qrpe", "stopped negatives that name the right object", mean(named, [photos[n] for n in caught]))

    def repope(self) -> Iterator[Measure]:
        for variant in ("adversarial", "popular", "random"):
            rows = self._chosen(sets.read_pope(self.data, variant))
            pairs = [Pair(row.image_id, f"Where is the {row.premise}?", row.relevant) for row in rows]
            said = [weakest(check) >= 0.5 for check in self.checks(pairs)]
            yield self._balanced("repope", f"{variant}, balanced", pairs, said, [pair.image_id for pair in pairs])

    def vtfq(self) -> Iterator[Measure]:
        pairs = self._chosen(sets.read_vtfq(self.data))
        said = [(check.relevance or 0) >= 0.5 for check in self.checks(pairs)]
        yield self._balanced("vtfq", "relevance, balanced", pairs, said, [pair.image_id for pair in pairs])

    def statements(self) -> Iterator[Measure]:
        def asked(rows: list[sets.Statement]) -> list[Pair]:
            sides = ((row.image_id, text, text == row.true) for row in rows for text in (row.true, row.false))
            return [Pair(id_, statement_question(text), true) for id_, text, true in sides]

        def wins(scores: np.ndarray) -> np.ndarray:
            return (np.sign(scores[::2] - scores[1::2]) + 1) / 2  # a tie counts half

        by_kind = defaultdict(list)
        for row in sets.read_statements(self.data):
            by_kind[row.kind].append(row)
        for kind, rows in sorted(by_kind.items()):
            pairs = asked(self._chosen(rows))
            checks, photos = self.checks(pairs), [pair.image_id for pair in pairs[::2]]
            train = asked([row for row in rows if self.data.split[row.image_id] == "train"])
            blind = wins(question_only(_rows(train), _rows(pairs)))
            ranked = mean(wins(np.array([weakest(check) for check in checks])), photos)
            yield Measure("statements", f"{kind}, true scored above false", ranked, mean(blind, photos))

    def visual(self) -> Iterator[Measure]:
        rows = [row for row in sets.read_visual_or_not(self.data) if is_held_out(row.question)]
        rows = fixed_sample(rows, self.limit, lambda row: row.question)
        said = [visual_probability(row.question) >= 0.5 for row in rows]
        yield Measure("visual", "visual or not, balanced", balanced_accuracy(said, [row.visual for row in rows]))

    def run(self, names: Sequence[str]) -> list[Measure]:
        if unknown := [name for name in names if name not in DATASETS]:
            raise AskanceError(f"There is no data set {unknown[0]}. The choices are {', '.join(DATASETS)}.")
        measures = [measure for name in names or DATASETS for measure in getattr(self, name)() if measure.figure]
        if not measures:
            raise AskanceError(f"{self.data.root} has no {self.split} rows with photos for these data sets.")
        return measures


DATASETS = ("vqa", "degraded", "qrpe", "repope", "vtfq", "statements", "visual")


def _names(message: str, noun: str) -> bool:
    named = f" {message.partition(' in this photo')[0]} "
    return any(f" {word} " in named for word in (noun, *(w for w, same in THING_SYNONYMS.items() if same == noun)))
