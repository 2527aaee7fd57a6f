"""Progress on standard error: a bar in a terminal, and a line now and then in a log."""

import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

LOG_SECONDS = 30


@contextmanager
def progress(label: str, total: int, done: int = 0) -> Iterator[Callable[[int], None]]:
    """Yields a function that advances the bar."""
    if not sys.stderr.isatty():
        logged = time.monotonic()

        def log(count: int) -> None:
            nonlocal done, logged
            done += count
            if time.monotonic() - logged > LOG_SECONDS:
                logged = time.monotonic()
                say(f"{label}: {done:,} of {total:,}")

        yield log
        return
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import MofNCompleteColumn, Progress

    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task(escape(label), total=total, completed=done)
        yield lambda count: bar.advance(task, count)


def in_batches[Item](label: str, items: list[Item], size: int) -> Iterable[list[Item]]:
    with progress(label, len(items)) as advance:
        for start in range(0, len(items), size):
            batch = items[start : start + size]
            yield batch
            advance(len(batch))


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)
