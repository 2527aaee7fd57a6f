"""The finished work of a long run, kept so that the run can resume after a kill."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from askance.inputs.tables import to_json


class Journal:
    """A file of JSON objects, one to a line. It exists from the first entry on."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def entries(self) -> Iterator[dict[str, Any]]:
        """In the order they were added, without any that a kill or a power cut damaged."""
        if not self.path.exists():
            return
        with self.path.open("rb") as lines:
            for line in lines:
                try:
                    entry = json.loads(line)
                except ValueError:
                    continue
                if isinstance(entry, dict):
                    yield entry

    def add(self, entries: Iterable[dict[str, Any]]) -> None:
        # Each entry starts its own line, so that it never joins one that was cut short.
        if text := "".join("\n" + to_json(entry) for entry in entries):
            with self.path.open("a", encoding="utf-8") as file:
                file.write(text)
