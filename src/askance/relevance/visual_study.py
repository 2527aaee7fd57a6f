"""Visual or not: the published tag models beside the guard's own classifier."""

import zlib
from typing import Any

import numpy as np
import torch

from askance.inputs.folder import DataFolder
from askance.inputs.relevance_sets import read_visual_or_not
from askance.inputs.vqa import read_questions
from askance.learning.metrics import balanced_accuracy, best_threshold, mean
from askance.questions.visual import is_held_out, visual_probability
from askance.questions.words import plain
from askance.relevance.classifiers.tags import TagLogistic, TagLstm, coarse_tags

SMALL_TRAINING, SMALL_TEST = 40_000, 8000


def _figures(said: np.ndarray, labels: np.ndarray) -> dict[str, Any]:
    figures = {"accuracy": mean(said == labels), "balanced_accuracy": balanced_accuracy(said, labels)}
    for name, label in (("visual", True), ("non_visual", False)):
        figures[f"{name}_precision"] = mean(labels[said == label] == label)
        figures[f"{name}_recall"] = mean(said[labels == label] == label)
    return {name: figure for name, figure in figures.items() if figure}


def compare_visual_classifiers(
    data: DataFolder, published: bool, epochs: int | None = None
) -> dict[str, dict[str, Any]]:
    """Each model's figures on the held-out eighth of the distinct questions. Empty without both classes."""
    labelled = {plain(row.question): row.visual for row in read_visual_or_not(data)}
    labelled |= {plain(row.question): True for row in read_questions(data)}
    texts = sorted(filter(None, labelled), key=lambda text: zlib.crc32(text.encode()[::-1]))
    test = [text for text in texts if is_held_out(text)][: None if published else SMALL_TEST]
    rest = [text for text in texts if not is_held_out(text)][: None if published else SMALL_TRAINING]
    if len({labelled[text] for text in test}) < 2:
        return {}
    train, validation, tested = (
        ([coarse_tags(text) for text in some], np.array([labelled[text] for text in some]))
        for some in (rest[len(rest) // 10 :], rest[: len(rest) // 10], test)
    )
    torch.manual_seed(0)
    models: dict[str, TagLogistic | TagLstm] = {f"pos-logistic, {n}-grams": TagLogistic(n) for n in (1, 2, 3)}
    models["pos-lstm"] = TagLstm(epochs or (10 if published else 4))
    results = {}
    for name, model in models.items():
        model.fit(train, validation)
        cut = best_threshold(model.scores(validation[0]), validation[1])
        results[name] = _figures(model.scores(tested[0]) >= cut, tested[1])
    return results | {"guard": _figures(np.array([visual_probability(text) >= 0.5 for text in test]), tested[1])}
