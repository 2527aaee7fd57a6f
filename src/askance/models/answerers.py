"""Loads answerers by name, and puts many questions to them."""

import importlib
import sys
from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from askance.errors import AskanceError, ModelError, needs_extra
from askance.inputs.photos import Photo, PhotoSource, as_photo
from askance.models.blip import BLIP, Blip, is_base_blip
from askance.models.replies import CHAT_SIDE, Answerer, Reply
from askance.runtime.cache import Arrays, Cache, cache_key
from askance.runtime.hub import HubModel
from askance.runtime.threads import parallel

DEFAULT_MODEL = BLIP.name
MAX_TOKENS = 128
REPLIES_IN_MEMORY = 4096
AnswerFunction = Callable[[Image.Image, str], str | Reply]


class _Function:
    one_question_a_call = True
    answers_briefly = True

    def __init__(self, function: AnswerFunction) -> None:
        self._function = function

    def answer(self, photo: Photo, questions: Sequence[str], candidates: Sequence[str]) -> list[Reply]:
        replies = [self._function(photo.within(CHAT_SIDE), question) for question in questions]
        return [reply if isinstance(reply, Reply) else Reply(reply) for reply in replies]


def _pack(reply: Reply) -> Arrays:
    parts = {
        "answer": np.frombuffer(reply.answer.encode(errors="replace"), np.uint8),
        "confidence": reply.confidence,
        "probabilities": reply.probabilities,
        "fused": reply.fused,
    }
    return {name: np.atleast_1d(value) for name, value in parts.items() if value is not None}


def _unpack(parts: Arrays) -> Reply:
    answer = parts["answer"].tobytes().decode()
    confidence = float(parts["confidence"][0]) if "confidence" in parts else None
    return Reply(answer, confidence, parts.get("probabilities"), parts.get("fused"))


class Model:
    """An answerer with what all of them need: caching, one call a photo, concurrency, and failures as values."""

    def __init__(self, answerer: Answerer, name: str, on_disk: bool = True) -> None:
        self.answerer = answerer
        self.name = name
        self.version: str | None = getattr(answerer, "version", None)
        self.answers_briefly: bool = getattr(answerer, "answers_briefly", False)
        if self.version:
            self._cache = Cache("replies", REPLIES_IN_MEMORY, on_disk)
        else:  # nothing would say when a stored reply had gone stale
            self._cache = Cache("replies", in_memory=0, on_disk=False)

    def _call(self, photo: Photo, questions: list[str], candidates: Sequence[str]) -> Sequence[Reply | AskanceError]:
        try:
            replies = self.answerer.answer(photo, questions, candidates)
            if len(replies) != len(questions) or not all(isinstance(reply.answer, str) for reply in replies):
                raise ModelError(f"{self.name} did not give one answer, as text, for each question.")
            return replies
        except AskanceError as error:
            return [error] * len(questions)
        except Exception as error:  # someone else's code: one bad row must not end a long run
            return [ModelError(f"{self.name} failed: {type(error).__name__}: {error}")] * len(questions)

    def _each(self, job: Callable[[Any], None], calls: list[Any]) -> None:
        if isinstance(self.answerer, Blip):
            parallel(job, calls)
            return
        with ThreadPoolExecutor(getattr(self.answerer, "concurrency", 1)) as threads:
            list(threads.map(job, calls))

    def replies(self, pairs: Sequence[tuple[Photo, str]], candidates: Sequence[str] = ()) -> list[Reply | AskanceError]:
        results: dict[str, Reply | AskanceError] = {}
        calls: dict[str, dict[str, tuple[Photo, str]]] = defaultdict(dict)  # each call's pairs, by their keys
        keys = []
        settings_key = cache_key(self.version, *candidates)
        one_question_a_call = getattr(self.answerer, "one_question_a_call", False)
        for position, (photo, question) in enumerate(pairs):
            try:
                key = cache_key(settings_key, photo.digest, question)
            except AskanceError as error:  # an unreadable photo has no digest
                keys.append(str(position))
                results[str(position)] = error
                continue
            keys.append(key)
            stored = self._cache.get(key)
            if stored is not None:
                results[key] = _unpack(stored)
            else:
                call_key = key if one_question_a_call else photo.digest
                calls[call_key][key] = (photo, question)

        def call(group: dict[str, tuple[Photo, str]]) -> None:
            photos, questions = zip(*group.values(), strict=True)
            replies = self._call(photos[0], list(questions), candidates)
            for key, reply in zip(group, replies, strict=True):
                results[key] = reply
                if isinstance(reply, Reply):
                    self._cache.put(key, _pack(reply))

        self._each(call, list(calls.values()))
        return [results[key] for key in keys]

    def replies_or_raise(self, pairs: Sequence[tuple[Photo, str]], candidates: Sequence[str] = ()) -> list[Reply]:
        replies = []
        for reply in self.replies(pairs, candidates):
            if isinstance(reply, AskanceError):
                raise reply
            replies.append(reply)
        return replies

    def answer(self, photo: PhotoSource, question: str, candidates: Sequence[str] = ()) -> Reply:
        """One unguarded answer."""
        return self.replies_or_raise([(as_photo(photo), question)], candidates)[0]


ModelSource = str | Path | Answerer | AnswerFunction | Model


def _imported(path: str) -> Any:
    module, _, attribute = path.partition(":")
    sys.path.append(str(Path.cwd()))
    try:
        return getattr(importlib.import_module(module), attribute)
    except (ImportError, AttributeError, ValueError) as error:
        raise ModelError(f"python:{path} could not be imported: {error}.") from error


def _named(name: str, device: str | None, on_disk: bool, max_tokens: int) -> Any:
    if name.startswith("openai:"):
        from askance.models.endpoint import Endpoint

        return Endpoint(name.removeprefix("openai:"), max_tokens)
    if name.startswith("python:"):
        return _imported(name.removeprefix("python:"))
    if Path(name).is_file():
        with needs_extra("research", "A MUTAN checkpoint"):
            from askance.counterexamples.mutan_answerer import MutanAnswerer
        return MutanAnswerer(Path(name), on_disk)
    hub_model = BLIP if name == BLIP.name else HubModel(name)
    if hub_model is BLIP or is_base_blip(hub_model):
        return Blip(hub_model, device, on_disk)
    with needs_extra("torch", name):
        from askance.models.chat import ChatModel
    return ChatModel(hub_model, device, max_tokens)


def load_answerer(
    model: ModelSource = DEFAULT_MODEL,
    device: str | None = None,
    on_disk: bool = True,
    max_tokens: int = MAX_TOKENS,
) -> Model:
    """From a hub id, a local path, `openai:NAME`, `python:MODULE:NAME`, an `Answerer` or `f(image, question)`."""
    if isinstance(model, Model):
        return model
    if isinstance(model, str | Path):
        name = str(model)
        answerer = _named(name, device, on_disk, max_tokens)
    else:
        name = getattr(model, "__name__", type(model).__name__)
        answerer = model
    if not isinstance(answerer, Answerer):
        if not callable(answerer):
            raise ModelError(f"{name} is neither a function nor an object with an `answer` method.")
        answerer = _Function(answerer)
    return Model(answerer, name, on_disk)
