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

ENTROPY_UNITS = 3  # as published
MLP_UNITS = 100  # as published
DROPOUT_SAMPLES = 10
CANDIDATE_ROWS = 1000  # an answerer's own answers to this many rows are its candidates
BATCH = 256
EPSILON = 1e-12  # keeps the logarithm of a zero finite


def _entropy(distributions: np.ndarray) -> np.ndarray:
    return -(distributions * np.log(distributions + EPSILON)).sum(1, keepdims=True)


class EntropyClassifier(Neural):
    """`entropy` or `vqa-mlp`, over a MUTAN checkpoint, with dropout sampled, or any answerer with probabilities."""

    _loaded: Mutan | Model | None = None

    def _vqa(self, rows: Rows) -> Mutan | Model:
        if self._loaded is None:
            name = self.settings.answerer
            if Path(name).is_file():
                self._loaded = Mutan.load(Path(name))
            else:
                self._loaded = load_answerer(name, on_disk=rows.gallery.on_disk)
        return self._loaded

    def _mean_under_dropout(self, mutan: Mutan, rows: Rows) -> np.ndarray:
        with torch.no_grad(), torch.random.fork_rng():
            torch.manual_seed(0)
            photos = tensor_for(mutan, rows.gallery.features(mutan.config.encoder)[rows.photos])
            questions = mutan.eval().encode(mutan.prepare(rows.texts))[rows.questions]
            mutan.train()  # turns dropout on
            samples = []
            for _ in range(DROPOUT_SAMPLES):
                _, logits = mutan(photos, questions)
                samples.append(logits.softmax(1))
            return torch.stack(samples).mean(0).cpu().numpy()

    def _distributions(self, rows: Rows) -> np.ndarray:
        if isinstance(vqa := self._vqa(rows), Mutan):
            return self._mean_under_dropout(vqa, rows)
        distributions = []
        for reply in vqa.replies_or_raise(rows.pairs(), self.learnt["answers"]):
            if reply.probabilities is None:
                raise ModelError(f"{vqa.name} gives no probabilities.")
            distributions.append(reply.probabilities)
        return np.array(distributions)

    def fit_inputs(self, train: Rows) -> dict[str, Any]:
        if isinstance(vqa := self._vqa(train), Mutan):
            return {"answers": vqa.config.answers}
        replies = vqa.replies(train[train.labels].sample(CANDIDATE_ROWS).pairs())
        return {"answers": sorted({reply.answer for reply in replies if not isinstance(reply, AskanceError)})}

    def build(self) -> nn.Module:
        if self.name == "entropy":
            return perceptron(1, ENTROPY_UNITS, 1)
        return perceptron(len(self.learnt["answers"]), MLP_UNITS, 1)

    def initialise(self, train: Rows) -> None:
        nn.init.ones_(self.network[0].bias)  # with three units, all of them dead at the start is likely

    def bind(self, rows: Rows) -> Forward:
        parts = []
        for batch in in_batches("Answering", list(range(len(rows))), BATCH):
            distributions = self._distributions(rows[np.array(batch)])
            parts.append(_entropy(distributions) if self.name == "entropy" else distributions)
        inputs = self.tensor(np.concatenate(parts))
        return lambda batch: self.network(inputs[batch])[:, 0]

    def schedule(self) -> Schedule:
        return Schedule(epochs=30, batch=32, rate=1e-2 if self.name == "entropy" else 1e-3, patience=30)
