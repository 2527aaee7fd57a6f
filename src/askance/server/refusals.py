"""The errors that the server itself answers with."""

from typing import Any

from starlette.responses import JSONResponse

from askance.errors import AskanceError, PhotoError, QuestionError, TooLargeError


class Refusal(AskanceError):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status

    def body(self) -> dict[str, Any]:
        """In a shape that both OpenAI's and Anthropic's clients read."""
        kind = "server_error" if self.status >= 500 else "invalid_request_error"
        message = str(self).encode(errors="replace").decode()
        return {"type": "error", "error": {"message": message, "type": kind, "param": None, "code": None}}

    def response(self) -> JSONResponse:
        return JSONResponse(self.body(), self.status, {"Retry-After": "1"} if self.status == 429 else None)


class QueueFull(Refusal):
    def __init__(self) -> None:
        super().__init__(429, "Too many requests are waiting. Try again shortly.")


def refusal_for(error: AskanceError) -> Refusal:
    if isinstance(error, Refusal):
        return error
    if isinstance(error, PhotoError | QuestionError):
        return Refusal(413 if isinstance(error, TooLargeError) else 422, str(error))
    return Refusal(502, str(error))
