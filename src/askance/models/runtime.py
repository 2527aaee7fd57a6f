"""Runs a network on the chosen device."""

import importlib.metadata
import os
import sys
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from threadpoolctl import ThreadpoolController

from askance.errors import needs_extra
from askance.inputs.files import cache_folder, replacing
from askance.models.graph import Graph
from askance.models.hub import Checkpoint

# Part of every exported file's name: raise it when a graph or the exporter changes.
EXPORT_VERSION = 1

Item = TypeVar("Item")
Result = TypeVar("Result")
_thread = threading.local()


def cores() -> int:
    usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return max(1, int(os.environ.get("ASKANCE_THREADS") or usable))


@cache
def _workers() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(cores(), "askance", lambda: setattr(_thread, "is_worker", True))


class _OneBlasThread:
    """The heads' matrices are small, and NumPy's idle threads would spin on the cores that the encoder needs."""

    def __init__(self) -> None:
        self._lock, self._users, self._controller = threading.Lock(), 0, ThreadpoolController()

    def __enter__(self) -> None:
        with self._lock:
            if not self._users:
                self._limit = self._controller.limit(limits=1, user_api="blas")
            self._users += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                self._limit.restore_original_limits()


one_blas_thread = _OneBlasThread()


def parallel(job: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """One item to a core, which beats all cores on each item and overlaps decoding with inference."""
    items = list(items)
    with one_blas_thread:
        if len(items) < max(2, cores() // 2) or hasattr(_thread, "is_worker"):
            return [job(item) for item in items]
        return list(_workers().map(job, items))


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
        from askance.models.torch_runtime import usable_device
    return usable_device(device)


class Network:
    """A graph, exported and loaded on first use.

    On a CPU, callers pass one item at a time: int8 scales come from the input, so a batch would make each
    item's result depend on the others.
    """

    def __init__(
        self,
        name: str,
        checkpoint: Checkpoint,
        build: Callable[[Graph], list[str]],
        device: str = "cpu",
        small: bool = False,
    ) -> None:
        self.name, self.checkpoint, self.build, self.device = name, checkpoint, build, device
        self.small = small  # gains too little from more threads to be loaded twice
        self._sessions: dict[int, Callable[[dict[str, np.ndarray]], list[np.ndarray]]] = {}
        self._lock = threading.Lock()

    def graph(self) -> Graph:
        graph = Graph(self.checkpoint.tensors())
        graph.outputs = self.build(graph)
        return graph

    def exported(self) -> Path:
        path = cache_folder() / "models" / f"{self.name}-{self.checkpoint.version()}-{EXPORT_VERSION}.onnx"
        if not path.exists():
            from askance.models.export import export

            with replacing(path) as scratch:
                export(self.graph(), scratch)
        return path

    def _load(self, threads: int) -> Callable[[dict[str, np.ndarray]], list[np.ndarray]]:
        if self.device != "cpu":
            from askance.models.torch_runtime import TorchSession

            return TorchSession(self.graph(), self.device)
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.log_severity_level = 3
        # Idle threads that keep spinning would take a core from the next network.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        session = onnxruntime.InferenceSession(self.exported(), options, providers=["CPUExecutionProvider"])
        return lambda inputs: session.run(None, inputs)

    def __call__(self, **inputs: Any) -> list[np.ndarray]:
        threads = 1 if self.small or hasattr(_thread, "is_worker") or self.device != "cpu" else cores()
        with self._lock:
            if threads not in self._sessions:
                self._sessions[threads] = self._load(threads)
        return self._sessions[threads](inputs)
