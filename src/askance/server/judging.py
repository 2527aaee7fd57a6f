"""Checks a chat's turn. Whatever goes wrong here, the chat goes on."""

import asyncio
import logging
from dataclasses import dataclass, field
from urllib.parse import quote

from askance.errors import PhotoError
from askance.guard import sentences
from askance.guard.asking import NOT_CHECKED
from askance.guard.legibility import PhotoProblem
from askance.guard.results import Check
from askance.inputs.photos import Photo
from askance.server.refusals import QueueFull
from askance.server.service import Checked, Service
from askance.server.turns import Turn
from askance.server.uploads import uploaded_photo

MAX_PREMISE_HEADER = 200  # characters, before encoding


@dataclass(frozen=True)
class Judgement:
    verdict: str  # a check's, or unchecked
    reason: str = ""
    check: Check = NOT_CHECKED
    photos: list[Photo] = field(default_factory=list)
    retake: PhotoProblem | None = None

    @property
    def doubted(self) -> bool:
        return self.verdict == "false_premise"

    def headers(self) -> dict[str, str]:
        premise = self.check.blamed.text[:MAX_PREMISE_HEADER] if self.check.blamed else ""
        headers = {
            "x-askance-verdict": self.verdict,
            "x-askance-reason": self.reason,
            "x-askance-premise": quote(premise, safe=""),
            "x-askance-retake": self.retake,
        }
        return {name: value for name, value in headers.items() if value}


def _retake(turn: Turn, images: list[str], checked: Checked) -> PhotoProblem | None:
    """Only when no answer has yet followed the photo, and no better one came with it."""
    problems = [
        problem for image, problem in zip(images, checked.photo_problems, strict=True) if image in turn.new_images
    ]
    if problems and checked.takes_advice and all(problem in sentences.RETAKE for problem in problems):
        return problems[-1]
    return None


async def _judged(service: Service, turn: Turn, images: list[str]) -> Judgement:
    service.checks.require_room()
    photos = [uploaded_photo(image) for image in images]
    async with asyncio.timeout(service.options.check_seconds):
        checked = await service.check(photos, None if turn.unchecked else turn.question, turn.earlier_texts)
    if checked.check.error:
        raise checked.check.error
    verdict = "unchecked" if turn.unchecked else checked.check.verdict
    return Judgement(verdict, turn.unchecked, checked.check, photos, _retake(turn, images, checked))


async def judge(service: Service, turn: Turn) -> Judgement:
    images = turn.new_images if turn.unchecked else turn.images
    if turn.unchecked and not (images and turn.unchecked == "no-question"):  # a photo alone can still need retaking
        return Judgement("unchecked", turn.unchecked)
    try:
        return await _judged(service, turn, images)
    except QueueFull:
        failure = Judgement("unchecked", "busy")
    except TimeoutError:
        failure = Judgement("unchecked", "timeout")
    except PhotoError as error:
        failure = Judgement("error", "unreadable-photo", Check.failed(error))
    except Exception as error:  # a fault in the guard must not take the assistant down with it
        logging.getLogger("askance").error("The guard failed with %s.", type(error).__name__)
        failure = Judgement("error", "guard-failed")
    return Judgement("unchecked", turn.unchecked) if turn.unchecked else failure
