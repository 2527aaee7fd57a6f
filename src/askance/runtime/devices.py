"""Chooses between the CPU and a GPU."""

import importlib.metadata
import os
import sys
from pathlib import Path

from askance.errors import needs_extra


def _may_have_gpu() -> bool:
    """Importing PyTorch takes seconds, so this only looks for signs of a GPU."""
    has_driver = Path("/proc/driver/nvidia").exists() or Path("/dev/dxg").exists()  # the second is WSL's
    if sys.platform == "linux" and not has_driver:
        return False
    return any(importlib.metadata.distributions(name="torch"))


def choose_device(device: str | None = None) -> str:
    """The device asked for, here or in ASKANCE_DEVICE, else a GPU if PyTorch can use one."""
    device = device or os.environ.get("ASKANCE_DEVICE") or "auto"
    if device == "cpu" or (device == "auto" and not _may_have_gpu()):
        return "cpu"
    with needs_extra("torch", f"The device {device}"):
        from askance.runtime.torch_session import usable_device
    return usable_device(device)
