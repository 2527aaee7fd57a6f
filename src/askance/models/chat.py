"""Any chat-style vision-language model that transformers can load."""

from collections.abc import Sequence
from functools import wraps
from typing import Any

import numpy as np
import torch
from transformers import AutoModelForImageTextToText, AutoProcessor
from transformers.utils import logging

from askance.errors import ModelError
from askance.inputs.photos import Photo
from askance.models.replies import CHAT_SIDE, Reply, share_first_tokens
from askance.runtime.devices import choose_device
from askance.runtime.hub import HubModel


class ChatModel:
    def __init__(self, hub_model: HubModel, device: str | None, max_tokens: int) -> None:
        self._device = choose_device(device)
        self._max_tokens = max_tokens
        self.version = f"chat {hub_model.name} {hub_model.version()} {max_tokens} {self._device}"
        logging.set_verbosity_error()
        dtype = torch.float32 if self._device == "cpu" else torch.float16
        self._processor = hub_model.pretrained(AutoProcessor)
        model = hub_model.pretrained(AutoModelForImageTextToText, dtype=dtype, use_safetensors=True)
        self._model = model.to(self._device).eval()
        if not getattr(self._processor, "chat_template", None):
            raise ModelError(f"{hub_model.name} has no chat template.")
        if self._device == "cpu" and hasattr(self._processor.image_processor, "do_image_splitting"):
            self._processor.image_processor.do_image_splitting = False  # tiles cost a dozen times as much
        self._features: Any = None
        self._reuse_photo_features()

    def _reuse_photo_features(self) -> None:
        """transformers encodes the photo for every question; this keeps the result until `answer` drops it."""
        inner = self._model.base_model
        encode = getattr(inner, "get_image_features", None)
        if encode is None:
            return

        @wraps(encode)  # `generate` reads its signature
        def once(*args: Any, **options: Any) -> Any:
            if self._features is None:
                self._features = encode(*args, **options)
            return self._features

        inner.get_image_features = once

    def _candidate_probabilities(self, logits: torch.Tensor, candidates: Sequence[str]) -> np.ndarray:
        """Each candidate's total over four spellings: with or without a leading space, and a capital."""
        by_token = logits.float().softmax(-1).cpu().numpy()
        rows = []
        for space in ("", " "):
            for spellings in (candidates, [candidate.capitalize() for candidate in candidates]):
                encoded = self._processor.tokenizer([space + text for text in spellings], add_special_tokens=False)
                rows.append([ids[0] for ids in encoded.input_ids])
        first_tokens = np.array(rows)  # (spellings, candidates)
        probabilities = np.array([share_first_tokens(by_token, row) for row in first_tokens])
        repeats = (first_tokens[:, None] == first_tokens[None]).sum(1)  # "2" capitalised is still "2"
        return (probabilities / repeats).sum(0, dtype=np.float32)

    def _reply(self, image: Any, question: str, candidates: Sequence[str]) -> Reply:
        for special in self._processor.tokenizer.all_special_tokens:
            question = question.replace(special, " ")  # a question's text must not pass for markup
        turn = [{"role": "user", "content": [{"type": "image"}, {"type": "text", "text": question}]}]
        prompt = self._processor.apply_chat_template(turn, add_generation_prompt=True)
        inputs = self._processor(text=prompt, images=[image], return_tensors="pt").to(self._device, self._model.dtype)
        output = self._model.generate(
            **inputs, max_new_tokens=self._max_tokens, do_sample=False, output_logits=True, return_dict_in_generate=True
        )
        new_tokens = output.sequences[0, -len(output.logits) :]
        text = self._processor.decode(new_tokens, skip_special_tokens=True).strip()
        token_probabilities = torch.cat(output.logits).float().softmax(-1).amax(-1)
        confidence = float(token_probabilities.prod())
        probabilities = self._candidate_probabilities(output.logits[0][0], candidates) if candidates else None
        return Reply(text, confidence, probabilities)

    @torch.inference_mode()
    def answer(self, photo: Photo, questions: Sequence[str], candidates: Sequence[str] = ()) -> list[Reply]:
        image = photo.within(CHAT_SIDE)
        self._features = None
        return [self._reply(image, question, candidates) for question in questions]
