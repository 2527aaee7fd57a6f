"""Trains the shipped reader, resumably: `python -m scripts.reader.train DATA WORK [TABLE...]`."""

import re
import zlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import numpy as np
import torch
import typer
from torch.nn import functional

from askance.inputs.files import WEIGHTS
from askance.inputs.folder import DataFolder
from askance.learning.checkpoints import save_checkpoint
from askance.learning.loop import Groups, Schedule, fit, tensor_for
from askance.models.reader import COLUMNS
from askance.questions.categories import CATEGORIES
from askance.questions.lexicon import singular
from askance.questions.words import plain
from askance.runtime.devices import choose_device
from scripts.reader import real
from scripts.reader.markup import Marked, read_marked
from scripts.reader.network import Reader
from scripts.reader.targets import IGNORED, WORD_HEADS, Example, example
from scripts.reader.variation import THINGS, Varier, as_statement, plain_message
from scripts.second_look.written import read_written

MESSAGES = Path(__file__).with_name("messages")
SCHEDULE = Schedule(epochs=6, batch=24, rate=7e-4, optimiser="adamw", one_cycle=True, max_gradient=1)
HEAD_RATE_GAIN = 7
FURTHER_RATE = 3e-4  # for a reader that is trained already
WEIGHT_DECAY = 0.05
VALIDATES_ONE_IN = 20
# The loss is summed over words. These are what one word counts for in each head, and one message in its kind.
LOSS_WEIGHTS = {"role": 0.3, "continues": 0.3, "status": 1.0, "subject": 0.3, "other": 0.3, "kind": 1.0}

# Real questions whose source alone is known: how many an epoch draws, and the kinds that they may be of.
SHOWN = ("photo", "urgent")
NOT_SHOWN = ("none", "urgent")
# Natural Questions is left out, to show how the reader does on a source that it has never seen.
UNMARKED = {
    "vqa": (500, ("photo",)),
    "textvqa": (1000, ("photo",)),
    "okvqa": (700, ("photo",)),
    "vizwiz": (700, SHOWN),
    "clinc150": (1400, NOT_SHOWN),
    "ray2016": (1300, NOT_SHOWN),
}
REPEATS = {"topics": 3, "seeking": 3}  # in an epoch, for small files that must outweigh many look-alikes
SEEKS = re.compile(r"\b(where|find|locate|lost|misplaced)\b.*\bmy\b")  # sent with a photo, such a command needs it
STORIES = ("mentions", "chats", "frames", "passing")  # the files that lend their backstory to other messages


def validates(message: Marked) -> bool:
    return zlib.crc32(message.text.encode()) % VALIDATES_ONE_IN == 0


def written_by_file() -> dict[str, list[Marked]]:
    about_photos = [message.marked for message in read_written("training")]
    return {path.stem: read_marked(path) for path in sorted(MESSAGES.glob("*.txt"))} | {"photos": about_photos}


def word_counts(messages: Sequence[Marked]) -> dict[str, int]:
    """The words in things' names, which misspelt ones are mended to."""
    names = [piece.spelling or piece.text for one in messages for piece in one.pieces if piece.role in THINGS]
    counts = Counter(
        form for name in [*names, *CATEGORIES] for word in plain(name).split() for form in {word, singular(word)}
    )
    return {word: count for word, count in sorted(counts.items()) if word.isascii() and word.isalpha()}


def batch_loss(model: Reader, examples: Sequence[Example]) -> torch.Tensor:
    logits = model([one.inputs for one in examples])
    classes = tensor_for(model, np.array([row for one in examples for row in one.classes]))
    lengths = np.array([len(one.classes) for one in examples])
    means = np.diag(1 / lengths).repeat(lengths, axis=1).astype(np.float32)  # (messages, tokens)
    kinds = (tensor_for(model, means) @ logits[:, COLUMNS["kind"]]).log_softmax(1)
    allowed = tensor_for(model, [one.kinds for one in examples])
    total = -LOSS_WEIGHTS["kind"] * kinds.masked_fill(~allowed, -torch.inf).logsumexp(1).sum()
    for head, wanted in zip(WORD_HEADS, classes.T, strict=True):
        loss = functional.cross_entropy(logits[:, COLUMNS[head]], wanted, ignore_index=IGNORED, reduction="sum")
        total = total + LOSS_WEIGHTS[head] * loss
    return total / len(examples)


def train(
    marked: dict[str, list[Marked]], texts: dict[str, list[str]], schedule: Schedule, state: Path, model: Reader
) -> None:
    messages = [message for name, some in marked.items() for message in some * REPEATS.get(name, 1)]
    stories = [message for name in STORIES for message in marked.get(name, [])]
    captions = marked.get("captions", [])
    varier = Varier(messages, stories, prose=captions)
    messages += map(as_statement, captions)
    drawn = [source for source, (count, _) in UNMARKED.items() for _ in texts.get(source, [])[:count]]

    def example_at(row: int) -> Example:
        if row < len(messages):
            return example(varier.varied(messages[row]))
        source = drawn[row - len(messages)]
        text = varier.rng.choice(texts[source])
        kinds = UNMARKED[source][1] + ("photo",) * bool(SEEKS.search(text))
        return example(varier.varied(plain_message(kinds[0], text)), kinds)

    def loss(rows: np.ndarray) -> torch.Tensor:
        varier.rng.seed(rows.tobytes())  # so that a resumed run draws the same
        return batch_loss(model, [example_at(row) for row in rows.tolist()])

    head = [value for key, value in model.w.items() if key.startswith("head")]
    rest = [value for key, value in model.w.items() if not key.startswith("head")]
    groups: Groups = [
        {"params": head, "lr": HEAD_RATE_GAIN * schedule.rate},
        {"params": [value for value in rest if value.ndim == 2], "weight_decay": WEIGHT_DECAY},
        {"params": [value for value in rest if value.ndim == 1], "weight_decay": 0},
    ]
    fit(model, len(messages) + len(drawn), loss, None, schedule, state, groups)


def main(
    data: Path,
    work: Path,
    tables: Annotated[list[Path] | None, typer.Argument(help="More real text, as JSON Lines.")] = None,
    output: Path = WEIGHTS,
    epochs: int = SCHEDULE.epochs,
    start: Annotated[Path | None, typer.Option(help="A reader to train further.")] = None,
    without: Annotated[list[str] | None, typer.Option(help="A source to leave out; may repeat.")] = None,
) -> None:
    texts = real.texts_by_source(DataFolder(data), tables or [])
    texts = {source: some for source, some in texts.items() if source not in (without or [])}
    marked = written_by_file() | real.marked_by_source(texts)
    marked = {name: [message for message in some if not validates(message)] for name, some in marked.items()}
    print({name: len(some) for name, some in marked.items() if some}, flush=True)
    schedule = replace(SCHEDULE, epochs=epochs)
    torch.manual_seed(schedule.seed)
    model = Reader(choose_device())
    if start:
        model.load(start)
        schedule = replace(schedule, rate=FURTHER_RATE, seed=schedule.seed + 1)
    train(marked, texts, schedule, work / "reader-state.safetensors", model)
    config = {"words": word_counts([message for some in marked.values() for message in some])}
    save_checkpoint(output / "reader.safetensors", "reader", model.arrays(), config)


if __name__ == "__main__":
    typer.run(main)
