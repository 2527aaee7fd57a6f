"""Runs batches through a worker, here or on a Ray cluster. The worker is the same code in both."""

import json
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from askance.errors import AskanceError, needs_extra

Worker = Callable[[Any], Any]


class _Actor:
    """Holds one worker, and so one copy of its models."""

    def __init__(self, make_worker: Callable[[], Worker]) -> None:
        import os

        os.environ["ASKANCE_THREADS"] = "1"  # Ray reserves one core for each actor
        self._worker = make_worker()

    def __call__(self, row: dict[str, str]) -> dict[str, str]:
        return {"item": json.dumps(self._worker(json.loads(row["item"])))}


def _on_ray(make_worker: Callable[[], Worker], batches: Iterable[Any], address: str) -> Iterator[Any]:
    with needs_extra("ray", "--ray"):
        import ray
        import ray.data
    items = [json.dumps(batch) for batch in batches]
    if not items:
        return
    try:
        ray.init(address, logging_level="ERROR", log_to_driver=False, ignore_reinit_error=True)
        context = ray.data.DataContext.get_current()
        context.execution_options.preserve_order = True
        context.enable_progress_bars = False
        resources = ray.cluster_resources()
        gpus = int(resources.get("GPU", 0))
        # A block is what is retried and what is handed back, so blocks stay small until there are very many.
        blocks = ray.data.from_items(items, override_num_blocks=min(len(items), 10_000))
        results = blocks.map(
            _Actor,
            fn_constructor_args=[make_worker],
            compute=ray.data.ActorPoolStrategy(min_size=1, max_size=gpus or int(resources["CPU"])),
            num_cpus=1,
            num_gpus=min(gpus, 1),
        )
        for row in results.iter_rows():
            yield json.loads(row["item"])
    except (ConnectionError, ValueError, ray.exceptions.RayError) as error:
        raise AskanceError(f"The Ray cluster at {address} failed: {str(error).strip().splitlines()[-1]}") from error
    finally:
        ray.shutdown()


def run_batches(make_worker: Callable[[], Worker], batches: Iterable[Any], ray: str | None = None) -> Iterator[Any]:
    """One result for each batch, in order. Batches and results are plain JSON values."""
    if ray:
        yield from _on_ray(make_worker, batches, ray)
        return
    worker = None
    for batch in batches:
        worker = worker or make_worker()
        yield worker(batch)
