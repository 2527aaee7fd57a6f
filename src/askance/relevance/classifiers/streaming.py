"""Logistic regression and XGBoost over PCA and fastText features, in memory that does not grow with the rows."""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy.special import expit

from askance.learning.layers import Vocabulary
from askance.relevance.classifiers.base import Classifier, auc, words_of
from askance.relevance.classifiers.features import WORD_SPREAD, principal_axes, word_vectors
from askance.relevance.classifiers.rows import Rows
from askance.relevance.classifiers.sgd import stream

PHOTO_WIDTH, WORD_WIDTH = 300, 100
RATES, DECAY = (1.0, 1e-2, 1e-4), 1e-4
Halves = tuple[np.ndarray, np.ndarray]
Blocks = Callable[[int], Iterator[tuple[np.ndarray, np.ndarray]]]


class _Streaming(Classifier):
    tables: dict[str, np.ndarray]

    def survey(self, train: Rows) -> None:
        sentences = [words_of(text) for text in train.texts]
        vocabulary = Vocabulary.of(sentences)
        centre, axes = principal_axes(train, self.settings.encoder, PHOTO_WIDTH)
        words = word_vectors(vocabulary, sentences, WORD_WIDTH, subwords=True) / WORD_SPREAD
        self.learnt, self.tables = {"words": vocabulary.words}, {"centre": centre, "axes": axes, "words": words}

    def halves(self, rows: Rows, projected: dict[int, np.ndarray] | None = None) -> Halves:
        """The features of each photo, and of each question. Rows of one gallery share the first through `projected`."""
        axes, ids = self.tables["axes"], {word: id_ for id_, word in enumerate(self.learnt["words"], 2)}
        projected = {} if projected is None else projected
        if (photos := projected.get(id(rows.gallery))) is None:
            photos = projected[id(rows.gallery)] = rows.gallery.features(self.settings.encoder) @ axes
            photos -= self.tables["centre"] @ axes
        questions = np.ones((len(rows.texts), WORD_WIDTH + 1), np.float32)  # the last column is the intercept's
        for vector, text in zip(questions, rows.texts, strict=True):
            vector[:-1] = self.tables["words"][[ids.get(word, 1) for word in words_of(text)] or [0]].mean(0)
        return photos, questions

    def arrays(self) -> dict[str, np.ndarray]:
        return self.tables

    def restore(self, arrays: dict[str, np.ndarray]) -> None:
        self.tables = arrays


def _logits(halves: Halves, rows: Rows, weights: np.ndarray) -> np.ndarray:
    photos, questions = (half @ part for half, part in zip(halves, np.split(weights, [PHOTO_WIDTH]), strict=True))
    return photos[rows.photos] + questions[rows.questions]


class Logistic(_Streaming):
    def one_pass(self, halves: Halves, rows: Rows, rate: float) -> np.ndarray:
        order, weights = (
            np.random.default_rng(self.settings.seed).permutation(len(rows)),
            np.zeros(PHOTO_WIDTH + WORD_WIDTH + 1),
        )
        stream(weights, *halves, np.stack([rows.photos, rows.questions], 1)[order], rows.labels[order], rate, DECAY)
        return weights

    def fit(self, train: Rows, validations: Sequence[Rows], state: Path | None = None) -> None:
        self.survey(train)
        halves_of = partial(self.halves, projected={})
        halves, checks = halves_of(train), [(halves_of(rows), rows) for rows in validations]
        self.tables["weights"] = max(
            (self.one_pass(halves, train, rate) for rate in RATES),
            key=lambda weights: sum(auc(_logits(some, rows, weights), rows.labels) for some, rows in checks),
        )

    def predict(self, rows: Rows) -> np.ndarray:
        return expit(_logits(self.halves(rows), rows, self.tables["weights"]).clip(-20, 20))


class Boosted(_Streaming):
    BLOCK, IN_MEMORY = 16_384, 200_000

    def blocks(self, rows: Rows, projected: dict[int, np.ndarray] | None = None) -> Blocks:
        """The two halves are joined into rows only a block at a time."""
        photos, questions = self.halves(rows, projected)

        def generate(size: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
            for some in (slice(start, start + size) for start in range(0, len(rows), size)):
                yield np.concatenate([photos[rows.photos[some]], questions[rows.questions[some]]], 1), rows.labels[some]

        return generate

    def _matrix(self, blocks: Blocks, count: int, cache: Path, reference: Any = None) -> Any:
        import xgboost

        class Pages(xgboost.DataIter):
            def reset(self) -> None:
                self.remaining = blocks(Boosted.BLOCK)

            def next(self, input_data: Callable[..., None]) -> bool:
                if block := next(self.remaining, None):
                    input_data(data=block[0], label=block[1])
                return block is not None

        on_disk = count > self.IN_MEMORY
        pages = Pages(cache_prefix=str(cache) if on_disk else None, on_host=False)
        pages.reset()
        kind = xgboost.ExtMemQuantileDMatrix if on_disk else xgboost.QuantileDMatrix
        return kind(pages, ref=reference, max_bin=256 if self.settings.published else 32)

    def fit(self, train: Rows, validations: Sequence[Rows], state: Path | None = None) -> None:
        import xgboost

        self.survey(train)
        options = {
            "objective": "binary:logistic",
            "eta": 0.5,
            "max_depth": 6,
            "subsample": 0.8,
            "colsample_bytree": 0.8,
        }
        options |= {"max_bin": 256 if self.settings.published else 32, "eval_metric": "auc", "seed": self.settings.seed}
        blocks_of = partial(self.blocks, projected={})
        parts = [blocks_of(rows) for rows in validations]
        with tempfile.TemporaryDirectory(prefix="askance-") as scratch:
            edges = None
            if len(train) > self.IN_MEMORY:  # finding the bins' edges from every row would take most of the time
                edges = self._matrix(blocks_of(train.sample(self.BLOCK)), 0, Path(scratch))
            matrix = self._matrix(blocks_of(train), len(train), Path(scratch, "train"), edges)
            pooled: Blocks = lambda size: (block for part in parts for block in part(size))  # noqa: E731
            check = self._matrix(pooled, sum(map(len, validations)), Path(scratch, "val"), matrix)
            booster = xgboost.train(
                options,
                matrix,
                self.settings.epochs or 200,
                evals=[(check, "val")],
                early_stopping_rounds=20,
                verbose_eval=False,
            )
            self.tables["trees"] = np.frombuffer(booster[: booster.best_iteration + 1].save_raw("ubj"), np.uint8)
            del booster, matrix, check  # they hold the scratch files open

    def predict(self, rows: Rows) -> np.ndarray:
        import xgboost

        booster = xgboost.Booster(model_file=bytearray(self.tables["trees"].tobytes()))
        return np.concatenate([booster.inplace_predict(features) for features, _ in self.blocks(rows)(self.BLOCK)])
