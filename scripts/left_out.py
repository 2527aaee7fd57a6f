"""The photos that shipped weights must not learn from, because figures are reported on them."""

import re
from collections.abc import Iterable
from pathlib import Path


def photos_named(tables: Iterable[Path]) -> set[int]:
    """Their COCO ids."""
    return {int(id_) for table in tables for id_ in re.findall(r"(\d{12})\.(?:jpg|webp)", table.read_text())}
