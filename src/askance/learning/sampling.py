"""Samples that are the same on every machine."""

import zlib
from collections.abc import Callable, Iterable
from typing import Any


def fixed_sample[Item](items: Iterable[Item], count: int | None, name: Callable[[Any], str] = repr) -> list[Item]:
    """Chosen by each item's `name`, so that a higher `count` only adds to the sample."""
    return sorted(items, key=lambda item: zlib.crc32(name(item).encode()))[:count]
