"""Word vectors and photo features for the classifiers, all fitted on training rows alone."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import torch
from torch import nn

from askance.errors import AskanceError, needs_extra
from askance.learning.layers import FIRST_WORD_ID, Standardise, Vocabulary
from askance.learning.loop import tensor_for
from askance.relevance.classifiers.base import ClassifierSettings
from askance.relevance.classifiers.rows import Rows

WORDS_READ = 6_000_000  # over all the epochs; little text needs more passes
LEAST_EPOCHS = 5
MOST_EPOCHS = 15
SUBWORD_BUCKETS = 50_000
WORD_SPREAD = 0.25  # larger vectors change too slowly in training

PCA_PHOTOS = 20_000  # at most
STANDARDISING_PHOTOS = 64  # when fine-tuning, where they have to be encoded first
# Adam moves every weight by the same step, which at the head's rate would wreck a trained encoder.
ENCODER_RATE_SHARE = 0.01


def glove_width(path: str) -> int:
    with Path(path).open("rb") as file:
        first = file.readline().split()
    if len(first) == 2 and first[0].isdigit():  # a header, of the count and the width
        return int(first[1])
    return len(first) - 1


def _read_glove(path: str, vocabulary: Vocabulary) -> np.ndarray:
    """Streams the file and keeps the wanted words. The 840B file has words with spaces, which gensim rejects."""
    width = glove_width(path)
    ids = {word.encode(): id_ for id_, word in enumerate(vocabulary.words, FIRST_WORD_ID)}
    table = np.zeros((len(vocabulary), width), np.float32)
    with Path(path).open("rb") as file:
        for number, line in enumerate(file, 1):
            if line.partition(b" ")[0] not in ids:
                continue
            word, *values = line.rstrip().rsplit(b" ", width)
            try:
                vector = np.array(values, np.float32)
                if word in ids:  # "dog days" only starts with a wanted word
                    table[ids[word]] = vector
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
    with needs_extra("research", "Learning word vectors"):
        from gensim.models import FastText, Word2Vec

    words_per_epoch = max(1, sum(map(len, sentences)))
    epochs = int(np.clip(WORDS_READ // words_per_epoch, LEAST_EPOCHS, MOST_EPOCHS))
    options = {"vector_size": width, "sg": 1, "min_count": 1, "workers": 1, "seed": 0, "epochs": epochs}
    model = FastText(sentences, bucket=SUBWORD_BUCKETS, **options) if subwords else Word2Vec(sentences, **options)
    vectors = model.wv[vocabulary.words]
    table = np.zeros((len(vocabulary), width), np.float32)
    # Vectors from so little text are small and nearly parallel until they are centred and scaled.
    table[FIRST_WORD_ID:] = (vectors - vectors.mean(0)) * WORD_SPREAD / (vectors.std(0) + 1e-9)
    return table


def principal_axes(train: Rows, encoder: str, width: int) -> tuple[np.ndarray, np.ndarray]:
    """The training photos' mean, and their main axes (features, width), scaled to unit mean variance."""
    photos = np.unique(train.photos)
    stride = 1 + len(photos) // PCA_PHOTOS
    sample = train.gallery.features(encoder)[photos[::stride]]
    variances, axes = np.linalg.eigh(np.cov(sample.T))  # smallest first
    largest = axes[:, ::-1][:, :width]
    scaled = largest / np.sqrt(variances[-width:].mean() + 1e-12)
    padded = np.pad(scaled, ((0, 0), (0, width - scaled.shape[1])))  # a narrow encoder has too few axes
    return sample.mean(0), padded.astype(np.float32)


class PhotoInput(nn.Module):
    """Stored features or, when fine-tuning, the encoder itself."""

    def __init__(self, settings: ClassifierSettings, width: int) -> None:
        super().__init__()
        self.encoder_name = settings.encoder
        self.standardise = Standardise(width)
        self.encoder = None
        if settings.fine_tune:
            from askance.models.hub_encoder import HubEncoder

            self.encoder = HubEncoder(settings.encoder)
            self.encoder.slow_down(ENCODER_RATE_SHARE)

    def fit(self, train: Rows) -> None:
        if self.encoder is None:
            self.standardise.fit(train.gallery.features(self.encoder_name), train.photos)
        else:
            photos = [train.gallery.photos[row].fresh() for row in np.unique(train.photos)[:STANDARDISING_PHOTOS]]
            self.standardise.fit(self.encoder.encode(photos), np.arange(len(photos)))

    def bind(self, rows: Rows, network: nn.Module) -> Callable[[np.ndarray], torch.Tensor]:
        if (encoder := self.encoder) is not None:
            return lambda photos: self.standardise(encoder([rows.gallery.photos[row].fresh() for row in photos]))
        features = rows.gallery.features(self.encoder_name)
        return lambda photos: self.standardise(tensor_for(network, features[photos]))
