"""The RelNets' LSTM. PyTorch's own has other gates, and cannot share work between rows."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import nn
from torch.nn import functional

GATE_SCALE = 1.2  # turns PyTorch's hard sigmoid, x / 6 + 0.5, into Keras's, 0.2 x + 0.5


class _WeightGradient(torch.autograd.Function):
    """Zeros to add to every step's recurrent product, through which its weight's gradient is gathered.

    One product over all the steps takes a third of the time of autograd's one for each.
    """

    @staticmethod
    def forward(context: Any, weight: torch.Tensor, inputs: list[torch.Tensor], rows: int) -> torch.Tensor:
        context.inputs = inputs  # filled as the steps run
        return weight.new_zeros(()).expand(rows, len(weight))

    @staticmethod
    def backward(context: Any, gradient: torch.Tensor) -> tuple[torch.Tensor, None, None]:
        return gradient.T @ torch.cat(context.inputs), None, None


class Lstm(nn.Module):
    """As Keras had it: one bias for each gate, the forget gate's starting at 1, and hard-sigmoid gates."""

    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        self.inputs = nn.Linear(inputs, 4 * width)  # the input, forget and output gates, then the candidate
        self.recurrent = nn.Linear(width, 4 * width, bias=False)
        nn.init.xavier_uniform_(self.inputs.weight)
        nn.init.orthogonal_(self.recurrent.weight)
        nn.init.zeros_(self.inputs.bias)
        nn.init.ones_(self.inputs.bias[width : 2 * width])

    def run(self, projected: Sequence[torch.Tensor], parents: Sequence[torch.Tensor] = ()) -> list[torch.Tensor]:
        """Each step's states, from its inputs (rows, 4 × width) after `self.inputs`.

        `parents` says which row of the step before each row continues; by default, the same one.
        """
        width = self.recurrent.in_features
        weight = self.recurrent.weight
        recurrent_inputs: list[torch.Tensor] = []
        rows = [len(step) for step in projected[:-1]]
        zeros = _WeightGradient.apply(weight, recurrent_inputs, sum(rows)).split(rows)
        states: list[torch.Tensor] = []
        cell = torch.zeros(())
        for n, step in enumerate(projected):
            if n:  # the first state is zero, and so is its product
                recurrent_inputs.append(states[-1].detach())
                recurrent = torch.addmm(zeros[n - 1], states[-1], weight.detach().T)
                if parents:
                    recurrent = recurrent.index_select(0, parents[n])
                    cell = cell.index_select(0, parents[n])
                step = step + recurrent
            gates, candidate = step.split([3 * width, width], 1)
            input_gate, forget_gate, output_gate = functional.hardsigmoid(GATE_SCALE * gates).chunk(3, 1)
            cell = forget_gate * cell + input_gate * candidate.tanh()
            states.append(output_gate * cell.tanh())
        return states
