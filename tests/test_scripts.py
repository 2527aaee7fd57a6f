"""The scripts that make the shipped weights, run from end to end on toy data."""

import io
import json
import runpy
import shutil
import sys
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from PIL import Image, ImageDraw, ImageEnhance
from tiny_data import COLOURS, SPLITS, THINGS, name_of, thing_of

from askance.guard import heads
from askance.guard.features import FeatureCache
from askance.guard.guard import Guard
from askance.guard.retake import RetakeHead
from askance.guard.verifier import Verifier
from askance.guard.weights import GuardWeights
from askance.inputs.files import WEIGHTS
from askance.inputs.folder import DataFolder
from askance.inputs.photos import Photo
from askance.inputs.vqa import VqaQuestion
from askance.learning.checkpoints import load_checkpoint
from askance.models.minilm import minilm
from askance.models.siglip import Siglip
from askance.questions.premises import Claim
from askance.relevance import tagger
from scripts.guard import encode, labels, match, modifiers, objects, taught, vocabulary
from scripts.guard import teach as teach_guard
from scripts.guard import train as train_guard
from scripts.guard.store import Store
from scripts.retake import train as train_retake
from scripts.tagger import sentences
from scripts.tagger import train as train_tagger

# Captions put each of these with one thing. SigLIP would not, so only a trained head can find them.
COMPANIONS = {"cat": "ladder", "cup": "tent", "person": "piano", "motorcycle": "kettle"}
TEST_IDS = SPLITS["test"][:4]  # one of each thing


@pytest.fixture(scope="module", autouse=True)
def one_thread():
    """At this size, PyTorch's threads only wait for each other, and for long on a busy machine."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)


def caption(id_):
    thing = thing_of(id_)
    wall = "" if thing == "cat" else " The wall."  # in enough photos to get a row of its own
    return f"The {thing}. The {COMPANIONS[thing]}.{wall}"


@pytest.fixture(scope="module")
def toy_data(tmp_path_factory, data):
    root = shutil.copytree(data, tmp_path_factory.mktemp("scripts") / "data")
    captions = [{"image_id": id_, "caption": caption(id_)} for ids in SPLITS.values() for id_ in ids]
    captions += [
        {"image_id": SPLITS["train"][0], "caption": "Well, I think it's the cat's."},
        {"image_id": SPLITS["test"][0], "caption": "The zeppelin. The zeppelin."},
        {"image_id": SPLITS["test"][1], "caption": "The zeppelin. The zeppelin."},
    ]
    (root / "captions_val2014.json").write_text(json.dumps({"annotations": captions}))
    return root


def assert_laid_out_as_shipped(folder, kind):
    tensors, config = load_checkpoint(folder / f"{kind}.safetensors", kind)
    shipped_tensors, shipped_config = load_checkpoint(WEIGHTS / f"{kind}.safetensors", kind)

    def layout(arrays):
        return {name: (value.dtype, value.ndim) for name, value in arrays.items()}

    assert layout(tensors) == layout(shipped_tensors)
    assert config.keys() == shipped_config.keys()


class Document(list):
    """Stands in for spaCy's. "Count" is a verb only as the first word, so that its tag depends on context."""

    TAGS = {"the": "DT", "a": "DT", "is": "VBZ", "where": "WRB", "what": "WDT", "'s": "POS", "count": "NN"}

    def __init__(self, vocab, words):
        tags = ["VB" if word == "Count" else self.TAGS.get(word.lower(), "NN") for word in words]
        super().__init__(
            SimpleNamespace(text=word, lower_=word.lower(), tag_=tag) for word, tag in zip(words, tags, strict=True)
        )


@pytest.fixture
def teach(monkeypatch, capsys):
    """Runs teach.py, and gives its output and the words that the teacher got."""
    taught = []

    def pipe(documents, batch_size):
        for document in documents:
            taught.append([token.text for token in document])
            yield document

    def run(lines):
        spacy = SimpleNamespace(load=lambda name, exclude: SimpleNamespace(vocab=None, pipe=pipe))
        monkeypatch.setitem(sys.modules, "spacy", spacy)
        monkeypatch.setitem(sys.modules, "spacy.tokens", SimpleNamespace(Doc=Document))
        monkeypatch.setattr(sys, "stdin", io.StringIO(lines))
        runpy.run_module("scripts.tagger.teach", run_name="__main__")
        return capsys.readouterr().out, taught

    return run


def test_the_teacher_gets_case_and_punctuation_and_the_student_does_not(toy_data, teach, capsys):
    sentences.main(toy_data)
    tagged, taught = teach(capsys.readouterr().out)
    words = [[word for word, _ in json.loads(line)] for line in tagged.splitlines()]
    for_student = dict(zip(map(" ".join, taught), map(" ".join, words), strict=True))
    assert for_student["Well , I think it is the cat 's ."] == "well i think it is the cat 's"
    assert for_student["Where is the cup ?"] == "where is the cup"
    assert "zeppelin" not in tagged


