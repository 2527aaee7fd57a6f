"""The encoded photos and their labels, as the training steps share them."""

import json
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import torch

from askance.guard import heads
from askance.inputs.folder import DataFolder
from askance.questions.categories import implied_by
from scripts.guard.labels import PhotoLabels
from scripts.guard.tensors import SIGLIP_WIDTH, Tensors, cached

# Besides the validation photos, one training photo in this many is kept from the heads and calibrates them.
CALIBRATION_EVERY = 8
STATISTICS_EVERY = 20  # the statistics of tokens and regions come from one training photo in this many
MIN_PHOTO_DEVIATION = 0.015  # limits how far a dimension that hardly varies is scaled up
PHOTOS_AT_ONCE = 8  # each has a score for every region and every word
INT8_MAX = 127


def calibrates(data: DataFolder, id_: int) -> bool:
    return data.split[id_] == "val" or (data.split[id_] == "train" and id_ % CALIBRATION_EVERY == 0)


class Store:
    """A photo is known by its row, and a thing by its column. Holds no test photo."""

    def __init__(self, data: DataFolder, work: Path) -> None:
        labels = json.loads((work / "labels.json").read_text())
        self.things: list[str] = labels["things"]
        self.modifiers: list[str] = labels["modifiers"]
        self.column = {thing: column for column, thing in enumerate(self.things)}

        shards = [np.load(path) for path in sorted((work / "features").glob("0*.npz"))]
        encoded = _joined(shards, "ids")
        # A test photo has no labels, and nor has one that was left out.
        labelled = torch.tensor([str(id_) in labels["photos"] for id_ in encoded.tolist()])
        self.ids: list[int] = encoded[labelled].tolist()
        self.row = {id_: row for row, id_ in enumerate(self.ids)}
        self.vectors = _joined(shards, "vectors")[labelled]
        self.tokens = _joined(shards, "tokens")[labelled]
        self.regions = _joined(shards, "regions")[labelled]

        held_out = torch.tensor([calibrates(data, id_) for id_ in self.ids])
        self.train = (~held_out).nonzero()[:, 0]
        self.held_out = held_out.nonzero()[:, 0]

        self.labels: list[PhotoLabels] = [labels["photos"][str(id_)] for id_ in self.ids]
        self.said = self._marked(photo["said"] for photo in self.labels)
        self.present = self.said | self._marked(map(_labelled_nouns, self.labels))

        # The heads learn from the rounded vectors, since those are what ships.
        self.text_integers, self.text_scales = _quantised(np.load(work / "prompts.npz")["vectors"])
        self.text = torch.tensor(self.text_integers * self.text_scales)

        self.statistics = self._feature_statistics()
        best = cached(work, "regions", self.text_integers.tobytes() + repr(self.ids).encode(), self._best_regions)
        self.words = self._word_table(best)
        self.best_region = (best - self.words["region_level"]) / self.words["region_spread"]

    def ids_of(self, rows: torch.Tensor) -> set[int]:
        return {self.ids[row] for row in rows.tolist()}

    def _marked(self, nouns_by_photo: Iterable[Iterable[str]]) -> torch.Tensor:
        """(photos, things), true where the thing is among the photo's nouns."""
        marks = torch.zeros(len(self.ids), len(self.things), dtype=torch.bool)
        for row, nouns in enumerate(nouns_by_photo):
            marks[row, [self.column[noun] for noun in nouns if noun in self.column]] = True
        return marks

    def _feature_statistics(self) -> Tensors:
        """What the heads standardise their inputs with."""
        sample = self.train[::STATISTICS_EVERY]
        tokens = self.tokens[sample].float().flatten(0, 1)
        vectors = self.vectors[self.train]
        things = self.text[: len(self.things)]
        return {
            "token_mean": tokens.mean(0),
            "token_scale": 1 / tokens.std(0),
            "photo_mean": vectors.mean(0),
            "photo_scale": 1 / vectors.std(0).clamp(min=MIN_PHOTO_DEVIATION),
            "text_mean": things.mean(0),
            "text_scale": 1 / things.std(0).mean().expand(SIGLIP_WIDTH),
            "region_mean": self.regions[sample].float().mean((0, 1)),
        }

    def _best_regions(self) -> np.ndarray:
        """(photos, words)"""
        words = {"text": self.text}
        batches = self.regions.split(PHOTOS_AT_ONCE)
        scores = (heads.region_scores(self.statistics, words, regions.float()) for regions in batches)
        return torch.cat([heads.best_region(torch, some) for some in scores]).numpy()

    def _word_table(self, best_regions: torch.Tensor) -> Tensors:
        """Each word's vector, and how its scores vary over the training photos."""
        cosines = self.vectors[self.train] @ self.text.T
        return {
            "text": self.text,
            "cosine_mean": cosines.mean(0),
            "cosine_deviation": cosines.std(0),
            "region_level": best_regions[self.train].mean(0),
            "region_spread": best_regions[self.train].std(0),
        }


def _joined(shards: list[np.lib.npyio.NpzFile], name: str) -> torch.Tensor:
    return torch.from_numpy(np.concatenate([shard[name] for shard in shards]))


def _labelled_nouns(photo: PhotoLabels) -> set[str]:
    return {noun for category in photo["labelled"] or [] for noun in implied_by(category)}


def _quantised(vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Integers, and a scale for each row."""
    scales = np.abs(vectors).max(1, keepdims=True) / INT8_MAX
    return np.round(vectors / scales).astype(np.int8), scales
