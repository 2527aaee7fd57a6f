"""The reader in PyTorch, for training. `askance.models.reader` runs the same network in int8."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from askance.learning.checkpoints import load_checkpoint
from askance.models.blocks import BERT_EPSILON, HEADS
from askance.models.reader import E5, LAYERS, OUTPUTS, WIDTH, Inputs

RANK = 24
DROPOUT = 0.1
SEGMENTS = "embeddings.token_type_embeddings.weight"
_ATTENTION = ("attention.self.query", "attention.self.key", "attention.self.value")
_LINEAR = (*_ATTENTION, "attention.output.dense", "intermediate.dense", "output.dense")
_NORMS = ("attention.output.LayerNorm", "output.LayerNorm")


def _in_each_layer(parts: Sequence[str]) -> list[str]:
    return [f"encoder.layer.{index}.{part}" for index in range(LAYERS) for part in parts]


class Padding:
    """Lays messages that stand end to end in rows of one length, for attention alone."""

    def __init__(self, lengths: torch.Tensor, device: str) -> None:
        steps = torch.arange(int(lengths.max()))
        is_token = steps < lengths[:, None]
        starts = lengths.cumsum(0) - lengths
        self.is_token = is_token.to(device)
        self.tokens = ((starts[:, None] + steps) * is_token).to(device)
        self.places = is_token.flatten().nonzero()[:, 0].to(device)  # of the tokens, among the rows' cells
        self.positions = self.places % len(steps)


class Reader(nn.Module):
    """Trains a low-rank change to each matrix (Hu et al. 2022, LoRA), the biases and norms, and the head."""

    def __init__(self, device: str = "cpu") -> None:
        super().__init__()
        self.device = device
        base = E5.tensors()
        linear = _in_each_layer(_LINEAR)
        frozen = [*linear, "embeddings.word_embeddings", "embeddings.position_embeddings"]
        self.frozen = {key: torch.tensor(base(f"{key}.weight"), device=device) for key in frozen}

        norms = ["embeddings.LayerNorm", *_in_each_layer(_NORMS)]
        whole = [SEGMENTS, *(f"{key}.bias" for key in linear + norms), *(f"{key}.weight" for key in norms)]
        start = {key: torch.tensor(base(key)) for key in whole}
        for key in linear:
            outputs, inputs = self.frozen[key].shape
            start[f"{key}.weight.down"] = torch.randn(RANK, inputs) * inputs**-0.5
            start[f"{key}.weight.up"] = torch.zeros(outputs, RANK)
        start["head.weight"] = torch.zeros(OUTPUTS, WIDTH)
        start["head.bias"] = torch.zeros(OUTPUTS)
        self.w = {key: nn.Parameter(value.to(device)) for key, value in start.items()}
        self.trained = nn.ParameterList(self.w.values())

    def _linear(self, x: torch.Tensor, key: str) -> torch.Tensor:
        base = functional.linear(x, self.frozen[key], self.w[f"{key}.bias"])
        return torch.addmm(base, x @ self.w[f"{key}.weight.down"].T, self.w[f"{key}.weight.up"].T)

    def _norm(self, x: torch.Tensor, key: str) -> torch.Tensor:
        return functional.layer_norm(x, [WIDTH], self.w[f"{key}.weight"], self.w[f"{key}.bias"], BERT_EPSILON)

    def _attend(self, x: torch.Tensor, layer: str, padding: Padding) -> torch.Tensor:
        parts = (self._linear(x, f"{layer}.{part}").view(len(x), HEADS, -1) for part in _ATTENTION)
        query, key, value = (part[padding.tokens].transpose(1, 2) for part in parts)
        attended = functional.scaled_dot_product_attention(query, key, value, padding.is_token[:, None, None])
        return attended.transpose(1, 2).reshape(-1, WIDTH)[padding.places]

    def _added(self, x: torch.Tensor, hidden: torch.Tensor, key: str) -> torch.Tensor:
        change = functional.dropout(self._linear(hidden, f"{key}.dense"), DROPOUT, self.training)
        return self._norm(x + change, f"{key}.LayerNorm")

    def forward(self, batch: Sequence[Inputs]) -> torch.Tensor:
        """(tokens, OUTPUTS) for the messages end to end, since padding them would double the work."""
        padding = Padding(torch.tensor([len(inputs.ids) for inputs in batch]), self.device)
        ids = torch.tensor([id_ for inputs in batch for id_ in inputs.ids], device=self.device)
        segments = torch.tensor([segment for inputs in batch for segment in inputs.segments], device=self.device)
        x = self.frozen["embeddings.word_embeddings"][ids]
        x = x + self.frozen["embeddings.position_embeddings"][padding.positions]
        x = self._norm(x + self.w[SEGMENTS][segments], "embeddings.LayerNorm")
        for index in range(LAYERS):
            layer = f"encoder.layer.{index}"
            x = self._added(x, self._attend(x, layer, padding), f"{layer}.attention.output")
            x = self._added(x, functional.gelu(self._linear(x, f"{layer}.intermediate.dense")), f"{layer}.output")
        return functional.linear(x, self.w["head.weight"], self.w["head.bias"])

    def load(self, path: Path) -> None:
        for key, value in load_checkpoint(path, "reader")[0].items():
            self.w[key].data.copy_(torch.tensor(value))

    def arrays(self) -> dict[str, np.ndarray]:
        return {key: value.detach().half().cpu().numpy() for key, value in self.w.items()}
