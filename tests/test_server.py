import asyncio
import base64
import json
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import fakes
import httpx
import openai
import pytest
from local_servers import completion, scripted, serving

from askance.inputs.photos import Photo
from askance.server import access, batching
from askance.server.app import Options, create_app


@pytest.fixture(scope="module")
def urls(photos):
    return {
        path.stem: "data:image/png;base64," + base64.b64encode(path.read_bytes()).decode() for path in photos.iterdir()
    }


def turn(text, *images):
    return {
        "role": "user",
        "content": [{"type": "text", "text": text}, *({"type": "image_url", "image_url": {"url": u}} for u in images)],
    }


@contextmanager
def proxying(guard, **options):
    with (
        scripted(lambda request: request.reply(200, completion("upstream"), Set_Cookie="a=b")) as upstream,
        serving(create_app(guard, Options(upstream=f"{upstream.url}/v1", **options))) as url,
    ):
        upstream.front, upstream.client = url, openai.OpenAI(base_url=f"{url}/v1", api_key="client-key", max_retries=0)
        yield upstream


@pytest.fixture
def proxy(guard):
    with proxying(guard) as upstream:
        yield upstream


@pytest.fixture(scope="module")
def local(guard, library):
    with (
        serving(create_app(guard, Options(fakes.brown, str(library.store.folder)))) as url,
        httpx.Client(base_url=url, timeout=60) as client,
    ):
        yield client


def chat(proxy, *messages, **options):
    raw = proxy.client.chat.completions.with_raw_response.create(model="m", messages=list(messages), **options)
    return raw.parse().choices[0].message.content, raw.headers["x-askance-verdict"], raw.headers.get("x-askance-reason")


def test_a_false_premise_never_reaches_upstream(proxy, urls):
    sentence, first = "I don't see a dog in this photo.", turn("Where is the dog?", urls["coffee"])
    assert chat(proxy, first) == (sentence, "false_premise", None)
    later = [
        turn("Hi", urls["coffee"]),
        {"role": "assistant", "content": "Hello"},
        {"role": "user", "content": "Where is the dog?"},
    ]
    chunks = list(
        proxy.client.chat.completions.create(
            model="m", messages=later, stream=True, stream_options={"include_usage": True}
        )
    )
    assert "".join(choice.delta.content or "" for chunk in chunks for choice in chunk.choices) == sentence
    assert chunks[-1].usage.total_tokens == 0
    assert not proxy.requests


def test_everything_else_goes_through(proxy, urls):
    cat, coffee = urls["cat"], urls["coffee"]
    tool = {"role": "tool", "tool_call_id": "1", "content": "Where is the dog?"}
    assert [
        chat(proxy, turn("Where is the cat?", coffee, cat)),
        chat(proxy, turn("Who wrote Hamlet?", coffee)),
        chat(proxy, turn("Where is the dog?")),
        chat(proxy, turn("Where is the dog?", coffee, f"{proxy.url}/dog.jpg")),
        chat(proxy, turn("Where is the dog?", coffee), tool),
        chat(proxy, turn("Where is the dog?", "data:image/png;base64,AAAA")),
        chat(proxy, turn("Where is the dog?", coffee), response_format={"type": "json_object"}),
    ] == [
        ("upstream", "ok", None),
        ("upstream", "not_visual", None),
        ("upstream", "unchecked", "no-photo"),
        ("upstream", "unchecked", "remote-image"),
        ("upstream", "unchecked", "no-question"),
        ("upstream", "error", "unreadable-photo"),
        ("upstream", "false_premise", None),
    ]
    assert {(r.path, r.headers["Authorization"], r.headers["Cookie"]) for r in proxy.requests} == {
        ("/v1/chat/completions", "Bearer client-key", None)
    }


def test_bytes_and_errors_are_unchanged(proxy):
    proxy.script = lambda request: request.reply(418, request.body or request.path.encode(), Retry_After=7)
    for body in (b'{"messages":  [], "novel": 1.0}', b"not json", b'{"messages": [{"content": [1]}]}'):
        reply = httpx.post(f"{proxy.front}/v1/chat/completions", content=body)
        assert (reply.status_code, reply.content, reply.headers["retry-after"]) == (418, body, "7")
    assert httpx.get(f"{proxy.front}/v1/models?a=1").text == "/v1/models?a=1"
    assert httpx.get(f"{proxy.front}/v1/%2e%2e/admin").status_code == 404


@pytest.mark.parametrize("mode, hinted", [("hint", True), ("observe", False)])
def test_other_modes_forward(guard, urls, mode, hinted):
    with proxying(guard, mode=mode) as proxy:
        assert chat(proxy, turn("Where is the dog?", urls["coffee"]))[:2] == ("upstream", "false_premise")
        assert (b"I don't see a dog" in proxy.requests[0].body) == hinted


