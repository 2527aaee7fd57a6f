import zlib
from dataclasses import asdict, replace

import numpy as np
import pytest
import torch

from askance.learning.layers import Vocabulary
from askance.models.encoders import Gallery
from askance.relevance.classifiers import relnets, shortcuts, streaming
from askance.relevance.classifiers.base import ClassifierSettings
from askance.relevance.classifiers.features import word_vectors
from askance.relevance.classifiers.rows import Rows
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


@pytest.mark.parametrize("training", [False, True])
@pytest.mark.parametrize("name", PARAMETERS)
def test_sharing_work_between_rows_changes_no_score_or_gradient(name, training):
    rows = synthetic_rows(60, 9, 14, 16)
    batch = np.arange(60)
    classifier = synthetic_relnet(name, rows, published=False)
    classifier.network.train(training)
    classifier.network.dropout.p = 0  # the literal network has none
    scores = classifier.bind(rows)(batch), literal_relnet(classifier, rows, batch)
    torch.testing.assert_close(*scores)
    weights = list(classifier.network.parameters())
    for ours, literal in zip(*(torch.autograd.grad(some.sum(), weights) for some in scores), strict=True):
        assert (ours - literal).norm() < 1e-4 * literal.norm()


def test_streaming_logistic_regression_is_the_published_update():
    generator = np.random.default_rng(0)
    features = generator.normal(size=(300, 5))
    labels = generator.random(300) < 0.5
    expected = row_by_row_logistic(zip(features, labels, strict=True), width=5, rate=0.5, decay=0.1)
    weights = np.zeros(5)
    picks = np.stack([np.arange(300), np.arange(300)[::-1]], 1)
    stream(weights, features[:, :2].copy(), features[::-1, 2:].copy(), picks, labels, 0.5, 0.1)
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


@pytest.mark.parametrize("header", ["", "3 2\n"])
def test_glove_files(tmp_path, header):
    (tmp_path / "glove.txt").write_text(f"{header}the 1 2\ndog 3 4\ndog days 5 6\n")
    table = word_vectors(Vocabulary(["dog", "cat"]), [], 300, str(tmp_path / "glove.txt"))
    assert table.tolist() == [[0, 0], [0, 0], [3, 4], [0, 0]]


@pytest.mark.parametrize("name", ["xgboost", "mlp", "relnet1", "relnet2", "relnet3", "relnet4", "vqa-bin"])
def test_learns_what_neither_half_tells_and_survives_saving(name, tmp_path, monkeypatch):
    monkeypatch.setattr(streaming.Boosted, "IN_MEMORY", 1000)
    monkeypatch.setattr(streaming.Boosted, "BLOCK", 300)
    rows = synthetic_rows(4000, 300, 40, 16)
    model = train_classifier(
        name, ClassifierSettings("synthetic", published=False, epochs=8), rows[:3000], [rows[3000:3500]]
    )
    model.save(tmp_path / "model.safetensors")
    loaded = load_classifier(tmp_path / "model.safetensors")
    assert asdict(loaded.calibration) == asdict(model.calibration)
    assert loaded.doubted == model.doubted != frozenset()
    scores = loaded.predict(rows[3500:])
    np.testing.assert_allclose(scores, model.predict(rows[3500:]))
    assert ((scores > 0.5) == rows.labels[3500:]).mean() > 0.8


def test_a_small_table_is_enough_under_defaults():
    rows = synthetic_rows(900, 300, 10, 16)
    model = train_classifier("relnet4", ClassifierSettings("synthetic", published=False), rows[:400], [rows[400:600]])
    assert ((model.predict(rows[600:]) > 0.5) == rows.labels[600:]).mean() > 0.8


def test_validation_rows_are_scored_on_their_own_gallerys_photos():
    """The same photos in another order, so they must choose the same model."""
    rows = synthetic_rows(900, 300, 10, 16)
    features = rows.gallery.features("synthetic")
    noise = np.random.default_rng(1).normal(size=len(rows))
    rows = replace(rows, labels=features[rows.photos, 1] + noise > 0)
    shared = rows[600:]
    separate = replace(shared, gallery=Gallery([], {"synthetic": features[::-1]}), photos=299 - shared.photos)
    settings = ClassifierSettings("synthetic", published=False)
    scores = [
        train_classifier("xgboost", settings, rows[:600], [held_out]).predict(shared) for held_out in (shared, separate)
    ]
    np.testing.assert_allclose(*scores, atol=1e-5)
    assert ((scores[0] > 0.5) == shared.labels).mean() > 0.6


def test_question_only_is_naive_bayes_with_add_one_smoothing():
    train = Rows.of(Gallery([]), [(0, "dog", True), (1, "dog", True), (2, "dog", True), (3, "cat", False)])
    test = Rows.of(Gallery([]), [(0, "Dog, dog?", False), (0, "cat", True), (0, "cow", True)])
    np.testing.assert_allclose(np.exp(shortcuts.question_only(train, test)), [(4 / 5) / (1 / 3), (1 / 5) / (2 / 3), 1])


def test_image_only_finds_a_label_that_the_photo_gives_away():
    rows = synthetic_rows(400, 100, 10, 16)
    rows = replace(rows, labels=rows.gallery.features("synthetic")[rows.photos, 0] > 0)
    logits = shortcuts.image_only(rows[:300], rows[300:], "synthetic")
    assert ((logits > 0) == rows.labels[300:]).all()


def test_folds_hold_out_each_row_once_and_train_on_none_of_its_photos():
    rows = synthetic_rows(200, 30, 10, 16)
    folds = shortcuts.folds(rows, rows.photos, 4)
    assert (sum(held_out for _, held_out in folds) == 1).all()
    assert all(set(train.photos) == set(rows.photos) - set(rows.photos[held_out]) for train, held_out in folds)
