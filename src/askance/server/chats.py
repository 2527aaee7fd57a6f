"""One chat request, and what each mode does with a doubt about it."""

import json
from contextlib import suppress

from starlette.responses import Response

from askance.guard import sentences
from askance.questions.categories import category_of
from askance.questions.lexicon import singular
from askance.questions.words import plain
from askance.server.bodies import Body
from askance.server.judging import Judgement
from askance.server.options import Mode
from askance.server.protocols.base import MALFORMED, ChatProtocol, Json
from askance.server.turns import Turn, read_turn


def _things(text: str) -> set[str]:
    """Its words, with a puppy as a dog."""
    return {category_of(word) or word for word in map(singular, plain(text).split())}


class Chat:
    def __init__(self, protocol: ChatProtocol, body: Body) -> None:
        self.protocol = protocol
        self.request: Json = {}
        self.turn = Turn(unchecked=body.overflow or "unreadable-request")
        self.wants_prose = False
        if not body.overflow:
            with suppress(*MALFORMED):
                self._read(body)

    def _read(self, body: Body) -> None:
        request = json.loads(body.held)
        turn = read_turn(self.protocol.messages(request))
        self.wants_prose = not self.protocol.forces_format(request)
        if restored := self.protocol.restored(request):
            body.held = json.dumps(restored).encode()
        self.request = restored or request
        self.turn = turn

    def mode_for(self, wanted: Mode) -> Mode:
        """`warn` stands in wherever stopping, or a note, could break the conversation."""
        if self.turn.unchecked or self.turn.in_a_tool_loop:
            safe = False
        elif wanted == "stop":
            safe = self.wants_prose and not self.protocol.is_stored(self.request)
        else:
            safe = self.protocol.takes_a_note(self.request)
        return wanted if safe or wanted == "observe" else "warn"

    def asks_again(self, judgement: Judgement) -> bool:
        """Whether the conversation has a stop about the same thing, which the user has then chosen to get past."""
        blamed = judgement.check.blamed
        thing = _things(blamed.noun.rpartition(" ")[2]) if blamed else set()
        asked = ""
        for message in self.turn.earlier:
            if message.role == "user":
                asked = message.text or asked
            elif sentences.is_stop(message.text) and thing <= _things(f"{asked} {message.text}"):
                return True
        return False

    def with_note(self, judgement: Judgement) -> bytes:
        note = sentences.note(judgement.check.blamed, len(judgement.photos))
        return json.dumps(self.protocol.with_note(self.request, note)).encode()

    def opening(self, judgement: Judgement, mode: Mode) -> str:
        """What goes before the reply's text."""
        if judgement.doubted and mode == "warn":
            sentence = sentences.warning(judgement.check.blamed, len(judgement.photos))
        elif judgement.retake and mode != "observe":
            sentence = sentences.RETAKE[judgement.retake]
        else:
            return ""
        said = any(sentence in message.text for message in self.turn.later)  # earlier in this tool loop
        return "" if said or not self.wants_prose else sentence + sentences.PARAGRAPH

    def own_reply(self, text: str) -> Response:
        if self.request.get("stream"):
            return Response(b"".join(self.protocol.own_events(self.request, text)), media_type="text/event-stream")
        return Response(json.dumps(self.protocol.own_reply(self.request, text)), media_type="application/json")