def test_the_tagger_learns_from_its_teacher(toy_data, teach, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(sentences, "FRAMES", [*sentences.FRAMES, "Where is the {} count?", "Where is the {}'s cup?"])
    monkeypatch.setattr(train_tagger, "HELD_OUT_SENTENCES", 20)
    monkeypatch.setattr(train_tagger, "SCHEDULE", replace(train_tagger.SCHEDULE, epochs=20))
    sentences.main(toy_data)
    tagged, _ = teach(capsys.readouterr().out)
    (tmp_path / "tagged.jsonl").write_text(tagged)
    train_tagger.main(tmp_path / "tagged.jsonl", tmp_path)
    assert float(capsys.readouterr().out.split()[-1].rstrip("%")) > 95
    assert_laid_out_as_shipped(tmp_path, "tagger")

    monkeypatch.setattr(tagger, "WEIGHTS", tmp_path)
    student = tagger.Tagger()
    for question, tags in {
        "Count the zebra": "VB DT NN",
        "Where is the cat count": "WRB VBZ DT NN NN",
        "where is the cats cup": f"WRB VBZ DT {tagger.BARE_POSSESSIVE} NN",
    }.items():
        assert [word.tag for word in student.tag(question)] == tags.split()


@pytest.mark.parametrize(
    ("question", "question_type", "answer", "expected"),
    [
        ("Is there a dog?", "is there a", "yes", ["dog"]),
        ("Is there a dog?", "is there a", "no", []),
        ("Is there a dog or a cat?", "is there a", "yes", []),
        ("How many dogs are there?", "how many", "2", ["dog"]),
        ("How many dogs are there?", "how many", "0", []),
        ("What color is the bus?", "what color is the", "red and white", ["bus", "red bus", "white bus"]),
        ("What color is the bus?", "what color is the", "dark blue", ["bus", "dark blue bus"]),
        ("Is the door open?", "is the", "yes", ["door", "open door"]),
        ("What animal is this?", "what animal is", "zebra", ["animal", "zebra"]),
    ],
)
def test_an_answer_adds_to_what_its_question_says_is_there(question, question_type, answer, expected):
    row = VqaQuestion(2, 0, 0, question, answer, (), "", question_type)
    assert [claim.text for claim in labels.answered(row)] == expected


@pytest.fixture(scope="module")
def shipped_vectors():
    """By prompt."""
    tensors, config = load_checkpoint(WEIGHTS / "guard.safetensors", "guard")
    prompts = vocabulary.prompts_for(config["things"], config["modifiers"])
    return dict(zip(prompts, tensors["text"] * tensors["text_scales"], strict=True))


@pytest.fixture(scope="module")
def work(tmp_path_factory, toy_data, shipped_vectors):
    """After the three steps. To save time, most prompts are there already, as an earlier run would leave them."""
    folder = tmp_path_factory.mktemp("work")
    known = {prompt: vector for prompt, vector in shipped_vectors.items() if prompt.split()[-1] not in THINGS}
    np.savez(folder / "prompts.npz", prompts=list(known), vectors=list(known.values()))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(encode, "PHOTOS_A_SHARD", 30)
        encode.main(toy_data, folder)
    labels.main(toy_data, folder)
    teach_guard.main(toy_data, folder)
    return folder


@pytest.fixture(scope="module")
def output(tmp_path_factory, toy_data, work):
    folder = tmp_path_factory.mktemp("weights")
    with pytest.MonkeyPatch.context() as patch:
        # The toy set needs more steps than whole batches would give it, and the full rate overshoots on it.
        patch.setattr(objects, "SCHEDULE", replace(objects.SCHEDULE, batch=8, rate=2e-4))
        patch.setattr(modifiers, "SCHEDULE", replace(modifiers.SCHEDULE, batch=4))
        patch.setattr(match, "SCHEDULE", replace(match.SCHEDULE, batch=16))
        patch.setattr(taught, "LEAST_PROBABILITY", 0.95)  # no teacher can see the companions
        train_guard.main(toy_data, work, folder)
    return folder


@pytest.fixture(scope="module")
def weights(output):
    return GuardWeights(output / "guard.safetensors")


@pytest.fixture(scope="module")
def features(toy_data, weights):
    """Of a test photo of each thing."""
    cache = FeatureCache(weights, None, on_disk=False)
    return {thing_of(id_): cache.of(Photo(toy_data / "val2014" / name_of(id_))) for id_ in TEST_IDS}


def test_encoding_again_makes_only_the_missing_shard(toy_data, work, monkeypatch, capsys):
    monkeypatch.setattr(encode, "PHOTOS_A_SHARD", 30)
    last = work / "features" / "000060.npz"
    before = dict(np.load(last))
    last.unlink()
    encode.main(toy_data, work)
    assert capsys.readouterr().out == "68 of 68\n"
    np.testing.assert_equal(dict(np.load(last)), before)


def test_the_prompts_give_the_shipped_vectors(work, shipped_vectors):
    stored = np.load(work / "prompts.npz")
    vectors = dict(zip(stored["prompts"], stored["vectors"], strict=True))
    for thing in THINGS:
        assert vectors[f"a photo of a {thing}"] @ shipped_vectors[f"a photo of a {thing}"] > 0.98


def test_the_guard_is_laid_out_as_shipped_and_owes_nothing_to_test_photos(output, weights):
    assert_laid_out_as_shipped(output, "guard")
    assert sorted(weights.tensors["trained_on"]) == [*SPLITS["train"], *SPLITS["val"]]
    familiarities = [weights.thing(noun).familiarity for noun in ("cat", "wall", "ladder", "zeppelin")]
    assert familiarities == ["labelled", "frequent", "rare", "unknown"]


def test_the_object_head_learns_what_is_in_each_photo(weights, features):
    verifier = Verifier(weights)
    for thing, companion in COMPANIONS.items():
        for shown, photo in features.items():
            assert (verifier.presence(photo, thing) > 0) == (shown == thing)
            head_logit = verifier.object_scores(photo, weights.thing(companion))[0, 0]
            assert (head_logit > 0) == (shown == thing)


def test_the_teacher_keeps_what_was_said_and_doubts_only_what_it_does_not_find(toy_data, work, monkeypatch):
    monkeypatch.setattr(taught, "FITS_FROM", 1)
    store = Store(DataFolder(toy_data), work)
    presence, only_fits = taught.taught_labels(store, work)
    assert (presence[store.present] == 1).all()
    assert torch.equal(presence[:, : objects.LABELLED] > 0, store.present[:, : objects.LABELLED])
    assert torch.equal(presence[store.held_out] > 0, store.present[store.held_out])
    assert only_fits[store.train].any()
    assert not (only_fits & (presence > 0)).any()


def test_the_photos_of_a_named_table_get_no_labels(toy_data, work, tmp_path):
    left_out = SPLITS["train"][1]
    (tmp_path / "table.jsonl").write_text(json.dumps({"image": name_of(left_out)}))
    copy = shutil.copytree(work, tmp_path / "work")
    labels.main(toy_data, copy, [tmp_path / "table.jsonl"])
    assert set(Store(DataFolder(toy_data), copy).ids) == {*SPLITS["train"], *SPLITS["val"]} - {left_out}


def test_the_modifier_head_learns_each_colour(weights, features):
    for thing, photo in features.items():
        scores = Verifier(weights).modifier_scores(photo, Claim(thing, "green"))
        assert np.exp(scores[COLOURS[thing]]) > 0.5


def test_the_match_head_learns_which_photo_a_question_is_asked_of(weights, features):
    vectors = np.stack([photo.vector for photo in features.values()])
    questions = minilm().vectors([f"what color is the {thing}" for thing in features])
    assert heads.match_logits(weights.tensors, vectors, questions).argmax(0).tolist() == [0, 1, 2, 3]


def test_the_calibrated_guard_stops_false_premises_and_passes_true_ones(toy_data, weights, monkeypatch):
    monkeypatch.setattr("askance.guard.guard.GuardWeights", lambda: weights)
    guard = Guard(light=True, budget=0.04, on_disk=False)
    assert guard.calibration.count == 3 * (len(SPLITS["val"]) + 5)  # three questions to each held-out photo
    for id_ in TEST_IDS:
        questions = [f"Where is the {thing_of(id_)}?", f"Where is the {thing_of(id_ + 1)}?"]
        fair, unfair = guard.check(toy_data / "val2014" / name_of(id_), questions)
        assert (fair.verdict, unfair.verdict) == ("ok", "false_premise")
        assert fair.relevance > 0.5 > unfair.relevance


def test_the_retake_head_learns_to_tell_a_dark_photo_from_a_dark_screen(data, photos, tmp_path, monkeypatch):
    data = shutil.copytree(data, tmp_path / "data")
    night = {"annotations": [{"image_id": SPLITS["train"][0], "caption": "A cat at night"}]}
    (data / "captions_val2014.json").write_text(json.dumps(night))
    monkeypatch.setattr(train_retake, "CASES", {one: (why, 2) for one, (why, _) in train_retake.CASES.items()})
    train_retake.main(data, output=tmp_path)
    head = RetakeHead(tmp_path / "retake.safetensors")
    screen = Image.new("RGB", (800, 600))
    ImageDraw.Draw(screen).text((10, 10), "$ make all", "lime", font_size=14)
    dark = ImageEnhance.Brightness(Image.open(photos / "rocket.jpg")).enhance(0.15)
    reasons = [head.true_reason("dark", photo, Siglip().encode_photo(photo)) for photo in map(Photo, (dark, screen))]
    assert reasons == ["dark", "not a photo"]
