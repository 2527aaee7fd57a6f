"""Turns what the detector found in the training photos into labels for things that nobody named there."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from askance.guard import heads
from askance.questions.categories import CATEGORIES
from scripts.guard.regression import fit_from_even_odds
from scripts.guard.store import Store

UNSAID_FOR_EACH_SAID = 3  # a thing is taken to be in this many more photos than name it,
LEAST_PHOTOS = 2  # counting these too
LEAST_PROBABILITY = 0.3  # any less is taken as none, which keeps a batch's words few
FITS_FROM = 2.8  # SigLIP's match with the whole photo, in standard deviations


class Taught(NamedTuple):
    """Each is (photos, things)."""

    presence: torch.Tensor  # 1 where a thing is known to be there, and otherwise the teacher's probability
    only_fits: torch.Tensor  # it suits the scene, as a kettle does a kitchen, but the teacher does not find it


def taught_labels(store: Store, work: Path) -> Taught:
    """The teacher is a regression over the detector's scores, also against each thing's usual ones, and SigLIP's."""
    shards = [np.load(path) for path in sorted((work / "boxes").glob("0*.npz"))]
    rows = torch.tensor([store.row[id_] for shard in shards for id_ in shard["ids"].tolist()])
    boxes = torch.tensor(np.concatenate([shard["scores"] for shard in shards])).float()
    things = len(store.things)
    whole = heads.zero_shot(store.words, store.vectors[rows])[:, :things]
    signals = [*boxes.unbind(2), *(boxes - boxes.mean(0)).unbind(2), whole, store.best_region[rows, :things]]

    is_open = torch.arange(things) >= len(CATEGORIES)  # COCO's labels of the others are complete
    photos, columns = (store.said[rows] & is_open).nonzero().T
    anywhere = torch.randint(len(rows), photos.shape, generator=torch.Generator().manual_seed(0))
    examples = [
        (inputs, present)
        for places, present in ((photos, True), (anywhere, False))
        for inputs in torch.stack([signal[places, columns] for signal in signals], 1).tolist()
    ]
    *slopes, intercept = fit_from_even_odds(examples)

    share = (store.said[store.train].sum(0) + LEAST_PHOTOS) / len(store.train)
    logits = sum(map(torch.mul, signals, slopes, strict=True)) + intercept + (UNSAID_FOR_EACH_SAID * share).log()
    found = logits.sigmoid() * is_open
    presence = store.present.float()
    presence[rows] = presence[rows].maximum(found * (found >= LEAST_PROBABILITY))
    only_fits = torch.zeros_like(store.present)
    only_fits[rows] = (whole > FITS_FROM) & (presence[rows] == 0) & is_open
    return Taught(presence, only_fits)
