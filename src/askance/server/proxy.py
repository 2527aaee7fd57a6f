"""`/v1`: the guard in front of a chat endpoint, or of the local answerer."""

import json
import logging
from dataclasses import replace
from typing import Any

from fastapi import APIRouter, Request, Response
from fastapi.responses import JSONResponse

from askance.errors import AskanceError, PhotoError
from askance.guard.asking import NOT_CHECKED
from askance.guard.results import Check
from askance.models.answerers import DEFAULT_MODEL
from askance.server import chat
from askance.server.access import Refusal
from askance.server.service import Service
from askance.server.upstream import Upstream, unless_disconnected

VERDICT, REASON = "X-Askance-Verdict", "X-Askance-Reason"


async def _check(service: Service, turn: chat.Turn) -> Check:
    try:
        return await service.check([chat.uploaded_photo(image) for image in turn.images], turn.question)
    except Refusal:
        raise
    except AskanceError as error:
        return Check.failed(error)
    except Exception as error:  # a fault in the guard must not take the assistant down with it
        logging.getLogger("askance").error("The guard failed with %s.", type(error).__name__)
        return Check.failed(AskanceError("The guard failed."))


async def _local_reply(service: Service, turn: chat.Turn, check: Check) -> str:
    if turn.unchecked:
        needs = "one question about a photo sent as a data: URL"
        raise Refusal(422, f"With no upstream, this server needs {needs} ({turn.unchecked}).")
    answer = await service.ask(chat.uploaded_photo(turn.images[-1]), turn.question, check)
    if answer.error:
        raise answer.error
    return answer.message if answer.answer is None else answer.answer


def proxy_routes(service: Service, upstream: Upstream | None) -> APIRouter:
    routes, mode = APIRouter(prefix="/v1", tags=["OpenAI-compatible"]), service.options.mode

    async def respond(request: Request, raw: bytes) -> Response:
        try:
            body: Any = json.loads(raw)
        except (ValueError, RecursionError):
            body = None
        turn = chat.read_turn(body)
        check = NOT_CHECKED if turn.unchecked else await _check(service, turn)
        headers: dict[str, str] = {VERDICT: check.verdict}
        if turn.unchecked:
            headers = {VERDICT: "unchecked", REASON: turn.unchecked}
        if check.error:
            headers[REASON] = "unreadable-photo" if isinstance(check.error, PhotoError) else "guard-failed"
        service.verdicts.labels("chat", headers[VERDICT]).inc()
        doubted = check.verdict == "false_premise" and mode != "observe"
        if doubted and mode == "stop" and chat.wants_prose(body):
            return chat.completion(body, check.message, headers)
        if upstream:
            hinted = doubted and mode == "hint"
            return upstream.relay(request, chat.with_hint(body, check.message) if hinted else raw, headers)
        passed = replace(check, verdict="ok") if check.verdict == "false_premise" else check
        text = await _local_reply(service, turn, passed)
        return chat.completion(body, f"{check.message} If it is there: {text}" if doubted else text, headers)

    @routes.post("/chat/completions")
    async def chat_completions(request: Request) -> Response:
        """A false premise gets the guard's sentence; everything else goes upstream unchanged."""
        return await unless_disconnected(request.receive, respond(request, await request.body())) or Response()

    @routes.api_route("/{path:path}", methods=["GET", "POST", "DELETE"], include_in_schema=False)
    async def anything_else(request: Request, path: str) -> Response:
        if upstream:
            return upstream.relay(request, await request.body(), {VERDICT: "unchecked", REASON: "other-route"})
        if path != "models":
            raise Refusal(404, "With no upstream, only /v1/chat/completions and /v1/models exist.")
        name = service.options.model if isinstance(service.options.model, str) else DEFAULT_MODEL
        return JSONResponse(
            {"object": "list", "data": [{"id": name, "object": "model", "created": 0, "owned_by": "askance"}]}
        )

    return routes
