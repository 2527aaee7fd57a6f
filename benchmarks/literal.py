"""The published algorithms written the plain, slow way, and synthetic data. The tests check ours against these."""

import copy
import math

import numpy as np
import torch
from torch import nn

from askance.counterexamples.cases import NEIGHBOURS, Cases
from askance.counterexamples.examples import Examples
from askance.counterexamples.neuralcx import NeuralCx, NeuralCxConfig
from askance.counterexamples.vqa_sides import MutanSide
from askance.models.encoders import Gallery
from askance.models.mutan import Mutan, MutanConfig
from askance.relevance.classifiers.rows import Rows

WORDS = [f"w{n}" for n in range(500)]


def synthetic_features(count, width):
    return np.random.default_rng(0).standard_normal((count, width), np.float32)


def synthetic_examples(count, photos, width=2048, answers=2000, words=6):
    """As in VQA-CX, a question is asked of two photos and has about six words."""
    generator = np.random.default_rng(0)
    texts = [
        " ".join(WORDS[n] for n in generator.integers(500, size=2 + generator.poisson(words - 2)))
        for _ in range(count // 2 + 1)
    ]
    rows, chosen = generator.integers(photos, size=(count, 1 + NEIGHBOURS)), generator.integers(answers, size=count)
    gallery = Gallery([], {"synthetic": synthetic_features(photos, width)})
    questions, said = np.array(texts * 2, object)[:count], np.array([str(n) for n in chosen], object)
    return Examples(Cases(gallery, rows, questions, said), generator.integers(NEIGHBOURS, size=count), said)


def synthetic_neuralcx(trainable=False, photo=2048, answers=2000, question=2400, fusion=360, hidden=512, ablated=()):
    """At the published sizes by default."""
    torch.manual_seed(0)
    config = MutanConfig(
        "synthetic", photo, [str(n) for n in range(answers)], WORDS, min(620, question), question, fusion
    )
    return NeuralCx(
        NeuralCxConfig("synthetic", photo, question, hidden, ablated=ablated), MutanSide(Mutan(config), trainable)
    )


class LiteralNeuralCx(nn.Module):
    """Runs the VQA model on every batch, and joins all the inputs for one candidate at a time."""

    def __init__(self, ours):
        super().__init__()
        self.mutan, self.rest, self.table = (copy.deepcopy(part) for part in (ours.vqa.mutan, ours.rest, ours.table))
        self.first = nn.Linear(sum(ours.widths.values()), ours.config.hidden)
        self.first.weight.data = torch.cat([ours.first[name].data for name in ours.widths]).T.contiguous()
        self.first.bias.data = ours.bias.data.clone()

    def forward(self, cases, batch):
        photos = torch.tensor(cases.gallery.features("synthetic")[cases.rows[batch]])
        question = self.mutan.eval().encode(self.mutan.prepare(cases.questions[batch].tolist()))
        fused, logits = self.mutan(photos, question[:, None].repeat(1, 1 + NEIGHBOURS, 1))
        answer, v, scores = self.table[[int(answer) for answer in cases.answers[batch]]], photos[:, 0], []
        for i in range(1, 1 + NEIGHBOURS):
            other, rank = photos[:, i], torch.eye(NEIGHBOURS)[i - 1].expand(len(batch), -1)
            visual = [v, other, v * other, (other - v).norm(dim=1, keepdim=True), rank]
            asked = [question, fused[:, 0], fused[:, i], answer, logits[:, i].softmax(1) @ self.table]
            scores.append(self.rest(self.first(torch.cat(visual + asked, 1))))
        return torch.cat(scores, 1)


def row_by_row_logistic(rows, width, rate, decay):
    weights = np.zeros(width)
    for features, label in rows:
        chance = 1 / (1 + math.exp(-max(-20, min(20, weights @ features))))
        weights = (1 - 2 * rate * decay) * weights + rate * (label - chance) * features
    return weights


def synthetic_rows(count, photos, questions, width):
    """A question applies when its noun agrees with the sign of the photo's first feature."""
    generator, features = np.random.default_rng(0), synthetic_features(photos, width)
    features[:, 0] = 3 * np.sign(features[:, 0])
    texts = [f"{WORDS[n // 2 % 500]} {WORDS[n // 1000 % 500]} is the {('cat', 'dog')[n % 2]}" for n in range(questions)]
    photo, question = (generator.integers(limit, size=count, dtype=np.int32) for limit in (photos, questions))
    return Rows(
        Gallery([], {"synthetic": features}), texts, photo, question, (features[photo, 0] > 0) == (question % 2 == 0)
    )
