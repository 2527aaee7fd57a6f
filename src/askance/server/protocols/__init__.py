"""The chat protocols, one to a file."""

from askance.server.protocols.base import ChatProtocol
from askance.server.protocols.chat_completions import ChatCompletions
from askance.server.protocols.messages import Messages
from askance.server.protocols.responses import Responses

PROTOCOLS = (ChatCompletions(), Responses(), Messages())


def protocol_at(path: str) -> ChatProtocol | None:
    return next((protocol for protocol in PROTOCOLS if protocol.serves(path.rstrip("/"))), None)
