"""Turns what the detector found in the training photos into labels for things that nobody named there."""

from pathlib import Path

import numpy as np
import torch

from askance.guard import heads
from askance.questions.categories import CATEGORIES
from scripts.guard.calibrate import fit_from_even_odds
from scripts.guard.store import Store

UNSAID_FOR_EACH_SAID = 3  # a thing is taken to be in this many more photos than name it,
LEAST_PHOTOS = 2  # counting these too
LEAST_PROBABILITY = 0.3  # any less is taken as none, which keeps a batch's words few


def _signals(store: Store, rows: torch.Tensor, boxes: torch.Tensor) -> list[torch.Tensor]:
    """Each is (photos, things): the detector's scores, as they are and beside the thing's usual, and SigLIP's."""
    things = len(store.things)
    whole = heads.zero_shot(store.words, store.vectors[rows])
    return [*boxes.unbind(2), *(boxes - boxes.mean(0)).unbind(2), whole[:, :things], store.best_region[rows, :things]]


def taught_presence(store: Store, work: Path) -> torch.Tensor:
    """(photos, things): 1 where a thing is known to be there, and otherwise the teacher's probability."""
    shards = [np.load(path) for path in sorted((work / "boxes").glob("0*.npz"))]
    rows = torch.tensor([store.row[id_] for shard in shards for id_ in shard["ids"].tolist()])
    signals = _signals(store, rows, torch.tensor(np.concatenate([shard["scores"] for shard in shards])).float())

    is_open = torch.arange(len(store.things)) >= len(CATEGORIES)  # COCO's labels of the others are complete
    photos, columns = (store.said[rows] & is_open).nonzero().T
    anywhere = torch.randint(len(rows), photos.shape, generator=torch.Generator().manual_seed(0))
    examples = [
        (inputs, present)
        for places, present in ((photos, True), (anywhere, False))
        for inputs in torch.stack([signal[places, columns] for signal in signals], 1).tolist()
    ]
    *slopes, intercept = fit_from_even_odds(examples)

    share = (store.said[store.train].sum(0) + LEAST_PHOTOS) / len(store.train)
    logits = sum(map(torch.mul, signals, slopes)) + intercept + (UNSAID_FOR_EACH_SAID * share).log()
    found = logits.sigmoid() * is_open
    presence = store.present.float()
    presence[rows] = presence[rows].maximum(found * (found >= LEAST_PROBABILITY))
    return presence
