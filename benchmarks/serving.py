"""The server under load, on loopback."""

import base64
import statistics
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from functools import partial
from http.client import HTTPConnection
from json import dumps
from threading import Barrier

import httpx

from askance.inputs.tables import write_rows
from benchmarks import upstream
from benchmarks.timing import ASKANCE, command, fresh_photos, report, request_body, seconds, server

PATHS = ("/v1/chat/completions", "/v1/responses", "/v1/messages")
DOUBTED = "Where is the giraffe?"
FLOOD = 500
STEADY_REQUESTS = 200
STEADY_GAP = 0.5  # seconds
UPSTREAM_SECONDS = 0.4  # longer than a check


def _encoded(path):
    return base64.b64encode(path.read_bytes()).decode()


def _chat(path, question, photo=None, **options):
    """A request in the protocol at `path`. `photo` is in base64."""
    url = f"data:image/jpeg;base64,{photo}"
    text_type, history, image = {
        PATHS[0]: ("text", "messages", {"type": "image_url", "image_url": {"url": url}}),
        PATHS[1]: ("input_text", "input", {"type": "input_image", "image_url": url}),
        PATHS[2]: ("text", "messages", {"type": "image", "source": {"type": "base64", "data": photo}}),
    }[path]
    parts = [{"type": text_type, "text": question}, *([image] if photo else [])]
    return {"model": "m", "user": "u", "store": False, history: [{"role": "user", "content": parts}], **options}


@contextmanager
def _proxy():
    """Yields a client of the proxy, and one of its upstream."""
    port = upstream.free_port()
    address = f"http://127.0.0.1:{port}"
    with (
        upstream.running(port),
        server("--upstream", f"{address}/v1") as through,
        httpx.Client(base_url=address) as direct,
    ):
        yield through, direct


def _outcome(headers):
    return headers.get("x-askance-reason") or "checked"


def throughput(data, scratch):
    paths = fresh_photos(data, scratch / "photos", 160)
    question = "What color is the dog?"
    write_rows(scratch / "in.jsonl", [{"image": str(path), "question": question} for path in paths], [])
    bulk, _ = command(*ASKANCE, "check", "--light", "--input", scratch / "in.jsonl", "--output", scratch / "out.jsonl")
    with server() as client, ThreadPoolExecutor(16) as clients:

        def check(path):
            client.post("/check", json=request_body(path, question)).raise_for_status()

        taken = seconds(lambda: list(clients.map(check, paths)))
        memory = client.process.memory_info().rss / 2**30
    job = "check, HTTP, 16 clients, beside bulk check"
    report(job, taken / len(paths), bulk / len(paths), memory, f"{bulk / taken:.0%}")


def _to_first_token(client, path, body):
    started = time.perf_counter()
    with client.stream("POST", path, content=body) as reply:
        lines = reply.iter_lines()
        next(line for line in lines if "first token" in line)
        taken = time.perf_counter() - started
        list(lines)
    return taken, reply.headers


def delay(data, scratch):
    """What the proxy adds, at the median, with each request also sent straight to upstream."""
    photos = iter(fresh_photos(data, scratch / "photos", 60) + fresh_photos(data, scratch / "large", 10, (4000, 3000)))

    def to_first_token(path, count, label):
        added = []
        warned = 0
        for _ in range(count):
            request = _chat(path, DOUBTED, _encoded(next(photos)), stream=True, user="first token")
            body = dumps(request | {"wait": UPSTREAM_SECONDS})
            taken, headers = _to_first_token(through, path, body)
            added.append(taken - _to_first_token(direct, path, body)[0])
            warned += headers["x-askance-verdict"] == "false_premise"
        report(f"added to the first token, {label}", statistics.median(added), note=f"{warned} of {count} warned")

    with _proxy() as (through, direct):
        for path in PATHS:
            body = _chat(path, "Hello")
            pairs = [[seconds(partial(one.post, path, json=body)) for one in (through, direct)] for _ in range(300)]
            report(f"added to a text-only chat, {path}", statistics.median(ours - bare for ours, bare in pairs))
            to_first_token(path, 20, path)
        to_first_token(PATHS[0], 10, "12 megapixels")


