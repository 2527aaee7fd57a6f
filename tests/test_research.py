"""Training and reproducing, end to end, on a tiny data folder."""

import json
import re

import numpy as np
import pytest
from PIL import Image
from tiny_data import SPLITS, name_of, thing_of

from askance import Guard, Library
from askance.inputs.folder import DataFolder
from askance.learning.checkpoints import load_checkpoint, save_checkpoint
from askance.learning.loop import arrays_of, fit
from askance.relevance.classifiers.base import ClassifierSettings
from askance.relevance.corpus import public_corpus
from askance.relevance.study import RelevanceStudy

FAKE = "python:fakes:by_brightness"


@pytest.fixture
def train(run, data, tmp_path):
    def trained(model, *options, source=data):
        run("train", model, "--data", source, "--output", tmp_path / f"{model}.safetensors", *options)
        return tmp_path / f"{model}.safetensors"

    return trained


def test_trained_models_drop_into_ask_and_explain(run, train, data, library, photos):
    mutan, cat = train("mutan", "--epochs", 40), photos / "cat.png"
    assert run("ask", cat, "What is this?", "--model", mutan).startswith("cat")
    for options in (["neuralcx", "--vqa", mutan, "--ablate", "Q"], ["neuralcx", "--vqa", FAKE], ["two-headed"]):
        scorer = train(*options, "--epochs", 1)
        explain = ["explain", cat, "What is this?", "--library", library.store.folder, "--scorer", scorer, "--json"]
        assert len(json.loads(run(*explain, "--model", mutan))["counterexamples"]) == 3
    assert "recall@5" in run("eval", scorer, "--data", data)


@pytest.mark.parametrize(
    ("model", "kind", "module"), [("mutan", "mutan", "vqa_training"), ("two-headed", "scorer", "trained")]
)
def test_the_seed_governs_the_initial_weights_and_the_schedule(train, monkeypatch, model, kind, module):
    def train_with(seed):
        initial, schedule_seeds = [], set()

        def watched_fit(network, count, loss, validate, schedule, state):
            initial.append(arrays_of(network))
            schedule_seeds.add(schedule.seed)
            return fit(network, count, loss, validate, schedule, state)

        monkeypatch.setattr(f"askance.counterexamples.{module}.fit", watched_fit)
        final, _ = load_checkpoint(train(model, "--epochs", 1, "--seed", seed), kind)
        assert schedule_seeds == {seed}
        return initial[0], final

    first = train_with(1)
    np.testing.assert_equal(train_with(1), first)
    for weights, others in zip(first, train_with(2), strict=True):
        assert not all(np.array_equal(weights[name], others[name]) for name in weights)


def test_a_trained_classifier_drops_into_check(run, train, data, photos, tmp_path):
    run("mine", "premises", "--data", data, "--output", tmp_path / "mined.csv")
    guard = train("relnet2", "--epochs", 25, source=tmp_path / "mined.csv")
    printed = run(
        "check",
        photos / "cat.png",
        "What color is the cat?",
        "What color is the cup?",
        "--guard",
        guard,
        "--budget",
        0.02,
    )
    assert printed.splitlines() == ["ok", "false premise   I don't see a cup in this photo."]
    assert "qrpe" in run("eval", guard, "--data", data)


def test_a_trained_guard_leaves_alone_what_it_never_learnt(run, train, data, photos, guard, tmp_path):
    """This one is taught backwards, so it shows whose verdict each is."""
    rows = [
        f"val2014/{name_of(id_)},Where is the cat{place}?,{thing_of(id_) != 'cat'},{split}"
        for split, ids in SPLITS.items()
        for id_ in ids
        for place in ("", " on the sofa")
    ]
    (tmp_path / "own.csv").write_text("\n".join(["image,question,relevant,split", *rows]))
    path, cat = train("logistic", "--photos", data, source=tmp_path / "own.csv"), photos / "cat.png"
    assert Guard(path).check(cat, "What color is the cat?").message == "I don't see a cat in this photo."
    others = ["Is there a cat?", "Is it sunny?", "Where is the sofa?", "Where is the bus?"]
    assert Guard(path).check(cat, others) == guard.check(cat, others)

    arrays, config = load_checkpoint(path, "relevance")
    assert config.pop("doubted") == ["cat"]
    save_checkpoint(path, "relevance", arrays, config)  # as release 0.1.0 wrote them
    assert "Train it again" in run("check", cat, "What color is the cat?", "--guard", path, expect=1)
    assert "qrpe" in run("eval", path, "--data", data)


def test_fine_tunes_another_encoder_and_validates_on_two_sets(run, train, data, tmp_path):
    table = tmp_path / "few.csv"
    rows = [
        f"val2014/{name_of(id_)},Where is the cat?,{id_ % 4 == 0},{s}"
        for s, first in (("train", 100), ("val", 200))
        for id_ in (first, first + 1)
    ]
    table.write_text("\n".join(["image,question,relevant,split", *rows]))
    options = ["--encoder", "microsoft/resnet-50", "--fine-tune", "--epochs", 1, "--photos", data, "--validate", table]
    arrays, config = load_checkpoint(train("relnet4", *options, source=table), "relevance")
    assert config["learnt"]["photo_width"] == 2048
    assert any(name.startswith("photo_input.encoder") for name in arrays)
    train("logistic", "--validate", "qrpe", "--validate", "vtfq")


