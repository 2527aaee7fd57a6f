"""Describes a transformer as an ONNX graph, straight from a checkpoint's tensors.

Each network is written once against `Graph`. ONNX Runtime runs it in int8 on a CPU, and PyTorch runs it
in half precision on a GPU, so the default install needs no PyTorch.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

Operand = str | np.ndarray | float
ONNX_FLOAT = 1  # `onnx.TensorProto.FLOAT`, without importing onnx


@dataclass(frozen=True)
class Node:
    op: str
    inputs: list[str]
    outputs: list[str]
    attributes: dict[str, Any]


@dataclass
class Graph:
    """Values are names. `tensor` reads a checkpoint's tensor by its key."""

    tensor: Callable[[str], np.ndarray]
    inputs: dict[str, tuple[type, list[int | None]]] = field(default_factory=dict)
    outputs: list[str] = field(default_factory=list)
    nodes: list[Node] = field(default_factory=list)
    constants: dict[str, np.ndarray] = field(default_factory=dict)

    def input(self, name: str, dtype: type, *shape: int | None) -> str:
        self.inputs[name] = (dtype, list(shape))
        return name

    def constant(self, value: np.ndarray | float) -> str:
        name = f"c{len(self.constants)}"
        self.constants[name] = np.array(value, np.float32) if isinstance(value, float) else value
        return name

    def op_with_outputs(self, op: str, count: int, *inputs: Operand, **attributes: Any) -> list[str]:
        names = [value if isinstance(value, str) else self.constant(value) for value in inputs]
        outputs = [f"v{len(self.nodes)}_{n}" for n in range(count)]
        self.nodes.append(Node(op, names, outputs, attributes))
        return outputs

    def op(self, op: str, *inputs: Operand, **attributes: Any) -> str:
        return self.op_with_outputs(op, 1, *inputs, **attributes)[0]

    def to_float(self, x: str) -> str:
        return self.op("Cast", x, to=ONNX_FLOAT)

    def reshape(self, x: str, *shape: int) -> str:
        """A 0 keeps that axis as it is."""
        return self.op("Reshape", x, np.array(shape))

    def transpose(self, x: str, *order: int) -> str:
        return self.op("Transpose", x, perm=list(order))

    def take(self, x: Operand, indices: Sequence[int], axis: int) -> str:
        return self.op("Gather", x, np.array(indices), axis=axis)

    def dense(self, x: str, weight: np.ndarray, bias: np.ndarray) -> str:
        """A linear layer that the runtime may quantise. `weight` is (out, in), as PyTorch stores it."""
        return self.op("Dense", x, weight.T, bias)

    def linear(self, x: str, key: str) -> str:
        return self.dense(x, self.tensor(f"{key}.weight"), self.tensor(f"{key}.bias"))

    def norm(self, x: str, key: str, epsilon: float) -> str:
        scale = self.tensor(f"{key}.weight")
        shift = self.tensor(f"{key}.bias")
        return self.op("LayerNormalization", x, scale, shift, epsilon=epsilon)

    def attention(self, query: str, key: str, value: str, heads: int, causal: bool = False) -> str:
        return self.op("MultiHeadAttention", query, key, value, num_heads=heads, unidirectional=int(causal))
