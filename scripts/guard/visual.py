"""Trains the visual-or-not classifier: `python scripts/guard/visual.py DATA WORK`.

It then trains once more without each source, and scores that source against the other class's held-out questions.
"""

import random
import sys
import zlib
from collections import Counter, defaultdict
from itertools import pairwise
from pathlib import Path

import numpy as np
import torch
from labels import EVERYDAY
from store import descend, shuffled
from torch.nn import functional

from askance.inputs.files import WEIGHTS
from askance.inputs.folder import DataFolder
from askance.inputs.relevance_sets import read_visual_or_not
from askance.inputs.vqa import read_questions
from askance.learning.checkpoints import save_checkpoint
from askance.models.minilm import minilm
from askance.questions.categories import CATEGORIES
from askance.questions.lexicon import singular
from askance.questions.visual import ANCHORS, BUCKETS, CONCRETE, FAMILIAR, describe, is_held_out, visual_logit
from askance.questions.words import plain

PER_SOURCE = {"vqa": 40_000, "textvqa": 7000}
# Stopping a fair question is the worse error, so the cut leans this far, in logits, towards visual.
LEAN = 0.7
DROPOUT = (0.5, 0.2, 0.1)  # of single cues, of all cues or all meaning, and of single dimensions of meaning
EPOCHS, HIDDEN = 4, 128
# The sources have almost no visual commands or polite padding, which would make both look non-visual.
COMMANDS = [
    f"{verb} {what}{tail}"
    for verb in ("read", "describe", "identify", "translate", "look at", "explain", "check", "tell me about", "count")
    for what in ("it", "this", "that", "these", "this photo", "the picture", "the label", "the sign", "what you see")
    for tail in ("", " to me", " for me", " please", " out loud")
]
FRAMES = (
    *("describe the {}", "find the {}", "count the {}s", "show me the {}", "where is the {}", "what color is the {}"),
    *("where is my {}", "where are my {}s", "can you see my {}", "help me find my {}s", "is the {} near the {}"),
)
BELONGINGS = "key shoe sock pill charger ticket card glove earring hat coat bag medicine cane".split()
PADDING = ("please {}", "{} please", "can you tell me {}", "hi {} thanks", "tell me {}", "do you know {}", "hey {}")


def gather(data: DataFolder) -> dict[str, tuple[list[str], bool]]:
    texts = defaultdict(set)
    for row in read_visual_or_not(data):
        texts[row.source, row.visual].add(plain(row.question))
    texts["vqa", True] = {plain(row.question) for row in read_questions(data) if data.split[row.image_id] == "train"}
    nouns = [*CATEGORIES, *BELONGINGS, *EVERYDAY, "door"]
    texts["templates", True] = {*COMMANDS, *(frame.format(*pair) for frame in FRAMES for pair in pairwise(nouns))}
    sources = {}
    for (source, visual), some in sorted(texts.items()):
        rng = random.Random(0)
        chosen = rng.sample(sorted(some), min(len(some), PER_SOURCE.get(source, 16_000)))
        sources[source] = (chosen, visual)
    return sources


def features(texts: list[str], usage: dict[str, int], work: Path):
    store = work / f"meanings-{zlib.crc32(repr(texts).encode())}.npy"
    if not store.exists():
        np.save(store, minilm().vectors(texts))
    described = [describe(text, usage) for text in texts]
    return (
        torch.tensor(np.load(store)),
        [cues for cues, _ in described],
        torch.tensor([signs for _, signs in described]),
    )


def logits(w, meanings, cues, signs, training=False):
    lengths = torch.tensor([len(ids) for ids in cues])
    flat = torch.tensor([id_ for ids in cues for id_ in ids])
    kept = functional.dropout(lengths.float().rsqrt().repeat_interleave(lengths), DROPOUT[0], training)
    pooled = functional.embedding_bag(flat, w["cues"], lengths.cumsum(0) - lengths, mode="sum", per_sample_weights=kept)
    # Meaning and wording are each hidden part of the time, so that it learns more than each source's topics.
    shown = functional.dropout(torch.ones(2, len(cues), 1), DROPOUT[1], training)
    return visual_logit(w, functional.dropout(meanings, DROPOUT[2], training) * shown[0], pooled * shown[1], signs)


def train(parts):
    """`parts` are (meanings, cues, signs, visual), one for each source."""
    torch.manual_seed(0)
    meanings, signs = (torch.cat([part[n] for part in parts]) for n in (0, 2))
    cues = [ids for part in parts for ids in part[1]]
    labels = torch.cat([torch.full((len(part[1]),), float(part[3])) for part in parts])
    # The visual sources hold some plain trivia ("who wrote made in america"), which counts for less.
    weights = torch.where(labels > 0, torch.where(signs[:, :ANCHORS].any(1), 1, 0.6), 1.2)
    shapes = {"cues": (BUCKETS, 16), "meaning": (384, HIDDEN), "mix": (16, HIDDEN), "signs": (signs.shape[1], HIDDEN)}
    shapes |= {"bias": (HIDDEN,), "out": (HIDDEN,), "out_bias": ()}
    scales = {"cues": 0.02, "meaning": 0.3, "mix": 0.2, "signs": 0.3, "out": 0.05}
    w = {name: (torch.randn(shape) * scales.get(name, 0)).requires_grad_() for name, shape in shapes.items()}

    def loss(batch):
        scores = logits(w, meanings[batch], [cues[n] for n in batch.tolist()], signs[batch], training=True)
        return functional.binary_cross_entropy_with_logits(scores, labels[batch], weights[batch])

    descend(
        [{"params": list(w.values()), "weight_decay": 0.1}],
        shuffled(torch.arange(len(labels)), 512, EPOCHS),
        loss,
        1e-2,
    )
    return {name: value.detach() + (LEAN if name == "out_bias" else 0) for name, value in w.items()}


def main(data: DataFolder, work: Path) -> None:
    sources, learnt, held = gather(data), {}, {}
    words = Counter(singular(word) for text in sources["vqa"][0] if not is_held_out(text) for word in text.split())
    usage = {word: min(count, CONCRETE) for word, count in sorted(words.items()) if count >= FAMILIAR}
    for source, (texts, visual) in sources.items():
        rng = random.Random(0)
        kept = [text for text in texts if source == "templates" or not is_held_out(text)]
        kept += [rng.choice(PADDING).format(text) for text in kept[: len(kept) // 12]]
        learnt[source] = (*features(kept, usage, work), visual)
        held[source] = features([text for text in texts if is_held_out(text)], usage, work)
    w = train(list(learnt.values()))
    save_checkpoint(
        WEIGHTS / "visual.safetensors", "visual", {k: v.half().numpy() for k, v in w.items()}, {"usage": usage}
    )

    for left_out in sorted(sources.keys() - {"templates", "vqa"}):
        w, visual = train([part for source, part in learnt.items() if source != left_out]), sources[left_out][1]
        right = {
            source: (logits(w, *held[source]) > 0) == sources[source][1] for source in held if source != "templates"
        }
        others = torch.cat([marks for source, marks in right.items() if sources[source][1] != visual])
        recall = right[left_out].float().mean()
        print(
            f"{left_out} left out: recall {recall:.1%}, balanced {(recall + others.float().mean()) / 2:.1%}", flush=True
        )


if __name__ == "__main__":
    main(DataFolder(sys.argv[1]), Path(sys.argv[2]))
