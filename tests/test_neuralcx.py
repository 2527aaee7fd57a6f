from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.nn import functional

from askance.counterexamples.mutan import QuestionGru
from askance.counterexamples.neuralcx import GROUPS, NeuralCx
from askance.counterexamples.two_headed import TwoHeaded, TwoHeadedConfig
from askance.counterexamples.vqa_sides import BLOCK_ROWS, blockwise
from askance.learning.loop import Schedule, arrays_of, fit
from askance.library.cases import NEIGHBOURS
from benchmarks.literal import WORDS, LiteralNeuralCx, synthetic_examples, synthetic_neuralcx

SMALL = {"photo": 12, "answers": 9, "question": 10, "fusion": 6, "hidden": 8}
ABLATED_INPUTS = {
    "V": {"V", "V'"},
    "V_M": {"V_M"},
    "V_D": {"V_D"},
    "Rank": {"Rank"},
    "Q": {"Q"},
    "Z": {"Z", "Z'"},
    "A": {"A", "A'"},
}


@pytest.fixture
def examples():
    return synthetic_examples(6, 40, SMALL["photo"], SMALL["answers"])


@pytest.mark.parametrize("trainable", [False, True])
def test_scores_and_gradients_equal_the_literal_model(examples, trainable):
    ours = synthetic_neuralcx(trainable, **SMALL).eval()
    literal = LiteralNeuralCx(ours).eval()
    batch = np.arange(6)
    targets = torch.tensor(examples.targets)
    fast = ours.bind(examples.cases)(batch)
    slow = literal(examples.cases, batch)
    torch.testing.assert_close(fast, slow)
    torch.testing.assert_close(torch.tensor(ours.score(examples.cases)), slow.detach())
    ours.bind_loss(examples)(batch).backward()
    functional.cross_entropy(slow, targets).backward()
    torch.testing.assert_close(torch.cat([ours.first[name].grad for name in ours.widths]), literal.first.weight.grad.T)
    torch.testing.assert_close(ours.table.grad, literal.table.grad)
    for mine, theirs in zip(ours.vqa.parameters(), literal.mutan.parameters(), strict=True):
        assert (mine.grad is not None) == trainable
        torch.testing.assert_close(mine.grad, theirs.grad)


def test_the_published_input_has_14089_values():
    assert sum(synthetic_neuralcx(hidden=2).widths.values()) == 14_089


@pytest.mark.parametrize("group", GROUPS)
def test_every_ablation_takes_effect_with_fresh_noise(examples, group):
    whole = synthetic_neuralcx(**SMALL)
    ablated = synthetic_neuralcx(ablated=(group,), **SMALL)
    assert np.array_equal(whole.score(examples.cases), whole.score(examples.cases))
    assert not np.allclose(ablated.score(examples.cases), ablated.score(examples.cases))


@pytest.mark.parametrize("group", GROUPS)
def test_an_ablation_replaces_the_named_inputs_and_no_others(examples, group, monkeypatch):
    """With the noise held at one value, the literal model must agree once those inputs are overwritten with it."""
    noise = 0.5
    ours = synthetic_neuralcx(ablated=(group,), **SMALL)
    literal = LiteralNeuralCx(ours).eval()
    replaced = torch.cat([torch.full([width], name in ABLATED_INPUTS[group]) for name, width in ours.widths.items()])
    literal.first.register_forward_pre_hook(lambda layer, inputs: inputs[0].masked_fill(replaced, noise))
    monkeypatch.setattr(torch, "rand", lambda shape, device: torch.full(shape, noise))
    expected = literal(examples.cases, np.arange(len(examples))).detach()
    torch.testing.assert_close(torch.tensor(ours.score(examples.cases)), expected)


