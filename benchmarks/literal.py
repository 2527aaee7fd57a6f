"""The published algorithms written the plain, slow way, and synthetic data. The tests check ours against these."""

import copy
import math

import numpy as np
import torch
from torch import nn

from askance.counterexamples.examples import Examples
from askance.counterexamples.mutan import Mutan, MutanConfig
from askance.counterexamples.neuralcx import NeuralCx, NeuralCxConfig
from askance.counterexamples.vqa_sides import MutanSide
from askance.library.cases import NEIGHBOURS, Cases
from askance.models.encoders import Gallery
from askance.relevance.classifiers.base import ClassifierSettings, words_of
from askance.relevance.classifiers.relnets import RelNetClassifier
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


def synthetic_relnet(name, rows, published=True):
    """A classifier with random weights."""
    torch.manual_seed(0)
    classifier = RelNetClassifier(name, ClassifierSettings("synthetic", published))
    classifier.learnt = classifier.fit_inputs(rows)
    classifier.network = classifier.build()
    if name == "relnet1":
        classifier.network.axes.normal_(std=0.05)
    return classifier


def _literal_lstm(lstm, inputs):
    state = cell = inputs.new_zeros(len(inputs), lstm.recurrent.in_features)
    states = []
    for projected in lstm.inputs(inputs).unbind(1):
        *gates, new = (projected + lstm.recurrent(state)).chunk(4, 1)
        enter, forget, leave = ((0.2 * gate + 0.5).clamp(0, 1) for gate in gates)
        cell = forget * cell + enter * new.tanh()
        state = leave * cell.tanh()
        states.append(state)
    return torch.stack(states, 1)


def literal_relnet(classifier, rows, batch):
    """With the classifier's own weights: reads each row's question anew, and joins it to the photo at every step."""
    net, name = classifier.network, classifier.name
    sentences = [words_of(rows.texts[n]) for n in rows.questions[batch]]
    words = net.embedding(torch.tensor(classifier.vocabulary.encode(sentences, 10, keep_last=True)))
    features = torch.tensor(rows.gallery.features("synthetic")[rows.photos[batch]])
    photo = net.photo(features @ net.axes if name == "relnet1" else features).relu()[:, None]
    if name == "mlp":
        return net.head(torch.cat([photo, words], 1).flatten(1))[:, 0]
    if name != "relnet4":
        words = net.per_step(_literal_lstm(net.lower, words))
    every_step = name in ("relnet1", "relnet2")
    steps = torch.cat([words, photo.expand_as(words)], 2) if every_step else torch.cat([photo, words], 1)
    return net.head(_literal_lstm(net.upper, steps)[:, -1])[:, 0]
