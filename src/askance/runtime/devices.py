"""Chooses between the CPU and a GPU."""

import importlib.metadata
import os
import sys
from pathlib import Path

from askance.errors import needs_extra


def choose_device(device: str | None = None) -> str:
    """The device asked for, here or in ASKANCE_DEVICE, else a GPU if PyTorch can use one."""
    device = device or os.environ.get("ASKANCE_DEVICE") or "auto"
    if device == "cpu":
        return device
    if device == "auto":
        # Importing PyTorch takes seconds, so look for signs of a GPU first.
        driver = Path("/proc/driver/nvidia").exists() or Path("/dev/dxg").exists() or sys.platform != "linux"
        if not driver or not any(importlib.metadata.distributions(name="torch")):
            return "cpu"
    with needs_extra("torch", f"The device {device}"):
        from askance.runtime.torch_session import usable_device
    return usable_device(device)
