"""The HTTP API, and chats with no upstream."""

import asyncio
import base64
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import fakes
import httpx
import pytest
from chat_protocols import PROTOCOLS
from local_servers import serving

from askance.inputs.photos import Photo
from askance.server import batching, bodies
from askance.server.app import Options, create_app


@pytest.fixture(scope="module")
def local(guard, library):
    with (
        serving(create_app(guard, Options(fakes.brown, str(library.store.folder)))) as url,
        httpx.Client(base_url=url, timeout=60) as client,
    ):
        yield client


def test_concurrent_clients_get_their_own_replies(local, urls):
    things = "bus dog horse train pizza zebra giraffe elephant".split() * 3

    def named(thing):
        return local.post("/check", json={"image": urls["coffee"], "question": f"Where is the {thing}?"}).json()[
            "premises"
        ][0]["text"]

    assert list(ThreadPoolExecutor(16).map(named, things)) == things
    assert 'askance_verdicts_total{route="check",verdict="false_premise"}' in local.get("/metrics").text


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_with_no_upstream_the_local_model_chats_and_the_default_is_stop(local, urls, protocol, stream):
    ask = partial(protocol.ask, str(local.base_url).rstrip("/"), stream=stream)
    false = protocol.user("Where is the bus?", urls["coffee"])
    assert ask([protocol.user("What is this?", urls["cat"])])[0] == "brown"
    stop, _ = ask([false])
    assert stop == "I don't see a bus in this photo."
    assert ask([false, {"role": "assistant", "content": stop}, false])[0].endswith("may be a guess.\n\nbrown")
    with pytest.raises(protocol.error, match="forces a format"):
        ask([false], **protocol.forced[0])


def test_ask_and_explain(local, urls):
    assert (
        local.post("/ask", json={"image": urls["cat"], "question": "What color is the cat?"}).json()["answer"]
        == "brown"
    )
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
        status(question="x" * 32_001),
    ] == [422] * 3
    assert [
        status({"Host": "other.example"}),
        status({"Origin": "http://other.example"}),
        status({"Origin": "null"}),
    ] == [403] * 3
    assert status({"Origin": str(local.base_url).rstrip("/")}) == 200
    monkeypatch.setattr("askance.server.uploads.MAX_PIXELS", 100)
    assert status(image=base64.b64encode(Photo(photos / "cat.png").jpeg(64)).decode()) == 413
    monkeypatch.setattr(bodies, "MAX_BODY_BYTES", 1000)
    assert [status(question="x" * 1500), local.post("/check", content=iter([b"x" * 600] * 3)).status_code] == [413, 413]


def test_requests_are_batched_and_a_full_queue_refuses():
    sizes = []

    async def flood():
        batcher = batching.Batcher(lambda items: sizes.append(len(items)) or items)
        return await asyncio.gather(
            *(batcher.submit(n) for n in range(batching.MAX_WAITING + 1)), return_exceptions=True
        )

    *served, refused = ThreadPoolExecutor().submit(asyncio.run, flood()).result()
    assert (served, refused.status) == (list(range(batching.MAX_WAITING)), 429)
    assert max(sizes) == batching.MAX_BATCH
