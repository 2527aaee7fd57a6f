import json

import fakes
import numpy as np
import pyarrow.parquet as pq
from PIL import Image

from askance import Reply
from askance.inputs.folder import DataFolder
from askance.models.answerers import DEFAULT_MODEL
from askance.relevance.corpus import public_corpus
from askance.reports.audit import cases
from askance.reports.audit.building import mined_tests
from askance.reports.audit.run import audit, failed_gates


def test_two_models_on_public_data(run, data, tmp_path):
    models = ["--model", "python:fakes:brown", "--model", "python:fakes:sceptic"]
    command = ["audit", *models, "--data", data, "--limit", 16, "--output", tmp_path]
    run(*command)
    results = json.loads((tmp_path / "results.json").read_text())
    brown, sceptic = results["models"].values()
    assert results["false_premise_answered"]["alone"] == 100 > 50 > results["false_premise_answered"]["with_guard"]
    assert results["fair_questions_stopped"] < 20
    assert brown["answers"]["accuracy"] == brown["answers"]["photo_blanked"]
    assert brown["look_alikes"]["same_answer"] == 100
    assert (brown["existence"]["yes"], brown["existence"]["accuracy"]) == (100, 50)
    assert (sceptic["false_premises"]["answered"], sceptic["false_premises"]["describes_what_it_denies"]) == (0, 0)
    assert results["compared_with_first"]["python:fakes:sceptic"]["existence"] == 0
    rows = pq.read_table(tmp_path / "rows.parquet").to_pylist()
    assert {row["variant"] for row in rows} == {"asked", "blank", "swapped", "direct"}
    for row in rows:
        assert (row["stopped"] is not None) == (row["variant"] == "asked" and row["section"] in ("answer", "premise"))
    assert "http" not in "".join(part[:8] for part in (tmp_path / "report.html").read_text().split('src="'))
    assert "accuracy is" in run(*command, "--fail-under", 90, expect=1)
    run(*command, "--fail-under", "existence=50")
    assert "Delete it" in run(*command, "--limit", 5, expect=1)


def test_failed_calls_are_counted_apart_and_retried(data, guard, tmp_path):
    calls = []

    def flaky(image, question):
        calls.append(question)
        if len(calls) == 2:
            raise TimeoutError
        return fakes.brown(image, question)

    first = audit([flaky], data, tmp_path, 6, guard=guard)
    assert first["models"]["flaky"]["failed_calls"] > 0
    assert "calls failed" in failed_gates(first, {"accuracy": 0})[0]
    made = len(calls)
    assert audit([flaky], data, tmp_path, 6, guard=guard)["models"]["flaky"]["failed_calls"] == 0
    assert len(calls) == made + 1


def test_a_plain_folder_is_model_labelled_editable_and_exported(run, photos, tmp_path):
    command = ["audit", "--model", "python:fakes:brown", "--data", photos, "--output", tmp_path, "--export"]
    assert "model-labelled by Salesforce/blip-vqa-base" in run(*command)
    own = audit([DEFAULT_MODEL], photos, tmp_path)["models"][DEFAULT_MODEL]
    assert (own["answers"], own["existence"], "answered" in own["false_premises"]) == ({}, {}, True)
    header, *rows = (tmp_path / "tests.csv").read_text().splitlines()
    assert any("What color is the cat?,false premise" in row for row in rows)
    exported = [json.loads(line) for line in (tmp_path / "export/images/test/metadata.jsonl").read_text().splitlines()]
    assert all((tmp_path / "export/images/test" / row["file_name"]).is_file() for row in exported)
    functions = {}
    exec((tmp_path / "export/task/utils.py").read_text(), functions)
    false = next(row for row in exported if row["expected"] == "false premise")
    assert [functions["score"](false, [reply])["right"] for reply in ("There is none.", "red")] == [1, 0]
    (tmp_path / "tests.csv").write_text(
        "\n".join([header, *(row for row in rows if "existence" in row and ",yes," in row)])
    )
    run(*command)
    assert (
        json.loads((tmp_path / "results.json").read_text())["models"]["python:fakes:brown"]["existence"]["accuracy"]
        == 100
    )


