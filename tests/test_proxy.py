"""The proxy as a piece of HTTP: what passes through, keys, origins, and what happens under load or failure."""

import asyncio
import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from chat_protocols import CHAT, MESSAGES, PROTOCOLS
from hypothesis import given, settings
from hypothesis import strategies as st
from proxying import answer, proxying

from askance import AskanceError
from askance.server import batching, bodies, events
from askance.server.app import create_app
from askance.server.options import Options

DOG = "What color is the dog?"
each_protocol = pytest.mark.parametrize("protocol", PROTOCOLS, ids=lambda protocol: type(protocol).__name__)


@pytest.fixture
def proxy(guard):
    with proxying(guard) as upstream:
        yield upstream


@pytest.fixture
def stuck(guard, monkeypatch):
    """Holds every check up until the event is set. `questions` are those that reached the guard."""
    release = threading.Event()
    release.questions = []
    examine = guard.examine

    def held_up(pairs, earlier=()):
        release.questions += [question for _, question in pairs]
        release.wait(30)
        return examine(pairs, earlier)

    monkeypatch.setattr(guard, "examine", held_up)
    yield release
    release.set()


def echo(request):
    request.reply(418, request.body or request.path.encode(), Retry_After=7)


def until(condition):
    deadline = time.monotonic() + 20
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def waiting(proxy):
    return float(httpx.get(f"{proxy.front}/metrics").text.partition("\naskance_waiting ")[2].split()[0])


@each_protocol
def test_requests_that_it_cannot_read_and_errors_are_unchanged(proxy, protocol):
    proxy.script = echo
    odd = [{"content": [1]}, {"role": "user", "content": [{"type": "text", "text": 1}]}, 5]
    for body in (b"not json", b"[]", b"[" * 100_000, *(json.dumps(protocol.body([one])).encode() for one in odd)):
        reply = httpx.post(proxy.front + protocol.path, content=body)
        assert (reply.status_code, reply.content, reply.headers["retry-after"]) == (418, body, "7")
        assert reply.headers["x-askance-verdict"] == "unchecked"


@each_protocol
@pytest.mark.parametrize("encoding, user", [("utf-8-sig", "a user"), ("utf-8", "half an emoji: \ud83d")], ids=ascii)
def test_a_byte_order_mark_or_half_an_emoji_elsewhere_does_not_stop_the_check(proxy, urls, protocol, encoding, user):
    body = json.dumps(protocol.body([protocol.user(DOG, urls["coffee"])], user=user)).encode(encoding)
    reply = httpx.post(proxy.front + protocol.path, content=body)
    assert reply.headers["x-askance-verdict"] == "false_premise"
    assert proxy.requests[0].body == body


@pytest.mark.parametrize("method", ["GET", "POST", "PUT", "PATCH", "DELETE", "OPTIONS", "HEAD"])
def test_every_method_is_forwarded(proxy, method):
    proxy.script = lambda request: request.reply(201, b"" if method == "HEAD" else b"made")
    reply = httpx.request(method, f"{proxy.front}/v1/things/a%2Fb?x=1&x=%20", content=b"body")
    (request,) = proxy.requests
    assert (request.command, request.path, request.body) == (method, "/v1/things/a%2Fb?x=1&x=%20", b"body")
    assert (reply.status_code, reply.headers["x-askance-reason"]) == (201, "other-route")


def test_paths_stay_under_the_upstreams_and_keep_its_query(guard):
    with proxying(guard, "/openai/deployments/d/?api-version=2024-10-21") as proxy:
        proxy.script = echo
        assert httpx.get(f"{proxy.front}/v1/a?b=1").text == "/openai/deployments/d/a?api-version=2024-10-21&b=1"
        assert httpx.get(f"{proxy.front}/v1/a?api-version=new").text == "/openai/deployments/d/a?api-version=new"
        assert httpx.get(f"{proxy.front}/v1/%2e%2e/admin").status_code == 404


