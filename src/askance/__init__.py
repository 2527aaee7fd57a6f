"""Tells you when not to trust an answer about a photo."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from askance.errors import AskanceError
    from askance.guard.guard import Guard
    from askance.guard.results import Answer, Check, Premise
    from askance.library.explaining import Counterexample, Explanation
    from askance.library.library import Library
    from askance.models.answerers import load_answerer
    from askance.models.replies import Reply

__all__ = [
    "Answer",
    "AskanceError",
    "Check",
    "Counterexample",
    "Explanation",
    "Guard",
    "Library",
    "Premise",
    "Reply",
    "load_answerer",
]

# Imported on first use, so that `askance --help` loads no model code.
_HOMES = {
    "errors": ("AskanceError",),
    "guard.results": ("Answer", "Check", "Premise"),
    "guard.guard": ("Guard",),
    "models.replies": ("Reply",),
    "models.answerers": ("load_answerer",),
    "library.library": ("Library",),
    "library.explaining": ("Counterexample", "Explanation"),
}


def __getattr__(name: str) -> Any:
    for module, names in _HOMES.items():
        if name in names:
            return getattr(importlib.import_module(f"askance.{module}"), name)
    raise AttributeError(f"module 'askance' has no attribute {name!r}")
