"""Logistic regression and XGBoost over PCA and fastText features, in memory that does not grow with the rows."""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from scipy.special import expit

from askance.learning.layers import FIRST_WORD_ID, PADDING_ID, UNKNOWN_ID, Vocabulary
from askance.models.encoders import Gallery
from askance.relevance.classifiers.base import Classifier, auc, words_of
from askance.relevance.classifiers.features import (
    WORD_SPREAD,
    principal_axes,
    word_vectors,
)
from askance.relevance.classifiers.rows import Rows
from askance.relevance.classifiers.sgd import LOGIT_LIMIT, stream

# All as published.
PHOTO_WIDTH = 300
WORD_WIDTH = 100
DECAY = 1e-4
TREE_OPTIONS = {"objective": "binary:logistic", "eta": 0.5, "max_depth": 6, "subsample": 0.8, "colsample_bytree": 0.8}
ROUNDS = 200
PATIENCE = 20

RATES = (1.0, 1e-2, 1e-4)  # the first is the published one; validation chooses
BINS = 256
SMALL_BINS = 32

Halves = tuple[np.ndarray, np.ndarray]  # the features of each photo, and of each question
Block = tuple[np.ndarray, np.ndarray]  # some rows' features, and their labels


class _Streaming(Classifier):
    tables: dict[str, np.ndarray]

    def fit_inputs(self, train: Rows) -> None:
        sentences = [words_of(text) for text in train.texts]
        vocabulary = Vocabulary.of(sentences)
        centre, axes = principal_axes(train, self.settings.encoder, PHOTO_WIDTH)
        words = word_vectors(vocabulary, sentences, WORD_WIDTH, subwords=True) / WORD_SPREAD
        self.learnt = {"words": vocabulary.words}
        self.tables = {"centre": centre, "axes": axes, "words": words}

    def _photo_features(self, gallery: Gallery) -> np.ndarray:
        axes = self.tables["axes"]
        photos = gallery.features(self.settings.encoder) @ axes
        photos -= self.tables["centre"] @ axes
        return photos

    def _question_features(self, texts: Sequence[str]) -> np.ndarray:
        id_of = {word: id_ for id_, word in enumerate(self.learnt["words"], FIRST_WORD_ID)}
        questions = np.ones((len(texts), WORD_WIDTH + 1), np.float32)  # the last column is the intercept's
        for vector, text in zip(questions, texts, strict=True):
            ids = [id_of.get(word, UNKNOWN_ID) for word in words_of(text)]
            vector[:-1] = self.tables["words"][ids or [PADDING_ID]].mean(0)
        return questions

    def halves(self, rows: Rows) -> Halves:
        return self._photo_features(rows.gallery), self._question_features(rows.texts)

    def _halves_beside(self, rows: Rows, train: Rows, train_halves: Halves) -> Halves:
        """Rows from the training gallery share its photo features, which are large."""
        if rows.gallery is not train.gallery:
            return self.halves(rows)
        photos, _ = train_halves
        return photos, self._question_features(rows.texts)

    def arrays(self) -> dict[str, np.ndarray]:
        return self.tables

    def restore(self, arrays: dict[str, np.ndarray]) -> None:
        self.tables = arrays


def _logits(halves: Halves, rows: Rows, weights: np.ndarray) -> np.ndarray:
    photos, questions = halves
    photo_terms = photos @ weights[:PHOTO_WIDTH]
    question_terms = questions @ weights[PHOTO_WIDTH:]
    return photo_terms[rows.photos] + question_terms[rows.questions]


