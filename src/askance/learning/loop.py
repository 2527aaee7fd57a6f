"""The one training loop: epochs, early stopping on a validation score, and resuming."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn

from askance.errors import AskanceError
from askance.inputs.progress import progress
from askance.learning.checkpoints import load_checkpoint, save_checkpoint

OPTIMISERS: dict[str, Callable[..., torch.optim.Optimizer]] = {
    "adam": lambda parameters, lr: torch.optim.Adam(parameters, lr, fused=True),
    "adamw": lambda parameters, lr: torch.optim.AdamW(parameters, lr, fused=True),
    "adadelta": torch.optim.Adadelta,
    "rmsprop": torch.optim.RMSprop,
}
EPOCHS_A_SEED = 1000  # keeps the epochs of one seed apart from those of the next
WARM_UP = 0.1  # the share of a one-cycle run in which the rate rises
# These are the defaults of PyTorch's OneCycleLR. The rates are shares of the peak.
FIRST_RATE = 1 / 25
LAST_RATE = FIRST_RATE / 1e4
LOW_MOMENTUM = 0.85
HIGH_MOMENTUM = 0.95

Groups = list[dict[str, Any]]  # PyTorch's parameter groups: "params", and any "lr" or "weight_decay" of their own


@dataclass(frozen=True)
class Schedule:
    epochs: int
    batch: int
    rate: float
    optimiser: str = "adam"
    patience: int = 5
    seed: int = 0
    decays: bool = False  # the rate falls in a straight line to zero, and every epoch is run
    one_cycle: bool = False  # Adam's rate rises to `rate` and falls again, and every epoch is run
    max_gradient: float | None = None  # a longer gradient is scaled down to this norm


def arrays_of(module: nn.Module) -> dict[str, np.ndarray]:
    return {name: value.detach().cpu().numpy().copy() for name, value in module.state_dict().items()}


def load_arrays(module: nn.Module, arrays: dict[str, np.ndarray], prefix: str = "") -> None:
    own = {name.removeprefix(prefix): torch.tensor(value) for name, value in arrays.items() if name.startswith(prefix)}
    module.load_state_dict(own)


def tensor_for(module: nn.Module, array: Any) -> torch.Tensor:
    return torch.as_tensor(array, device=next(module.parameters()).device)


def _one_cycle(step: int, steps: int) -> tuple[float, float]:
    """OneCycleLR's share of the peak rate, and its momentum, from the step alone so that a run can resume."""
    peak = WARM_UP * steps - 1
    end, lowest = (0, FIRST_RATE) if step < peak else (steps - 1, LAST_RATE)
    height = (1 + math.cos(math.pi * (step - peak) / (end - peak))) / 2
    return lowest + height * (1 - lowest), HIGH_MOMENTUM - height * (HIGH_MOMENTUM - LOW_MOMENTUM)


class _Run:
    def __init__(self, model: nn.Module, schedule: Schedule, state: Path | None, groups: Groups | None) -> None:
        self.model = model
        self.schedule = schedule
        self.state = state
        trainable = [parameter for parameter in model.parameters() if parameter.requires_grad]
        groups = [dict(group) for group in groups or [{"params": trainable}]]  # the optimiser writes to them
        self.optimiser = OPTIMISERS[schedule.optimiser](groups, lr=schedule.rate)
        self.peak_rates = [group["lr"] for group in self.optimiser.param_groups]
        self.history: list[dict[str, float]] = []
        self.best: dict[str, np.ndarray] = {}
        if state and state.exists():
            self._resume(state)

    def _resume(self, state: Path) -> None:
        arrays, config = load_checkpoint(state, "training state")
        self.history = config["history"]
        load_arrays(self.model, arrays, "now/")
        self.best = {name.removeprefix("best/"): value for name, value in arrays.items() if name.startswith("best/")}
        moments = self.optimiser.state_dict()
        for name in (name for name in arrays if name.startswith("optimiser/")):
            _, index, part = name.split("/")
            moments["state"].setdefault(int(index), {})[part] = torch.tensor(arrays[name])
        self.optimiser.load_state_dict(moments)

    def _save(self, state: Path) -> None:
        arrays = {f"now/{name}": value for name, value in arrays_of(self.model).items()}
        arrays |= {f"best/{name}": value for name, value in self.best.items()}
        for index, parts in self.optimiser.state_dict()["state"].items():
            arrays |= {f"optimiser/{index}/{name}": value.cpu().numpy() for name, value in parts.items()}
        save_checkpoint(state, "training state", arrays, {"history": self.history})

    def _scores(self) -> list[float]:
        return [entry["score"] for entry in self.history if "score" in entry]

    def set_rates(self, epoch: int, step: int, steps: int) -> None:
        """For this step, of the `steps` in an epoch."""
        for group, peak in zip(self.optimiser.param_groups, self.peak_rates, strict=True):
            if self.schedule.one_cycle:
                share, momentum = _one_cycle(epoch * steps + step, self.schedule.epochs * steps)
                group["lr"] = peak * share
                group["betas"] = (momentum, group["betas"][1])
            elif self.schedule.decays:
                done = (epoch + step / steps) / self.schedule.epochs
                group["lr"] = peak * (1 - done)

    def record(self, score: float | None, seconds: float) -> None:
        entry = {"seconds": round(seconds, 2)}
        if score is not None:
            if not self.history or score > max(self._scores()):
                self.best = arrays_of(self.model)
            entry = {"score": score} | entry
        self.history.append(entry)
        if self.state:
            self._save(self.state)

    def finished(self) -> bool:
        scores = self._scores()
        stale_epochs = len(scores) - 1 - scores.index(max(scores)) if scores else 0
        stops_early = not (self.schedule.decays or self.schedule.one_cycle)
        return len(self.history) >= self.schedule.epochs or (stops_early and stale_epochs >= self.schedule.patience)


def fit(
    model: nn.Module,
    count: int,
    loss: Callable[[np.ndarray], torch.Tensor],
    validate: Callable[[], float] | None,
    schedule: Schedule,
    state: Path | None = None,
    groups: Groups | None = None,
) -> list[dict[str, float]]:
    """Minimises `loss` over batches of `count` examples, and leaves the model at its best validation score.

    With no `validate`, every epoch is run and the last is kept. With `groups`, only their parameters are trained.
    Each epoch is seeded on its own and saved to `state`, so a resumed run ends as an unbroken one would.
    """
    if not count:
        raise AskanceError("There are no training examples.")
    run = _Run(model, schedule, state, groups)
    while not run.finished():
        epoch = len(run.history)
        started = time.perf_counter()
        torch.manual_seed(EPOCHS_A_SEED * schedule.seed + epoch)
        model.train()
        with progress(f"{type(model).__name__}, epoch {epoch + 1}", count) as advance:
            batches = torch.randperm(count).split(schedule.batch)
            for step, batch in enumerate(batches):
                run.set_rates(epoch, step, len(batches))
                run.optimiser.zero_grad()
                loss(batch.numpy()).backward()
                if schedule.max_gradient:
                    nn.utils.clip_grad_norm_(model.parameters(), schedule.max_gradient)
                run.optimiser.step()
                advance(len(batch))
        seconds = time.perf_counter() - started
        model.eval()
        with torch.no_grad():
            run.record(float(validate()) if validate else None, seconds)
    if validate:
        load_arrays(model, run.best)
    model.eval()
    if state:
        state.unlink()
    return run.history
