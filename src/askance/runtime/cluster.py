"""Runs batches through a worker, here or on a Ray cluster. The worker is the same code in both."""

import json
import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from askance.errors import AskanceError, needs_extra

Worker = Callable[[Any], Any]

# A block is what is retried and what is handed back, so each batch is a block until there are this many.
MAX_BLOCKS = 10_000
# The driver's values replace a node's own. Where the driver has none, the node's stay.
PASSED_ON = ("ASKANCE_CACHE", "ASKANCE_NO_CACHE", "ASKANCE_DEVICE", "HF_HUB_OFFLINE", "HF_TOKEN")
# These come from the driver alone: a mix could send one endpoint's key, or the photos, to another.
ENDPOINT_PREFIX = "OPENAI_"


class _DriverSettings:
    """What a worker must share with the process that started the run.

    Ray logs a `runtime_env`, and the fields of any dataclass that an actor is given. This is neither, as it holds keys.
    """

    def __init__(self) -> None:
        self._folder = Path.cwd()
        self._variables = {
            name: value for name, value in os.environ.items() if name in PASSED_ON or name.startswith(ENDPOINT_PREFIX)
        }
        if cache := self._variables.get("ASKANCE_CACHE"):
            self._variables["ASKANCE_CACHE"] = str(self._folder / cache)

    def adopt(self) -> None:
        for name in [name for name in os.environ if name.startswith(ENDPOINT_PREFIX)]:
            del os.environ[name]
        os.environ.update(self._variables)
        os.environ["ASKANCE_THREADS"] = "1"  # Ray reserves one core for each actor
        sys.path.append(str(self._folder))  # for `python:MODULE:NAME`


class _Actor:
    """Holds one worker, and so one copy of its models."""

    def __init__(self, make_worker: Callable[[], Worker], settings: _DriverSettings) -> None:
        settings.adopt()
        self._worker = make_worker()

    def __call__(self, row: dict[str, str]) -> dict[str, str]:
        return {"item": json.dumps(self._worker(json.loads(row["item"])))}


def _running_cluster(address: str) -> str:
    """Given `local`, whether directly or through RAY_ADDRESS, `ray.init` would start a cluster of its own."""
    if address == "auto":
        address = os.environ.get("RAY_ADDRESS") or address
    if not re.fullmatch(r"auto|(ray://)?[^/\s]+:\d+", address):
        raise AskanceError(f"--ray joins a running cluster. Give its HOST:PORT, or auto, not {address}.")
    return address


@contextmanager
def _joined(address: str) -> Iterator[Any]:
    """Yields Ray, connected. A connection that the caller opened is used as it is, and left open."""
    with needs_extra("ray", "--ray"):
        import ray
        import ray.data
    connected = ray.is_initialized()
    try:
        if not connected:
            ray.init(address, logging_level="ERROR", log_to_driver=False)
        yield ray
    except (ConnectionError, ValueError, ray.exceptions.RayError) as error:
        raise AskanceError(f"The Ray cluster at {address} failed: {str(error).strip().splitlines()[-1]}") from error
    finally:
        if not connected:
            ray.shutdown()


def _on_ray(make_worker: Callable[[], Worker], batches: Iterable[Any], address: str) -> Iterator[Any]:
    items = [json.dumps(batch) for batch in batches]
    if not items:
        return
    with _joined(address) as ray:
        resources = ray.cluster_resources()
        gpus = int(resources.get("GPU", 0))
        blocks = ray.data.from_items(items, override_num_blocks=min(len(items), MAX_BLOCKS))
        blocks.context.execution_options.preserve_order = True
        blocks.context.enable_progress_bars = False
        results = blocks.map(
            _Actor,
            fn_constructor_args=[make_worker, _DriverSettings()],
            compute=ray.data.ActorPoolStrategy(min_size=1, max_size=gpus or int(resources["CPU"])),
            num_cpus=1,
            num_gpus=min(gpus, 1),
        )
        for row in results.iter_rows():
            yield json.loads(row["item"])


def run_batches(make_worker: Callable[[], Worker], batches: Iterable[Any], ray: str | None = None) -> Iterator[Any]:
    """One result for each batch, in order. Batches and results are plain JSON values, and their paths are absolute."""
    if ray:
        yield from _on_ray(make_worker, batches, _running_cluster(ray))
        return
    worker = None
    for batch in batches:
        worker = worker or make_worker()
        yield worker(batch)
