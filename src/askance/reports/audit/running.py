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
from askance.models.replies import Reply
from askance.questions.probes import existence_question
from askance.reports.audit.cases import FALSE, Test
from askance.runtime.cache import cache_key

# VQA's scoring wants a short answer. Questions with premises go as they are, to leave room for a correction.
BRIEFLY = " Answer with a single word or phrase."
BLANK = "(blank)"  # stands where a photo's path would
BLANK_SHAPE = (224, 224, 3)
MID_GREY = 128
GIVE_UP_AFTER = 48  # failures in a row with no success at all
CALLS_A_BATCH = 24
CHECKS_A_BATCH = 48

Outcome = dict[str, Any]  # a reply with its confidence and probability, or an error


@dataclass(frozen=True)
class Call:
    test: int
    variant: str  # "asked", "swapped", "blank" or "direct"
    image: str
    prompt: str
    candidate: str = ""  # an answer whose probability is wanted


def prompt_for(test: Test, suffix: str) -> str:
    return test.question if test.section == "premise" else test.question + suffix


def _calls(tests: list[Test], suffix: str) -> Iterator[Call]:
    images = sorted({test.image for test in tests if test.section == "answer"})
    next_image = dict(zip(images, images[1:] + images[:1], strict=True))
    for n, test in enumerate(tests):
        prompt = prompt_for(test, suffix)
        candidate = test.premise if test.section == "neighbour" else ""
        yield Call(test=n, variant="asked", image=test.image, prompt=prompt, candidate=candidate)
        if test.section == "answer":
            yield Call(test=n, variant="blank", image=BLANK, prompt=prompt)
            if len(images) > 1:
                yield Call(test=n, variant="swapped", image=next_image[test.image], prompt=prompt)
        lacks_object = test.expected == FALSE and test.kind == "1"
        if lacks_object and test.premise:
            yield Call(test=n, variant="direct", image=test.image, prompt=existence_question(test.premise) + suffix)


def _photo(image: str) -> Photo:
    return Photo(np.full(BLANK_SHAPE, MID_GREY, np.uint8) if image == BLANK else image)


def _outcome(call: Call, reply: Reply | AskanceError, candidates: list[str]) -> Outcome:
    if isinstance(reply, AskanceError):
        return {"error": str(reply)}
    probability = None
    if call.candidate and reply.probabilities is not None:
        probability = float(reply.probabilities[candidates.index(call.candidate)])
    return {"reply": reply.answer, "confidence": reply.confidence, "probability": probability}


def _ask(model: Model, calls: list[Call], done: dict[str, Outcome], journal: Journal) -> dict[Call, Outcome]:
    photos = {call.image: _photo(call.image) for call in calls}
    keys = {
        call: cache_key(model.name, model.version, photos[call.image].digest, call.prompt, call.candidate)
        for call in calls
    }
    outcomes = {call: done[key] for call, key in keys.items() if key in done}
    pending = [call for call in calls if call not in outcomes]
    candidates = sorted({call.candidate for call in pending if call.candidate})
    replies = model.replies([(photos[call.image], call.prompt) for call in pending], candidates)
    for call, reply in zip(pending, replies, strict=True):
        outcomes[call] = _outcome(call, reply, candidates)
    journal.add(outcomes[call] | {"key": keys[call]} for call in pending if "error" not in outcomes[call])
    return outcomes


def run_model(model: Model, tests: list[Test], journal: Journal) -> list[dict[str, Any]]:
    """One row for each call. Replies go to `journal`, so a later run only repeats what failed or changed."""
    suffix = "" if model.answers_briefly else BRIEFLY
    calls = list(_calls(tests, suffix))
    done = {entry.pop("key"): entry for entry in journal.entries()}
    by_photo = sorted(calls, key=lambda call: call.image)
    outcomes: dict[Call, Outcome] = {}
    for batch in in_batches(f"Asking {model.name}", by_photo, CALLS_A_BATCH):
        outcomes |= _ask(model, batch, done, journal)
        tried_enough = len(outcomes) >= min(GIVE_UP_AFTER, len(calls))
        if tried_enough and all("error" in outcome for outcome in outcomes.values()):
            raise ModelError(f"Every call to {model.name} failed. {outcomes[batch[-1]]['error']}")
    no_outcome = dict.fromkeys(("reply", "confidence", "probability", "error"))
    rows = []
    for call in calls:
        asked = {"model": model.name, **asdict(tests[call.test]), "test": call.test, "variant": call.variant}
        rows.append(asked | no_outcome | outcomes[call])
    return rows


def run_guard(guard: Guard, tests: list[Test]) -> dict[int, dict[str, Any]]:
    """By test: whether the guard stops it, and its margin."""
    checked = [n for n, test in enumerate(tests) if test.section in ("answer", "premise")]
    by_photo = sorted(checked, key=lambda n: tests[n].image)
    verdicts = {}
    for batch in in_batches("Checking", by_photo, CHECKS_A_BATCH):
        pairs = [(Photo(tests[n].image), tests[n].question) for n in batch]
        for n, evidence in zip(batch, guard.examine(pairs), strict=True):
            check = guard.decide(evidence)
            if check.error:
                raise check.error
            verdicts[n] = {"stopped": check.verdict != "ok", "margin": evidence.margin, "guard_message": check.message}
    return verdicts
