"""A trained MUTAN checkpoint as an answerer."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch

from askance.counterexamples.mutan import Mutan
from askance.inputs.photos import Photo
from askance.learning.loop import tensor_for
from askance.models.encoders import photo_vectors
from askance.models.replies import Reply


class MutanAnswerer:
    answers_briefly = True

    def __init__(self, path: Path, on_disk: bool) -> None:
        self._model, self._on_disk = Mutan.load(path), on_disk
        self._index = {answer: n for n, answer in enumerate(self._model.config.answers)}
        with path.open("rb") as file:
            self.version = f"mutan {hashlib.file_digest(file, 'sha256').hexdigest()}"

    def _reply(self, features: torch.Tensor, question: str, candidates: Sequence[str]) -> Reply:
        fused, logits = self._model(features, self._model.encode(self._model.prepare([question])))
        chances = logits[0].softmax(0).cpu().numpy()
        asked = np.append(chances, np.float32(0))[[self._index.get(candidate, -1) for candidate in candidates]]
        answer = self._model.config.answers[chances.argmax()]
        return Reply(answer, float(chances.max()), asked if candidates else None, fused[0].cpu().numpy())

    @torch.no_grad()
    def answer(self, photo: Photo, questions: Sequence[str], candidates: Sequence[str] = ()) -> list[Reply]:
        features = tensor_for(self._model, photo_vectors(self._model.config.encoder, [photo], self._on_disk))
        return [self._reply(features, question, candidates) for question in questions]
