"""Runs a network on the chosen device."""

import os
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from askance.inputs.files import cache_folder, replacing
from askance.runtime.batching import CallJoiner, Session
from askance.runtime.graph import Graph
from askance.runtime.hub import HubModel
from askance.runtime.threads import cores, is_worker_thread

# Part of every exported file's name: raise it when a graph or the exporter changes.
EXPORT_VERSION = 1
LOG_ERRORS_ONLY = 3  # one of ONNX Runtime's severity levels


class Network:
    """A graph, exported and loaded on first use.

    Callers pass one item at a time. A CPU runs them so: int8 scales come from the input, so a batch would make each
    item's result depend on the others. A GPU joins the calls of several threads along the input named `batched`.
    """

    def __init__(
        self,
        name: str,
        hub_model: HubModel,
        build: Callable[[Graph], list[str]],
        device: str = "cpu",
        most_threads: int | None = None,
        batched: str | None = None,
    ) -> None:
        self.name = name
        self.hub_model = hub_model
        self.build = build
        self.device = device
        self.most_threads = most_threads  # for a network too small to gain from more
        self.batched = batched
        self._sessions: dict[int, Session] = {}  # by their number of threads
        self._lock = threading.Lock()

    def graph(self) -> Graph:
        graph = Graph(self.hub_model.tensors())
        graph.outputs = self.build(graph)
        return graph

    def _path(self) -> Path:
        return cache_folder() / "models" / f"{self.name}-{self.hub_model.version()}-{EXPORT_VERSION}.onnx"

    def download(self) -> None:
        """So that it can be loaded later with no connection."""
        if not self._path().exists():
            self.hub_model.tensors()

    def exported(self) -> Path:
        path = self._path()
        if not path.exists():
            from askance.runtime.export import export

            with replacing(path) as scratch:
                export(self.graph(), scratch)
        return path

    def _load(self, threads: int) -> Session:
        if self.device != "cpu":
            from askance.runtime.torch_session import TorchSession

            on_gpu = TorchSession(self.graph(), self.device)
            return CallJoiner(on_gpu, self.batched) if self.batched else on_gpu
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.log_severity_level = LOG_ERRORS_ONLY
        # Idle threads that keep spinning would take a core from the next network.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        session = onnxruntime.InferenceSession(self.exported(), options, providers=["CPUExecutionProvider"])
        return lambda inputs: session.run(None, inputs)

    def _session(self, on_worker: bool) -> Session:
        threads = 1 if on_worker or self.device != "cpu" else min(cores(), self.most_threads or cores())
        with self._lock:
            if threads not in self._sessions:
                self._sessions[threads] = self._load(threads)
        return self._sessions[threads]

    def load(self) -> None:
        """For lone items and for batches, before any caller waits."""
        self._session(on_worker=False)
        self._session(on_worker=True)

    def __call__(self, **inputs: Any) -> list[np.ndarray]:
        return self._session(is_worker_thread())(inputs)
