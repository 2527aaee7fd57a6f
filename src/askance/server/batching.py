"""Gathers concurrent requests into batches for worker threads."""

import asyncio
from collections.abc import Callable, Sequence
from typing import Any

from askance.server.access import Refusal

MAX_WAITING = 64
MAX_BATCH = 6


class Batcher:
    """A request never waits for company: a batch is whatever arrived while the last one ran."""

    def __init__(self, job: Callable[[list[Any]], Sequence[Any]], workers: int = 1) -> None:
        self._job, self._most = job, workers
        self._waiting: dict[asyncio.Future[Sequence[Any]], list[Any]] = {}
        self._workers: list[asyncio.Task[None]] = []

    def __len__(self) -> int:
        return len(self._waiting)

    async def _work(self) -> None:
        while self._waiting:
            batch = {future: self._waiting.pop(future) for future in list(self._waiting)[:MAX_BATCH]}
            items = [item for some in batch.values() for item in some]
            (outcome,) = await asyncio.gather(asyncio.to_thread(self._job, items), return_exceptions=True)
            start = 0
            for future, some in batch.items():
                if not future.done() and isinstance(outcome, BaseException):
                    future.set_exception(outcome)
                elif not future.done():
                    future.set_result(outcome[start : start + len(some)])  # type: ignore[index]
                start += len(some)

    async def submit(self, items: list[Any]) -> Sequence[Any]:
        if len(self._waiting) >= MAX_WAITING:
            raise Refusal(429, "Too many requests are waiting. Try again shortly.")
        future = asyncio.get_running_loop().create_future()
        self._waiting[future] = items
        self._workers = [worker for worker in self._workers if not worker.done()]
        # A second batch keeps the cores busy while the first one's last photo finishes.
        if len(self._workers) < min(self._most, len(self._waiting)):
            self._workers.append(asyncio.create_task(self._work()))
        try:
            return await future
        finally:
            self._waiting.pop(future, None)
