"""NeuralCX (Grand et al. 2018), with its first layer split by input so that nothing is computed twice."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from askance.counterexamples.examples import Examples
from askance.counterexamples.trained import Forward, TrainedScorer
from askance.counterexamples.vqa_sides import AnswererSide, MutanSide, blockwise
from askance.errors import AskanceError
from askance.learning.layers import Standardise, perceptron
from askance.learning.loop import tensor_for
from askance.library.cases import NEIGHBOURS, Cases
from askance.models.minilm import minilm
from askance.runtime.devices import choose_device

# An ablation replaces a group's inputs with fresh noise.
GROUPS = {
    "V": ("V", "V'"),
    "V_M": ("V_M",),
    "V_D": ("V_D",),
    "Rank": ("Rank",),
    "Q": ("Q",),
    "Z": ("Z", "Z'"),
    "A": ("A", "A'"),
}
_PER_EXAMPLE = ("V", "Q", "Z", "A")


@dataclass(frozen=True)
class NeuralCxConfig:
    encoder: str
    photo_width: int
    answer_width: int = 2400
    hidden: int = 512
    layers: int = 2
    dropout: float = 0.25
    ablated: tuple[str, ...] = ()
    rank_prior: bool = False  # adds a term of the rank alone, starting as the distance baseline; for little data


def answer_vectors(answers: list[str], width: int) -> torch.Tensor:
    """MiniLM's vectors, turned into `width` dimensions by a fixed rotation that keeps their cosines."""
    vectors = torch.tensor(minilm().vectors(answers)) * 384**0.5
    if width == 384:
        return vectors
    noise = np.random.RandomState(0).standard_normal((max(width, 384), min(width, 384)))
    rotation = torch.tensor(np.linalg.qr(noise)[0], dtype=torch.float32)
    return vectors @ (rotation.T if width > 384 else rotation)


class NeuralCx(TrainedScorer):
    def __init__(self, config: NeuralCxConfig, vqa: MutanSide | AnswererSide) -> None:
        super().__init__()
        if unknown := set(config.ablated) - GROUPS.keys():
            raise AskanceError(f"There is no feature group {unknown.pop()}. The groups are {', '.join(GROUPS)}.")
        self.config, self.vqa, self.encoder = config, vqa, config.encoder
        self.noisy = {name for group in config.ablated for name in GROUPS[group]}
        photo, answer = config.photo_width, config.answer_width
        self.widths = {"V": photo, "V'": photo, "V_M": photo, "V_D": 1, "Rank": NEIGHBOURS, "Q": vqa.question_width}
        self.widths |= {"Z": vqa.fused_width, "Z'": vqa.fused_width, "A": answer, "A'": answer}
        whole = nn.Linear(sum(self.widths.values()), config.hidden)  # initialised as one layer, then cut up
        blocks = zip(self.widths, whole.weight.detach().split(list(self.widths.values()), 1), strict=True)
        self.first = nn.ParameterDict({name: block.T.contiguous() for name, block in blocks})
        self.bias, self.table = whole.bias, nn.Parameter(answer_vectors(vqa.answers, answer))  # E
        later = perceptron(*[config.hidden] * config.layers, 1, dropout=config.dropout)
        self.rest = nn.Sequential(nn.ReLU(), nn.Dropout(config.dropout), later)
        self.prior = nn.Parameter(-torch.arange(2.0, NEIGHBOURS + 2).log()) if config.rank_prior else None
        self.standardise = Standardise(photo)
        self.to(choose_device())

    def _noise(self, name: str, count: int) -> torch.Tensor:
        shape = (count, 1 if name in _PER_EXAMPLE else NEIGHBOURS, self.widths[name])
        return torch.rand(shape, device=self.bias.device) @ self.first[name]

    def bind(self, cases: Cases) -> Forward:
        w, vqa, features = self.first, self.vqa.bind(cases), cases.gallery.features(self.encoder)
        # An answer outside the table is encoded like any other, and its vector is not trained.
        strangers = sorted(set(cases.answers.tolist()) - set(self.vqa.answers))
        index = {answer: n for n, answer in enumerate(self.vqa.answers + strangers)}
        answers = tensor_for(self, [index[answer] for answer in cases.answers])
        extra = answer_vectors(strangers, self.config.answer_width).to(answers.device) if strangers else None
        photos, rows = np.unique(cases.rows, return_inverse=True)

        def photo_features(chosen: np.ndarray) -> torch.Tensor:
            return self.standardise(tensor_for(self, features[chosen]))

        # With the weights fixed, what depends on one photo, or on no example, is worked out once.
        fixed = not self.training and not torch.is_grad_enabled()
        projected = blockwise(lambda some: photo_features(photos[some]) @ w["V'"], len(photos)) if fixed else None
        answer_block = self.table @ w["A'"] if fixed else None

        def forward(batch: np.ndarray) -> torch.Tensor:
            question, fused, chances = vqa(batch)
            v, others = photo_features(cases.rows[batch, :1]), photo_features(cases.rows[batch, 1:])
            table = self.table if extra is None else torch.cat([self.table, extra])
            terms = {
                "V": lambda: v @ w["V"],
                "Q": lambda: question[:, None] @ w["Q"],
                "Z": lambda: fused[:, :1].contiguous() @ w["Z"],
                "A": lambda: functional.embedding(answers[batch, None], table) @ w["A"],
                "Rank": lambda: w["Rank"],
                "V'": lambda: others @ w["V'"] if projected is None else projected[rows[batch, 1:]],
                "V_M": lambda: (v * others) @ w["V_M"],
                "V_D": lambda: (others - v).norm(dim=2, keepdim=True) * w["V_D"],
                "Z'": lambda: fused[:, 1:].contiguous() @ w["Z'"],
                "A'": lambda: chances @ (self.table @ w["A'"] if answer_block is None else answer_block),
            }
            parts = (self._noise(name, len(batch)) if name in self.noisy else term() for name, term in terms.items())
            scores = self.rest(sum(parts, self.bias))[..., 0]
            return scores if self.prior is None or "Rank" in self.noisy else scores + self.prior

        return forward

    def bind_loss(self, examples: Examples) -> Forward:
        forward, targets = self.bind(examples.cases), tensor_for(self, examples.targets)
        return lambda batch: functional.cross_entropy(forward(batch), targets[batch])
