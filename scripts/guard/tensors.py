"""Small helpers that the training steps share."""

import zlib
from collections.abc import Callable, Mapping
from pathlib import Path

import numpy as np
import torch
from torch import nn

from askance.inputs.files import replacing
from askance.models.minilm import minilm

SIGLIP_WIDTH = 768
MINILM_WIDTH = 384

Tensors = dict[str, torch.Tensor]


def rows(table: Tensors, indices: torch.Tensor) -> Tensors:
    return {name: value[indices] for name, value in table.items()}


def new_parameters(shapes: Mapping[str, tuple[int, ...]], scale: float) -> Tensors:
    """A matrix is random, with a deviation of `scale` over the root of its inputs. A vector is zero."""
    return {
        name: nn.Parameter(torch.randn(shape) * scale * shape[0] ** -0.5 if len(shape) == 2 else torch.zeros(shape))
        for name, shape in shapes.items()
    }


def detached(tensors: Tensors) -> Tensors:
    return {name: value.detach() for name, value in tensors.items()}


def cached(work: Path, name: str, key: bytes, compute: Callable[[], np.ndarray]) -> torch.Tensor:
    """Kept in `work` for the next run with the same `key`."""
    path = work / f"{name}-{zlib.crc32(key)}.npy"
    if not path.exists():
        with replacing(path) as scratch:
            np.save(scratch, compute())
    return torch.tensor(np.load(path))


def sentence_vectors(texts: list[str], work: Path) -> torch.Tensor:
    return cached(work, "meanings", repr(texts).encode(), lambda: minilm().vectors(texts))
