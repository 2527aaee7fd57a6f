"""Gathers concurrent requests into batches for one worker thread."""

import asyncio
from collections.abc import Callable, Sequence
from typing import Any

from askance.fronts.server.access import Refusal

MAX_WAITING = 64
MAX_BATCH = 16


class Batcher:
    """A request never waits for company: a batch is whatever arrived while the last one ran."""

    def __init__(self, job: Callable[[list[Any]], Sequence[Any]]) -> None:
        self._job = job
        self._waiting: dict[asyncio.Future[Sequence[Any]], list[Any]] = {}
        self._worker: asyncio.Task[None] | None = None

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
        if self._worker is None or self._worker.done():
            self._worker = asyncio.create_task(self._work())
        try:
            return await future
        finally:
            self._waiting.pop(future, None)
