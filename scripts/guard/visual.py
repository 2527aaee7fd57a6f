"""Trains the visual-or-not classifier: `python -m scripts.guard.visual DATA WORK`.

It then trains once more without each source, and scores that source against the other class's held-out questions.
"""

import random
from collections import Counter, defaultdict
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
import typer
from torch import nn
from torch.nn import functional

from askance.inputs.files import WEIGHTS
from askance.inputs.folder import DataFolder
from askance.inputs.relevance_sets import read_visual_or_not
from askance.inputs.vqa import read_questions
from askance.learning.checkpoints import save_checkpoint
from askance.learning.loop import Schedule, fit
from askance.questions.categories import CATEGORIES
from askance.questions.lexicon import singular
from askance.questions.visual import ANCHORS, BUCKETS, CONCRETE, FAMILIAR, describe, is_held_out, visual_logit
from askance.questions.words import plain
from scripts.guard.tensors import MINILM_WIDTH, Tensors, detached, sentence_vectors
from scripts.guard.vocabulary import EVERYDAY

SCHEDULE = Schedule(epochs=4, batch=512, rate=1e-2, optimiser="adamw", one_cycle=True)
WEIGHT_DECAY = 0.1
CUE_DROPOUT = 0.5
MEANING_DROPOUT = 0.1
# All of the meaning, or all of the cues, is hidden this often, so that it learns more than each source's topics.
INPUT_DROPOUT = 0.2

HIDDEN = 128
CUE_WIDTH = 16
INITIAL_DEVIATIONS = {"cues": 0.02, "meaning": 0.3, "mix": 0.2, "signs": 0.3, "out": 0.05}  # the biases start at zero
# Stopping a fair question is the worse error, so the cut moves this far, in logits, in favour of visual.
VISUAL_OFFSET = 0.7
# The visual sources hold some plain trivia ("who wrote made in america"), which counts for less.
UNANCHORED_WEIGHT = 0.6
NOT_VISUAL_WEIGHT = 1.2

MAX_QUESTIONS = {"vqa": 40_000, "textvqa": 7000}
DEFAULT_MAX_QUESTIONS = 16_000
PADDED_EVERY = 12  # one question in this many is repeated with polite padding
# The sources have almost no visual commands or polite padding, which would make both seem non-visual.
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
NOUNS = [*CATEGORIES, *BELONGINGS, *EVERYDAY, "door"]


class Source(NamedTuple):
    name: str
    visual: bool


VQA = Source("vqa", True)
TEMPLATES = Source("templates", True)


class Features(NamedTuple):
    """A row for each question."""

    meanings: torch.Tensor
    cues: list[list[int]]
    signs: torch.Tensor

    def take(self, rows: np.ndarray) -> "Features":
        return Features(self.meanings[rows], [self.cues[row] for row in rows], self.signs[rows])

    @staticmethod
    def join(parts: list["Features"]) -> "Features":
        return Features(
            torch.cat([part.meanings for part in parts]),
            [ids for part in parts for ids in part.cues],
            torch.cat([part.signs for part in parts]),
        )


def gather(data: DataFolder) -> dict[Source, list[str]]:
    """A sample of each source's plain questions, in random order."""
    texts = defaultdict(set)
    for row in read_visual_or_not(data):
        texts[Source(row.source, row.visual)].add(plain(row.question))
    texts[VQA] = {plain(row.question) for row in read_questions(data) if data.split[row.image_id] == "train"}
    texts[TEMPLATES] = {*COMMANDS, *(frame.format(*pair) for frame in FRAMES for pair in pairwise(NOUNS))}
    sampled = {}
    for source, some in sorted(texts.items()):
        count = min(len(some), MAX_QUESTIONS.get(source.name, DEFAULT_MAX_QUESTIONS))
        sampled[source] = random.Random(0).sample(sorted(some), count)
    return sampled


def word_usage(questions: list[str]) -> dict[str, int]:
    counts = Counter(singular(word) for text in questions if not is_held_out(text) for word in text.split())
    return {word: min(count, CONCRETE) for word, count in sorted(counts.items()) if count >= FAMILIAR}


