"""Gathers concurrent requests into batches for worker threads."""

import asyncio
from collections.abc import Callable, Sequence

from askance.server.refusals import QueueFull

MAX_WAITING = 64
MAX_BATCH = 6


class Batcher[Item, Result]:
    """A request never waits for company: a batch is whatever arrived while the last one ran."""

    def __init__(self, job: Callable[[list[Item]], Sequence[Result]], workers: int = 1) -> None:
        self._job = job
        self._most_workers = workers
        self._waiting: dict[asyncio.Future[Result], Item] = {}
        self._workers: list[asyncio.Task[None]] = []

    def __len__(self) -> int:
        return len(self._waiting)

    def require_room(self) -> None:
        if len(self._waiting) >= MAX_WAITING:
            raise QueueFull

    async def _run(self, batch: dict[asyncio.Future[Result], Item]) -> None:
        try:
            results = await asyncio.to_thread(self._job, list(batch.values()))
        except Exception as error:
            for future in (future for future in batch if not future.done()):
                future.set_exception(error)
            return
        for future, result in zip(batch, results, strict=True):
            if not future.done():
                future.set_result(result)

    async def _work(self) -> None:
        while self._waiting:
            await self._run({future: self._waiting.pop(future) for future in list(self._waiting)[:MAX_BATCH]})

    async def submit(self, item: Item) -> Result:
        """Cancelling this takes the item out of the queue."""
        self.require_room()
        future: asyncio.Future[Result] = asyncio.get_running_loop().create_future()
        self._waiting[future] = item
        self._workers = [worker for worker in self._workers if not worker.done()]
        # A second batch keeps the cores busy while the first one's last photo finishes.
        if len(self._workers) < min(self._most_workers, len(self._waiting)):
            self._workers.append(asyncio.create_task(self._work()))
        try:
            return await future
        finally:
            self._waiting.pop(future, None)
