"""NeuralCX (Grand et al. 2018), with its first layer split by input so that nothing is computed twice."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from askance.counterexamples.examples import Examples
from askance.counterexamples.mutan import text_features
from askance.counterexamples.trained import Forward, TrainedScorer
from askance.counterexamples.vqa_sides import AnswererSide, MutanSide, blockwise
from askance.errors import AskanceError
from askance.learning.layers import Standardise, perceptron
from askance.learning.loop import tensor_for
from askance.library.cases import NEIGHBOURS, Cases
from askance.models.minilm import WIDTH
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
_PER_EXAMPLE = ("V", "Q", "Z", "A")  # the same for all of an example's neighbours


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
    vectors = torch.tensor(text_features(answers))
    if width == WIDTH:
        return vectors
    noise = np.random.RandomState(0).standard_normal((max(width, WIDTH), min(width, WIDTH)))
    orthonormal, _ = np.linalg.qr(noise)
    rotation = torch.tensor(orthonormal, dtype=torch.float32)
    return vectors @ (rotation.T if width > WIDTH else rotation)


def _distance_prior() -> torch.Tensor:
    """-log(1 + rank), which orders the neighbours as the distance baseline does."""
    ranks = torch.arange(1.0, NEIGHBOURS + 1)
    return -(1 + ranks).log()


class NeuralCx(TrainedScorer):
    def __init__(self, config: NeuralCxConfig, vqa: MutanSide | AnswererSide) -> None:
        super().__init__()
        if unknown := set(config.ablated) - GROUPS.keys():
            raise AskanceError(f"There is no feature group {unknown.pop()}. The groups are {', '.join(GROUPS)}.")
        self.config = config
        self.vqa = vqa
        self.encoder = config.encoder
        self.noisy = {name for group in config.ablated for name in GROUPS[group]}
        self.widths = {
            "V": config.photo_width,
            "V'": config.photo_width,
            "V_M": config.photo_width,
            "V_D": 1,
            "Rank": NEIGHBOURS,
            "Q": vqa.question_width,
            "Z": vqa.fused_width,
            "Z'": vqa.fused_width,
            "A": config.answer_width,
            "A'": config.answer_width,
        }
        whole = nn.Linear(sum(self.widths.values()), config.hidden)  # initialised as one layer, then cut up
        blocks = whole.weight.detach().split(list(self.widths.values()), dim=1)
        self.first = nn.ParameterDict(
            {name: block.T.contiguous() for name, block in zip(self.widths, blocks, strict=True)}
        )
        self.bias = whole.bias
        self.table = nn.Parameter(answer_vectors(vqa.answers, config.answer_width))  # E
        hidden_widths = [config.hidden] * config.layers
        later_layers = perceptron(*hidden_widths, 1, dropout=config.dropout)
        self.rest = nn.Sequential(nn.ReLU(), nn.Dropout(config.dropout), later_layers)
        self.prior = nn.Parameter(_distance_prior()) if config.rank_prior else None
        self.standardise = Standardise(config.photo_width)
        self.to(choose_device())

    def _noise(self, name: str, count: int) -> torch.Tensor:
        shape = (count, 1 if name in _PER_EXAMPLE else NEIGHBOURS, self.widths[name])
        return torch.rand(shape, device=self.bias.device) @ self.first[name]

    def _answer_ids(self, cases: Cases) -> tuple[torch.Tensor, torch.Tensor | None]:
        """Each case's row of the answer table, and the rows to append for unknown answers, which are not trained."""
        unknown = sorted(set(cases.answers.tolist()) - set(self.vqa.answers))
        id_of = {answer: n for n, answer in enumerate(self.vqa.answers + unknown)}
        ids = tensor_for(self, [id_of[answer] for answer in cases.answers])
        if not unknown:
            return ids, None
        return ids, answer_vectors(unknown, self.config.answer_width).to(ids.device)

    def _scores(self, terms: dict[str, Callable[[], torch.Tensor]], count: int) -> torch.Tensor:
        """`terms` give each input times its block of the first layer. An ablated one is never computed."""
        hidden: torch.Tensor = self.bias
        for name, term in terms.items():
            hidden = hidden + (self._noise(name, count) if name in self.noisy else term())
        scores = self.rest(hidden)[..., 0]
        if self.prior is None or "Rank" in self.noisy:
            return scores
        return scores + self.prior

    def bind(self, cases: Cases) -> Forward:
        w = self.first
        vqa = self.vqa.bind(cases)
        features = cases.gallery.features(self.encoder)
        answer_ids, unknown_vectors = self._answer_ids(cases)
        photos, photo_ids = np.unique(cases.rows, return_inverse=True)

        def photo_features(rows: np.ndarray) -> torch.Tensor:
            return self.standardise(tensor_for(self, features[rows]))

        # With the weights fixed, what depends on one photo, or on no example, is worked out once.
        photo_terms = None
        answer_terms = None
        if not self.training and not torch.is_grad_enabled():
            photo_terms = blockwise(lambda block: photo_features(photos[block]) @ w["V'"], len(photos))
            answer_terms = self.table @ w["A'"]

        def forward(batch: np.ndarray) -> torch.Tensor:
            question, fused, probabilities = vqa(batch)
            own = photo_features(cases.rows[batch, :1])
            neighbours = photo_features(cases.rows[batch, 1:])
            table = self.table if unknown_vectors is None else torch.cat([self.table, unknown_vectors])
            terms = {
                "V": lambda: own @ w["V"],
                "Q": lambda: question[:, None] @ w["Q"],
                "Z": lambda: fused[:, :1].contiguous() @ w["Z"],
                "A": lambda: functional.embedding(answer_ids[batch, None], table) @ w["A"],
                "Rank": lambda: w["Rank"],
                "V'": lambda: neighbours @ w["V'"] if photo_terms is None else photo_terms[photo_ids[batch, 1:]],
                "V_M": lambda: (own * neighbours) @ w["V_M"],
                "V_D": lambda: (neighbours - own).norm(dim=2, keepdim=True) * w["V_D"],
                "Z'": lambda: fused[:, 1:].contiguous() @ w["Z'"],
                "A'": lambda: probabilities @ (self.table @ w["A'"] if answer_terms is None else answer_terms),
            }
            return self._scores(terms, len(batch))

        return forward

    def bind_loss(self, examples: Examples) -> Forward:
        forward = self.bind(examples.cases)
        targets = tensor_for(self, examples.targets)
        return lambda batch: functional.cross_entropy(forward(batch), targets[batch])
