"""Distils the teacher's tags into the shipped tagger: `python -m scripts.tagger.train tagged.jsonl`."""

import json
import random
from collections import Counter, defaultdict
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
import typer
from torch import nn
from torch.nn import functional

from askance.inputs.files import WEIGHTS
from askance.learning.checkpoints import save_checkpoint
from askance.learning.loop import Schedule, fit
from askance.relevance.tagger import AFFIX_BUCKETS, BARE_POSSESSIVE, LAYERS, affix_ids

# Each of the loop's examples is a ready-made batch of sentences of one length, which needs no padding.
SCHEDULE = Schedule(epochs=3, batch=1, rate=8e-3, optimiser="adamw", one_cycle=True)
WORDS_A_BATCH = 1200
HELD_OUT_SENTENCES = 3000

EMBEDDING = 32
EMBEDDING_DEVIATION = 0.1
WIDTH = 80
UNKNOWN = 0  # the id of any word that is not listed
MIN_WORD_COUNT = 2
WORD_DROPOUT = 0.04  # the share of words that are replaced by the unknown one in training

Sentence = list[tuple[str, str]]  # (word, tag)


class Student(nn.Module):
    """`askance.relevance.tagger.Tagger` runs the same network in NumPy."""

    def __init__(self, words: int, tags: int) -> None:
        super().__init__()
        self.words = nn.Embedding(words, EMBEDDING)
        self.affixes = nn.Embedding(AFFIX_BUCKETS, EMBEDDING)
        for table in (self.words, self.affixes):
            nn.init.normal_(table.weight, std=EMBEDDING_DEVIATION)
        self.widen = nn.Linear(EMBEDDING, WIDTH)
        self.out = nn.Linear(WIDTH, tags)
        self.layers = nn.ModuleList(nn.Linear(3 * WIDTH, WIDTH) for _ in range(LAYERS))

    def forward(self, ids: torch.Tensor) -> torch.Tensor:
        """From (sentences, length, a word's id and then its affixes') to (sentences, length, tags)."""
        words = ids[..., 0]
        if self.training:
            words = torch.where(torch.rand(words.shape) > WORD_DROPOUT, words, UNKNOWN)
        x = self.widen(self.words(words) + self.affixes(ids[..., 1:]).sum(2))
        for layer in self.layers:
            padded = functional.pad(x, (0, 0, 1, 1))
            window = torch.cat([padded[:, :-2], x, padded[:, 2:]], 2)
            x = x + layer(window).relu()
        return self.out(x)


class Batch(NamedTuple):
    ids: torch.Tensor
    tags: torch.Tensor


def without_apostrophes(sentence: Sentence) -> Sentence:
    spoken: Sentence = []
    for word, tag in sentence:
        if word == "'s" and spoken:
            owner, _ = spoken.pop()
            spoken.append((owner.removesuffix("s") + "s", BARE_POSSESSIVE))
        else:
            spoken.append((word, tag))
    return spoken


def read_sentences(tagged: Path) -> tuple[list[Sentence], list[Sentence]]:
    """Those to train on, and those held out."""
    sentences = [json.loads(line) for line in tagged.read_text().splitlines()]
    random.Random(0).shuffle(sentences)
    training = sentences[HELD_OUT_SENTENCES:]
    possessive = [sentence for sentence in training if any(word == "'s" for word, _ in sentence)]
    return [*training, *map(without_apostrophes, possessive)], sentences[:HELD_OUT_SENTENCES]


def vocabulary(sentences: list[Sentence]) -> list[str]:
    """It opens with a place for the unknown word."""
    counts = Counter(word for sentence in sentences for word, _ in sentence)
    return ["", *sorted(word for word, count in counts.items() if count >= MIN_WORD_COUNT)]


def same_length_batches(sentences: list[Sentence], words: list[str], tags: list[str]) -> list[Batch]:
    word_ids = {word: n for n, word in enumerate(words)}
    tag_ids = {tag: n for n, tag in enumerate(tags)}
    by_length = defaultdict(list)
    for sentence in sentences:
        rows = [[word_ids.get(word, UNKNOWN), *affix_ids(word), tag_ids[tag]] for word, tag in sentence]
        by_length[len(sentence)].append(rows)
    return [
        Batch(ids=some[..., :-1], tags=some[..., -1])
        for length, alike in by_length.items()
        for some in torch.tensor(alike).split(WORDS_A_BATCH // length)
    ]


def train(model: Student, batches: list[Batch]) -> None:
    def loss(chosen: np.ndarray) -> torch.Tensor:
        batch = batches[chosen.item()]
        return functional.cross_entropy(model(batch.ids).flatten(0, 1), batch.tags.flatten())

    fit(model, len(batches), loss, None, SCHEDULE)


def agreement(model: Student, batches: list[Batch]) -> float:
    right = [(model(batch.ids).argmax(2) == batch.tags).flatten() for batch in batches]
    return float(torch.cat(right).float().mean())


def main(tagged: Path, output: Path = WEIGHTS) -> None:
    training, held_out = read_sentences(tagged)
    words = vocabulary(training)
    tags = sorted({tag for sentence in training + held_out for _, tag in sentence})

    torch.manual_seed(0)
    model = Student(len(words), len(tags))
    train(model, same_length_batches(training, words, tags))
    score = agreement(model, same_length_batches(held_out, words, tags))
    print(f"Agreement with the teacher on held-out sentences: {score:.2%}")

    tensors = {name: value.half().numpy() for name, value in model.state_dict().items()}
    save_checkpoint(output / "tagger.safetensors", "tagger", tensors, {"words": words, "tags": tags})


if __name__ == "__main__":
    typer.run(main)
