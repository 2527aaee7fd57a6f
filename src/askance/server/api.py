"""`/check`, `/ask` and `/explain`, and the library's photos."""

import re
from typing import Any

from fastapi import APIRouter, Response
from pydantic import BaseModel, Field

from askance.guard.results import Check, Status, Verdict
from askance.inputs.conversations import turn_texts
from askance.inputs.photos import Photo
from askance.library.library import DEFAULT_TOP
from askance.models.owlvit import Box
from askance.questions.words import MAX_QUESTION_LENGTH
from askance.server.refusals import Refusal
from askance.server.service import Service
from askance.server.uploads import uploaded_photo

MAX_ANSWER_LENGTH = 200
MAX_TOP = 48
SHOWN_SIDE = 800  # pixels
_IMAGE = "The photo's bytes in base64, or a data: URL"


class QuestionRequest(BaseModel, extra="forbid"):
    question: str = Field(min_length=1, max_length=MAX_QUESTION_LENGTH)


class CheckRequest(QuestionRequest):
    image: str | None = Field(None, description=f"{_IMAGE}. Without it, only the text is checked.")
    earlier: list[dict[str, Any] | str] | None = Field(
        None, description="The conversation so far, as chat messages with `role` and `content`"
    )


class AskRequest(CheckRequest):
    image: str = Field(description=_IMAGE)


class ExplainRequest(QuestionRequest):
    image: str = Field(description=_IMAGE)
    answer: str | None = Field(
        None, max_length=MAX_ANSWER_LENGTH, description="The answer to explain; the model's own by default"
    )
    top: int = Field(DEFAULT_TOP, ge=1, le=MAX_TOP)


class PremiseOut(BaseModel):
    text: str
    order: int
    probability: float
    status: Status
    span: tuple[int, int] = Field(description="Its start and end in the question, in code points")
    box: Box | None = Field(description="Left, top, right and bottom, as shares of the photo")


class CheckResponse(BaseModel, from_attributes=True):
    verdict: Verdict
    message: str
    relevance: float
    premises: list[PremiseOut]
    urgent: bool


class AskResponse(CheckResponse):
    answer: str | None
    confidence: float | None


class CounterexampleOut(BaseModel):
    image: str = Field(description="Where this server serves the photo")
    score: float
    answer: str | None


class ExplainResponse(AskResponse):
    counterexamples: list[CounterexampleOut]


def api_routes(service: Service) -> APIRouter:
    routes = APIRouter()

    def shown(route: str, result: Check) -> dict[str, Any]:
        service.verdicts.labels(route, result.verdict).inc()
        if result.error:
            raise result.error
        return result.to_dict() | {"premises": [vars(premise) for premise in result.premises]}

    @routes.post("/check", response_model=CheckResponse)
    async def check(request: CheckRequest) -> Any:
        """Does the question apply to the photo?"""
        photos = [] if request.image is None else [uploaded_photo(request.image)]
        return shown("check", (await service.check(photos, request.question, turn_texts(request.earlier))).check)

    @routes.post("/ask", response_model=AskResponse)
    async def ask(request: AskRequest) -> Any:
        """Checks the question, then answers it."""
        photo = uploaded_photo(request.image)
        checked = await service.check([photo], request.question, turn_texts(request.earlier))
        return shown("ask", await service.ask(photo, request.question, checked.check))

    @routes.post("/explain", response_model=ExplainResponse)
    async def explain(request: ExplainRequest) -> Any:
        """Answers, and finds look-alike photos in the library where the answer changes."""
        result = await service.explain(uploaded_photo(request.image), request.question, request.answer, request.top)
        examples = [vars(example) | {"image": f"/photos/{example.digest}"} for example in result.counterexamples]
        return shown("explain", result) | {"counterexamples": examples}

    @routes.get("/photos/{photo_id}", response_class=Response)
    def photo(photo_id: str) -> Response:
        """A library photo as a JPEG without metadata, by the id that /explain gave."""
        if service.library is not None and re.fullmatch("[0-9a-f]{32}", photo_id):
            for path in service.library.store.paths_of(photo_id):
                if (found := Photo(path)).has_digest(photo_id):
                    return Response(found.jpeg(SHOWN_SIDE), media_type="image/jpeg")
        raise Refusal(404, "The library has no such photo.")

    return routes
