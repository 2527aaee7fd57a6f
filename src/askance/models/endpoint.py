"""An OpenAI-compatible endpoint as an answerer."""

import math
import os
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
import openai

from askance.errors import ModelError
from askance.inputs.photos import Photo, data_url
from askance.models.replies import CHAT_SIDE, Reply

RETRIES = 4  # the client backs off between them, and honours Retry-After
TIMEOUT_SECONDS = 120
TOP_LOGPROBS = 20  # the most that OpenAI's API allows
JPEG_QUALITY = 92
MAX_CAUSE_LENGTH = 300


def _candidate_probabilities(first_tokens: list[Any], candidates: Sequence[str]) -> np.ndarray:
    """Each candidate gets the probability of the tokens that spell its first word."""
    by_word: dict[str, list[float]] = defaultdict(list)
    for first in first_tokens:
        by_word[first.token.strip().lower()].append(math.exp(first.logprob))
    first_words = [candidate.lower().partition(" ")[0] for candidate in candidates]
    return np.array([sum(by_word[word]) for word in first_words], np.float32)


class Endpoint:
    """Reads OPENAI_BASE_URL and OPENAI_API_KEY, as the `openai` client does."""

    concurrency = 8
    one_question_a_call = True

    def __init__(self, model: str, max_tokens: int) -> None:
        self._key = os.environ.get("OPENAI_API_KEY", "")
        if not self._key and not os.environ.get("OPENAI_BASE_URL"):
            raise ModelError("Set OPENAI_BASE_URL for your own endpoint, or OPENAI_API_KEY for OpenAI's.")
        self._client = openai.OpenAI(api_key=self._key or "none", max_retries=RETRIES, timeout=TIMEOUT_SECONDS)
        self._model = model
        self._options: dict[str, Any] = {
            "temperature": 0,
            "max_tokens": max_tokens,
            "logprobs": True,
            "top_logprobs": TOP_LOGPROBS,
        }
        self.version = f"endpoint {self._client.base_url} {model} {max_tokens}"

    def _without_rejected(self, options: dict[str, Any], complaint: str) -> dict[str, Any]:
        rejected = {name for name in options if name in complaint}
        if "logprobs" in rejected:
            rejected.add("top_logprobs")
        # `max_tokens` is not swapped for `max_completion_tokens`: a reasoning model would spend it all thinking.
        return {name: value for name, value in options.items() if name not in rejected}

    def _complete(self, content: list[Any]) -> Any:
        options = self._options
        while True:
            try:
                completion = self._client.chat.completions.create(
                    model=self._model, messages=[{"role": "user", "content": content}], **options
                )
                self._options = options
                return completion
            except (openai.BadRequestError, openai.UnprocessableEntityError, openai.PermissionDeniedError) as error:
                if not options:
                    raise
                fewer = self._without_rejected(options, str(error))
                options = fewer if fewer != options else {}

    def _reply(self, url: str, question: str, candidates: Sequence[str]) -> Reply:
        content = [{"type": "image_url", "image_url": {"url": url}}, {"type": "text", "text": question}]
        try:
            choice = self._complete(content).choices[0]
            text = (choice.message.content or "").strip()
            tokens = choice.logprobs.content if choice.logprobs else None
        except openai.OpenAIError as error:
            # Some servers quote the key back in their complaint.
            cause = str(error).replace(self._key, "[key]") if self._key else str(error)
            raise ModelError(f"The endpoint failed: {cause[:MAX_CAUSE_LENGTH]}") from None
        except AttributeError, IndexError, TypeError, ValueError:
            raise ModelError("The endpoint's reply is not a chat completion.") from None
        if not text or choice.finish_reason == "content_filter":
            raise ModelError(f"The endpoint gave no answer (finish reason: {choice.finish_reason}).")
        if not tokens or any(token.logprob is None for token in tokens):
            return Reply(text)
        confidence = math.exp(sum(token.logprob for token in tokens))
        first_tokens = tokens[0].top_logprobs
        if not candidates or not first_tokens:
            return Reply(text, confidence)
        return Reply(text, confidence, _candidate_probabilities(first_tokens, candidates))

    def answer(self, photo: Photo, questions: Sequence[str], candidates: Sequence[str] = ()) -> list[Reply]:
        url = data_url("jpeg", photo.jpeg(CHAT_SIDE, JPEG_QUALITY))
        return [self._reply(url, question, candidates) for question in questions]
