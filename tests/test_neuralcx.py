import numpy as np
import pytest
import torch
from torch.nn import functional

from askance.counterexamples.neuralcx import GROUPS
from askance.learning.loop import Schedule, arrays_of, fit
from benchmarks.literal import LiteralNeuralCx, synthetic_examples, synthetic_neuralcx

SMALL = {"photo": 12, "answers": 9, "question": 10, "fusion": 6, "hidden": 8}


@pytest.fixture
def examples():
    return synthetic_examples(6, 40, SMALL["photo"], SMALL["answers"])


@pytest.mark.parametrize("trainable", [False, True])
def test_scores_and_gradients_equal_the_literal_model(examples, trainable):
    ours = synthetic_neuralcx(trainable, **SMALL).eval()
    literal, batch, targets = LiteralNeuralCx(ours).eval(), np.arange(6), torch.tensor(examples.targets)
    fast, slow = ours.bind(examples.cases)(batch), literal(examples.cases, batch)
    torch.testing.assert_close(fast, slow)
    torch.testing.assert_close(torch.tensor(ours.score(examples.cases)), slow.detach())
    for scores in (fast, slow):
        functional.cross_entropy(scores, targets).backward()
    torch.testing.assert_close(torch.cat([ours.first[name].grad for name in ours.widths]), literal.first.weight.grad.T)
    torch.testing.assert_close(ours.table.grad, literal.table.grad)
    for mine, theirs in zip(ours.vqa.parameters(), literal.mutan.parameters(), strict=True):
        assert (mine.grad is not None) == trainable
        torch.testing.assert_close(mine.grad, theirs.grad)


def test_the_published_input_has_14089_values():
    assert sum(synthetic_neuralcx(hidden=2).widths.values()) == 14_089


@pytest.mark.parametrize("group", GROUPS)
def test_every_ablation_takes_effect_with_fresh_noise(examples, group):
    whole, ablated = synthetic_neuralcx(**SMALL), synthetic_neuralcx(ablated=(group,), **SMALL)
    assert np.array_equal(whole.score(examples.cases), whole.score(examples.cases))
    assert not np.allclose(ablated.score(examples.cases), ablated.score(examples.cases))


def test_a_resumed_run_ends_as_an_unbroken_one(examples, tmp_path):
    def train(stop_at=None):
        model = synthetic_neuralcx(**SMALL).train()
        loss, checks = model.bind_loss(examples), []

        def validate():
            checks.append(1)
            if len(checks) == stop_at:
                raise KeyboardInterrupt
            return -loss(np.arange(6))

        fit(model, 6, loss, validate, Schedule(4, 2, 1e-2, decays=True), tmp_path / "state")
        return arrays_of(model), len(checks)

    unbroken, _ = train()
    with pytest.raises(KeyboardInterrupt):
        train(stop_at=3)
    resumed, epochs = train()
    assert epochs == 2
    np.testing.assert_equal(resumed, unbroken)
