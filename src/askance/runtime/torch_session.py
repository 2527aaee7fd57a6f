"""Runs a `Graph` with PyTorch, in half precision on a GPU."""

import threading
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch.nn import functional

from askance.errors import ModelError
from askance.runtime.graph import Graph


def usable_device(device: str) -> str:
    present = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available()}
    if device == "auto":
        return next((name for name, found in present.items() if found), "cpu")
    kind = device.partition(":")[0]
    if not present.get(kind):
        raise ModelError(f"The device {device} is not available. The choices are auto, cpu, cuda, cuda:N and mps.")
    return device


def _attention(*tensors: torch.Tensor, num_heads: int, unidirectional: int) -> torch.Tensor:
    query, key, value = (tensor.unflatten(-1, (num_heads, -1)).transpose(1, 2) for tensor in tensors)
    mixed = functional.scaled_dot_product_attention(query, key, value, is_causal=bool(unidirectional))
    return mixed.transpose(1, 2).flatten(2)


def _gather(x: torch.Tensor, indices: torch.Tensor, axis: int) -> torch.Tensor:
    return x[(slice(None),) * axis + (indices,)]


_OPS: dict[str, Callable[..., Any]] = {
    "Add": torch.add,
    "Concat": lambda *tensors, axis: torch.cat(tensors, axis),
    "Dense": lambda x, weight, bias: x @ weight + bias,
    "Div": torch.div,
    "Equal": torch.eq,
    "Gather": _gather,
    "Gelu": functional.gelu,
    "LayerNormalization": lambda x, scale, shift, epsilon: functional.layer_norm(x, scale.shape, scale, shift, epsilon),
    "Log": torch.log,
    "Lookup": lambda table, ids: table[ids],
    "LpNormalization": lambda x, axis: functional.normalize(x.float(), dim=axis).to(x.dtype),
    "MatMul": torch.matmul,
    "Mul": torch.mul,
    "MultiHeadAttention": _attention,
    "QuickGelu": lambda x, alpha: x * torch.sigmoid(alpha * x),
    "ReduceSum": lambda x, axes, keepdims=1: x.sum(axes, bool(keepdims)),
    "Reshape": lambda x, shape: x.reshape([x.shape[n] if size == 0 else size for n, size in enumerate(shape)]),
    "Softmax": lambda x, axis: x.softmax(axis),
    "Split": lambda x, axis, num_outputs: x.chunk(num_outputs, axis),
    "Sub": torch.sub,
    "TopK": lambda x, k, axis, largest: x.topk(k[0], axis, bool(largest)),
    "Transpose": lambda x, perm: x.permute(perm),
}
_OPS["SpikyDense"] = _OPS["Dense"]
_DEVICE_LOCK = threading.Lock()  # photos are decoded on many threads, and Metal takes work from only one
_OPS_WITH_SHAPES = ("ReduceSum", "Reshape", "TopK")  # PyTorch wants their second operand as a list


class TorchSession:
    def __init__(self, graph: Graph, device: str, dtype: torch.dtype = torch.float16) -> None:
        self._nodes = graph.nodes
        self._outputs = graph.outputs
        self._device = device
        self._dtype = dtype
        self._ops = _OPS | {"Cast": lambda x, to: x.to(dtype)}
        shapes = {node.inputs[1] for node in graph.nodes if node.op in _OPS_WITH_SHAPES}
        self._constants = {
            name: value.tolist() if name in shapes else self._tensor(value) for name, value in graph.constants.items()
        }
        self._last_reader = {name: node for node in graph.nodes for name in node.inputs}

    def _tensor(self, value: np.ndarray) -> torch.Tensor:
        return torch.tensor(value).to(self._device, self._dtype if value.dtype.kind == "f" else None)

    def _forward(self, inputs: dict[str, torch.Tensor]) -> list[torch.Tensor]:
        values = self._constants | inputs
        for node in self._nodes:
            operands = [values[name] for name in node.inputs]
            result = self._ops[node.op](*operands, **node.attributes)
            results = result if len(node.outputs) > 1 else [result]
            values.update(zip(node.outputs, results, strict=True))
            for name in node.inputs:
                if self._last_reader[name] is node and name not in self._outputs:
                    values.pop(name, None)
        return [values[name].float() for name in self._outputs]

    @torch.inference_mode()
    def __call__(self, inputs: dict[str, np.ndarray]) -> list[np.ndarray]:
        with _DEVICE_LOCK:
            outputs = self._forward({name: self._tensor(value) for name, value in inputs.items()})
            return [output.cpu().numpy() for output in outputs]
