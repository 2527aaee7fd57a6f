"""The encoded photos and their labels, as the training steps share them."""

import json
from pathlib import Path

import numpy as np
import torch

from askance.guard import heads
from askance.inputs.folder import DataFolder
from askance.questions.categories import implied_by

# Besides the validation photos, this share of the training photos is kept from the heads and calibrates them.
CALIBRATION_EVERY = 8


class Store:
    """Holds no test photo."""

    def __init__(self, data: DataFolder, work: Path):
        labels = json.loads((work / "labels.json").read_text())
        self.things, self.modifiers = labels["things"], labels["modifiers"]
        self.labels = {int(id_): row for id_, row in labels["photos"].items()}
        shards = [np.load(path) for path in sorted((work / "sights").glob("0*.npz"))]
        shards = [shard for shard in shards if any(data.split[id_] != "test" for id_ in shard["ids"])]
        ids = np.concatenate([shard["ids"] for shard in shards])
        wanted = np.array([data.split[id_] != "test" for id_ in ids])
        self.ids = ids[wanted].tolist()
        self.row = {id_: row for row, id_ in enumerate(self.ids)}
        self.vectors, self.tokens, self.regions = (
            torch.from_numpy(np.concatenate([shard[name] for shard in shards])[wanted])
            for name in ("vectors", "tokens", "regions")
        )
        held = torch.tensor([data.split[id_] == "val" or id_ % CALIBRATION_EVERY == 0 for id_ in self.ids])
        self.train, self.held = (~held).nonzero()[:, 0], held.nonzero()[:, 0]

        text = np.load(work / "prompts.npz")["vectors"]
        self.text_scales = np.abs(text).max(1, keepdims=True) / 127
        self.text_integers = np.round(text / self.text_scales).astype(np.int8)
        self.text = torch.tensor(self.text_integers * self.text_scales)
        cosines = self.vectors[self.train] @ self.text.T
        self.words = {"text": self.text, "cosine_mean": cosines.mean(0), "cosine_deviation": cosines.std(0)}
        sample, things = self.tokens[self.train[::20]].float().flatten(0, 1), self.text[: len(self.things)]
        self.statistics = {
            "token_mean": sample.mean(0),
            "token_scale": 1 / sample.std(0),
            "photo_mean": self.vectors[self.train].mean(0),
            "photo_scale": 1 / self.vectors[self.train].std(0).clamp(min=0.015),
            "text_mean": things.mean(0),
            "text_scale": 1 / things.std(0).mean().expand(768),
        }
        self.statistics["region_mean"] = self.regions[self.train[::20]].float().mean((0, 1))
        cached = work / f"regions-{len(self.text)}.npy"
        if not cached.exists():
            scores = (heads.region_scores(self.statistics, self.words, some.float()) for some in self.regions.split(8))
            np.save(cached, torch.cat([heads.best_region(torch, some) for some in scores]).numpy())
        best = torch.tensor(np.load(cached))
        self.words |= {"region_level": best[self.train].mean(0), "region_spread": best[self.train].std(0)}
        self.best_region = (best - self.words["region_level"]) / self.words["region_spread"]
        index = {thing: n for n, thing in enumerate(self.things)}
        self.said, self.labelled = (torch.zeros(len(self.ids), len(self.things), dtype=torch.bool) for _ in range(2))
        for row, id_ in enumerate(self.ids):
            self.said[row, [index[noun] for noun in self.labels[id_]["said"] if noun in index]] = True
            implied = set().union(*map(implied_by, self.labels[id_]["labelled"] or []))
            self.labelled[row, [index[noun] for noun in implied if noun in index]] = True
        self.present = self.said | self.labelled


def rows(table, indices):
    return {name: value[indices] for name, value in table.items()}


def parameters(shapes, scale=0.5):
    return {
        name: (
            torch.randn(shape) * scale * shape[0] ** -0.5 if len(shape) == 2 else torch.zeros(shape)
        ).requires_grad_()
        for name, shape in shapes.items()
    }


def descend(groups, batches, loss, rate):
    """`groups` are AdamW's parameter groups."""
    optimiser = torch.optim.AdamW(groups, fused=True)
    rates = [group.get("peak", rate) for group in groups]
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, rates, total_steps=len(batches), pct_start=0.1)
    for batch in batches:
        optimiser.zero_grad()
        loss(batch).backward()
        optimiser.step()
        schedule.step()


def shuffled(items, size, epochs):
    return [batch for _ in range(epochs) for batch in items[torch.randperm(len(items))].split(size)]
