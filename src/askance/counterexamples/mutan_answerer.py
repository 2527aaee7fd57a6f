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
        self._model = Mutan.load(path)
        self._on_disk = on_disk
        self._answer_ids = {answer: n for n, answer in enumerate(self._model.config.answers)}
        with path.open("rb") as file:
            self.version = f"mutan {hashlib.file_digest(file, 'sha256').hexdigest()}"

    def _of_candidates(self, probabilities: np.ndarray, candidates: Sequence[str]) -> np.ndarray:
        """A candidate outside the model's answers has probability zero."""
        padded = np.append(probabilities, np.float32(0))
        return padded[[self._answer_ids.get(candidate, -1) for candidate in candidates]]

    def _reply(self, features: torch.Tensor, question: str, candidates: Sequence[str]) -> Reply:
        encoded = self._model.encode(self._model.prepare([question]))
        fused, logits = self._model(features, encoded)
        probabilities = logits[0].softmax(0).cpu().numpy()
        return Reply(
            answer=self._model.config.answers[probabilities.argmax()],
            confidence=float(probabilities.max()),
            probabilities=self._of_candidates(probabilities, candidates) if candidates else None,
            fused=fused[0].cpu().numpy(),
        )

    @torch.no_grad()
    def answer(self, photo: Photo, questions: Sequence[str], candidates: Sequence[str] = ()) -> list[Reply]:
        features = tensor_for(self._model, photo_vectors(self._model.config.encoder, [photo], self._on_disk))
        return [self._reply(features, question, candidates) for question in questions]
