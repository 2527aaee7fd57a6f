"""The RelNets' LSTM. PyTorch's own has other gates, and cannot share work between rows."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import nn
from torch.nn import functional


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
        self.inputs, self.recurrent = nn.Linear(inputs, 4 * width), nn.Linear(width, 4 * width, bias=False)
        nn.init.xavier_uniform_(self.inputs.weight)
        nn.init.orthogonal_(self.recurrent.weight)
        nn.init.zeros_(self.inputs.bias)
        nn.init.ones_(self.inputs.bias[width : 2 * width])

    def run(self, projected: Sequence[torch.Tensor], parents: Sequence[torch.Tensor] = ()) -> list[torch.Tensor]:
        """Each step's states, from its inputs (rows, 4 × width) after `self.inputs`.

        `parents` says which row of the step before each row continues; by default, the same one.
        """
        width, states, cell = self.recurrent.in_features, list[torch.Tensor](), torch.zeros(())
        weight, carried_from, rows = self.recurrent.weight, list[torch.Tensor](), list(map(len, projected[:-1]))
        zeros = _WeightGradient.apply(weight, carried_from, sum(rows)).split(rows)
        for n, step in enumerate(projected):
            if n:
                carried_from.append(states[-1].detach())
                carried = torch.addmm(zeros[n - 1], states[-1], weight.detach().T)
                if parents:
                    carried, cell = carried.index_select(0, parents[n]), cell.index_select(0, parents[n])
                step = step + carried
            gates, new = step.split([3 * width, width], 1)
            enter, forget, leave = functional.hardsigmoid(1.2 * gates).chunk(3, 1)  # 0.2 x + 0.5, clipped
            cell = forget * cell + enter * new.tanh()
            states.append(leave * cell.tanh())
        return states