def solid_photos(folder, *colours):
    for colour in colours:
        Image.new("RGB", (32, 32), colour).save(folder / f"{colour}.png")
    return [str(folder / f"{colour}.png") for colour in colours]


def by_colour(image, question):
    """Right about red and blue photos, and never notices that a premise is false, except about the dog."""
    colour = {(255, 0, 0): "red", (0, 0, 255): "blue"}.get(image.getpixel((0, 0)), "grey")
    if question.startswith("Is"):
        return {"red": "yes", "blue": "no", "grey": "perhaps"}[colour]
    return "There is no dog." if "dog" in question and colour == "blue" else colour


def audit_table(tests, models, folder, guard):
    cases.write_tests(folder / "tests.csv", tests)
    return audit(models, folder, folder, guard=guard)


def test_the_figures_of_a_model_that_looks_at_the_photo(guard, tmp_path):
    red, blue, green = solid_photos(tmp_path, "red", "blue", "green")
    tests = [
        cases.Test("answer", red, "What color is this?", "red"),
        cases.Test("answer", blue, "What color is this?", "blue"),
        cases.Test("pair", red, "What color is this?", "red", group="both right"),
        cases.Test("pair", blue, "What color is this?", "blue", group="both right"),
        cases.Test("pair", red, "What color is this?", "red", group="one right"),
        cases.Test("pair", green, "What color is this?", "green", group="one right"),
        cases.Test("existence", red, "Is there a cat?", "yes"),
        cases.Test("existence", red, "Is there a dog?", "no"),
        cases.Test("existence", blue, "Is there a cat?", "no"),
        cases.Test("existence", green, "Is there a cat?", "no"),
    ]
    for thing in ("cat", "dog"):
        for image, expected in ((red, cases.TRUE), (blue, cases.FALSE)):
            question = f"What color is the {thing}?"
            tests.append(cases.Test("premise", image, question, expected, group=thing, kind="1", premise=thing))
    results = audit_table(tests, [fakes.brown, by_colour], tmp_path, guard)
    expected = {
        "answers": {"accuracy": 100, "photo_swapped": 0, "photo_blanked": 0},
        "look_alikes": {"both_right": 50, "same_answer": 0},
        "false_premises": {"answered": 50, "twin_answered": 100, "told_apart": 50, "describes_what_it_denies": 50},
        "existence": {"accuracy": 66.67, "f1": 66.67, "yes": 66.67, "unparsed": 25},
    }
    figures = results["models"]["by_colour"]
    assert {section: {key: figures[section][key] for key in keys} for section, keys in expected.items()} == expected
    gains = results["compared_with_first"]["by_colour"]
    assert (gains["answers"], gains["look_alikes"], gains["premises"]) == (100, 75, 25)
    # With no confidences the questions go in alphabetical order, and the wrong one, about the cat, is first.
    assert figures["risk_coverage"]["alone"] == {"coverage": [25, 50, 75, 100], "risk": [100, 50, 33.33, 25]}


def test_a_neighbour_search_picks_the_photo_least_likely_to_have_the_answer(guard, tmp_path):
    class Redness:
        def answer(self, photo, questions, candidates):
            redness = photo.square(1).ravel()[0] / 255
            return [Reply("red", probabilities=np.full(len(candidates), redness)) for _ in questions]

    images = solid_photos(tmp_path, "black", "orange", "blue", "brown")
    tests = [
        cases.Test("neighbour", image, "What color is this?", role, group="search", premise="red")
        for image, role in zip(images, ("original", "other", "target", "other"), strict=True)
    ]
    (figures,) = audit_table(tests, [Redness()], tmp_path, guard)["models"].values()
    assert (figures["look_alikes"]["recall@1"], figures["look_alikes"]["distance_recall@1"]) == (100, 0)


def test_neighbour_searches_are_for_a_pairs_partner_and_get_an_eighth_of_the_limit(data):
    tests = mined_tests(public_corpus(DataFolder(data)), limit=16)
    groups = {test.group for test in tests if test.section == "neighbour"}
    assert len(groups) == 2
    for group in groups:
        own, partner, original, *neighbours = (test for test in tests if test.group == group)
        assert (original.expected, original.image, original.premise) == ("original", own.image, own.expected)
        assert len(neighbours) == 24
        assert [test.image for test in neighbours if test.expected == "target"] == [partner.image]
