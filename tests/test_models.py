"""Our graphs against the stock models, and the answerers."""

import base64
import json
import math
import threading
import time

import numpy as np
import pytest
import torch
from local_servers import completion, scripted
from transformers import AutoModel, BlipForQuestionAnswering

from askance import AskanceError, Reply, load_answerer
from askance.inputs.photos import Photo
from askance.models import blip
from askance.models.minilm import MINILM, minilm
from askance.models.siglip import SIGLIP, Siglip
from askance.runtime.torch_session import TorchSession

QUESTIONS = ["What animal is this?", "Is there a dog anywhere in this rather small picture?", "How many cats?"]


def cosine(first, second):
    return float(torch.cosine_similarity(torch.as_tensor(first).flatten(), torch.as_tensor(second).flatten(), 0))


@torch.no_grad()
def test_encoders_match_transformers_on_both_runtimes(photos):
    ours, stock, pixels = Siglip(), SIGLIP.pretrained(AutoModel), Photo(photos / "cat.png").square(224)
    expected = stock.vision_model(torch.tensor(pixels).permute(2, 0, 1)[None] / 127.5 - 1).pooler_output
    assert cosine(ours.encode_photo(Photo(photos / "cat.png")).vector, expected) > 0.97
    halved = TorchSession(ours.vision.graph(), "cpu", torch.float16)
    assert cosine(halved({"pixels": pixels[None]})[0], expected) > 0.97
    ids = torch.tensor([ours._tokenizer.encode("a hot dog").ids])
    assert cosine(ours.encode_text(["A Hot Dog"]), stock.text_model(ids).pooler_output) > 0.99
    ids = torch.tensor([minilm()._tokenizer.encode(QUESTIONS[1]).ids])
    assert cosine(minilm().vector(QUESTIONS[1]), MINILM.pretrained(AutoModel)(ids).last_hidden_state.mean(1)) > 0.98


@torch.no_grad()
def test_blip_matches_transformers_on_both_runtimes(photos):
    ours, photo = blip.Blip(on_disk=False), Photo(photos / "cat.png")
    stock = blip.BLIP.pretrained(BlipForQuestionAnswering)
    pixels = torch.tensor((photo.square(384) / 255 - blip.MEAN) / blip.STD).float().permute(2, 0, 1)[None]
    ids = [torch.tensor([ours._tokenizer.encode(question).ids]) for question in QUESTIONS]
    expected = [ours._tokenizer.decode(stock.generate(one, pixels, max_new_tokens=5)[0].tolist()) for one in ids]
    assert [reply.answer for reply in ours.answer(photo, QUESTIONS)] == expected == ["cat", "no", "1"]
    on_torch = blip.Blip(on_disk=False)
    for network in (on_torch._vision, on_torch._question, on_torch._decoder):
        session = TorchSession(network.graph(), "cpu", torch.float32)
        network._load = lambda threads, session=session: session
    assert [reply.answer for reply in on_torch.answer(photo, QUESTIONS)] == expected


@pytest.mark.parametrize("name", [blip.BLIP.name, "HuggingFaceTB/SmolVLM-256M-Instruct"])
def test_batched_equals_single(photos, name):
    model = load_answerer(name, on_disk=False, max_tokens=8)
    pairs = [(Photo(photos / "cat.png"), QUESTIONS[0]), (Photo(photos / "coffee.png"), "Is there a cup?")]
    pairs.append((pairs[0][0], "Is there a cup?"))
    together = model.replies(pairs, ["yes", "no"])
    assert together[1:] == [model.answerer.answer(photo, [question], ["yes", "no"])[0] for photo, question in pairs[1:]]
    assert model.answer(pairs[0][0], "What is this <image>?").answer
    assert "cat" in together[0].answer.lower()
    assert together[1].probabilities[0] > max(0.5, together[2].probabilities[0])


def test_candidates_that_start_alike_are_told_apart(guard, photos):
    reply = guard.answerer(None).answer(photos / "cat.png", "Is there a dog?", ["no", "no parking", "yes"])
    assert reply.probabilities[0] > 0.8 > 0.01 > reply.probabilities[1]


