"""Ray et al.'s baselines that read a VQA model's answer distribution: its entropy, or all of it."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn

from askance.counterexamples.mutan import Mutan
from askance.errors import AskanceError, ModelError
from askance.inputs.progress import in_batches
from askance.learning.layers import perceptron
from askance.learning.loop import Schedule, tensor_for
from askance.models.answerers import Model, load_answerer
from askance.relevance.classifiers.base import Forward, Neural
from askance.relevance.classifiers.rows import Rows

DROPOUT_SAMPLES = 10


class EntropyClassifier(Neural):
    """`entropy` or `vqa-mlp`, over a MUTAN checkpoint, with dropout sampled, or any answerer with probabilities."""

    _loaded: Mutan | Model | None = None

    def _vqa(self, rows: Rows) -> Mutan | Model:
        if self._loaded is None:
            name, on_disk = self.settings.answerer, rows.gallery.on_disk
            self._loaded = Mutan.load(Path(name)) if Path(name).is_file() else load_answerer(name, on_disk=on_disk)
        return self._loaded

    def _sampled(self, mutan: Mutan, rows: Rows) -> np.ndarray:
        with torch.no_grad(), torch.random.fork_rng():
            torch.manual_seed(0)
            photos = tensor_for(mutan, rows.gallery.features(mutan.config.encoder)[rows.photos])
            questions = mutan.eval().encode(mutan.prepare(rows.texts))[rows.questions]
            samples = [mutan.train()(photos, questions)[1].softmax(1) for _ in range(DROPOUT_SAMPLES)]
            return torch.stack(samples).mean(0).cpu().numpy()

    def _distributions(self, rows: Rows) -> np.ndarray:
        if isinstance(vqa := self._vqa(rows), Mutan):
            return self._sampled(vqa, rows)
        chances = []
        for reply in vqa.replies_or_raise(rows.pairs(), self.learnt["answers"]):
            if reply.probabilities is None:
                raise ModelError(f"{vqa.name} gives no probabilities.")
            chances.append(reply.probabilities)
        return np.array(chances)

    def survey(self, train: Rows) -> dict[str, Any]:
        if isinstance(vqa := self._vqa(train), Mutan):
            return {"answers": vqa.config.answers}
        replies = vqa.replies(train[train.labels].sample(1000).pairs())  # its own answers are the candidates
        return {"answers": sorted({reply.answer for reply in replies if not isinstance(reply, AskanceError)})}

    def build(self) -> nn.Module:
        return perceptron(1, 3, 1) if self.name == "entropy" else perceptron(len(self.learnt["answers"]), 100, 1)

    def initialise(self, train: Rows) -> None:
        nn.init.ones_(self.network[0].bias)  # with three units, all of them dead at the start is likely

    def bind(self, rows: Rows) -> Forward:
        parts = []
        for batch in in_batches("Answering", list(range(len(rows))), 256):
            chances = self._distributions(rows[np.array(batch)])
            parts.append(
                -(chances * np.log(chances + 1e-12)).sum(1, keepdims=True) if self.name == "entropy" else chances
            )
        inputs = self.tensor(np.concatenate(parts))
        return lambda batch: self.network(inputs[batch])[:, 0]

    def schedule(self) -> Schedule:
        return Schedule(30, 32, 1e-2 if self.name == "entropy" else 1e-3, patience=30)