def test_captions_for_ones_own_photos_come_from_a_file(run, tmp_path):
    """The photos are not even there, so the file alone can have told the model what they show."""
    table, captions = tmp_path / "own.csv", tmp_path / "captions.json"
    things = {f"{folder}/{n}.jpg": thing for n in range(12) for folder, thing in (("a", "valve"), ("b", "pump"))}
    rows = [
        f"{image},Where is the {asked}?,{asked == thing},{('train', 'val', 'test')[n // 8]}"
        for n, (image, thing) in enumerate(things.items())
        for asked in ("valve", "pump")
    ]
    table.write_text("\n".join(["image,question,relevant,split", *rows]))
    command = ["train", "qpc-sim", "--data", table, "--output", tmp_path / "model", "--captions", captions]
    captions.write_text(json.dumps({image.upper().replace("/", "\\"): f"a {thing}" for image, thing in things.items()}))
    assert re.search(r"balanced.accuracy +16 +100", run(*command))
    for content, cause in (({"1.jpg": "a"}, "any of 2 photos"), ({"x.jpg": "a"}, "none of these"), ([], "JSON object")):
        captions.write_text(json.dumps(content))
        assert cause in run(*command, expect=1)


def test_peoples_captions_and_words_serve_in_training_alone(data):
    folder = DataFolder(data)
    study = RelevanceStudy(folder, public_corpus(folder), ClassifierSettings(), caption_limit=4)
    train, validation, test = (study.prepared("qpc-sim", rows, split) for split, rows in study.vtfq.items())
    assert set(train.descriptions["caption"].values()) == {f"seen {id_}" for id_ in SPLITS["train"]}
    assert {text for text in train.prose if text.startswith("seen")} == set(train.descriptions["caption"].values())
    assert validation.descriptions == test.descriptions == {"caption": {}}
    assert [len(set(rows.photos)) for rows in (train, validation, test)] == [40, 4, 4]


def test_trained_models_keep_off_the_disk_when_told_to(train, library, photos, tmp_path, monkeypatch):
    resnet = ["--epochs", 1, "--encoder", "microsoft/resnet-50"]
    guards = [
        train("qc-sim", "--epochs", 1, "--captioner", FAKE),
        train("entropy", "--epochs", 1, "--vqa", FAKE),
        train("logistic", *resnet),
    ]
    mutan, scorer = train("mutan", "--epochs", 1), train("neuralcx", "--epochs", 1, "--vqa", FAKE)
    written, unseen = [], Image.open(photos / "cat.png").rotate(3)
    monkeypatch.setattr("askance.runtime.cache._Disk.put", lambda disk, key, value: written.append(key))
    for path in guards:
        assert Guard(path, on_disk=False).check(unseen, "What color is the cat?").verdict != "error"
    private = Library(library.store.folder, guard=Guard(on_disk=False))
    assert private.explain(unseen, "What is this?", "sofa", scorer=scorer, model=mutan).counterexamples
    assert written == []
    Guard(guards[0]).check(unseen, "What color is the cat?")
    assert written


def test_vqa_results_files(run, data, tmp_path):
    printed = run(
        "eval", "vqa", "--data", data, "--model", "python:fakes:brown", "--output", tmp_path / "results.json", "--json"
    )
    assert json.loads(printed.splitlines()[0])["figure"]["value"] == 25  # a quarter of the colours, half of the yes/no
    assert run("eval", "vqa", "--data", data, "--results", tmp_path / "results.json", "--json") == printed


def test_reproduce_counterexamples_and_resume(run, data, tmp_path):
    command = [
        "reproduce",
        "counterexamples",
        "--data",
        data,
        "--output",
        tmp_path,
        "--epochs",
        1,
        "--model",
        FAKE,
        "--limit",
        12,
    ]
    run(*command)
    rows = json.loads((tmp_path / "results.json").read_text())
    models = {"random", "distance", "hard-negative", "embedding", "two-headed", "neuralcx", "askance"}
    assert {(row["model"], row["dataset"]) for row in rows} == {(m, d) for m in models for d in ("human", "mined")}
    assert {row["vqa"] for row in rows if row["model"] == "neuralcx"} == {
        "untrained",
        "pretrained",
        "trainable",
        "scratch",
    }
    assert ["Z"] in [row["ablated"] for row in rows]
    assert all(0 <= row["recall@1"] <= row["recall@5"] <= 100 for row in rows)
    assert "too small to tell" in (tmp_path / "report.html").read_text()
    stages = {path: path.stat().st_mtime_ns for path in tmp_path.glob("stages/*/*")}
    run(*command)
    assert {path: path.stat().st_mtime_ns for path in tmp_path.glob("stages/*/*")} == stages


def test_reproduce_relevance(run, data, tmp_path):
    run("reproduce", "relevance", "--data", data, "--output", tmp_path, "--epochs", 1, "--captioner", FAKE)
    rows = {(row["model"], row["dataset"]): row for row in json.loads((tmp_path / "results.json").read_text())}
    assert {model for model, _ in rows} == {
        *("pos-logistic", "pos-lstm", "majority", "question-only", "image-only", "logistic", "xgboost", "mlp", "guard"),
        *("relnet1", "relnet2", "relnet3", "relnet4", "vqa-bin", "qpc-sim", "entropy", "qc-sim", "qq-sim"),
    }
    assert {dataset for _, dataset in rows} == {"visual", "first-order", "second-order", "qrpe", "vtfq"}
    assert rows["question-only", "qrpe"]["balanced_accuracy"] == 50 < rows["guard", "qrpe"]["balanced_accuracy"]
    assert "74.48" not in (tmp_path / "report.html").read_text()  # an unverified figure
