"""Logistic regression and XGBoost over PCA and fastText features, in memory that does not grow with the rows."""

import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from scipy.special import expit
from sklearn.linear_model import SGDClassifier

from askance.models.layers import Vocabulary
from askance.relevance.classifiers.base import Classifier, auc, words_of
from askance.relevance.classifiers.features import principal_axes, word_vectors
from askance.relevance.classifiers.rows import Rows

PHOTO_WIDTH, WORD_WIDTH = 300, 100
RATES, DECAY = (1.0, 1e-2, 1e-4), 1e-4
Blocks = Callable[[int], Iterator[tuple[np.ndarray, np.ndarray]]]


def streaming_logistic(blocks: Iterable[tuple[Any, np.ndarray]], rate: float, decay: float) -> np.ndarray:
    """One pass of w ← (1 − 2ημ)w + η(y − p)x, a row at a time, with the decay applied lazily."""
    model = SGDClassifier(
        "log_loss", alpha=2 * decay, fit_intercept=False, shuffle=False, learning_rate="constant", eta0=rate
    )
    for features, labels in blocks:
        model.partial_fit(features, labels, classes=[False, True])
    return model.coef_[0]


class _Streaming(Classifier):
    tables: dict[str, np.ndarray]

    def survey(self, train: Rows) -> None:
        sentences = [words_of(text) for text in train.texts]
        vocabulary = Vocabulary.of(sentences)
        centre, axes = principal_axes(train, self.settings.encoder, PHOTO_WIDTH)
        words = word_vectors(vocabulary, sentences, WORD_WIDTH, subwords=True)
        words[2:] = (words[2:] - words[2:].mean(0)) / (words[2:].std() + 1e-9)
        self.learnt, self.tables = {"words": vocabulary.words}, {"centre": centre, "axes": axes, "words": words}

    def halves(self, rows: Rows) -> tuple[np.ndarray, np.ndarray]:
        """The features of each photo, and of each question."""
        axes, ids = self.tables["axes"], {word: id_ for id_, word in enumerate(self.learnt["words"], 2)}
        photos = rows.gallery.features(self.settings.encoder) @ axes - self.tables["centre"] @ axes
        questions = np.ones((len(rows.texts), WORD_WIDTH + 1), np.float32)  # the last column is the intercept's
        for vector, text in zip(questions, rows.texts, strict=True):
            vector[:-1] = self.tables["words"][[ids.get(word, 1) for word in words_of(text)] or [0]].mean(0)
        return photos, questions

    def blocks(self, rows: Rows, shuffle: bool = False) -> Blocks:
        """The two halves are joined into rows only a block at a time."""
        photos, questions = self.halves(rows)
        order = np.random.default_rng(self.settings.seed).permutation(len(rows)) if shuffle else np.arange(len(rows))

        def generate(size: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
            for chosen in (order[start : start + size] for start in range(0, len(rows), size)):
                yield (
                    np.concatenate([photos[rows.photos[chosen]], questions[rows.questions[chosen]]], 1),
                    rows.labels[chosen],
                )

        return generate

    def arrays(self) -> dict[str, np.ndarray]:
        return self.tables

    def restore(self, arrays: dict[str, np.ndarray]) -> None:
        self.tables = arrays


class Logistic(_Streaming):
    BLOCK = 8192

    def _scores(self, blocks: Blocks, weights: np.ndarray) -> np.ndarray:
        return np.concatenate([expit((features @ weights).clip(-20, 20)) for features, _ in blocks(self.BLOCK)])

    def fit(self, train: Rows, validations: Sequence[Rows], state: Path | None = None) -> None:
        self.survey(train)
        blocks, checks = self.blocks(train, shuffle=True), [(self.blocks(rows), rows.labels) for rows in validations]
        tried = [streaming_logistic(blocks(self.BLOCK), rate, DECAY) for rate in RATES]
        self.tables["weights"] = max(
            tried, key=lambda w: sum(auc(self._scores(some, w), truth) for some, truth in checks)
        )

    def predict(self, rows: Rows) -> np.ndarray:
        return self._scores(self.blocks(rows), self.tables["weights"])


class Boosted(_Streaming):
    BLOCK, IN_MEMORY = 32_768, 200_000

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
        parts = [self.blocks(rows) for rows in validations]
        with tempfile.TemporaryDirectory(prefix="askance-") as scratch:
            matrix = self._matrix(self.blocks(train, shuffle=True), len(train), Path(scratch, "train"))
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