def training_texts(source: Source, texts: list[str]) -> list[str]:
    rng = random.Random(0)
    kept = [text for text in texts if source == TEMPLATES or not is_held_out(text)]
    return kept + [rng.choice(PADDING).format(text) for text in kept[: len(kept) // PADDED_EVERY]]


def features_of(texts: list[str], usage: dict[str, int], work: Path) -> Features:
    described = [describe(text, usage) for text in texts]
    return Features(
        sentence_vectors(texts, work),
        [cues for cues, _ in described],
        torch.tensor([signs for _, signs in described]),
    )


def pooled_cues(table: torch.Tensor, cues: list[list[int]], training: bool) -> torch.Tensor:
    """The sum of each question's cue embeddings, over the root of their number."""
    lengths = torch.tensor([len(ids) for ids in cues])
    starts = lengths.cumsum(0) - lengths
    flat = torch.tensor([id_ for ids in cues for id_ in ids])
    weights = functional.dropout(lengths.float().rsqrt().repeat_interleave(lengths), CUE_DROPOUT, training)
    return functional.embedding_bag(flat, table, starts, mode="sum", per_sample_weights=weights)


def logits(w: Tensors, features: Features, training: bool = False) -> torch.Tensor:
    cues = pooled_cues(w["cues"], features.cues, training)
    keep_meaning, keep_cues = functional.dropout(torch.ones(2, len(cues), 1), INPUT_DROPOUT, training)
    meanings = functional.dropout(features.meanings, MEANING_DROPOUT, training)
    return visual_logit(w, meanings * keep_meaning, cues * keep_cues, features.signs)


def _parameters(signs: int) -> Tensors:
    shapes = {
        "cues": (BUCKETS, CUE_WIDTH),
        "meaning": (MINILM_WIDTH, HIDDEN),
        "mix": (CUE_WIDTH, HIDDEN),
        "signs": (signs, HIDDEN),
        "bias": (HIDDEN,),
        "out": (HIDDEN,),
        "out_bias": (),
    }
    return {name: nn.Parameter(torch.randn(shape) * INITIAL_DEVIATIONS.get(name, 0)) for name, shape in shapes.items()}


def train(sources: dict[Source, Features]) -> Tensors:
    features = Features.join(list(sources.values()))
    visual = torch.cat([torch.full((len(some.cues),), source.visual) for source, some in sources.items()])
    anchored = features.signs[:, :ANCHORS].any(1)
    weights = torch.where(visual, torch.where(anchored, 1, UNANCHORED_WEIGHT), NOT_VISUAL_WEIGHT)
    torch.manual_seed(0)
    w = _parameters(features.signs.shape[1])

    def loss(batch: np.ndarray) -> torch.Tensor:
        scores = logits(w, features.take(batch), training=True)
        return functional.binary_cross_entropy_with_logits(scores, visual[batch].float(), weights[batch])

    groups = [{"params": list(w.values()), "weight_decay": WEIGHT_DECAY}]
    fit(nn.ParameterDict(w), len(visual), loss, None, SCHEDULE, groups=groups)
    return detached(w | {"out_bias": w["out_bias"] + VISUAL_OFFSET})


def report_without(left_out: Source, training: dict[Source, Features], held_out: dict[Source, Features]) -> None:
    w = train({source: features for source, features in training.items() if source != left_out})
    right = {source: (logits(w, features) > 0) == source.visual for source, features in held_out.items()}
    recall = right[left_out].float().mean()
    other_class = torch.cat([marks for source, marks in right.items() if source.visual != left_out.visual])
    balanced = (recall + other_class.float().mean()) / 2
    print(f"{left_out.name} left out: recall {recall:.1%}, balanced {balanced:.1%}", flush=True)


def main(data: Path, work: Path, output: Path = WEIGHTS) -> None:
    sources = gather(DataFolder(data))
    usage = word_usage(sources[VQA])
    training = {source: features_of(training_texts(source, texts), usage, work) for source, texts in sources.items()}
    tensors = {name: value.half().numpy() for name, value in train(training).items()}
    save_checkpoint(output / "visual.safetensors", "visual", tensors, {"usage": usage})

    held_out = {
        source: features_of(list(filter(is_held_out, texts)), usage, work)
        for source, texts in sources.items()
        if source != TEMPLATES
    }
    for source in sorted(held_out.keys() - {VQA}):
        report_without(source, training, held_out)


if __name__ == "__main__":
    typer.run(main)
