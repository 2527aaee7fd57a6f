"""Visual or not: the published tag models beside the guard's own classifier."""

import zlib
from typing import Any

import numpy as np
import torch

from askance.inputs.folder import DataFolder
from askance.inputs.relevance_sets import read_visual_or_not
from askance.inputs.vqa import read_questions
from askance.learning.metrics import balanced_accuracy, best_threshold, mean
from askance.questions.premises import read_each
from askance.questions.words import is_held_out, plain
from askance.relevance.classifiers.tags import TaggedQuestions, TagLogistic, TagLstm, coarse_tags

LSTM_EPOCHS = 10  # as the reference has
SMALL_LSTM_EPOCHS = 4
SMALL_TRAINING = 40_000  # questions, with those that validate
SMALL_TEST = 8000
VALIDATE_ONE_IN = 10


def _figures(predicted: np.ndarray, labels: np.ndarray) -> dict[str, Any]:
    figures = {"accuracy": mean(predicted == labels), "balanced_accuracy": balanced_accuracy(predicted, labels)}
    for name, label in (("visual", True), ("non_visual", False)):
        figures[f"{name}_precision"] = mean(labels[predicted == label] == label)
        figures[f"{name}_recall"] = mean(predicted[labels == label] == label)
    return {name: figure for name, figure in figures.items() if figure}


def _tagged(texts: list[str], is_visual: dict[str, bool]) -> TaggedQuestions:
    return TaggedQuestions([coarse_tags(text) for text in texts], np.array([is_visual[text] for text in texts]))


def compare_visual_classifiers(
    data: DataFolder, published: bool, epochs: int | None = None
) -> dict[str, dict[str, Any]]:
    """Each model's figures on the held-out eighth of the distinct questions. Empty without both classes."""
    is_visual = {plain(row.question): row.visual for row in read_visual_or_not(data)}
    is_visual |= {plain(row.question): True for row in read_questions(data)}
    is_visual.pop("", None)
    shuffled = sorted(is_visual, key=lambda text: zlib.crc32(text.encode()[::-1]))
    held_out = [text for text in shuffled if is_held_out(text)]
    rest = [text for text in shuffled if not is_held_out(text)]
    if not published:
        held_out = held_out[:SMALL_TEST]
        rest = rest[:SMALL_TRAINING]
    if len({is_visual[text] for text in held_out}) < 2:
        return {}
    validation_size = len(rest) // VALIDATE_ONE_IN
    train = _tagged(rest[validation_size:], is_visual)
    validation = _tagged(rest[:validation_size], is_visual)
    test = _tagged(held_out, is_visual)

    torch.manual_seed(0)
    models: dict[str, TagLogistic | TagLstm] = {f"pos-logistic, {n}-grams": TagLogistic(n) for n in (1, 2, 3)}
    models["pos-lstm"] = TagLstm(epochs or (LSTM_EPOCHS if published else SMALL_LSTM_EPOCHS))
    results = {}
    for name, model in models.items():
        model.fit(train, validation)
        threshold = best_threshold(model.scores(validation.tags), validation.labels)
        results[name] = _figures(model.scores(test.tags) >= threshold, test.labels)
    results["guard"] = _figures(np.array([one.visual >= 0.5 for one in read_each(held_out).values()]), test.labels)
    return results
