"""Our graphs against the stock models, and the answerers."""

import base64
import io
import json
import math
import threading
import time

import numpy as np
import pytest
import torch
from local_servers import completion, scripted
from PIL import ExifTags, Image
from transformers import AutoModel, BlipForQuestionAnswering, OwlViTForObjectDetection, OwlViTProcessor
from transformers.image_utils import OPENAI_CLIP_MEAN, OPENAI_CLIP_STD

from askance import AskanceError, Reply, load_answerer
from askance.inputs.photos import Photo
from askance.models import blip, owlvit
from askance.models.blocks import CLIP_MEAN, CLIP_STD
from askance.models.minilm import MINILM, minilm
from askance.models.siglip import SIGLIP, Siglip
from askance.runtime import cache
from askance.runtime.hub import HubModel
from askance.runtime.torch_session import TorchSession

QUESTIONS = ["What animal is this?", "Is there a dog anywhere in this rather small picture?", "How many cats?"]


def cosine(first, second):
    return float(torch.cosine_similarity(torch.as_tensor(first).flatten(), torch.as_tensor(second).flatten(), 0))


@torch.no_grad()
def test_encoders_match_transformers_on_both_runtimes(photos):
    ours = Siglip()
    stock = SIGLIP.pretrained(AutoModel)
    pixels = Photo(photos / "cat.png").square(224)
    expected = stock.vision_model(torch.tensor(pixels).permute(2, 0, 1)[None] / 127.5 - 1).pooler_output
    assert cosine(ours.encode_photo(Photo(photos / "cat.png")).vector, expected) > 0.97
    halved = TorchSession(ours.vision.graph(), "cpu", torch.float16)
    assert cosine(halved({"pixels": pixels[None]})[0], expected) > 0.97
    words = [ours._tokenizer.token_to_id(token) for token in ("▁", "a", "▁hot", "▁dog")]
    ids = torch.tensor([words + [ours._tokenizer.token_to_id("</s>")] * 60])
    assert cosine(ours.encode_text(["A Hot Dog"]), stock.text_model(ids).pooler_output) > 0.99
    ids = torch.tensor([minilm()._tokenizer.encode(QUESTIONS[1]).ids])
    assert cosine(minilm().vector(QUESTIONS[1]), MINILM.pretrained(AutoModel)(ids).last_hidden_state.mean(1)) > 0.98


@torch.no_grad()
def test_blip_matches_transformers_on_both_runtimes(photos):
    np.testing.assert_allclose([CLIP_MEAN, CLIP_STD], [OPENAI_CLIP_MEAN, OPENAI_CLIP_STD], rtol=1e-6)
    ours = blip.Blip(on_disk=False)
    photo = Photo(photos / "cat.png")
    stock = blip.BLIP.pretrained(BlipForQuestionAnswering)
    pixels = torch.tensor((photo.square(384) / 255 - CLIP_MEAN) / CLIP_STD).float().permute(2, 0, 1)[None]
    ids = [torch.tensor([ours._tokenizer.encode(question).ids]) for question in QUESTIONS]
    expected = [ours._tokenizer.decode(stock.generate(one, pixels, max_new_tokens=5)[0].tolist()) for one in ids]
    assert [reply.answer for reply in ours.answer(photo, QUESTIONS)] == expected == ["cat", "no", "1"]
    on_torch = blip.Blip(on_disk=False)
    for network in (on_torch._vision, on_torch._question, on_torch._decoder):
        session = TorchSession(network.graph(), "cpu", torch.float32)
        network._load = lambda threads, session=session: session
    assert [reply.answer for reply in on_torch.answer(photo, QUESTIONS)] == expected


