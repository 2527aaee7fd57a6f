"""Trains the head that says whether a thing is in a photo.

A labelled word is one of COCO's categories. Any other is open: it is known to be there only where it was said,
and elsewhere the teacher gives a probability.
"""

from functools import partial

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from askance.guard import heads
from askance.learning.loop import Groups, Schedule, fit
from askance.questions.categories import CATEGORIES
from scripts.guard.store import Store
from scripts.guard.taught import Taught
from scripts.guard.tensors import SIGLIP_WIDTH, Tensors, detached, new_parameters, rows

SCHEDULE = Schedule(epochs=6, batch=48, rate=2e-3, optimiser="adamw", one_cycle=True)
OWN_ROW_RATE = 5e-3
WEIGHT_DECAY = 0.3
PHOTO_DROPOUT = 0.3
WORD_DROPOUT = 0.4

HIDDEN = 256
QUERY_WIDTH = 2 * heads.WIDTH + heads.GATES
PHOTO_INITIAL_SCALE = 0.5
WORD_INITIAL_SCALE = 0.1
OWN_ROW_PHOTOS = 25  # words with fewer photos are known by their meaning alone

LABELLED = len(CATEGORIES)
OPEN_WORDS_A_BATCH = 150
SAMPLING_POWER = 0.7  # an open word is drawn in proportion to this power of its count
TRIAL_DRAWS = 2000  # to estimate each word's chance of being drawn

# Absent words far outnumber present ones, and are weighted down to at most this many for each present one.
LABELLED_ABSENT_RATIO = 12
OPEN_ABSENT_RATIO = 20
# A thing that people mention matters more than one that a labeller found in a corner.
SAID_WEIGHT = 1.25
UNSAID_WEIGHT = 0.8
OPEN_WEIGHT = 0.5
ONLY_FITS_WEIGHT = 0.6  # added to that of an absence which the scene would hide


class WordSampler:
    """Draws a batch's words. Choosing them by their presence in the batch would bias the odds."""

    def __init__(self, counts: torch.Tensor) -> None:
        self._shares = counts[LABELLED:].clamp(min=1).float() ** SAMPLING_POWER
        trials = torch.multinomial(self._shares.expand(TRIAL_DRAWS, -1), OPEN_WORDS_A_BATCH)
        times_drawn = trials.flatten().bincount(minlength=len(self._shares)).clamp(min=1)
        self._chance = torch.cat([torch.ones(LABELLED), times_drawn / TRIAL_DRAWS])

    def draw(self, marked: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """The columns to score, and the weight of an absence in each, which makes up for the sampling.

        A word that is in the batch but was not drawn is scored too, and counts only where it is marked.
        """
        drawn = torch.cat([torch.arange(LABELLED), LABELLED + torch.multinomial(self._shares, OPEN_WORDS_A_BATCH)])
        in_batch = marked.any(0).nonzero()[:, 0]
        columns = torch.cat([drawn, in_batch[~torch.isin(in_batch, drawn)]])
        was_drawn = torch.arange(len(columns)) < len(drawn)
        return columns, was_drawn / self._chance[columns]


def _shared_parameters() -> Tensors:
    photo = {
        "scene_in": (SIGLIP_WIDTH, HIDDEN),
        "scene_bias": (HIDDEN,),
        "scene_out": (HIDDEN, heads.WIDTH),
        "token_in": (SIGLIP_WIDTH, HIDDEN),
        "token_bias": (HIDDEN,),
        "token_out": (HIDDEN, heads.WIDTH),
    }
    word = {
        "word_in": (SIGLIP_WIDTH, HIDDEN),
        "word_out": (HIDDEN, QUERY_WIDTH),
        "word_skip": (SIGLIP_WIDTH, QUERY_WIDTH),
        "word_bias": (QUERY_WIDTH,),
    }
    return new_parameters(photo, PHOTO_INITIAL_SCALE) | new_parameters(word, WORD_INITIAL_SCALE)


class ObjectHead(nn.Module):
    def __init__(self, store: Store, taught: Taught) -> None:
        super().__init__()
        self.store = store
        self.taught = taught
        self.shared = nn.ParameterDict(_shared_parameters())

        counts = taught.presence[store.train].sum(0)
        is_labelled = torch.arange(len(counts)) < LABELLED
        self.has_own = is_labelled | (store.present[store.train].sum(0) >= OWN_ROW_PHOTOS)
        self.own_row = self.has_own.cumsum(0) * self.has_own  # the other words share row 0, which stays zero
        self.own = nn.Parameter(torch.zeros(int(self.has_own.sum()) + 1, QUERY_WIDTH))

        self.sampler = WordSampler(counts)
        self.word_weight = torch.where(is_labelled, 1, OPEN_WEIGHT)
        odds = counts.clamp(min=1) / (len(store.train) - counts)
        self.absent_weight = (odds * torch.where(is_labelled, LABELLED_ABSENT_RATIO, OPEN_ABSENT_RATIO)).clamp(max=1)
        # The odds that remain are added to the logit, so that what the head learns is the likelihood ratio.
        self.prior_logit = (odds / self.absent_weight).log()

    def forward(self, photos: torch.Tensor, columns: torch.Tensor) -> torch.Tensor:
        store = self.store
        w = dict(self.shared.items()) | store.statistics
        own = self.own[self.own_row[columns]] * self.has_own[columns, None]
        words = rows(store.words, columns) | {"own": own}
        drop = partial(functional.dropout, training=self.training)
        tokens = store.tokens[photos].float()
        projected = heads.project(w, store.vectors[photos], tokens, partial(drop, p=PHOTO_DROPOUT))
        queries = heads.queries(w, words, partial(drop, p=WORD_DROPOUT))
        return heads.object_logits(torch, projected, words, queries, store.best_region[photos][:, columns])

    def loss(self, batch: np.ndarray) -> torch.Tensor:
        photos = self.store.train[batch]
        presence = self.taught.presence[photos]
        only_fits = self.taught.only_fits[photos]
        columns, sampling_weight = self.sampler.draw((presence > 0) | only_fits)
        targets = presence[:, columns]
        if_present = torch.where(self.store.said[photos][:, columns], SAID_WEIGHT, UNSAID_WEIGHT)
        if_absent = self.absent_weight[columns] * sampling_weight + ONLY_FITS_WEIGHT * only_fits[:, columns]
        logits = self(photos, columns) + self.prior_logit[columns]
        missed = if_present * targets * functional.softplus(-logits)
        imagined = if_absent * (1 - targets) * functional.softplus(logits)
        return ((missed + imagined) * self.word_weight[columns]).sum() / len(photos)


def train_objects(store: Store, taught: Taught) -> Tensors:
    """The head's weights, with the statistics that it standardises by."""
    torch.manual_seed(0)
    head = ObjectHead(store, taught)
    groups: Groups = [
        {"params": list(head.shared.values()), "weight_decay": WEIGHT_DECAY},
        {"params": [head.own], "weight_decay": WEIGHT_DECAY, "lr": OWN_ROW_RATE},
    ]
    fit(head, len(store.train), head.loss, None, SCHEDULE, groups=groups)
    return detached(dict(head.shared.items()) | {"own": head.own, "own_row": head.own_row}) | store.statistics
