"""The file that `calibrate` writes. Its margins are one guard's, and are carried to any other by quantile."""

import json
import warnings
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np

from askance.errors import AskanceError
from askance.guard.budget import FIRST, NEVER, Calibration
from askance.inputs.files import write_text

FORMAT_VERSION = 2
# A file holds the shipped guard's margins at these shares of its fair questions, as landmarks.
SHARES = (0.001, 0.002, 0.005, 0.01, 0.02, 0.03, 0.04, 0.06, 0.08, 0.1, 0.15, 0.2, 0.3, 0.4)
# Format 1 has none, but 0.1.0 and 0.2.0 had these.
FORMAT_1_LANDMARKS = (-2.83, -2.5, -1.76, -1.15, -0.68, -0.19, 0.17, 0.75, 1.21, 1.65, 2.25, 2.8, 3.68, 4.65)


def _landmarks(shipped: Calibration) -> list[float]:
    """Questions that need no photo do not count, since they have no score."""
    scored = [margin for margin in shipped.margins if margin > FIRST]
    count = shipped.count - (len(shipped.margins) - len(scored))
    return [scored[int(share * count)] for share in SHARES]


def _carried(margin: float, then: list[float], now: list[float]) -> float:
    """Past the landmarks, it keeps its distance from the last one."""
    if not FIRST < margin < NEVER:
        return margin
    within = min(max(margin, then[0]), then[-1])
    return float(np.interp(within, then, now)) + margin - within


def save_calibration(path: Path, calibration: Calibration, guard: str, shipped: Calibration) -> None:
    """`guard` is the version of the guard that it was fitted to, and `shipped` that guard's own calibration."""
    about = {"format": FORMAT_VERSION, "kind": "calibration", "guard": guard, "landmarks": _landmarks(shipped)}
    write_text(path, json.dumps(about | asdict(calibration)))


def load_calibration(path: Path, guard: str, shipped: Calibration) -> Calibration:
    try:
        stored = json.loads(path.read_bytes())
        if stored["format"] > FORMAT_VERSION:
            raise AskanceError(f"{path} has format {stored['format']}, which needs a newer askance.")
        own = Calibration(list(map(float, stored["margins"])), int(stored["count"]), float(stored["budget"]))
        if len(own.margins) <= own.count // 2:
            raise ValueError("it lacks margins")
        if stored.get("guard") == guard:
            return own
        then = list(FORMAT_1_LANDMARKS if stored["format"] == 1 else stored["landmarks"])
        now = _landmarks(shipped)
        carried = replace(own, margins=[_carried(margin, then, now) for margin in own.margins])
    except (ValueError, LookupError, TypeError) as error:
        raise AskanceError(f"{path} is neither a checkpoint nor a file from `askance calibrate`.") from error
    advice = "so its threshold is an estimate. Run `askance calibrate` again to make it exact."
    other = "another release's guard, or with --light set differently"
    warnings.warn(f"{path} was fitted to {other}, {advice}", stacklevel=3)
    return carried