class Logistic(_Streaming):
    def one_pass(self, halves: Halves, rows: Rows, rate: float) -> np.ndarray:
        shuffled = np.random.default_rng(self.settings.seed).permutation(len(rows))
        picks = np.stack([rows.photos, rows.questions], 1)[shuffled]
        weights = np.zeros(PHOTO_WIDTH + WORD_WIDTH + 1)
        stream(weights, *halves, picks, rows.labels[shuffled], rate, DECAY)
        return weights

    def fit(self, train: Rows, validations: Sequence[Rows], state: Path | None = None) -> None:
        self.fit_inputs(train)
        train_halves = self.halves(train)
        held_out = [(self._halves_beside(rows, train, train_halves), rows) for rows in validations]

        def total_auc(weights: np.ndarray) -> float:
            return sum(auc(_logits(halves, rows, weights), rows.labels) for halves, rows in held_out)

        candidates = [self.one_pass(train_halves, train, rate) for rate in RATES]
        self.tables["weights"] = max(candidates, key=total_auc)

    def predict(self, rows: Rows) -> np.ndarray:
        logits = _logits(self.halves(rows), rows, self.tables["weights"])
        return expit(logits.clip(-LOGIT_LIMIT, LOGIT_LIMIT))


class Boosted(_Streaming):
    BLOCK = 16_384  # rows
    IN_MEMORY = 200_000  # rows; more are paged to disk

    @property
    def _bins(self) -> int:
        return BINS if self.settings.published else SMALL_BINS

    def _blocks(self, parts: Sequence[tuple[Halves, Rows]]) -> Iterator[Block]:
        """The two halves are joined into rows only a block at a time."""
        for (photos, questions), rows in parts:
            for start in range(0, len(rows), self.BLOCK):
                block = slice(start, start + self.BLOCK)
                features = np.concatenate([photos[rows.photos[block]], questions[rows.questions[block]]], 1)
                yield features, rows.labels[block]

    def _matrix(self, parts: Sequence[tuple[Halves, Rows]], cache: Path, bins_from: Any = None) -> Any:
        import xgboost

        blocks = self._blocks

        class Pages(xgboost.DataIter):
            def reset(self) -> None:
                self.remaining = blocks(parts)

            def next(self, input_data: Callable[..., None]) -> bool:
                block = next(self.remaining, None)
                if block is None:
                    return False
                features, labels = block
                input_data(data=features, label=labels)
                return True

        on_disk = sum(len(rows) for _, rows in parts) > self.IN_MEMORY
        pages = Pages(cache_prefix=str(cache) if on_disk else None, on_host=False)
        pages.reset()
        kind = xgboost.ExtMemQuantileDMatrix if on_disk else xgboost.QuantileDMatrix
        return kind(pages, ref=bins_from, max_bin=self._bins)

    def fit(self, train: Rows, validations: Sequence[Rows], state: Path | None = None) -> None:
        import xgboost

        self.fit_inputs(train)
        train_halves = self.halves(train)
        held_out = [(self._halves_beside(rows, train, train_halves), rows) for rows in validations]
        with tempfile.TemporaryDirectory(prefix="askance-") as scratch:
            sample_matrix = None
            if len(train) > self.IN_MEMORY:  # finding the bins' edges from every row would take most of the time
                sample = train.sample(self.BLOCK)
                sample_halves = self._halves_beside(sample, train, train_halves)
                sample_matrix = self._matrix([(sample_halves, sample)], Path(scratch, "sample"))
            train_matrix = self._matrix([(train_halves, train)], Path(scratch, "train"), bins_from=sample_matrix)
            validation_matrix = self._matrix(held_out, Path(scratch, "val"), bins_from=train_matrix)
            booster = xgboost.train(
                TREE_OPTIONS | {"max_bin": self._bins, "eval_metric": "auc", "seed": self.settings.seed},
                train_matrix,
                self.settings.epochs or ROUNDS,
                evals=[(validation_matrix, "val")],
                early_stopping_rounds=PATIENCE,
                verbose_eval=False,
            )
            best = booster[: booster.best_iteration + 1].save_raw("ubj")
            self.tables["trees"] = np.frombuffer(best, np.uint8)
            del booster, sample_matrix, train_matrix, validation_matrix  # they hold the scratch files open

    def predict(self, rows: Rows) -> np.ndarray:
        import xgboost

        booster = xgboost.Booster(model_file=bytearray(self.tables["trees"].tobytes()))
        blocks = self._blocks([(self.halves(rows), rows)])
        return np.concatenate([booster.inplace_predict(features) for features, _ in blocks])
