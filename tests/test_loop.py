import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional

from askance.learning.loop import Schedule, arrays_of, fit

COUNT = 24
INPUTS = torch.randn(COUNT, 3, generator=torch.Generator().manual_seed(0))
TARGETS = INPUTS @ torch.tensor([1.0, -2.0, 0.5]) + 1
ONE_CYCLE = Schedule(6, 4, 0.05, "adamw", one_cycle=True)


def new_model():
    torch.manual_seed(0)
    return nn.Linear(3, 1)


def loss_of(model):
    return lambda batch: functional.mse_loss(model(INPUTS[batch])[:, 0], TARGETS[batch])


def groups_of(model):
    return [{"params": [model.weight], "weight_decay": 0.3}, {"params": [model.bias], "weight_decay": 0, "lr": 0.2}]


def same_weights(model, arrays):
    return all(np.array_equal(value, arrays[name]) for name, value in arrays_of(model).items())


def test_without_validation_every_epoch_runs_and_the_last_is_kept():
    schedule = Schedule(5, 4, 0.05, patience=1)
    model = new_model()
    history = fit(model, COUNT, loss_of(model), None, schedule)
    assert [list(entry) for entry in history] == [["seconds"]] * 5
    assert not model.training

    improving = new_model()
    fit(improving, COUNT, loss_of(improving), iter(range(5)).__next__, schedule)
    assert same_weights(model, arrays_of(improving))


@pytest.mark.parametrize(("option", "epochs_run"), [({}, 4), ({"decays": True}, 6), ({"one_cycle": True}, 6)])
def test_the_best_epoch_is_kept_and_only_a_constant_rate_stops_early(option, epochs_run):
    model = new_model()
    epochs = []

    def validate():
        epochs.append(arrays_of(model))
        return 0.0 if len(epochs) == 2 else -1.0

    history = fit(model, COUNT, loss_of(model), validate, Schedule(6, 4, 0.05, patience=2, **option))
    assert len(history) == epochs_run
    assert same_weights(model, epochs[1])


def test_one_cycle_with_groups_trains_as_pytorch_does():
    model = new_model()
    batches = []

    def loss(batch):
        batches.append(batch)
        return loss_of(model)(batch)

    fit(model, COUNT, loss, None, ONE_CYCLE, groups=groups_of(model))

    reference = new_model()
    optimiser = torch.optim.AdamW(groups_of(reference))
    cycle = torch.optim.lr_scheduler.OneCycleLR(optimiser, [0.05, 0.2], total_steps=len(batches), pct_start=0.1)
    for batch in batches:
        optimiser.zero_grad()
        loss_of(reference)(batch).backward()
        optimiser.step()
        cycle.step()
    torch.testing.assert_close(model.state_dict(), reference.state_dict())


@pytest.mark.parametrize("steps", [1, 10])
def test_one_cycle_needs_no_room_to_warm_up(steps):
    model = new_model()
    fit(model, COUNT, loss_of(model), None, Schedule(steps, COUNT, 0.05, one_cycle=True))
    assert loss_of(model)(slice(None)) < loss_of(new_model())(slice(None))


def test_a_resumed_one_cycle_run_ends_as_an_unbroken_one(tmp_path):
    state = tmp_path / "state"
    unbroken = new_model()
    fit(unbroken, COUNT, loss_of(unbroken), None, ONE_CYCLE, groups=groups_of(unbroken))

    model = new_model()
    groups = groups_of(model)
    steps = 0

    def loss(batch):
        nonlocal steps
        steps += 1
        if steps == 15:  # the third step of the third epoch
            raise KeyboardInterrupt
        return loss_of(model)(batch)

    with pytest.raises(KeyboardInterrupt):
        fit(model, COUNT, loss, None, ONE_CYCLE, state, groups)
    fit(model, COUNT, loss, None, ONE_CYCLE, state, groups)
    assert steps == 15 + 4 * 6
    assert same_weights(model, arrays_of(unbroken))
    assert not state.exists()
