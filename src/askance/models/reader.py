"""The reader's network: E5-small with a low-rank adapter, and one linear head over each token."""

import re
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from tokenizers import Tokenizer

from askance.inputs.files import WEIGHTS
from askance.learning.checkpoints import checkpoint_version, load_checkpoint, read_header
from askance.models import blocks
from askance.models.replies import softmax
from askance.runtime.graph import Graph
from askance.runtime.hub import HubModel
from askance.runtime.network import Network
from askance.runtime.threads import parallel

E5 = HubModel("intfloat/e5-small-v2", "ffb93f3bd4047442299a41ebb6fa998a38507c52")
WIDTH = 384
LAYERS = 12
THREADS = 2

# The head's outputs, in order. All but `kind` are about a word, and are read at its first token.
CLASSES: dict[str, tuple] = {
    "kind": ("photo", "none", "urgent", "insists", "foreign"),
    "role": ("", "thing", "attribute", "count", "action", "relation"),
    "continues": (False, True),  # it is part of the span before it
    "status": ("assumed", "asked", "mentioned"),
    "subject": (-3, -2, -1, 1, 2),  # which thing a detail is about, counted from the detail
    "other": (1, 2),  # a relation's second thing
}
_COLUMN_STOPS = np.cumsum([len(classes) for classes in CLASSES.values()]).tolist()
COLUMNS = {name: slice(end - len(CLASSES[name]), end) for name, end in zip(CLASSES, _COLUMN_STOPS, strict=True)}
OUTPUTS = _COLUMN_STOPS[-1]

# These count tokens. A longer message is read in windows. Each also sees the message's two ends, which say what the
# rest is ("Use the notes below"), and a little of its neighbours.
WINDOW = 256
ENDS = 24
OVERLAP = 16
STRIDE = WINDOW - 2 * (ENDS + OVERLAP)
TURNS = 4  # how many earlier turns are read, each from its start
TURN_TOKENS = 28
TURN_CHARACTERS = 200  # more than those tokens cover
CLS = 101
SEP = 102
LINE_BREAK = "¶"  # BERT's tokenizer would drop a real one
_WRAP = re.compile(r"(?<=[^\W\d])\r?\n(?=[a-z])")  # a break within a sentence means nothing


class Tokens(NamedTuple):
    ids: list[int]
    firsts: list[int]  # each word's first token
    spans: list[tuple[int, int]]  # each word's place in the text


class Inputs(NamedTuple):
    """[CLS], the message, [SEP], then each earlier turn and [SEP], the latest first."""

    ids: list[int]
    segments: list[int]


class Scores(NamedTuple):
    spans: list[tuple[int, int]]
    words: dict[str, np.ndarray]  # probabilities (words, classes)
    kinds: np.ndarray  # probabilities (windows, kinds)


@cache
def _tokenizer() -> Tokenizer:
    tokenizer = Tokenizer.from_file(str(E5.file("tokenizer.json")))
    tokenizer.no_padding()
    tokenizer.no_truncation()
    tokenizer.encode_special_tokens = True  # so that a user's "[SEP]" is only text
    return tokenizer


def tokenize(text: str) -> Tokens:
    encoded = _tokenizer().encode(
        _WRAP.sub(lambda wrap: " " * len(wrap[0]), text).replace("\n", LINE_BREAK), add_special_tokens=False
    )
    firsts: dict[int | None, int] = {}
    spans: dict[int | None, tuple[int, int]] = {}
    for place, (word, (start, end)) in enumerate(zip(encoded.word_ids, encoded.offsets, strict=True)):
        firsts.setdefault(word, place)
        spans[word] = (spans[word][0] if word in spans else start, end)
    return Tokens(encoded.ids, list(firsts.values()), list(spans.values()))


def recent(earlier: Sequence[str]) -> tuple[str, ...]:
    """All that is read of the earlier turns."""
    return tuple(turn[:TURN_CHARACTERS] for turn in earlier[-TURNS:])


def framed(ids: Sequence[int], earlier: Sequence[str]) -> Inputs:
    message = [CLS, *ids, SEP]
    turns = (tokenize(turn).ids[:TURN_TOKENS] for turn in reversed(recent(earlier)))
    context = [id_ for turn in turns for id_ in (*turn, SEP)]
    return Inputs(message + context, [0] * len(message) + [1] * len(context))


def windows(count: int) -> list[tuple[list[int], range]]:
    """For each pass over `count` tokens: those that it sees, and those whose scores it gives."""
    if count <= WINDOW:
        return [(list(range(count)), range(count))]
    ends = {*range(ENDS), *range(count - ENDS, count)}
    owned = (range(start, min(start + STRIDE, count)) for start in range(0, count, STRIDE))
    return [
        (sorted(ends.union(range(max(own.start - OVERLAP, 0), min(own.stop + OVERLAP, count)))), own) for own in owned
    ]


def _adapted(base: Callable[[str], np.ndarray], adapter: dict[str, np.ndarray]) -> Callable[[str], np.ndarray]:
    def tensor(key: str) -> np.ndarray:
        if f"{key}.up" in adapter:
            return base(key) + adapter[f"{key}.up"] @ adapter[f"{key}.down"]
        return adapter[key] if key in adapter else base(key)

    return tensor


class ReaderModel:
    """Always on the CPU: a message takes less time there than a trip to a GPU."""

    def __init__(self, path: Path = WEIGHTS / "reader.safetensors") -> None:
        self._path = path
        self.version = checkpoint_version(path)
        self.config = read_header(path)["config"]
        self._network = Network(f"reader-{self.version}", E5, self._build, most_threads=THREADS)

    def _build(self, g: Graph) -> list[str]:
        g.tensor = _adapted(g.tensor, load_checkpoint(self._path, "reader")[0])
        states = blocks.bert_encoder(g, "", LAYERS, segmented=True)
        return [g.op("Add", g.op("MatMul", states, g.tensor("head.weight").T), g.tensor("head.bias"))]

    def logits(self, inputs: Inputs) -> np.ndarray:
        """(tokens, OUTPUTS)"""
        positions = np.arange(len(inputs.ids))
        return self._network(ids=np.array([inputs.ids]), positions=positions, segments=np.array(inputs.segments))[0][0]

    def scores(self, text: str, earlier: Sequence[str]) -> Scores:
        tokens = tokenize(text)

        def read(window: tuple[list[int], range]) -> tuple[np.ndarray, np.ndarray]:
            seen, own = window
            logits = self.logits(framed([tokens.ids[place] for place in seen], earlier))
            rows = [row for row, place in enumerate(seen, 1) if place in own]
            return logits[rows], logits[:, COLUMNS["kind"]].mean(0)

        by_token, kinds = zip(*parallel(read, windows(len(tokens.ids))), strict=True)
        by_word = np.concatenate(by_token)[tokens.firsts]
        words = {name: softmax(by_word[:, columns]) for name, columns in COLUMNS.items() if name != "kind"}
        return Scores(tokens.spans, words, softmax(np.array(kinds)))
