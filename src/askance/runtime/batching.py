"""Joins calls that wait for a GPU into one batch, so that callers can go on passing one item at a time."""

import threading
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

Inputs = dict[str, np.ndarray]
Session = Callable[[Inputs], list[np.ndarray]]
MAX_BATCH = 32


@dataclass(eq=False)
class _Call:
    inputs: Inputs
    outputs: list[np.ndarray] | None = None


class CallJoiner:
    """The input `name` has the items along its first axis, as every output has. Nothing waits for a batch to fill."""

    def __init__(self, session: Session, name: str) -> None:
        self._session = session
        self._name = name
        self._waiting: list[_Call] = []
        self._turn = threading.Lock()

    def _can_join(self, one: _Call, other: _Call) -> bool:
        return all(
            value.shape == other.inputs[name].shape if name == self._name else np.array_equal(value, other.inputs[name])
            for name, value in one.inputs.items()
        )

    def _run(self, own: _Call) -> list[np.ndarray]:
        """If the batch fails, each of the other calls tries in its own turn."""
        others = [call for call in self._waiting.copy() if call is not own and call.outputs is None]
        batch = [own, *(call for call in others if self._can_join(own, call))][:MAX_BATCH]
        items = np.concatenate([call.inputs[self._name] for call in batch])
        parts = [np.split(output, len(batch)) for output in self._session(own.inputs | {self._name: items})]
        # Copies, so that no caller keeps the whole batch in memory.
        results = [[part.copy() for part in of_call] for of_call in zip(*parts, strict=True)]
        for call, outputs in zip(batch, results, strict=True):
            call.outputs = outputs
        return results[0]

    def __call__(self, inputs: Inputs) -> list[np.ndarray]:
        call = _Call(inputs)
        self._waiting.append(call)
        try:
            with self._turn:
                return call.outputs or self._run(call)
        finally:
            self._waiting.remove(call)
