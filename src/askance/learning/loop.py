"""The one training loop: epochs, early stopping on a validation score, and resuming."""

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
    "adadelta": torch.optim.Adadelta,
    "rmsprop": torch.optim.RMSprop,
}


@dataclass(frozen=True)
class Schedule:
    epochs: int
    batch: int
    rate: float
    optimiser: str = "adam"
    patience: int = 5
    seed: int = 0
    decays: bool = False  # the rate falls in a straight line to zero, and every epoch is run


def arrays_of(module: nn.Module) -> dict[str, np.ndarray]:
    return {name: value.detach().cpu().numpy().copy() for name, value in module.state_dict().items()}


def load_arrays(module: nn.Module, arrays: dict[str, np.ndarray], prefix: str = "") -> None:
    own = {name.removeprefix(prefix): torch.tensor(value) for name, value in arrays.items() if name.startswith(prefix)}
    module.load_state_dict(own)


def tensor_for(module: nn.Module, array: Any) -> torch.Tensor:
    return torch.as_tensor(array, device=next(module.parameters()).device)


class _Run:
    def __init__(self, model: nn.Module, schedule: Schedule, state: Path | None) -> None:
        self.model, self.state = model, state
        trainable = [parameter for parameter in model.parameters() if parameter.requires_grad]
        self.optimiser = OPTIMISERS[schedule.optimiser](trainable, lr=schedule.rate)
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

    def record(self, score: float, seconds: float) -> None:
        if not self.history or score > max(entry["score"] for entry in self.history):
            self.best = arrays_of(self.model)
        self.history.append({"score": score, "seconds": round(seconds, 2)})
        if self.state:
            arrays = {f"now/{name}": value for name, value in arrays_of(self.model).items()}
            arrays |= {f"best/{name}": value for name, value in self.best.items()}
            for index, parts in self.optimiser.state_dict()["state"].items():
                arrays |= {f"optimiser/{index}/{name}": value.cpu().numpy() for name, value in parts.items()}
            save_checkpoint(self.state, "training state", arrays, {"history": self.history})

    def stale_epochs(self) -> int:
        scores = [entry["score"] for entry in self.history]
        return len(scores) - 1 - scores.index(max(scores)) if scores else 0


def fit(
    model: nn.Module,
    count: int,
    loss: Callable[[np.ndarray], torch.Tensor],
    validate: Callable[[], float],
    schedule: Schedule,
    state: Path | None = None,
) -> list[dict[str, float]]:
    """Minimises `loss` over batches of `count` examples, and leaves the model at its best validation score.

    Each epoch is seeded on its own and saved to `state`, so a resumed run ends as an unbroken one would.
    """
    if not count:
        raise AskanceError("There are no training examples.")
    run = _Run(model, schedule, state)
    while len(run.history) < schedule.epochs and (schedule.decays or run.stale_epochs() < schedule.patience):
        epoch, started = len(run.history), time.perf_counter()
        torch.manual_seed(1000 * schedule.seed + epoch)
        model.train()
        with progress(f"{type(model).__name__}, epoch {epoch + 1}", count) as advance:
            batches = torch.randperm(count).split(schedule.batch)
            for step, batch in enumerate(batches):
                if schedule.decays:
                    done = (epoch + step / len(batches)) / schedule.epochs
                    run.optimiser.param_groups[0]["lr"] = schedule.rate * (1 - done)
                run.optimiser.zero_grad()
                loss(batch.numpy()).backward()
                run.optimiser.step()
                advance(len(batch))
        seconds = time.perf_counter() - started
        model.eval()
        with torch.no_grad():
            run.record(float(validate()), seconds)
    load_arrays(model, run.best)
    model.eval()
    if state:
        state.unlink()
    return run.history
