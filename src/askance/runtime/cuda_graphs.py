"""Records a network's kernels once for each shape of input. On a GPU, launching them takes longer than running them."""

from collections.abc import Callable
from typing import NamedTuple

import torch

Tensors = dict[str, torch.Tensor]
Forward = Callable[[Tensors], list[torch.Tensor]]
MAX_SHAPES = 128  # any others are run kernel by kernel


class _Recording(NamedTuple):
    graph: torch.cuda.CUDAGraph
    inputs: Tensors
    outputs: list[torch.Tensor]


class Replayed:
    """The recordings share their memory, so each call's outputs last only until the next call."""

    def __init__(self, forward: Forward, device: str) -> None:
        self._forward = forward
        self._device = device
        self._pool = torch.cuda.graph_pool_handle()
        self._stream = torch.cuda.Stream(device)
        self._recordings: dict[tuple, _Recording | None] = {}  # None for a shape that has come only once

    def _record(self, inputs: Tensors) -> _Recording:
        graph = torch.cuda.CUDAGraph()
        self._forward(inputs)  # a thread makes its cuBLAS handle on first use, which cannot be recorded
        with torch.cuda.graph(graph, self._pool, self._stream, capture_error_mode="thread_local"):
            outputs = self._forward(inputs)
        return _Recording(graph, inputs, outputs)

    def __call__(self, inputs: Tensors) -> list[torch.Tensor]:
        shapes = tuple((name, value.shape) for name, value in inputs.items())
        if shapes not in self._recordings:
            if len(self._recordings) < MAX_SHAPES:
                self._recordings[shapes] = None
            return self._forward(inputs)
        with torch.cuda.device(self._device):
            recording = self._recordings[shapes] = self._recordings[shapes] or self._record(inputs)
            for name, value in inputs.items():
                recording.inputs[name].copy_(value)
            recording.graph.replay()
        return recording.outputs
