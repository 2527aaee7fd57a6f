"""Puts the server together and runs it."""

import socket
import sys
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
import uvicorn
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.routing import Route

from askance.errors import AskanceError
from askance.guard.guard import Guard
from askance.inputs.progress import say
from askance.runtime.threads import cores
from askance.server.access import PROXY_PREFIX, Access, checked_origin, is_loopback
from askance.server.api import api_routes
from askance.server.decisions import DecisionLog
from askance.server.options import Options
from askance.server.proxy import Proxy
from askance.server.refusals import Refusal, refusal_for
from askance.server.service import Service
from askance.server.upstream import Upstream

OPEN_FILES = 10_240  # the most that macOS allows
SHUTDOWN_SECONDS = 5
WARM_UP = "Where is the elefant?"  # misspelt, so that the dictionary loads too
_PAGE = Path(__file__).parent / "page"
_PAGE_FILES = {"/": ("index.html", "html"), "/page.js": ("page.js", "javascript"), "/page.css": ("page.css", "css")}
_PAGE_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' blob: data:; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
}


def _page_file(name: str, kind: str) -> Callable[[], Response]:
    content = (_PAGE / name).read_bytes()
    return lambda: Response(content, media_type=f"text/{kind}", headers=_PAGE_HEADERS)


def create_app(guard: Guard, options: Options) -> FastAPI:
    origins = [checked_origin(origin) for origin in options.origins]
    service = Service(guard, options)
    log = DecisionLog(options.log, options.log_photos) if options.log else None
    upstream = Upstream(options.upstream, options.key, options.upstream_key) if options.upstream else None

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        yield
        if upstream:
            await upstream.client.aclose()
        if log:
            log.close()

    # FastAPI's own documentation pages load scripts from elsewhere.
    app = FastAPI(title="askance", version="1", docs_url=None, redoc_url=None, lifespan=lifespan)
    app.add_middleware(Access, key=options.key, origins=origins)
    app.router.routes.append(Route(PROXY_PREFIX + "{path:path}", Proxy(service, upstream, log)))
    app.include_router(api_routes(service))
    for path, (name, kind) in _PAGE_FILES.items():
        app.add_api_route(path, _page_file(name, kind), include_in_schema=False)

    @app.exception_handler(AskanceError)
    async def refuse(_: Request, error: AskanceError) -> Response:
        return refusal_for(error).response()

    @app.exception_handler(RequestValidationError)
    async def refuse_invalid(_: Request, error: RequestValidationError) -> Response:
        # FastAPI's own reply would quote the photo back.
        first = error.errors()[0]
        return Refusal(422, f"{'.'.join(map(str, first['loc']))[:100]}: {first['msg']}.").response()

    @app.get("/health")
    async def health() -> dict[str, Any]:
        return {"status": "ok", "library": service.library is not None, "needs_key": bool(options.key)}

    @app.get("/metrics", response_class=Response)
    async def metrics() -> Response:
        return Response(generate_latest(service.registry), media_type=CONTENT_TYPE_LATEST)

    return app


def _allow_many_connections() -> None:
    """Each waiting chat holds two, and the usual limit is about a thousand open files."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, OPEN_FILES)), hard))


def serve(make_guard: Callable[[], Guard], options: Options, host: str, port: int) -> None:
    if not is_loopback(host) and not options.key:
        raise AskanceError(f"Serving on {host} would let anyone in. Set ASKANCE_API_KEY first.")
    _allow_many_connections()
    guard = make_guard()
    app = create_app(guard, options)
    if options.model or not options.upstream:
        guard.answerer(options.model)
    for network in guard.second_look.networks if guard.second_look else ():
        network.load()
    for count in (1, cores() + 1):  # loads the models, for lone photos and for batches, before any caller waits
        guard.check([np.full((8, 8, 3), count + n) for n in range(count)], WARM_UP)
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise AskanceError(f"Cannot listen on {host}:{port}: {error.strerror}.") from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    say(f"Serving on http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}")
    config = uvicorn.Config(app, access_log=False, log_level="warning", timeout_graceful_shutdown=SHUTDOWN_SECONDS)
    with suppress(KeyboardInterrupt):
        uvicorn.Server(config).run([listener])