@pytest.mark.parametrize("runtime", ["int8", "torch"])
@torch.no_grad()
def test_owlvit_matches_transformers(photos, runtime):
    ours = owlvit.OwlVit(on_disk=False)
    for network in (ours.vision, ours.text) if runtime == "torch" else ():
        session = TorchSession(network.graph(), "cpu", torch.float32)
        network._load = lambda threads, session=session: session
    names = ["cup", "spoon", "dog", "crème brûlée", "dog's 12 T-shirts"]
    image = Photo(photos / "coffee.png").image()
    texts = [[owlvit.PROMPT.format(name) for name in names]]
    inputs = owlvit.OWLVIT.pretrained(OwlViTProcessor)(text=texts, images=image, return_tensors="pt")
    stock = owlvit.OWLVIT.pretrained(OwlViTForObjectDetection)(**inputs)
    vectors = np.stack([ours.name_vector(name) for name in names])
    assert min(map(cosine, vectors, stock.text_embeds[0], strict=True)) > 0.99
    boxes = owlvit.Boxes(**ours.encode(image, owlvit.CANVAS, owlvit.CANVAS))  # squashed, as transformers has it
    logits = boxes.logits(vectors)
    assert logits.max(0) == pytest.approx(stock.logits[0].max(0).values.numpy(), abs=0.9 if runtime == "int8" else 0.1)
    centre, size = stock.pred_boxes[0, stock.logits[0, :, 0].argmax()].numpy().reshape(2, 2)
    assert boxes.corners[logits[:, 0].argmax()] == pytest.approx([*centre - size / 2, *centre + size / 2], abs=0.03)


@pytest.mark.parametrize("size", [(1, 1), (640, 480), (480, 640), (30_000, 20), (3, 4000)])
def test_the_detectors_grid_fits_its_canvas(size):
    columns, rows = owlvit.grid_for(*size)
    assert 1 <= min(columns, rows) <= max(columns, rows) <= owlvit.CANVAS
    assert (columns > rows) == (size[0] > size[1])


def test_a_probe_agrees_with_the_whole_answer(guard, photos):
    model, photo = guard.answerer(None).answerer, Photo(photos / "cat.png")
    (reply,) = model.answer(photo, ["Is there a dog?"], ["yes", "no"])
    assert model.first_word(photo, "Is there a dog?", ["yes", "no"]) == pytest.approx(reply.probabilities)


@pytest.mark.parametrize("name", [blip.BLIP.name, "HuggingFaceTB/SmolVLM-256M-Instruct"])
def test_batched_equals_single(photos, name):
    model = load_answerer(name, on_disk=False, max_tokens=8)
    pairs = [(Photo(photos / "cat.png"), QUESTIONS[0]), (Photo(photos / "coffee.png"), "Is there a cup?")]
    pairs.append((pairs[0][0], "Is there a cup?"))
    together = model.replies(pairs, ["yes", "no"])
    for reply, (photo, question) in zip(together[1:], pairs[1:], strict=True):
        (alone,) = model.answerer.answer(photo, [question], ["yes", "no"])
        assert reply == alone
        assert reply.probabilities == pytest.approx(alone.probabilities)  # == on replies leaves these out
    assert model.answer(pairs[0][0], "What is this <image>?").answer
    assert "cat" in together[0].answer.lower()
    assert together[1].probabilities[0] > max(0.5, together[2].probabilities[0])


def test_candidates_that_start_alike_are_told_apart(guard, photos):
    reply = guard.answerer(None).answer(photos / "cat.png", "Is there a dog?", ["no", "no parking", "yes"])
    assert reply.probabilities[0] > 0.8 > 0.01 > reply.probabilities[1]


class Echo:
    def __init__(self, version=None):
        self.version = version
        self.calls = []

    def answer(self, photo, questions, candidates):
        self.calls.append(list(questions))
        return [Reply(question, 0.5, np.array([0.25, 0.75]), np.array([1.0, 2, 3])) for question in questions]


def test_the_cache_is_keyed_on_content_question_candidates_and_version(photos, monkeypatch):
    def is_asked(version, photo, question, candidates=()):
        echo = Echo(version)
        reply = load_answerer(echo).answer(photo, question, candidates)
        assert reply == Reply(question, 0.5)
        assert reply.probabilities.tolist() == [0.25, 0.75]
        assert reply.fused.tolist() == [1, 2, 3]
        return bool(echo.calls)

    cat = photos / "cat.png"
    assert is_asked("1", cat, "a")
    assert not is_asked("1", cat.read_bytes(), "a")
    assert is_asked("1", cat, "b")
    assert is_asked("2", cat, "a")
    assert is_asked("1", photos / "coffee.png", "a")
    assert is_asked("1", cat, "a", ["yes", "no"])
    assert is_asked(None, cat, "a")
    assert is_asked(None, cat, "a")
    monkeypatch.setenv("ASKANCE_NO_CACHE", "1")
    assert is_asked("1", cat, "a")


