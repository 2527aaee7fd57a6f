"""Batching, on any machine, and each network on CUDA against the CPU, where there is a GPU."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

from askance import Guard
from askance.inputs.photos import Photo
from askance.models import blip, owlvit, siglip
from askance.runtime.batching import CallJoiner
from askance.runtime.torch_session import TorchSession

needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
CALLS = 8


def called_at_once(session, inputs):
    """The first call holds the device until all the others wait. Gives their futures."""
    started = threading.Event()

    def held(given):
        while not started.is_set() and len(joiner._waiting) < len(inputs):
            time.sleep(0.001)
        started.set()
        return session(given)

    joiner = CallJoiner(held, "x")
    with ThreadPoolExecutor(len(inputs)) as pool:
        return [pool.submit(joiner, one) for one in inputs]


def test_waiting_calls_that_agree_share_a_batch_and_get_their_own_results():
    sizes = []
    inputs = [{"x": np.full((1, 3), n), "shift": np.array(n % 2)} for n in range(CALLS)]
    inputs.append({"x": np.ones((1, 5)), "shift": np.array(0)})
    futures = called_at_once(lambda given: sizes.append(len(given["x"])) or [given["x"] + given["shift"]], inputs)
    for future, given in zip(futures, inputs, strict=True):
        np.testing.assert_equal(future.result(), [given["x"] + given["shift"]])
    assert max(sizes) == CALLS // 2
    assert sum(sizes) == len(inputs)


def test_a_batch_that_fails_costs_only_the_call_that_ran_it():
    failures = [MemoryError()]

    def session(given):
        if len(given["x"]) > 1 and failures:
            raise failures.pop()
        return [given["x"]]

    futures = called_at_once(session, [{"x": np.array([n])} for n in range(CALLS)])
    assert sum(future.exception() is not None for future in futures) == 1
    assert all(future.exception() or future.result()[0] == n for n, future in enumerate(futures))


def network_and_inputs(name, device, photos):
    """Inputs of one shape, so that a GPU batches them."""
    rng = np.random.default_rng(0)
    pictures = [Photo(path) for path in sorted(photos.iterdir())]
    ids = [{"ids": rng.integers(1000, 20_000, (1, 9)), "positions": np.arange(9)} for _ in pictures]
    states = rng.normal(size=(260, 768)).astype(np.float32)
    if name.startswith("siglip"):
        model = siglip.Siglip(device)
        if name == "siglip text":
            return model.text, [{"ids": np.resize(one["ids"], (1, siglip.TEXT_LENGTH))} for one in ids]
        return model.vision, [{"pixels": photo.square(siglip.SIDE)[None]} for photo in pictures]
    if name.startswith("owlvit"):
        model = owlvit.OwlVit(device, on_disk=False)
        if name == "owlvit text":
            return model.text, ids
        patches = (photo.square(256).reshape(8, 32, 8, -1).swapaxes(1, 2).reshape(1, 64, -1) for photo in pictures)
        return model.vision, [{"patches": one, "places": np.arange(64)} for one in patches]
    vision, question, decoder = blip.Blip(device=device, on_disk=False).networks
    if name == "blip question":
        return question, [one | {"photo": states, "log_sizes": np.zeros(260, np.float32)} for one in ids]
    if name == "blip decoder":
        return decoder, [one | {"question": states[None, :9]} for one in ids]
    return vision, [{"pixels": photo.square(blip.SIDE)[None]} for photo in pictures]


def summary(outputs):
    """What does not depend on the order of merged tokens: the first of them, such as the class token."""
    return outputs[0].reshape(-1, outputs[0].shape[-1])[0]


@needs_cuda
@pytest.mark.parametrize(
    "name",
    ["siglip vision", "siglip text", "owlvit vision", "owlvit text", "blip vision", "blip question", "blip decoder"],
)
def test_cuda_agrees_with_the_cpu(name, photos):
    network, inputs = network_and_inputs(name, "cuda", photos)
    exact = TorchSession(network.graph(), "cpu", torch.float32)
    expected = [summary(exact(one)) for one in inputs]
    in_turn = [network(**one) for one in inputs]
    with ThreadPoolExecutor(CALLS) as pool:
        at_once = list(pool.map(lambda one: network(**one), inputs * CALLS))
    for n, outputs in enumerate(in_turn + at_once):
        errors = [np.linalg.norm(summary(outputs) - one) / np.linalg.norm(one) for one in expected]
        assert np.argmin(errors) == n % len(inputs)
        assert min(errors) < 0.1


@needs_cuda
def test_the_guard_gives_the_same_odds_on_cuda(photos):
    questions = ["Where is the cat?", "Who rides the two red motorcycles?", "Why is the cup on the table?"]
    paths = sorted(photos.iterdir())
    pairs = [(Photo(path), question) for path in paths for question in questions]
    on_cpu, on_cuda = (
        [one.logit for evidence in Guard(careful=True, device=device).examine(pairs) for one in evidence.findings]
        for device in ("cpu", "cuda")
    )
    assert np.corrcoef(on_cpu, on_cuda)[0, 1] > 0.95
    assert np.abs(np.subtract(on_cpu, on_cuda)).mean() < 0.5
