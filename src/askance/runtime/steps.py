"""Runs each step of a reproduction once, and keeps its result for the next run."""

import json
import time
from collections.abc import Callable
from dataclasses import astuple
from importlib.metadata import version
from pathlib import Path
from typing import Any

from askance.inputs.files import write_text
from askance.inputs.progress import say
from askance.learning.metrics import Figure
from askance.runtime.cache import cache_key

RUN_KEY_LENGTH = 12


def run_key(*settings: object) -> str:
    """Names unfinished work, which only the same release with the same settings may pick up."""
    return cache_key(version("askance"), *settings)[:RUN_KEY_LENGTH]


def _figure_to_json(figure: Figure) -> dict[str, Any]:
    return {"figure": astuple(figure)}


def _figure_from_json(item: dict[str, Any]) -> Any:
    return Figure(*item["figure"]) if "figure" in item else item


class Steps:
    """Other data, settings or releases get a folder of their own, so a stale step is never picked up."""

    def __init__(self, output: Path, *settings: object) -> None:
        self.folder = output / "stages" / run_key(*settings)

    def path(self, name: str, suffix: str) -> Path:
        return self.folder / f"{name.replace(' ', '-').replace('/', '-')}{suffix}"

    def file(self, name: str, make: Callable[[Path], None]) -> Path:
        """A checkpoint that `make` writes."""
        path = self.path(name, ".safetensors")
        if not path.exists():
            make(path)
        return path

    def run(self, name: str, job: Callable[[], Any]) -> Any:
        """`job` gives JSON values and figures."""
        path = self.path(name, ".json")
        if not path.exists():
            started = time.monotonic()
            write_text(path, json.dumps(job(), default=_figure_to_json))
            say(f"{name}: {time.monotonic() - started:.0f} s")
        return json.loads(path.read_bytes(), object_hook=_figure_from_json)
