import zlib

import numpy as np
import pytest
import torch

from askance.learning.layers import Vocabulary
from askance.relevance.classifiers import relnets, streaming
from askance.relevance.classifiers.base import ClassifierSettings
from askance.relevance.classifiers.features import word_vectors
from askance.relevance.classifiers.sgd import stream
from askance.relevance.classifiers.stored import CLASSIFIERS, load_classifier, train_classifier
from askance.relevance.classifiers.tags import ngram_counts
from benchmarks.literal import literal_relnet, row_by_row_logistic, synthetic_relnet, synthetic_rows

PARAMETERS = {"mlp": 20_235_101, "relnet1": 7_246_969, "relnet2": 8_385_769, "relnet3": 4_769_449, "relnet4": 2_950_525}


@pytest.mark.parametrize("name", PARAMETERS)
def test_published_parameter_counts(name):
    network = relnets.RelNet(name, relnets.LayerSizes(), 5, 4096, ClassifierSettings())
    assert sum(p.numel() for p in network.parameters()) - network.embedding.weight.numel() == PARAMETERS[name]


@pytest.mark.parametrize(
    "name, shapes",
    [
        ("mlp", "c4ded5be"),
        ("relnet1", "6c680c52"),
        ("relnet2", "77adea25"),
        ("relnet3", "277f9466"),
        ("relnet4", "d9fec23b"),
        ("vqa-bin", "fc313a68"),
        ("qpc-sim", "094d72d2"),
        ("qc-sim", "0403627d"),
    ],
)
def test_small_networks_have_the_weights_of_format_version_1(name, shapes):
    """A checkpoint names its sizes only as small or published, so other sizes would need a new version."""
    classifier = CLASSIFIERS[name](name, ClassifierSettings(published=False))
    classifier.learnt = {"words": ["a"], "word_width": 8, "photo_width": 16}
    stored = sorted((key, list(value.shape)) for key, value in classifier.build().state_dict().items())
    assert f"{zlib.crc32(repr(stored).encode()):08x}" == shapes


@pytest.mark.parametrize("name", PARAMETERS)
def test_sharing_work_between_rows_changes_no_score_or_gradient(name):
    rows, batch = synthetic_rows(60, 9, 14, 16), np.arange(60)
    classifier = synthetic_relnet(name, rows, published=False)
    classifier.network.eval()
    scores = classifier.bind(rows)(batch), literal_relnet(classifier, rows, batch)
    torch.testing.assert_close(*scores)
    weights = list(classifier.network.parameters())
    for ours, literal in zip(*(torch.autograd.grad(some.sum(), weights) for some in scores), strict=True):
        assert (ours - literal).norm() < 1e-4 * literal.norm()


def test_streaming_logistic_regression_is_the_published_update():
    generator = np.random.default_rng(0)
    features, labels = generator.normal(size=(300, 5)), generator.random(300) < 0.5
    expected, weights = row_by_row_logistic(zip(features, labels, strict=True), 5, 0.5, 0.1), np.zeros(5)
    stream(
        weights, features[:, :2].copy(), features[:, 2:].copy(), np.arange(300)[:, None].repeat(2, 1), labels, 0.5, 0.1
    )
    np.testing.assert_allclose(weights, expected)


def test_ngrams_break_at_an_unknown_tag():
    assert [ngram_counts([[0, 15, -1, 15, 15, 15]], n).shape[1] for n in (1, 2, 3)] == [16, 272, 4368]
    counts = ngram_counts([[0, 15, -1, 15, 15, 15]], 3)
    assert dict(zip(counts.indices.tolist(), counts.data.tolist(), strict=True)) == {
        0: 1,
        15: 4,
        31: 1,
        271: 2,
        4367: 1,
    }


def test_glove_files(tmp_path):
    (tmp_path / "glove.txt").write_text("the 1 2\ndog 3 4\ndog days 5 6\n")
    table = word_vectors(Vocabulary(["dog", "cat"]), [], 300, str(tmp_path / "glove.txt"))
    assert table.tolist() == [[0, 0], [0, 0], [3, 4], [0, 0]]


@pytest.mark.parametrize("name", ["xgboost", "mlp", "relnet1", "relnet2", "relnet3", "relnet4", "vqa-bin"])
def test_learns_what_neither_half_tells_and_survives_saving(name, tmp_path, monkeypatch):
    monkeypatch.setattr(streaming.Boosted, "IN_MEMORY", 1000)
    rows = synthetic_rows(4000, 300, 40, 16)
    model = train_classifier(
        name, ClassifierSettings("synthetic", published=False, epochs=8), rows[:3000], [rows[3000:3500]]
    )
    model.save(tmp_path / "model.safetensors")
    scores = load_classifier(tmp_path / "model.safetensors").predict(rows[3500:])
    np.testing.assert_allclose(scores, model.predict(rows[3500:]))
    assert ((scores > 0.5) == rows.labels[3500:]).mean() > 0.8


def test_a_small_table_is_enough_under_defaults():
    rows = synthetic_rows(900, 300, 10, 16)
    model = train_classifier("relnet4", ClassifierSettings("synthetic", published=False), rows[:400], [rows[400:600]])
    assert ((model.predict(rows[600:]) > 0.5) == rows.labels[600:]).mean() > 0.8
