"""Trains the head that says whether a thing is in a photo."""

from functools import partial

import torch
from store import descend, parameters, rows, shuffled
from torch.nn import functional

from askance.guard import heads
from askance.questions.categories import CATEGORIES

EPOCHS, BATCH, HIDDEN = 6, 48, 256
OWN_ROW_MENTIONS = 25  # words with fewer photos are known by their meaning alone
OPEN_WORDS_A_BATCH = 150
LABELLED = len(CATEGORIES)


def train_objects(store, epochs=EPOCHS, rate=2e-3, dropout=0.3, decay=0.3, open_weight=0.5):
    torch.manual_seed(0)
    size = 2 * heads.WIDTH + heads.GATES
    w = parameters(
        {
            **{"scene_in": (768, HIDDEN), "scene_bias": (HIDDEN,), "scene_out": (HIDDEN, heads.WIDTH)},
            **{"token_in": (768, HIDDEN), "token_bias": (HIDDEN,), "token_out": (HIDDEN, heads.WIDTH)},
        }
    ) | parameters(
        {"word_in": (768, HIDDEN), "word_out": (HIDDEN, size), "word_skip": (768, size), "word_bias": (size,)}, 0.1
    )
    counts = store.present[store.train].sum(0)
    has_own = (counts >= OWN_ROW_MENTIONS) | (torch.arange(len(counts)) < LABELLED)
    own_row = has_own.cumsum(0) * has_own
    own = torch.zeros(int(has_own.sum()) + 1, size, requires_grad=True)
    # Absent words far outnumber present ones. They are weighted down, and the odds that remain are added to
    # the logit, so that what the head learns is the likelihood ratio.
    odds = counts.clamp(min=1) / (len(store.train) - counts)
    absent_weight = (odds * torch.where(torch.arange(len(odds)) < LABELLED, 12, 20)).clamp(max=1)
    drop = partial(functional.dropout, p=dropout)

    def loss(batch):
        present = store.present[batch]
        # Sampling words by their presence in this batch would bias the odds; all frequent ones take turns.
        chosen = torch.cat([torch.arange(LABELLED), LABELLED + torch.multinomial(turns, OPEN_WORDS_A_BATCH)])
        here = present[:, LABELLED:].any(0).nonzero()[:, 0] + LABELLED
        columns = torch.cat([chosen, here[~torch.isin(here, chosen)]])
        words = rows(store.words, columns) | {"own": own[own_row[columns]] * has_own[columns, None]}
        all_w = w | store.statistics
        seen = heads.look(all_w, store.vectors[batch], store.tokens[batch].float(), drop)
        logits = heads.object_logits(
            torch,
            seen,
            words,
            heads.queries(all_w, words, partial(functional.dropout, p=0.4)),
            store.best_region[batch][:, columns],
        )
        targets = present[:, columns]
        sampled = (torch.arange(len(columns)) < len(chosen)) / chance[columns]
        # A thing that people mention matters more than one that a labeller found in a corner.
        weights = torch.where(
            targets, torch.where(store.said[batch][:, columns], 1.25, 0.8), absent_weight[columns] * sampled
        )
        weights = weights * torch.where(columns < LABELLED, 1, open_weight)
        shifted = logits + (odds / absent_weight).log()[columns]
        return functional.binary_cross_entropy_with_logits(shifted, targets.float(), weights, reduction="sum") / len(
            batch
        )

    turns = counts[LABELLED:].clamp(min=1).float() ** 0.7
    draws = torch.multinomial(turns.expand(2000, -1), OPEN_WORDS_A_BATCH)
    chance = torch.cat([torch.ones(LABELLED), draws.flatten().bincount(minlength=len(turns)).clamp(min=1) / 2000])
    groups = [
        {"params": list(w.values()), "weight_decay": decay},
        {"params": [own], "weight_decay": decay, "peak": 5e-3},
    ]
    descend(groups, shuffled(store.train, BATCH, epochs), loss, rate)
    trained = {name: value.detach() for name, value in w.items()} | store.statistics
    return trained | {"own": own.detach() * (torch.arange(len(own)) > 0)[:, None], "own_row": own_row}


def thing_words(store, w, columns):
    return rows(store.words, columns) | {"own": w["own"][w["own_row"][columns]]}


def all_logits(store, w, photos, columns):
    words = thing_words(store, w, columns)
    query = heads.queries(w, words)
    looks = (
        (heads.look(w, store.vectors[s], store.tokens[s].float()), store.best_region[s][:, columns])
        for s in photos.split(16)
    )
    return torch.cat([heads.object_logits(torch, seen, words, query, region) for seen, region in looks])
