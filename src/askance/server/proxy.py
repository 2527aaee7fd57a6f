"""`/v1`: the guard in front of a chat endpoint, or of the local answerer."""

from dataclasses import replace
from typing import cast, get_args

from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.types import Receive, Scope, Send

from askance.errors import AskanceError
from askance.models.answerers import DEFAULT_MODEL
from askance.server.bodies import Body
from askance.server.chats import Chat
from askance.server.decisions import DecisionLog
from askance.server.judging import Judgement, judge
from askance.server.options import Mode
from askance.server.protocols import protocol_at
from askance.server.protocols.base import ChatProtocol
from askance.server.refusals import Refusal, refusal_for
from askance.server.relay import Relay
from askance.server.service import Service
from askance.server.uploads import uploaded_photo
from askance.server.upstream import Upstream


class Proxy:
    """An ASGI application, so that every method and every body reaches it untouched."""

    def __init__(self, service: Service, upstream: Upstream | None, log: DecisionLog | None) -> None:
        self._service = service
        self._upstream = upstream
        self._log = log

    def _wanted_mode(self, request: Request) -> Mode:
        mode = request.headers.get("x-askance-mode", "").strip().lower() or self._service.options.default_mode
        if mode not in get_args(Mode):
            raise Refusal(400, f"X-Askance-Mode must be one of {', '.join(get_args(Mode))}.")
        return cast(Mode, mode)

    async def _judge(self, chat: Chat, mode: Mode, send: Send) -> tuple[Judgement, Mode, Relay]:
        """Also gives the mode that now applies, and the way to answer."""
        judgement = await judge(self._service, chat.turn)
        if mode == "stop" and judgement.doubted and chat.asks_again(judgement):
            mode = "warn"
        self._service.verdicts.labels(chat.protocol.name, judgement.verdict).inc()
        if self._log and chat.turn.images:
            self._log.record(
                route=chat.protocol.name,
                mode=mode,
                question=chat.turn.question,
                earlier=chat.turn.earlier_texts,
                photos=judgement.photos,
                verdict=judgement.verdict,
                reason=judgement.reason,
                check=judgement.check,
            )
        applied = {"x-askance-mode": mode} if judgement.doubted else {}
        return judgement, mode, Relay(send, judgement.headers() | applied)

    async def _forward_chat(
        self, upstream: Upstream, request: Request, protocol: ChatProtocol, body: Body, send: Send
    ) -> None:
        chat = Chat(protocol, body)
        mode = chat.mode_for(self._wanted_mode(request))
        judged = None
        if mode in ("stop", "hint"):  # only these need the verdict before the call
            judged = judgement, mode, relay = await self._judge(chat, mode, send)
            if judgement.doubted and mode == "stop":
                await relay.own(chat.own_reply(judgement.check.message))
                return
            if judgement.doubted and mode == "hint":
                body.held = chat.with_note(judgement)
        async with upstream.calling(request, body) as call:
            judgement, mode, relay = judged or await self._judge(chat, mode, send)
            opening = chat.opening(judgement, mode)
            del chat, judgement, judged  # they hold the photos
            body.done_with("checking")
            await relay.pass_on(await call, protocol, opening)

    async def _forward_other(self, upstream: Upstream, request: Request, body: Body, send: Send) -> None:
        body.done_with("checking")
        async with upstream.calling(request, body) as call:
            await Relay(send, Judgement("unchecked", "other-route").headers()).pass_on(await call)

    async def _local_text(self, chat: Chat, judgement: Judgement, mode: Mode) -> str:
        if judgement.doubted and mode == "stop":
            return judgement.check.message
        check = replace(judgement.check, verdict="ok") if judgement.doubted else judgement.check
        answer = await self._service.ask(uploaded_photo(chat.turn.images[-1]), chat.turn.question, check)
        if answer.error:
            raise answer.error
        return chat.opening(judgement, mode) + (answer.message if answer.answer is None else answer.answer)

    async def _answer_chat(self, request: Request, chat: Chat, body: Body, send: Send) -> None:
        body.require_whole()
        if chat.turn.unchecked:
            needs = "one question about a photo that is sent with it"
            raise Refusal(422, f"With no upstream, this server needs {needs} ({chat.turn.unchecked}).")
        if not chat.wants_prose:
            raise Refusal(422, "With no upstream, this server answers only in prose, and the request forces a format.")
        wanted = self._wanted_mode(request)
        judgement, mode, relay = await self._judge(chat, "warn" if wanted == "hint" else wanted, send)
        await relay.own(chat.own_reply(await self._local_text(chat, judgement, mode)))

    def _answer_other(self, request: Request) -> Response:
        if request.url.path != "/v1/models":
            raise Refusal(404, "With no upstream, only /v1/models and the three chat protocols exist.")
        model = self._service.options.model
        name = model if isinstance(model, str) else DEFAULT_MODEL
        listed = {"id": name, "object": "model", "created": 0, "owned_by": "askance"}
        return JSONResponse({"object": "list", "data": [listed]})

    async def _respond(self, request: Request, body: Body, send: Send) -> None:
        protocol = protocol_at(request.scope["path"]) if request.method == "POST" else None
        try:
            if self._upstream and protocol:
                await self._forward_chat(self._upstream, request, protocol, body, send)
            elif self._upstream:
                await self._forward_other(self._upstream, request, body, send)
            elif protocol:
                await self._answer_chat(request, Chat(protocol, body), body, send)
            else:
                await Relay(send, {}).own(self._answer_other(request))
        except AskanceError as error:
            await Relay(send, {}).own(refusal_for(error).response())

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        with Body(scope, receive) as body:
            await body.hold()
            await body.while_connected(self._respond(Request(scope), body, send))
