"""Trains the head for attributes and relations."""

from collections import defaultdict

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from askance.guard import heads
from askance.learning.loop import Groups, Schedule, fit
from askance.questions.premises import Claim
from askance.questions.synonyms import THING_SYNONYMS
from scripts.guard.store import Store
from scripts.guard.tensors import SIGLIP_WIDTH, Tensors, detached, new_parameters, rows

SCHEDULE = Schedule(epochs=5, batch=128, rate=6e-4, optimiser="adamw", one_cycle=True)
VECTOR_RATE = 1e-2  # for the trusts and the prior, which have no weight decay
WEIGHT_DECAY = 0.7
PHOTO_MIX_DROPOUT = 0.5
NOUN_DROPOUT = 0.5

RANK = 48
INITIAL_SCALE = 0.2
PHOTO_MIXES = ("subject_mix", "other_mix", "scene_mix")
MATRICES = (*PHOTO_MIXES, "noun_mix", "modifier_in")
# This share of a word's log frequency is added to its logit in training, so that the head learns what the photo adds.
FREQUENCY_SHARE = 0.4
NOT_COLOUR_WEIGHT = 0.4

Description = tuple[int, Claim]  # a photo's row, and an attribute or relation that holds in it


def _listed_form(store: Store, noun: str) -> str:
    noun = THING_SYNONYMS.get(noun, noun)
    return noun if noun in store.column else noun.rpartition(" ")[2]


def descriptions(store: Store, photos: torch.Tensor) -> list[Description]:
    """Those whose words are all listed."""
    modifiers = set(store.modifiers)
    found = []
    for row in photos.tolist():
        for noun, modifier, other in store.labels[row]["described"]:
            claim = Claim(_listed_form(store, noun), modifier, _listed_form(store, other))
            if claim.noun in store.column and modifier in modifiers and (not other or claim.other in store.column):
                found.append((row, claim))
    return found


def attended_regions(store: Store, objects: Tensors, examples: list[Description]) -> torch.Tensor:
    """The regions under each claim's two nouns, averaged by the object head's attention: (examples, 2, 768)."""
    things = rows(store.words, torch.arange(len(store.things)))
    queries = heads.queries(objects, things | {"own": objects["own"][objects["own_row"]]})
    by_photo = defaultdict(list)
    for n, (row, claim) in enumerate(examples):
        for side, noun in enumerate((claim.noun, claim.other)):
            if noun:
                by_photo[row].append((n, side, store.column[noun]))

    attended = torch.zeros(len(examples), 2, SIGLIP_WIDTH)
    for row, wanted in by_photo.items():
        places, sides, columns = torch.tensor(wanted).T
        projected = heads.project(objects, store.vectors[row], store.tokens[row].float())
        regions = store.regions[row].float()
        scores = heads.region_scores(objects, rows(things, columns), regions)
        attended[places, sides] = heads.attention(torch, projected, queries[columns], scores).T @ regions
    return attended


def kind_counts(store: Store, claims: list[Claim]) -> Tensors:
    """For each kind, how often each modifier is used as one. Every colour counts at least once."""
    counts: Tensors = defaultdict(lambda: torch.zeros(len(store.modifiers)))
    attributes = [Claim("", word) for word in store.modifiers]
    for claim in claims + [claim for claim in attributes if claim.kind == "colour"]:
        counts[claim.kind][store.modifiers.index(claim.modifier)] += 1
    return counts


def modifiers_by_kind(store: Store) -> dict[str, list[int]]:
    counts = kind_counts(store, [claim for _, claim in descriptions(store, store.train)])
    return {kind: uses.nonzero()[:, 0].tolist() for kind, uses in counts.items()}


class ModifierHead(nn.Module):
    """A softmax over the modifiers of one kind, so that red competes with blue and not with wooden."""

    def __init__(self, store: Store, objects: Tensors, examples: list[Description]) -> None:
        super().__init__()
        shapes: dict[str, tuple[int, ...]] = dict.fromkeys(MATRICES, (SIGLIP_WIDTH, RANK))
        shapes |= {"modifier_trust": (2,), "prior": (len(store.modifiers),)}
        self.learnt = nn.ParameterDict(new_parameters(shapes, INITIAL_SCALE))
        self.store = store
        self.words = rows(store.words, len(store.things) + torch.arange(len(store.modifiers)))

        claims = [claim for _, claim in examples]
        self.photos = torch.tensor([row for row, _ in examples])
        self.regions = attended_regions(store, objects, examples)
        self.nouns = heads.meaning(objects, store.words)[[store.column[claim.noun] for claim in claims]]
        self.targets = torch.tensor([store.modifiers.index(claim.modifier) for claim in claims])
        self.example_weights = torch.tensor([1 if claim.kind == "colour" else NOT_COLOUR_WEIGHT for claim in claims])
        # A modifier of another kind has a count of zero, whose log takes it out of the softmax.
        counts = kind_counts(store, claims)
        self.frequency_logits = torch.stack([counts[claim.kind].log() * FREQUENCY_SHARE for claim in claims])

    def loss(self, batch: np.ndarray) -> torch.Tensor:
        w = self.store.statistics | dict(self.learnt.items())
        w |= {name: functional.dropout(w[name], PHOTO_MIX_DROPOUT) for name in PHOTO_MIXES}
        subject, other = self.regions[batch].unbind(1)
        vectors = self.store.vectors[self.photos[batch]]
        nouns = functional.dropout(self.nouns[batch], NOUN_DROPOUT)
        logits = heads.modifier_logits(w, subject, other, vectors, nouns, self.words | {"prior": w["prior"]})
        losses = functional.cross_entropy(logits + self.frequency_logits[batch], self.targets[batch], reduction="none")
        return (losses * self.example_weights[batch]).mean()


def train_modifiers(store: Store, objects: Tensors) -> Tensors:
    torch.manual_seed(0)
    examples = descriptions(store, store.train)
    head = ModifierHead(store, objects, examples)
    groups: Groups = [
        {"params": [head.learnt[name] for name in MATRICES], "weight_decay": WEIGHT_DECAY},
        {"params": [head.learnt["modifier_trust"], head.learnt["prior"]], "weight_decay": 0, "lr": VECTOR_RATE},
    ]
    fit(head, len(examples), head.loss, None, SCHEDULE, groups=groups)

    w = detached(dict(head.learnt.items()))
    # The checkpoint has a prior for every row of the table of words.
    before = len(store.things)
    after = len(store.text) - before - len(store.modifiers)
    return w | {"prior": functional.pad(w["prior"], (before, after))}