def test_the_cache_is_keyed_on_content_question_and_version(photos, monkeypatch):
    class Counting:
        calls = 0

        def __init__(self, version):
            self.version = version

        def answer(self, photo, questions, candidates):
            Counting.calls += 1
            return [Reply("x", 0.5)]

    def calls_after(version, photo, question):
        assert load_answerer(Counting(version)).answer(photo, question) == Reply("x", 0.5)
        return Counting.calls

    cat = photos / "cat.png"
    steps = [
        ("1", cat, "a"),
        ("1", cat.read_bytes(), "a"),
        ("1", cat, "b"),
        ("2", cat, "a"),
        ("1", photos / "coffee.png", "a"),
    ]
    assert [calls_after(*step) for step in steps] == [1, 1, 2, 3, 4]
    monkeypatch.setenv("ASKANCE_NO_CACHE", "1")
    assert calls_after("1", cat, "a") == 5


@pytest.fixture
def endpoint(monkeypatch):
    with scripted(None) as server:
        monkeypatch.setenv("OPENAI_BASE_URL", f"{server.url}/v1")
        monkeypatch.setenv("OPENAI_API_KEY", "sk-secret")
        server.model = load_answerer("openai:test", on_disk=False)
        yield server


def test_an_endpoint_gets_upright_pixels_and_gives_probabilities(endpoint, photos):
    tops = [{"token": "Yes", "logprob": math.log(0.7)}, {"token": " no", "logprob": math.log(0.2)}]
    endpoint.script = lambda request: request.reply(
        200, completion("Yes", {"content": [tops[0] | {"top_logprobs": tops}]})
    )
    reply = endpoint.model.answer(photos / "cat.png", "Cat?", ["yes", "no"])
    assert [reply.confidence, *reply.probabilities] == pytest.approx([0.7, 0.7, 0.2])
    url = json.loads(endpoint.requests[0].body)["messages"][0]["content"][0]["image_url"]["url"]
    sent, seen = Photo(base64.b64decode(url.partition(",")[2])).square(32), Photo(photos / "cat.png").square(32)
    assert np.abs(sent.astype(int) - seen).mean() < 2


def test_retry_after_and_rejected_parameters(endpoint, photos):
    def script(request):
        if len(endpoint.requests) == 1:
            request.reply(429, {}, Retry_After=1.2)
        elif "logprobs" in json.loads(request.body):
            request.reply(400, {"error": {"message": "logprobs is not supported"}})
        else:
            request.reply(200, completion("brown"))

    endpoint.script, started = script, time.monotonic()
    assert endpoint.model.answer(photos / "cat.png", "Colour?") == Reply("brown", None)
    assert time.monotonic() - started > 1.2
    endpoint.model.answer(photos / "cat.png", "Again?")
    assert len(endpoint.requests) == 4


@pytest.mark.parametrize(
    "status, body", [(401, {"error": "bad key sk-secret"}), (200, completion(None)), (200, {"choices": []})]
)
def test_a_failure_is_an_error_without_the_key_and_is_not_cached(endpoint, photos, status, body):
    endpoint.script = lambda request: request.reply(status, body)
    with pytest.raises(AskanceError, match="endpoint") as failure:
        endpoint.model.answer(photos / "cat.png", "Colour?")
    assert "sk-secret" not in str(failure.value)
    endpoint.script = lambda request: request.reply(200, completion("brown"))
    assert endpoint.model.answer(photos / "cat.png", "Colour?").answer == "brown"


def test_requests_run_concurrently(endpoint, photos):
    meeting = threading.Barrier(4, timeout=20)

    def script(request):
        meeting.wait()
        request.reply(200, completion(json.loads(request.body)["messages"][0]["content"][1]["text"]))

    endpoint.script = script
    assert [reply.answer for reply in endpoint.model.replies([(Photo(photos / "cat.png"), q) for q in "abcd"])] == list(
        "abcd"
    )