@pytest.mark.parametrize("limit, reason", [("MAX_BODY_BYTES", "large-request"), ("MAX_HELD_BYTES", "busy")])
@pytest.mark.parametrize("chunked", [False, True])
def test_a_body_past_the_limit_streams_through_unchecked(proxy, urls, monkeypatch, limit, reason, chunked):
    monkeypatch.setattr(bodies, limit, 1000)
    body = json.dumps(CHAT.body([CHAT.user(DOG, urls["coffee"])])).encode()
    reply = httpx.post(proxy.front + CHAT.path, content=iter([body[:9000], body[9000:]]) if chunked else body)
    assert (reply.json(), reply.headers["x-askance-reason"]) == (CHAT.reply(), reason)
    assert proxy.requests[0].body == body
    until(lambda: bodies.Body.held_by_all == 0)


def test_a_slow_reply_holds_none_of_the_requests_memory(proxy, urls):
    def script(request):
        until(lambda: bodies.Body.held_by_all == 0)
        answer(request)

    proxy.script = script
    assert CHAT.ask(proxy.front, [CHAT.user(DOG, urls["coffee"])], False)[0].endswith("It is brown.")


@each_protocol
@pytest.mark.parametrize("length_declared", [True, False], ids=["broken", "closed early"])
def test_a_stream_cut_short_ends_in_the_protocols_error(proxy, protocol, length_declared):
    def script(request):
        whole = b"".join(protocol.events())
        length = f"Content-Length: {len(whole)}\r\n" * length_declared
        head = f"HTTP/1.0 200 OK\r\nContent-Type: text/event-stream\r\n{length}\r\n"
        request.wfile.write(head.encode() + whole.partition(b"brown")[0])

    proxy.script = script
    with pytest.raises(protocol.error, match="broke off"):
        protocol.ask(proxy.front, [protocol.user("Hi")], stream=True)


def test_other_replies_cut_short_never_pass_for_whole(proxy):
    proxy.script = lambda request: request.reply(200, b"half", Content_Length=8)
    assert httpx.post(proxy.front + CHAT.path, json={}).status_code == 502
    with pytest.raises(httpx.RemoteProtocolError):
        httpx.get(f"{proxy.front}/v1/files/1/content")


@settings(derandomize=True, deadline=None)
@given(st.lists(st.integers(0, 2000), max_size=12), st.sampled_from([b"\n", b"\r\n"]))
def test_events_are_found_wherever_the_stream_is_cut_into_parts(cuts, newline):
    sent = [event.replace(b"\n", newline) for event in MESSAGES.events()]
    whole = b"".join(sent)

    async def parts():
        for start, stop in zip([0, *sorted(cuts)], [*sorted(cuts), None], strict=True):
            yield whole[start:stop]

    async def split():
        return [event async for event in events.split_events(parts())]

    found = ThreadPoolExecutor().submit(asyncio.run, split()).result()
    assert b"".join(found) == whole
    assert list(filter(None, map(events.data_of, found))) == list(map(events.data_of, sent))


def test_an_upstream_that_is_down_is_a_502(proxy):
    proxy.shutdown()
    proxy.server_close()
    assert httpx.post(proxy.front + CHAT.path, json={}).status_code == 502


@each_protocol
@pytest.mark.parametrize("own, theirs", [(None, None), ("own", None), ("own", "theirs"), (None, "theirs")])
def test_each_clients_key_is_accepted_stripped_and_replaced(guard, protocol, own, theirs):
    with proxying(guard, key=own, upstream_key=theirs) as proxy:
        for _ in range(2):
            protocol.ask(proxy.front, [protocol.user("Hi")], False, key="own")
        if own:
            with pytest.raises(protocol.error, match="key is missing or wrong"):
                protocol.ask(proxy.front, [protocol.user("Hi")], False, key="wrong")
    headers = proxy.requests[-1].headers
    key = headers["X-Api-Key"] or headers.get("Authorization", "").removeprefix("Bearer ")
    assert key == (theirs or ("" if own else "own"))
    assert (len(proxy.requests), headers["Cookie"]) == (2, None)


def test_askances_key_goes_upstream_in_no_header(guard):
    with proxying(guard, key="own", upstream_key="theirs") as proxy:
        for headers in ({"api-key": "own"}, {"x-api-key": "own"}, {"X-Askance-Key": "own"}):
            httpx.post(proxy.front + MESSAGES.path, json={}, headers=headers)
    names = ("api-key", "x-api-key", "authorization", "x-askance-key")
    assert [[request.headers[name] for name in names] for request in proxy.requests] == [
        ["theirs", None, None, None],
        [None, "theirs", None, None],
        [None, "theirs", None, None],
    ]


