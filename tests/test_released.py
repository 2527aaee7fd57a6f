"""What a release stored must open whole in every later one, and its models must keep their results."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from askance import Guard, Library, load_answerer
from askance.inputs.photos import Photo

RELEASE = Path(__file__).parent / "released" / "0.2.0"
EXPECTED = json.loads((RELEASE / "expected.json").read_text())
# Another CPU rounds differently, and int8 and token merging magnify that.
LEAST_COSINE = 0.985
PROBABILITY_TOLERANCE = 0.08


def near(expected):
    return pytest.approx(expected, abs=PROBABILITY_TOLERANCE)


def vectors_by_name(library):
    rows = library.store.table().to_table().to_pylist()
    return {Path(row["path"]).name: np.array(row["vector"]) for row in rows}


@pytest.fixture
def old_library(tmp_path, guard):
    return Library(shutil.copytree(RELEASE / "library", tmp_path / "library"), guard=guard)


def test_the_encoders_vectors(library, old_library):
    now = vectors_by_name(library)
    then = vectors_by_name(old_library)
    assert now.keys() == then.keys()
    assert min(now[name] @ then[name] for name in now) > LEAST_COSINE


@pytest.mark.parametrize("expected", EXPECTED["checks"], ids=lambda row: row["question"])
def test_the_first_look_gives_the_same_verdicts(light, photos, expected):
    check = light.check(photos / expected["image"], expected["question"])
    assert (check.verdict, check.message) == (expected["verdict"], expected["message"])
    assert (check.relevance > 0.5) == (expected["relevance"] > 0.5)
    found = {premise.text: premise.probability for premise in check.premises}
    for text, probability in expected["premises"].items():
        assert (found[text] > 0.5) == (probability > 0.5)


@pytest.mark.parametrize("expected", EXPECTED["answers"], ids=lambda row: row["question"])
def test_blips_answers(guard, photos, expected):
    reply = guard.answerer(None).answer(photos / expected["image"], expected["question"])
    assert (reply.answer, reply.confidence) == (expected["answer"], near(expected["confidence"]))


def test_a_library_is_searched_and_updated_with_the_vectors_that_it_holds(old_library, photos):
    stored = {Path(path).name: digest for path, (digest, *_) in old_library.store.files().items()}
    assert stored == {path.name: Photo(path).digest for path in photos.iterdir()}
    report = old_library.index(photos)
    assert (report.encoded, report.reused) == (0, 5)
    nearest = old_library.explain(photos / "cat.png", "What is this?", scorer="distance", top=4).counterexamples
    assert {Path(example.image).name: example.score for example in nearest} == near(EXPECTED["nearest"])


def test_a_calibration_keeps_its_budget_and_its_place_among_fair_questions(photos, guard, light):
    with pytest.warns(UserWarning, match="askance calibrate"):
        old, both_looks = (Guard(RELEASE / "calibration.json", light=one) for one in (True, False))
    assert both_looks.threshold < guard.calibration.threshold(0.005)
    assert (old.calibration.budget, old.calibration.count) == (0.2, 10)
    assert old.threshold < light.calibration.threshold(0.005)  # as it was in its own release
    assert old.check(photos / "coffee.png", "Where is the book?").verdict == "ok"
    assert light.check(photos / "coffee.png", "Where is the book?").verdict == "false_premise"


def test_a_relevance_checkpoint(photos):
    checks = Guard(RELEASE / "relnet4.safetensors").check(photos / "cat.png", list(EXPECTED["relnet4"]))
    assert [check.verdict for check in checks] == ["ok", "false_premise"]
    assert [check.relevance for check in checks] == near(list(EXPECTED["relnet4"].values()))


def test_a_mutan_checkpoint(photos):
    model = load_answerer(RELEASE / "mutan.safetensors")
    reply = model.answer(photos / "cat.png", "What is this?", list(EXPECTED["mutan"]))
    assert reply.probabilities.tolist() == pytest.approx(list(EXPECTED["mutan"].values()), rel=0.1)


@pytest.mark.parametrize("name", ["neuralcx", "two-headed"])
def test_a_scorer_checkpoint(library, photos, name):
    scorer = RELEASE / f"{name}.safetensors"
    result = library.explain(photos / "cat.png", "What is this?", "cat", top=4, scorer=scorer, model=lambda *_: "no")
    assert [example.score for example in result.counterexamples] == near(EXPECTED[name])
