"""Training and reproducing, end to end, on a tiny data folder."""

import json
import re

import numpy as np
import pytest
from PIL import Image
from tiny_data import SPLITS, name_of, thing_of

from askance import Guard, Library
from askance.counterexamples.evaluation import recalls
from askance.counterexamples.mutan import Mutan
from askance.counterexamples.published import ABLATIONS
from askance.counterexamples.stored import load_scorer
from askance.counterexamples.study import Study
from askance.counterexamples.vqa_sides import MutanSide
from askance.inputs.folder import DataFolder
from askance.learning.checkpoints import load_checkpoint, save_checkpoint
from askance.learning.loop import arrays_of, fit
from askance.library.scorers import Embedding
from askance.models.encoders import DEFAULT_ENCODER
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


@pytest.fixture(scope="module")
def study(data):
    folder = DataFolder(data)
    return Study(folder, public_corpus(folder), DEFAULT_ENCODER, published=False)


def evaluated(run, subject, data):
    """What `askance eval` measures, by data set and name."""
    rows = map(json.loads, run("eval", subject, "--data", data, "--json").splitlines())
    return {(row["dataset"], row["name"]): row["figure"]["value"] for row in rows}


def test_trained_models_drop_into_ask_and_explain(run, train, data, study, library, photos):
    mutan = train("mutan", "--epochs", 40)
    cat = photos / "cat.png"
    assert run("ask", cat, "What is this?", "--model", mutan).startswith("cat")
    for options in (["neuralcx", "--vqa", mutan, "--ablate", "Q"], ["neuralcx", "--vqa", FAKE], ["two-headed"]):
        scorer = train(*options, "--epochs", 1)
        explain = ["explain", cat, "What is this?", "--library", library.store.folder, "--scorer", scorer, "--json"]
        assert len(json.loads(run(*explain, "--model", mutan))["counterexamples"]) == 3
    figures = evaluated(run, scorer, data)
    for dataset, examples in study.tests.items():
        best_five = np.argsort(-load_scorer(scorer).score(examples.cases))[:, :5]
        hits = (best_five == examples.targets[:, None]).any(1)
        assert figures[dataset, "recall@5"] == pytest.approx(100 * hits.mean(), abs=0.01)


def test_examples_point_at_a_photo_with_the_other_answer(study):
    ids = sorted(study.data.split)

    def true_answer(row, question):
        thing = thing_of(ids[row])
        if question == "What is this?":
            return thing
        return "yes" if thing in question else "no"

    examples = study.human.examples + study.mined
    assert {example.kind for example in examples} == {"human", "same-question", "existence"}
    for example in examples:
        counterexample = study.neighbours.rows[example.photo, example.target]
        assert true_answer(example.photo, example.question) == example.answer
        assert true_answer(counterexample, example.question) == example.other_answer != example.answer
        assert ids[example.photo] in SPLITS[example.split]
        assert ids[counterexample] in SPLITS[example.split]


@pytest.mark.parametrize(
    ("model", "kind", "module"), [("mutan", "mutan", "vqa_training"), ("two-headed", "scorer", "trained")]
)
def test_the_seed_governs_the_initial_weights_and_the_schedule(train, monkeypatch, model, kind, module):
    def train_with(seed):
        initial = []
        schedule_seeds = set()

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
    assert evaluated(run, guard, data)["qrpe", "balanced_accuracy"] > 75  # chance is 50


def test_a_trained_guard_leaves_alone_what_it_never_learnt(run, train, data, photos, guard, tmp_path):
    """This one is taught backwards, so it shows whose verdict each is."""
    rows = [
        f"val2014/{name_of(id_)},Where is the cat{place}?,{thing_of(id_) != 'cat'},{split}"
        for split, ids in SPLITS.items()
        for id_ in ids
        for place in ("", " on the sofa")
    ]
    (tmp_path / "own.csv").write_text("\n".join(["image,question,relevant,split", *rows]))
    path = train("logistic", "--photos", data, source=tmp_path / "own.csv")
    cat = photos / "cat.png"
    with pytest.warns(UserWarning, match="too few validation rows"):
        Guard(path)
    check = Guard(path, budget=0.04).check(cat, "What color is the cat?")
    assert check.message == "I don't see a cat in this photo."
    others = ["Is there a cat?", "Is it sunny?", "Where is the sofa?", "Where is the bus?"]
    assert Guard(path).check(cat, others) == guard.check(cat, others)

    figures = evaluated(run, path, data)
    assert figures["qrpe", "balanced_accuracy"] < 50
    arrays, config = load_checkpoint(path, "relevance")
    assert config.pop("doubted") == ["cat"]
    save_checkpoint(path, "relevance", arrays, config)  # as release 0.1.0 wrote them
    assert "Train it again" in run("check", cat, "What color is the cat?", "--guard", path, expect=1)
    assert evaluated(run, path, data) == figures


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
    table = tmp_path / "own.csv"
    captions = tmp_path / "captions.json"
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
    mutan = train("mutan", "--epochs", 1)
    scorer = train("neuralcx", "--epochs", 1, "--vqa", FAKE)
    written = []
    unseen = Image.open(photos / "cat.png").rotate(3)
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


def test_reproduce_counterexamples_and_resume(run, data, study, tmp_path):
    limit = 12
    options = ["--epochs", 1, "--model", FAKE, "--limit", limit]
    command = ["reproduce", "counterexamples", "--data", data, "--output", tmp_path, *options]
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
    assert {tuple(row["ablated"]) for row in rows} == ABLATIONS.keys()
    for row in rows:
        examples = study.tests[row["dataset"]][:limit]
        assert row["examples"] == limit
        for k in (1, 5):
            by_distance = 100 * np.mean(examples.targets < k)
            assert row[f"recall@{k}_over_distance"] == pytest.approx(row[f"recall@{k}"] - by_distance, abs=0.02)
            if row["model"] == "distance":
                assert row[f"recall@{k}"] == pytest.approx(by_distance, abs=0.01)

    # Each row must come from the model that it names.
    (folder,) = tmp_path.glob("stages/*")
    checkpoints = {path.stem: path for path in folder.glob("*.safetensors")}
    without_z = load_scorer(checkpoints["neuralcx-pretrained-2x64-seed-0-no-Z"])
    deepest = load_scorer(checkpoints["neuralcx-pretrained-3x128-seed-0"])
    assert (without_z.config.ablated, deepest.config.layers, deepest.config.hidden) == (["Z"], 3, 128)
    mutan = Mutan.load(checkpoints["mutan"])
    for condition in ("untrained", "pretrained", "trainable", "scratch"):
        own = load_scorer(checkpoints[f"neuralcx-{condition}-2x64-seed-0"]).vqa.mutan
        start = mutan if condition in ("pretrained", "trainable") else study.new_mutan()
        frozen = condition in ("untrained", "pretrained")
        assert own.photo_in.weight.equal(start.photo_in.weight) == frozen
    for model, weight in (("hard-negative", 0), ("embedding", 1)):
        for dataset, examples in study.tests.items():
            scores = Embedding(MutanSide(mutan), weight).score(examples.cases[:limit])
            (row,) = (r for r in rows if (r["model"], r["vqa"], r["dataset"]) == (model, "pretrained", dataset))
            assert row["recall@5"] == recalls(scores, examples[:limit])["recall@5"].value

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
