"""A chat endpoint on loopback, in all three protocols. It echoes each request's `user`, after its `wait` in seconds."""

import asyncio
import socket
import sys
import time
from contextlib import contextmanager

import psutil
import uvicorn
from fastapi import FastAPI, Request, Response
from fastapi.responses import JSONResponse

from askance.server.protocols import protocol_at

app = FastAPI()


@app.post("/{path:path}")
async def echo(request: Request):
    protocol = protocol_at(request.url.path)
    try:
        body = await request.json()
        asked = {"model": "m", "stream": body.get("stream")}
        text = body["user"]
    except ValueError, KeyError, AttributeError, RecursionError:
        return Response(status_code=400)
    await asyncio.sleep(body.get("wait", 0))
    if asked["stream"]:
        return Response(b"".join(protocol.own_events(asked, text)), media_type="text/event-stream")
    return JSONResponse(protocol.own_reply(asked, text))


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def running(port):
    with psutil.Popen([sys.executable, "-m", "benchmarks.upstream", str(port)]) as process:
        while not process.net_connections():
            time.sleep(0.05)
        try:
            yield process
        finally:
            if process.poll() is None:
                process.kill()


if __name__ == "__main__":
    uvicorn.run(app, host="127.0.0.1", port=int(sys.argv[1]), log_level="error")