def steady(data, scratch):
    """Two requests a second, each with a new photo."""
    with _proxy() as (client, _), ThreadPoolExecutor(16) as clients:
        replies = []
        for n, photo in enumerate(fresh_photos(data, scratch / "photos", STEADY_REQUESTS)):
            path = PATHS[n % 3]
            replies.append(clients.submit(client.post, path, json=_chat(path, DOUBTED, _encoded(photo), wait=1)))
            time.sleep(STEADY_GAP)
        print(f"two a second: {dict(Counter(_outcome(reply.result().headers) for reply in replies))}")


def _flood(client, photos):
    """Each request has a thread and a connection of its own, and all start together."""
    together = Barrier(FLOOD)

    def send(n):
        path = PATHS[n % 3]
        photo = base64.b64encode(photos[n % len(photos)].read_bytes() + b"%d" % n).decode()  # new to the cache
        body = dumps(_chat(path, DOUBTED, photo, user=f"client {n}.", wait=1, stream=bool(n % 2))).encode()
        connection = HTTPConnection(client.base_url.host, client.base_url.port, timeout=300)
        del photo
        together.wait()
        connection.request("POST", path, body)
        reply = connection.getresponse()
        return f"client {n}.".encode() in reply.read(), _outcome(reply.headers), time.perf_counter()

    peak = 0
    with ThreadPoolExecutor(FLOOD) as clients:
        replies = [clients.submit(send, n) for n in range(FLOOD)]
        while wait(replies, 0.05).not_done:
            peak = max(peak, client.process.memory_info().rss)
    answered, outcomes, ends = zip(*(reply.result() for reply in replies), strict=True)
    spread = max(ends) - min(ends)
    return f"{sum(answered)} answered, over {spread:.1f} s; {dict(Counter(outcomes))}; peak {peak / 2**30:.2f} GB"


def flood(data, scratch):
    for label, count, size in (("COCO photos", 64, None), ("12 megapixels", 8, (4000, 3000))):
        photos = fresh_photos(data, scratch / label, count, size)
        with _proxy() as (client, _):
            print(f"{FLOOD} at once, {label} ({photos[0].stat().st_size / 1e6:.1f} MB): {_flood(client, photos)}")


def soak(data, scratch):
    port = upstream.free_port()
    photos = [_encoded(path) for path in fresh_photos(data, scratch / "photos", 30)]
    things = "giraffe toaster submarine zebra volcano violin piano".split()
    malformed = (b"{", b'{"question": 1}', b'{"question": "Why?", "image": "AAAA"}', b"[" * 100_000)
    modes = ("warn", "stop", "hint", "observe", "warn")

    def send(client, n):
        """Gives the status, and whether the reply was this client's own, with any warning that it was due."""
        thing = things[n % len(things)]
        photo = photos[n % len(photos)]
        path = PATHS[n // 4 % 3]
        if n % 10 == 0:
            target = ("/check", *PATHS)[n // 40 % 4]
            reply = client.post(target, content=malformed[n // 10 % 4], headers={"Content-Type": "application/json"})
            return reply.status_code, reply.status_code != 500
        if n % 4 == 0:
            reply = client.post("/check", json={"image": photo, "question": f"Where is the {thing}?"})
            return reply.status_code, reply.json()["premises"][0]["text"] == thing
        body = _chat(path, f"Where is the {thing}?", photo if n % 4 > 1 else None, user=f"client {n}.")
        reply = client.post(path, json=body | {"stream": n % 11 < 5}, headers={"X-Askance-Mode": modes[n // 12 % 5]})
        applied = reply.headers.get("x-askance-mode")
        told = (thing in reply.text) == (applied in ("warn", "stop"))
        answered = (f"client {n}." in reply.text) == (applied != "stop")
        return reply.status_code, reply.status_code == 502 or (told and answered)

    results = []
    memory = []
    with server("--upstream", f"http://127.0.0.1:{port}/v1") as client, ThreadPoolExecutor(16) as clients:
        for first in (0, 1000):
            with upstream.running(port) as process:
                for result in clients.map(partial(send, client), range(first, first + 1000)):
                    results.append(result)
                    if len(results) == 850:
                        process.kill()
                    if len(results) % 500 == 0:
                        memory.append(round(client.process.memory_info().rss / 2**20))
        client.get("/health").raise_for_status()
    statuses = Counter(status for status, _ in results)
    wrong = sum(not right for _, right in results)
    print(f"soak: statuses {dict(statuses)}; {wrong} wrong replies; MB after each 500: {memory}")