@pytest.mark.parametrize(("ablated", "counts"), [((), True), (("Z",), True), (("Rank",), False)])
def test_the_rank_prior_starts_as_distance_and_is_ablated_with_the_rank(examples, ablated, counts):
    plain = synthetic_neuralcx(ablated=ablated, **SMALL)
    model = NeuralCx(replace(plain.config, rank_prior=True), plain.vqa)
    model.load_state_dict(plain.state_dict(), strict=False)

    def scores(scorer):
        torch.manual_seed(0)  # the same noise for both
        return scorer.score(examples.cases)

    prior = -np.log(2 + examples.cases.ranks) if counts else 0
    np.testing.assert_allclose(scores(model) - scores(plain), prior, atol=1e-5)


def test_the_two_headed_model_follows_its_formula(examples):
    cases = examples.cases
    answers = sorted(set(cases.answers) - {cases.answers[0]})  # the first example's is unknown
    config = TwoHeadedConfig("synthetic", SMALL["photo"], WORDS, answers, width=8, common=4, margin=0.3, weight=0.7)
    torch.manual_seed(0)
    model = TwoHeaded(config).eval()
    torch.nn.init.normal_(model.mix.weight, std=0.3)  # it starts as the identity, which would hide its absence

    scores = []
    losses = []
    for rows, question, answer, target in zip(
        cases.rows, cases.questions, cases.answers, examples.targets, strict=True
    ):
        words = question.split()
        states, _ = model.lstm(model.embedding(torch.tensor(model.vocabulary.encode([words], len(words))[0])))
        fused = model.photo(torch.tensor(cases.gallery.features("synthetic")[rows])).tanh() * states[-1]
        answer_id = answers.index(answer) if answer in answers else len(answers)
        score = model.mix(model.from_fused(fused[1:]) @ model.from_answer.weight[answer_id])
        hinges = [(config.margin - (score[target] - score[i])).relu() for i in range(NEIGHBOURS) if i != target]
        answering = -model.answering(fused[0]).log_softmax(0)[answer_id] if answer in answers else 0
        scores.append(score.detach())
        losses.append(answering + config.weight * sum(hinges))

    torch.testing.assert_close(torch.tensor(model.score(cases)), torch.stack(scores))
    torch.testing.assert_close(model.bind_loss(examples)(np.arange(len(cases))), torch.stack(losses).mean())


def test_the_question_encoder_is_a_gru_read_at_the_last_word():
    torch.manual_seed(0)
    ours = QuestionGru(words=9, word_width=4, width=5).eval()
    stock = torch.nn.GRU(4, 5)
    stock.weight_ih_l0.data = torch.cat([gate.weight for gate in ours.from_word])
    stock.bias_ih_l0.data = torch.cat([gate.bias for gate in ours.from_word])
    stock.weight_hh_l0.data = torch.cat([gate.weight for gate in ours.from_state])
    stock.bias_hh_l0.data.zero_()
    ids = torch.tensor([[3, 8, 2, 0], [5, 0, 0, 0]])
    expected = [stock(ours.embedding(question[question > 0]))[0][-1] for question in ids]
    torch.testing.assert_close(ours(ids), torch.stack(expected))


def test_blocks_fill_the_whole_tensor():
    values = torch.arange(2 * BLOCK_ROWS + 3)
    assert torch.equal(blockwise(lambda block: values[block], len(values)), values)


def test_a_resumed_run_ends_as_an_unbroken_one(examples, tmp_path):
    def train(stop_at=None):
        model = synthetic_neuralcx(**SMALL).train()
        loss = model.bind_loss(examples)
        checks = []

        def validate():
            checks.append(1)
            if len(checks) == stop_at:
                raise KeyboardInterrupt
            return -loss(np.arange(6))

        fit(model, 6, loss, validate, Schedule(epochs=4, batch=2, rate=1e-2, decays=True), tmp_path / "state")
        return arrays_of(model), len(checks)

    unbroken, _ = train()
    with pytest.raises(KeyboardInterrupt):
        train(stop_at=3)
    resumed, epochs = train()
    assert epochs == 2
    np.testing.assert_equal(resumed, unbroken)
