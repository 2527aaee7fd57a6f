"""Puts an audit's tests to a model, and to the guard."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from askance.errors import AskanceError, ModelError
from askance.guard.guard import Guard
from askance.inputs.journal import Journal
from askance.inputs.photos import Photo
from askance.inputs.progress import in_batches
from askance.models.answerers import Model
from askance.questions.probes import existence_question
from askance.reports.audit.cases import FALSE, Test
from askance.runtime.cache import cache_key

# VQA's scoring wants a short answer. Questions with premises go as they are, to leave room for a correction.
BRIEFLY = " Answer with a single word or phrase."
BLANK = "(blank)"
GIVE_UP_AFTER = 48  # failures in a row with no success at all


@dataclass(frozen=True)
class Call:
    test: int
    variant: str  # "asked", "swapped", "blank" or "direct"
    image: str
    prompt: str
    candidate: str = ""


def _calls(tests: list[Test], suffix: str) -> Iterator[Call]:
    images = sorted({test.image for test in tests if test.section == "answer"})
    swap = dict(zip(images, images[1:] + images[:1], strict=True))
    for n, test in enumerate(tests):
        prompt = test.question + ("" if test.section == "premise" else suffix)
        yield Call(n, "asked", test.image, prompt, test.premise if test.section == "neighbour" else "")
        if test.section == "answer":
            yield Call(n, "blank", BLANK, prompt)
            if len(images) > 1:
                yield Call(n, "swapped", swap[test.image], prompt)
        if test.expected == FALSE and test.kind == "1" and test.premise:
            yield Call(n, "direct", test.image, existence_question(test.premise) + suffix)


def _photo(image: str) -> Photo:
    return Photo(np.full((224, 224, 3), 128, np.uint8) if image == BLANK else image)


def _ask(
    model: Model, calls: list[Call], done: dict[str, dict[str, Any]], journal: Journal
) -> dict[Call, dict[str, Any]]:
    photos, outcomes, keys = {call.image: _photo(call.image) for call in calls}, {}, {}
    for call in calls:
        keys[call] = cache_key(model.name, model.version, photos[call.image].digest, call.prompt, call.candidate)
        if keys[call] in done:
            outcomes[call] = done[keys[call]]
    wanted = [call for call in calls if call not in outcomes]
    candidates = sorted({call.candidate for call in wanted} - {""})
    for call, reply in zip(
        wanted, model.replies([(photos[c.image], c.prompt) for c in wanted], candidates), strict=True
    ):
        if isinstance(reply, AskanceError):
            outcomes[call] = {"error": str(reply)}
            continue
        known = call.candidate and reply.probabilities is not None
        chance = float(reply.probabilities[candidates.index(call.candidate)]) if known else None  # type: ignore[index]
        outcomes[call] = {"reply": reply.answer, "confidence": reply.confidence, "probability": chance}
    journal.add(outcomes[call] | {"key": keys[call]} for call in wanted if "error" not in outcomes[call])
    return outcomes


def run_model(model: Model, tests: list[Test], journal: Journal) -> list[dict[str, Any]]:
    """One row for each call. Replies go to `journal`, so a later run only repeats what failed or changed."""
    suffix = "" if getattr(model.answerer, "answers_briefly", False) else BRIEFLY
    calls = list(_calls(tests, suffix))
    done = {entry.pop("key"): entry for entry in journal.entries()}
    outcomes: dict[Call, dict[str, Any]] = {}
    for batch in in_batches(f"Asking {model.name}", sorted(calls, key=lambda call: call.image), 24):
        outcomes |= _ask(model, batch, done, journal)
        if len(outcomes) >= min(GIVE_UP_AFTER, len(calls)) and all("error" in one for one in outcomes.values()):
            raise ModelError(f"Every call to {model.name} failed. {outcomes[batch[-1]]['error']}")
    empty = dict.fromkeys(("reply", "confidence", "probability", "error"))
    return [
        {"model": model.name, **asdict(tests[c.test]), "test": c.test, "variant": c.variant} | empty | outcomes[c]
        for c in calls
    ]


def run_guard(guard: Guard, tests: list[Test]) -> dict[int, dict[str, Any]]:
    """By test: whether the guard stops it, and its margin."""
    judged = sorted(
        (n for n, t in enumerate(tests) if t.section in ("answer", "premise")), key=lambda n: tests[n].image
    )
    results = {}
    for batch in in_batches("Checking", judged, 48):
        for n, evidence in zip(
            batch, guard.examine([(Photo(tests[n].image), tests[n].question) for n in batch]), strict=True
        ):
            if (check := guard.decide(evidence)).error:
                raise check.error
            results[n] = {"stopped": check.verdict != "ok", "margin": evidence.margin, "guard_message": check.message}
    return results
