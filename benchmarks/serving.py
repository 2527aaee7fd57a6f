"""The server under load, on loopback. As a script, this is the upstream: it echoes each request's `user`."""

import base64
import socket
import statistics
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial

import httpx
import psutil
import uvicorn
from fastapi import FastAPI, Request, Response

from askance.inputs.tables import write_rows
from benchmarks.timing import ASKANCE, command, fresh_photos, report, request_body, seconds, server

CHAT = "/v1/chat/completions"


def _free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def _upstream(port):
    with psutil.Popen([sys.executable, "-m", "benchmarks.serving", str(port)]) as process:
        while not process.net_connections():
            time.sleep(0.05)
        try:
            yield process
        finally:
            if process.poll() is None:
                process.kill()


def throughput(data, scratch):
    paths, question = fresh_photos(data, scratch / "photos", 160), "What color is the dog?"
    write_rows(scratch / "in.jsonl", [{"image": str(path), "question": question} for path in paths], [])
    bulk, _ = command(*ASKANCE, "check", "--input", scratch / "in.jsonl", "--output", scratch / "out.jsonl")
    with server() as client, ThreadPoolExecutor(16) as clients:
        taken = seconds(
            lambda: list(
                clients.map(lambda p: client.post("/check", json=request_body(p, question)).raise_for_status(), paths)
            )
        )
        memory = client.process.memory_info().rss / 2**30
    report(
        "check, HTTP, 16 clients, beside bulk check",
        taken / len(paths),
        bulk / len(paths),
        memory,
        f"{bulk / taken:.0%}",
    )


def delay(data, scratch):
    port, body = _free_port(), {"model": "m", "user": "u", "messages": [{"role": "user", "content": "Hello"}]}
    with _upstream(port), server("--upstream", f"http://127.0.0.1:{port}/v1") as client, httpx.Client() as direct:
        calls = (
            partial(client.post, CHAT, json=body),
            partial(direct.post, f"http://127.0.0.1:{port}{CHAT}", json=body),
        )
        through, straight = (statistics.median(seconds(call) for _ in range(300)) for call in calls)
    report("added delay for a text-only chat", through - straight)


def soak(data, scratch):
    port, paths = _free_port(), fresh_photos(data, scratch / "photos", 30)
    urls = ["data:image/jpeg;base64," + base64.b64encode(path.read_bytes()).decode() for path in paths]
    things = "giraffe toaster submarine zebra volcano violin piano".split()

    def send(client, n):
        thing, url = things[n % len(things)], urls[n % len(urls)]
        if n % 10 == 0:
            bad = (b"{", b'{"question": 1}', b'{"question": "Why?", "image": "AAAA"}', b"[" * 100_000)[n // 10 % 4]
            reply = client.post(
                ("/check", CHAT)[n // 40 % 2], content=bad, headers={"Content-Type": "application/json"}
            )
            return reply.status_code, True
        if n % 3 == 0:
            reply = client.post("/check", json={"image": url, "question": f"Where is the {thing}?"})
            return reply.status_code, reply.json()["premises"][0]["text"] == thing
        parts = [{"type": "text", "text": f"Where is the {thing}?" if n % 4 else "What is this?"}]
        parts += [{"type": "image_url", "image_url": {"url": url}}] * (n % 3 - 1)
        reply = client.post(
            CHAT, json={"user": f"client {n}.", "stream": n % 5 == 0, "messages": [{"role": "user", "content": parts}]}
        )
        stopped = reply.headers["x-askance-verdict"] == "false_premise"
        return reply.status_code, reply.status_code == 502 or (thing if stopped else f"client {n}.") in reply.text

    with server("--upstream", f"http://127.0.0.1:{port}/v1") as client, ThreadPoolExecutor(16) as clients:
        results, memory = [], []
        for first in (0, 1000):
            with _upstream(port) as upstream:
                for n, result in enumerate(clients.map(partial(send, client), range(first, first + 1000)), first + 1):
                    results.append(result)
                    if n == 850:
                        upstream.kill()
                    if n % 500 == 0:
                        memory.append(round(client.process.memory_info().rss / 2**20))
        client.get("/health").raise_for_status()
    statuses, wrong = Counter(status for status, _ in results), sum(not right for _, right in results)
    print(f"soak: statuses {dict(statuses)}; {wrong} replies to the wrong client; MB after each 500: {memory}")


if __name__ == "__main__":
    app = FastAPI()

    @app.post(CHAT)
    async def echo(request: Request):
        try:
            return {"user": (await request.json())["user"]}
        except (ValueError, KeyError, RecursionError):
            return Response(status_code=400)

    uvicorn.run(app, host="127.0.0.1", port=int(sys.argv[1]), log_level="error")