def test_a_failing_guard_forwards(guard, urls, monkeypatch):
    monkeypatch.setattr(guard.verifier, "weigh", lambda *_: 1 / 0)
    with proxying(guard) as proxy:
        assert chat(proxy, turn("Where is the dog?", urls["coffee"])) == ("upstream", "error", "guard-failed")


def test_streams_arrive_as_sent_and_a_break_is_an_error(proxy):
    received = threading.Event()

    def script(request):
        chunk = {"choices": [{"index": 0, "delta": {"content": "first"}}]}
        request.reply(
            200, f"data: {json.dumps(chunk)}\n\n".encode(), Content_Type="text/event-stream", Content_Length=999
        )
        received.wait(20)

    proxy.script = script
    stream = proxy.client.chat.completions.create(model="m", messages=[turn("Hi")], stream=True, timeout=10)
    assert next(stream).choices[0].delta.content == "first"
    received.set()
    with pytest.raises(openai.APIError, match="broke off"):
        next(stream)


def test_a_client_that_leaves_cancels_its_upstream_call(proxy):
    closed = threading.Event()
    proxy.script = lambda request: request.rfile.read(1) or closed.set()
    with pytest.raises(httpx.ReadTimeout):
        httpx.post(f"{proxy.front}/v1/chat/completions", json={"messages": [turn("Hi")]}, timeout=0.5)
    assert closed.wait(10)


def test_an_upstream_that_is_down_is_a_502(proxy):
    proxy.shutdown()
    proxy.server_close()
    assert httpx.post(f"{proxy.front}/v1/chat/completions", json={}).status_code == 502


def test_the_key_is_demanded_and_not_passed_on(guard):
    with proxying(guard, key="own") as proxy:
        statuses = [
            httpx.get(f"{proxy.front}/v1/models", headers={"Authorization": f"Bearer {k}"}).status_code
            for k in ("x", "own")
        ]
        assert statuses == [401, 200]
        assert [request.headers["Authorization"] for request in proxy.requests] == [None]


def test_concurrent_clients_get_their_own_replies(local, urls):
    things = "bus dog horse train pizza zebra giraffe elephant".split() * 3

    def named(thing):
        return local.post("/check", json={"image": urls["coffee"], "question": f"Where is the {thing}?"}).json()[
            "premises"
        ][0]["text"]

    assert list(ThreadPoolExecutor(16).map(named, things)) == things
    assert 'askance_verdicts_total{route="check",verdict="false_premise"}' in local.get("/metrics").text


def test_ask_explain_and_the_local_chat(local, urls):
    assert (
        local.post("/ask", json={"image": urls["cat"], "question": "What color is the cat?"}).json()["answer"]
        == "brown"
    )
    reply = local.post("/v1/chat/completions", json={"model": "m", "messages": [turn("What is this?", urls["cat"])]})
    assert reply.json()["choices"][0]["message"]["content"] == "brown"
    examples = local.post("/explain", json={"image": urls["cat"], "question": "What is this?", "answer": "cat"}).json()[
        "counterexamples"
    ]
    assert local.get(examples[0]["image"]).content[:2] == b"\xff\xd8"
    assert local.get("/photos/' OR '1'='1").status_code == 404
    assert {"/check", "/ask", "/explain"} <= local.get("/openapi.json").json()["paths"].keys()


def test_refusals(local, photos, monkeypatch):
    def status(headers=None, **body):
        return local.post("/check", json={"question": "What is this?"} | body, headers=headers).status_code

    assert [
        status(image=str(photos / "cat.png")),
        status(image=f"{local.base_url}/x.png"),
        status(question="x" * 2001),
    ] == [422] * 3
    assert [
        status({"Host": "other.example"}),
        status({"Origin": "http://other.example"}),
        status({"Origin": "null"}),
    ] == [403] * 3
    assert status({"Origin": str(local.base_url).rstrip("/")}) == 200
    monkeypatch.setattr("askance.server.chat.MAX_PIXELS", 100)
    assert status(image=base64.b64encode(Photo(photos / "cat.png").jpeg(64)).decode()) == 413
    monkeypatch.setattr(access, "MAX_BODY_BYTES", 1000)
    assert [status(question="x" * 1500), local.post("/check", content=iter([b"x" * 600] * 3)).status_code] == [413, 413]


def test_requests_are_batched_and_a_full_queue_refuses():
    sizes = []

    async def flood():
        batcher = batching.Batcher(lambda items: sizes.append(len(items)) or items)
        return await asyncio.gather(
            *(batcher.submit([n]) for n in range(batching.MAX_WAITING + 1)), return_exceptions=True
        )

    *served, refused = ThreadPoolExecutor().submit(asyncio.run, flood()).result()
    assert (served, refused.status) == ([[n] for n in range(batching.MAX_WAITING)], 429)
    assert max(sizes) == batching.MAX_BATCH