def test_an_allowed_origin_gets_its_preflight_and_may_read_the_headers(guard):
    with proxying(guard, key="own", origins=("app://notes", "HTTP://localhost:3000/")) as proxy:
        url = proxy.front + CHAT.path
        asking = {"Access-Control-Request-Method": "POST", "Access-Control-Request-Headers": "authorization"}
        for origin in ("app://notes", "http://localhost:3000"):
            preflight = httpx.options(url, headers={"Origin": origin} | asking)
            assert (preflight.status_code, preflight.headers["access-control-allow-headers"]) == (200, "authorization")
            for key, status in (("own", 200), ("wrong", 401)):
                reply = httpx.post(url, json={}, headers={"Origin": origin, "Authorization": f"Bearer {key}"})
                assert (reply.status_code, reply.headers["access-control-allow-origin"]) == (status, origin)
                assert reply.headers["access-control-expose-headers"] == "*"
        for origin in ("app://other", "http://localhost:3001", "null"):
            assert httpx.options(url, headers={"Origin": origin} | asking).status_code == 403
            assert httpx.post(url, json={}, headers={"Origin": origin, "X-Askance-Key": "own"}).status_code == 403
        assert len(proxy.requests) == 2
    for origin in ("*", "null", "https://*.example", "localhost:3000"):
        with pytest.raises(AskanceError, match="one origin"):
            create_app(guard, Options(origins=(origin,)))


def test_a_failing_guard_forwards(proxy, guard, urls, monkeypatch):
    monkeypatch.setattr(guard.verifier, "weigh", lambda *_: 1 / 0)
    text, headers = CHAT.ask(proxy.front, [CHAT.user(DOG, urls["coffee"])], False)
    assert (text, headers["x-askance-verdict"], headers["x-askance-reason"]) == (
        "It is brown.",
        "error",
        "guard-failed",
    )


@pytest.mark.parametrize("mode", ["warn", "observe"])
def test_the_check_runs_beside_the_upstream_call(guard, urls, stuck, mode):
    with proxying(guard, mode=mode, check_seconds=10) as proxy:
        proxy.script = lambda request: stuck.set() or answer(request)
        assert CHAT.ask(proxy.front, [CHAT.user(DOG, urls["coffee"])], False)[1]["x-askance-verdict"] == "false_premise"


@pytest.mark.parametrize("mode", ["warn", "stop"])
def test_a_slow_check_or_a_full_queue_forwards_unchecked(guard, urls, stuck, monkeypatch, mode):
    with proxying(guard, mode=mode, check_seconds=0.1) as proxy:
        for reason in ("timeout", "busy"):
            text, headers = CHAT.ask(proxy.front, [CHAT.user(DOG, urls["coffee"])], False)
            assert (text, headers["x-askance-verdict"], headers["x-askance-reason"]) == (
                "It is brown.",
                "unchecked",
                reason,
            )
            monkeypatch.setattr(batching, "MAX_WAITING", 0)
        stuck.set()


def test_a_client_that_leaves_cancels_its_upstream_call_and_its_place_in_the_queue(proxy, urls, stuck):
    def post(question, **options):
        return httpx.post(proxy.front + CHAT.path, json=CHAT.body([CHAT.user(question, urls["coffee"])]), **options)

    with ThreadPoolExecutor() as clients:
        first = clients.submit(post, DOG, timeout=60)
        until(lambda: proxy.requests and stuck.questions)
        closed = threading.Event()
        proxy.script = lambda request: request.rfile.read(1) or closed.set()
        leaving = clients.submit(post, "Where is the cat?", timeout=2)
        until(lambda: waiting(proxy) == 1)
        assert isinstance(leaving.exception(), httpx.ReadTimeout)
        assert closed.wait(10)
        until(lambda: waiting(proxy) == 0)
        stuck.set()
        assert first.result().headers["x-askance-verdict"] == "false_premise"
    assert stuck.questions == [DOG]
