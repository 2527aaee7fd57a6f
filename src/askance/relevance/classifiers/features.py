"""Word vectors and photo features for the classifiers, all fitted on training rows alone."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import torch
from torch import nn

from askance.errors import AskanceError
from askance.learning.layers import Standardise, Vocabulary
from askance.learning.loop import tensor_for
from askance.relevance.classifiers.base import ClassifierSettings
from askance.relevance.classifiers.rows import Rows

WORDS_READ = 6_000_000  # over all the epochs; little text needs more passes
WORD_SPREAD = 0.25  # larger vectors change too slowly in training


def glove_width(path: str) -> int:
    with Path(path).open("rb") as file:
        first = file.readline().split()
    return int(first[1]) if len(first) == 2 and first[0].isdigit() else len(first) - 1


def _read_glove(path: str, vocabulary: Vocabulary) -> np.ndarray:
    """Streams the file and keeps the wanted words. The 840B file has words with spaces, which gensim rejects."""
    width, ids = glove_width(path), {word.encode(): id_ for id_, word in enumerate(vocabulary.words, 2)}
    table = np.zeros((len(vocabulary), width), np.float32)
    with Path(path).open("rb") as file:
        for number, line in enumerate(file, 1):
            if line.partition(b" ")[0] in ids:
                word, *values = line.rstrip().rsplit(b" ", width)
                try:
                    table[ids.get(word, 0)] = np.array(values, np.float32) * (word in ids)
                except ValueError as error:
                    raise AskanceError(f"Line {number} of {path} is not a word and {width} numbers.") from error
    if not table.any():
        raise AskanceError(f"{path} has none of the questions' words. It should be a GloVe text file.")
    return table


def word_vectors(
    vocabulary: Vocabulary, sentences: Sequence[list[str]], width: int, glove: str | None = None, subwords: bool = False
) -> np.ndarray:
    """From a GloVe file, else skip-gram vectors (word2vec or fastText) of `sentences`, which hold every word."""
    if glove:
        return _read_glove(glove, vocabulary)
    from gensim.models import FastText, Word2Vec

    epochs = int(np.clip(WORDS_READ // max(1, sum(map(len, sentences))), 5, 15))
    options = {"vector_size": width, "sg": 1, "min_count": 1, "workers": 1, "seed": 0, "epochs": epochs}
    known = (FastText(sentences, bucket=50_000, **options) if subwords else Word2Vec(sentences, **options)).wv
    table = np.zeros((len(vocabulary), width), np.float32)
    vectors = known[vocabulary.words]
    # Vectors from so little text are small and nearly parallel until they are centred and scaled.
    table[2:] = (vectors - vectors.mean(0)) * WORD_SPREAD / (vectors.std(0) + 1e-9)
    return table


def principal_axes(train: Rows, encoder: str, width: int) -> tuple[np.ndarray, np.ndarray]:
    """The training photos' mean, and their main axes (features, width), scaled to unit mean variance."""
    photos = np.unique(train.photos)
    sample = train.gallery.features(encoder)[photos[:: 1 + len(photos) // 20_000]]
    variances, axes = np.linalg.eigh(np.cov(sample.T))
    scaled = axes[:, ::-1][:, :width] / np.sqrt(variances[-width:].mean() + 1e-12)
    return sample.mean(0), np.pad(scaled, ((0, 0), (0, width - scaled.shape[1]))).astype(np.float32)


class PhotoInput(nn.Module):
    """Stored features or, when fine-tuning, the encoder itself."""

    def __init__(self, settings: ClassifierSettings, width: int) -> None:
        super().__init__()
        self.name, self.standardise, self.encoder = settings.encoder, Standardise(width), None
        if settings.fine_tune:
            from askance.models.hub_encoder import HubEncoder

            self.encoder = HubEncoder(settings.encoder)
            # Adam moves every weight by the same step, which at the head's rate would wreck a trained encoder.
            self.encoder.slow_down(0.01)

    def fit(self, train: Rows) -> None:
        if self.encoder is None:
            self.standardise.fit(train.gallery.features(self.name), train.photos)
        else:
            photos = [train.gallery.photos[row].fresh() for row in np.unique(train.photos)[:64]]
            self.standardise.fit(self.encoder.encode(photos), np.arange(len(photos)))

    def bind(self, rows: Rows, network: nn.Module) -> Callable[[np.ndarray], torch.Tensor]:
        if (encoder := self.encoder) is not None:
            return lambda photos: self.standardise(encoder([rows.gallery.photos[row].fresh() for row in photos]))
        features = rows.gallery.features(self.name)
        return lambda photos: self.standardise(tensor_for(network, features[photos]))
