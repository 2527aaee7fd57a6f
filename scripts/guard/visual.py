"""Trains the visual-or-not classifier: `python scripts/guard/visual.py DATA WORK [--leave-out]`.

With --leave-out it ships nothing, and scores each pair of sources after training without them.
"""

import random
import sys
import zlib
from collections import defaultdict
from pathlib import Path

import numpy as np
import torch
from torch.nn import functional

from askance.inputs.files import WEIGHTS
from askance.inputs.folder import DataFolder
from askance.inputs.relevance_sets import read_visual_or_not
from askance.inputs.vqa import read_questions
from askance.learning.checkpoints import save_checkpoint
from askance.models.minilm import minilm
from askance.questions.visual import BUCKETS, cue_ids, is_held_out, visual_logit
from askance.questions.words import plain
from askance.relevance.categories import CATEGORIES

PER_SOURCE = {"vqa": 40_000, "textvqa": 7000}
# Stopping a fair question is the worse error, so the cut leans this far, in logits, towards visual.
LEAN = 2.0
# The sources have almost no visual commands or polite padding, which would make both look non-visual.
COMMANDS = [
    f"{verb} {what}{tail}"
    for verb in ("read", "describe", "identify", "translate", "look at", "explain", "check", "tell me about", "count")
    for what in ("it", "this", "that", "these", "this photo", "the picture", "the label", "the sign", "what you see")
    for tail in ("", " to me", " for me", " please", " out loud")
]
FRAMES = ("describe the {}", "find the {}", "count the {}s", "where is the {}", "where is my {}", "show me the {}")
PADDING = ("please {}", "{} please", "can you tell me {}", "hi {} thanks", "tell me {}", "do you know {}", "hey {}")


def gather(data: DataFolder) -> dict[str, tuple[list[str], bool]]:
    texts = defaultdict(set)
    for row in read_visual_or_not(data):
        texts[row.source, row.visual].add(plain(row.question))
    texts["vqa", True] = {plain(row.question) for row in read_questions(data) if data.split[row.image_id] == "train"}
    texts["templates", True] = {*COMMANDS, *(frame.format(noun) for frame in FRAMES for noun in CATEGORIES)}
    sources = {}
    for (source, visual), some in sorted(texts.items()):
        rng = random.Random(0)
        chosen = rng.sample(sorted(some), min(len(some), PER_SOURCE.get(source, 16_000)))
        sources[source] = (chosen, visual)
    return sources


def features(texts: list[str], work: Path) -> tuple[torch.Tensor, list[list[int]]]:
    store = work / f"meanings-{zlib.crc32(repr(texts).encode())}.npy"
    if not store.exists():
        np.save(store, minilm().vectors(texts))
    return torch.tensor(np.load(store)), [cue_ids(text) for text in texts]


def logits(w, meanings, cues, training=False):
    lengths = torch.tensor([len(ids) for ids in cues])
    flat = torch.tensor([id_ for ids in cues for id_ in ids])
    kept = functional.dropout(lengths.float().rsqrt().repeat_interleave(lengths), 0.3, training)
    pooled = functional.embedding_bag(flat, w["cues"], lengths.cumsum(0) - lengths, mode="sum", per_sample_weights=kept)
    return visual_logit(w, functional.dropout(meanings, 0.15, training), pooled)


def train(parts):
    """`parts` are (meanings, cues, visual), one for each source."""
    torch.manual_seed(0)
    meanings, cues = torch.cat([part[0] for part in parts]), [ids for part in parts for ids in part[1]]
    labels = torch.cat([torch.full((len(part[1]),), float(part[2])) for part in parts])
    shapes = {"cues": (BUCKETS, 16), "meaning": (384, 256), "mix": (16, 256), "bias": (256,), "out": (256,)}
    scales = {"cues": 0.02, "meaning": 0.5, "mix": 0.2, "bias": 0, "out": 0.05}
    w = {name: (torch.randn(shape) * scales[name]).requires_grad_() for name, shape in shapes.items()}
    w["out_bias"] = torch.zeros((), requires_grad=True)
    optimiser = torch.optim.AdamW(w.values(), weight_decay=0.02, fused=True)
    batches = [batch for _ in range(4) for batch in torch.randperm(len(labels)).split(256)]
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 1e-2, total_steps=len(batches))
    for batch in batches:
        optimiser.zero_grad()
        scores = logits(w, meanings[batch], [cues[n] for n in batch.tolist()], training=True)
        functional.binary_cross_entropy_with_logits(scores, labels[batch]).backward()
        optimiser.step()
        schedule.step()
    return {name: value.detach() + (LEAN if name == "out_bias" else 0) for name, value in w.items()}


def main(data: DataFolder, work: Path, leave_out: bool) -> None:
    learnt, held = {}, {}
    for source, (texts, visual) in gather(data).items():
        rng = random.Random(0)
        kept = [text for text in texts if source == "templates" or not is_held_out(text)]
        kept += [rng.choice(PADDING).format(text) for text in kept[: len(kept) // 12]]
        learnt[source] = (*features(kept, work), visual)
        held[source] = (*features([text for text in texts if is_held_out(text)], work), visual)

    def recall(w, source):
        meanings, cues, visual = held[source]
        return ((logits(w, meanings, cues) > 0) == visual).float().mean().item()

    if leave_out:
        for pair in (("vizwiz", "clinc150"), ("textvqa", "natural-questions"), ("okvqa", "ray2016")):
            w = train([part for source, part in learnt.items() if source not in pair])
            print(", ".join(f"{source} {recall(w, source):.1%}" for source in pair), flush=True)
        return
    w = train(list(learnt.values()))
    save_checkpoint(WEIGHTS / "visual.safetensors", "visual", {k: v.half().numpy() for k, v in w.items()}, {})


if __name__ == "__main__":
    main(DataFolder(sys.argv[1]), Path(sys.argv[2]), "--leave-out" in sys.argv)