def test_a_full_cache_drops_its_oldest_entries(monkeypatch):
    monkeypatch.setattr(cache, "DISK_BYTES", 100_000)
    monkeypatch.setattr(cache, "EVICTED_AT_ONCE", 2)
    stored = cache.Cache("full", in_memory=0)
    for number in range(10):
        stored.put(str(number), {"x": np.zeros(20_000, np.uint8)})
    assert stored.get("0") is None
    assert stored.get("9") is not None


def test_a_photo_takes_one_call_and_an_unreadable_one_spoils_only_its_own_reply(photos):
    echo = Echo()
    names = ["cat.png", "gone.png", "coffee.png", "lost.png", "cat.png"]
    pairs = [(Photo(photos / name), question) for name, question in zip(names, "abcde", strict=True)]
    replies = load_answerer(echo).replies(pairs)
    assert echo.calls == [["a", "e"], ["c"]]
    assert [reply.answer for reply in replies[::2]] == ["a", "c", "e"]
    assert "gone.png" in str(replies[1])
    assert "lost.png" in str(replies[3])


@pytest.fixture
def endpoint(monkeypatch):
    with scripted(None) as server:
        monkeypatch.setenv("OPENAI_BASE_URL", f"{server.url}/v1")
        monkeypatch.setenv("OPENAI_API_KEY", "sk-secret")
        server.model = load_answerer("openai:test", on_disk=False)
        yield server


def test_an_endpoint_gets_upright_pixels_and_gives_probabilities(endpoint, photos):
    def token(text, probability):
        return {"token": text, "logprob": math.log(probability)}

    first = token("Yes", 0.6) | {"top_logprobs": [token("Yes", 0.6), token(" no", 0.2), token("yes", 0.1)]}
    endpoint.script = lambda request: request.reply(200, completion("Yes.", {"content": [first, token(".", 0.5)]}))
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    sideways = io.BytesIO()
    Image.open(photos / "cat.png").rotate(90, expand=True).save(sideways, "PNG", exif=exif)

    reply = endpoint.model.answer(sideways.getvalue(), "Cat?", ["yes", "No way", "maybe"])
    assert reply.confidence == pytest.approx(0.3)
    assert reply.probabilities == pytest.approx([0.7, 0.2, 0])
    url = json.loads(endpoint.requests[0].body)["messages"][0]["content"][0]["image_url"]["url"]
    sent = Image.open(io.BytesIO(base64.b64decode(url.partition(",")[2])))
    assert np.abs(np.asarray(sent, int) - np.asarray(Image.open(photos / "cat.png"))).mean() < 3


def test_retry_after_and_rejected_parameters(endpoint, photos):
    def script(request):
        if len(endpoint.requests) == 1:
            request.reply(429, {}, Retry_After=1.2)
        elif "logprobs" in json.loads(request.body):
            request.reply(400, {"error": {"message": "logprobs is not supported"}})
        else:
            request.reply(200, completion("brown"))

    endpoint.script = script
    started = time.monotonic()
    assert endpoint.model.answer(photos / "cat.png", "Colour?") == Reply("brown", None)
    assert time.monotonic() - started > 1.2
    endpoint.model.answer(photos / "cat.png", "Again?")
    assert len(endpoint.requests) == 4
    assert json.loads(endpoint.requests[-1].body).keys() == {"model", "messages", "temperature", "max_tokens"}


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
    replies = endpoint.model.replies([(Photo(photos / "cat.png"), question) for question in "abcd"])
    assert [reply.answer for reply in replies] == list("abcd")


def test_a_model_downloads_however_long_the_hub_may_be_waited_for(monkeypatch, tmp_path):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_ETAG_TIMEOUT", 10**10)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    path = HubModel(MINILM.name).file("config.json")
    assert path.is_relative_to(tmp_path)
    assert json.loads(path.read_text())["model_type"] == "bert"
