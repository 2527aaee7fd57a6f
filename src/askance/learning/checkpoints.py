"""One file format for every trained model: safetensors, with its kind, format version and config inside."""

import json
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

from askance.errors import ModelError
from askance.inputs.files import replacing

FORMAT_VERSION = 1
FILE_MODE = 0o644
HEADER_LENGTH_BYTES = 8


def save_checkpoint(path: Path, kind: str, tensors: Mapping[str, np.ndarray], config: Mapping[str, Any]) -> None:
    header = json.dumps({"format": FORMAT_VERSION, "kind": kind, "config": config}, separators=(",", ":"))
    with replacing(path) as scratch:
        arrays = {name: np.require(value, requirements="C") for name, value in tensors.items()}
        save_file(arrays, scratch, {"askance": header})
        scratch.chmod(FILE_MODE)


def is_checkpoint(path: Path) -> bool:
    """A safetensors file opens with its header's length in eight bytes, the last of them zero."""
    if not path.is_file():
        raise ModelError(f"{path} is not a file.")
    with path.open("rb") as file:
        return file.read(HEADER_LENGTH_BYTES + 1).endswith(b"\0{")


def checkpoint_version(path: Path) -> str:
    """For cache keys: it changes with the weights."""
    return f"{zlib.crc32(path.read_bytes()):08x}"


def read_header(path: Path) -> dict[str, Any]:
    if not path.is_file():
        raise ModelError(f"{path} is not a checkpoint file.")
    try:
        with safe_open(path, "np") as stored:
            header = json.loads((stored.metadata() or {})["askance"])
    except (SafetensorError, KeyError, ValueError) as error:
        raise ModelError(f"{path} is not an askance checkpoint, or is damaged.") from error
    if header["format"] > FORMAT_VERSION:
        raise ModelError(f"{path} has format {header['format']}, which needs a newer askance.")
    return header


def load_checkpoint(path: Path, kind: str) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
    """Tensors stored in half precision come back in single."""
    header = read_header(path)
    if header["kind"] != kind:
        raise ModelError(f"{path} holds a {header['kind']} model, and a {kind} model is needed here.")
    with safe_open(path, "np") as stored:
        tensors = {name: stored.get_tensor(name) for name in stored.keys()}  # noqa: SIM118
    for name, tensor in tensors.items():
        if tensor.dtype == np.float16:
            tensors[name] = tensor.astype(np.float32)
    return tensors, header["config"]
