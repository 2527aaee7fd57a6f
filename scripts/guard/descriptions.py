"""Trains the heads for attributes and relations, and for how well a question matches a photo."""

from collections import defaultdict

import numpy as np
import torch
from objects import thing_words
from store import descend, parameters, rows, shuffled
from torch.nn import functional

from askance.guard import heads
from askance.models.minilm import minilm
from askance.questions.categories import SYNONYMS
from askance.questions.premises import Claim
from askance.questions.words import plain

RANK = 48


def described(store, photos):
    """(photo row, claim) for each attribute or relation whose words are all known."""
    things, modifiers = set(store.things), set(store.modifiers)
    found = []
    for row in photos.tolist():
        for noun, modifier, other in store.labels[store.ids[row]]["described"]:
            noun, other = (
                n if n in things else n.rpartition(" ")[2] for n in (SYNONYMS.get(x, x) for x in (noun, other))
            )
            if noun in things and modifier in modifiers and (not other or other in things):
                found.append((row, Claim(noun, modifier, other)))
    return found


def attended(store, w, items):
    """The regions under each claim's nouns, averaged by the object head's attention: (items, 2, 768)."""
    index = {thing: n for n, thing in enumerate(store.things)}
    queries = heads.queries(w, thing_words(store, w, torch.arange(len(store.things))))
    by_photo, result = defaultdict(list), torch.zeros(len(items), 2, 768)
    for n, (row, claim) in enumerate(items):
        by_photo[row] += [(n, side, index[noun]) for side, noun in enumerate((claim.noun, claim.other)) if noun]
    for row, wanted in by_photo.items():
        item, side, word = torch.tensor(wanted).T
        seen, regions = heads.look(w, store.vectors[row], store.tokens[row].float()), store.regions[row].float()
        scores = heads.region_scores(w, rows(store.words, word), regions)
        result[item, side] = heads.attention(torch, seen, queries[word], scores).T @ regions
    return result


def kind_counts(store, items):
    """How often each modifier is used as each kind. Every colour counts at least once."""
    counts = defaultdict(lambda: torch.zeros(len(store.modifiers)))
    colours = [Claim("", word) for word in store.modifiers if Claim("", word).kind == "colour"]
    for claim in [claim for _, claim in items] + colours:
        counts[claim.kind][store.modifiers.index(claim.modifier)] += 1
    return counts


def train_modifiers(store, trained, epochs=5, rate=6e-4, decay=0.7, dropout=0.5):
    """A softmax over the modifiers of one kind, so that red competes with blue and not with wooden."""
    torch.manual_seed(0)
    items = described(store, store.train)
    regions, photos = attended(store, trained, items), torch.tensor([row for row, _ in items])
    nouns = heads.meaning(trained, store.words)[[store.things.index(claim.noun) for _, claim in items]]
    targets = torch.tensor([store.modifiers.index(claim.modifier) for _, claim in items])
    counts = kind_counts(store, items)
    # Part of a word's frequency is explained away here, so that the head learns what the photo adds.
    offsets = torch.stack([counts[claim.kind].log() * 0.4 for _, claim in items])
    weights = torch.tensor([1 if claim.kind == "colour" else 0.4 for _, claim in items])
    w = parameters(
        dict.fromkeys(("subject_mix", "other_mix", "scene_mix", "noun_mix", "modifier_in"), (768, RANK)), 0.2
    )
    w |= parameters({"modifier_trust": (2,), "prior": (len(store.modifiers),)})
    words = rows(store.words, len(store.things) + torch.arange(len(store.modifiers))) | {"prior": w["prior"]}

    def loss(batch):
        subject, other = regions[batch].unbind(1)
        damped = w | {name: functional.dropout(w[name], dropout) for name in ("subject_mix", "other_mix", "scene_mix")}
        logits = heads.modifier_logits(
            trained | damped, subject, other, store.vectors[photos[batch]], functional.dropout(nouns[batch], 0.5), words
        )
        return (
            functional.cross_entropy(logits + offsets[batch], targets[batch], reduction="none") * weights[batch]
        ).mean()

    small = [w["modifier_trust"], w["prior"]]
    groups = [
        {"params": [value for value in w.values() if value.ndim == 2], "weight_decay": decay},
        {"params": small, "weight_decay": 0, "peak": 1e-2},
    ]
    descend(groups, shuffled(torch.arange(len(items)), 128, epochs), loss, rate)
    prior = functional.pad(w["prior"], (len(store.things), len(store.text) - len(store.things) - len(store.modifiers)))
    return {name: value.detach() for name, value in (w | {"prior": prior}).items()}


def train_match(store, questions, work):
    torch.manual_seed(0)
    training = {store.ids[row] for row in store.train.tolist()}
    pairs = [(store.row[row.image_id], plain(row.question)) for row in questions if row.image_id in training]
    if not (work / "questions.npy").exists():
        np.save(work / "questions.npy", minilm().vectors([text for _, text in pairs]))
    photos, meanings = torch.tensor([row for row, _ in pairs]), torch.tensor(np.load(work / "questions.npy"))
    w = parameters(
        {"match_photo": (768, 64), "match_bias": (256,), "match_out": (256, 64), "match_offset": (256,)}, 0.2
    )
    w |= parameters({"match_question": (384, 256)}, 10)

    def loss(batch):
        dropped = w | {"match_photo": functional.dropout(w["match_photo"], 0.4)}
        question = functional.dropout(meanings[batch], 0.1)
        logits = heads.match_logits(store.statistics | dropped, store.vectors[photos[batch]], question)
        return functional.softplus(-logits.diag()).mean() + functional.softplus(logits).mean()

    descend([{"params": list(w.values()), "weight_decay": 0.1}], shuffled(torch.arange(len(pairs)), 256, 6), loss, 3e-3)
    return {name: value.detach() for name, value in w.items()}


def distil(store, trained):
    """A ridge map from MiniLM's vector of a word to SigLIP's, for words that are not stored."""
    source = torch.tensor(minilm().vectors(store.things))
    target = store.text[: len(store.things)] - trained["text_mean"]
    return {"distil": torch.linalg.solve(source.T @ source + 0.5 * torch.eye(384), source.T @ target)}
