"""Fits the budget's scale for both looks together: `python -m scripts.second_look.thresholds ROOT`.

Run it after `fit`, and after any change to the reader, the first look or a step.
"""

from dataclasses import asdict
from pathlib import Path

import numpy as np
import typer

from askance.guard.budget import Calibration
from askance.guard.calibrating import examined_rows
from askance.guard.guard import Guard
from askance.guard.stages.second_look import SecondLook, SecondLookWeights
from askance.inputs.fair_questions import MarkedQuestion
from askance.inputs.files import WEIGHTS
from askance.learning.checkpoints import save_checkpoint
from askance.models.blip import Blip
from scripts.second_look.sources import TABLES, Sources

MISLABELLED = "jba"  # too many of its fair rows are not, and they would use up the budget


def _margins(guard: Guard, rows: list[MarkedQuestion]) -> list[float]:
    fair = sorted((row for row in rows if row.fair), key=lambda row: row.images)
    return [evidence.margin for _, evidence in examined_rows(guard, fair, Path())]


def main(root: Path, weights: Path = WEIGHTS) -> None:
    path = weights / "second_look.safetensors"
    second = SecondLookWeights(path)
    guard = Guard(light=True)
    guard.stages.append(SecondLook(second, guard.features, guard.verifier, Blip(), None, on_disk=True))
    sources = Sources(root)
    mix = {"vqa": sources.vqa(), "written": sources.written("calibration")}
    mix |= {name: sources.table(name) for name in TABLES if name != MISLABELLED}
    margins = {name: _margins(guard, rows) for name, rows in mix.items()}
    calibration = Calibration.fit([margin for some in margins.values() for margin in some])
    for name, some in margins.items():
        print(f"{name}: {np.mean(np.less(some, calibration.threshold())):.1%} of {len(some):,} stopped")
    tensors = {"common_names": second.common_names.astype(np.float16)}
    save_checkpoint(path, "second look", tensors, second.config | {"fair": asdict(calibration)})


if __name__ == "__main__":
    typer.run(main)
