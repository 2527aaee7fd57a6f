import json

import fakes
import pyarrow.parquet as pq

from askance.models.answerers import DEFAULT_MODEL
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
    assert (brown["look_alikes"]["same_answer"], brown["existence"]["yes"], brown["existence"]["accuracy"]) == (
        100,
        100,
        50,
    )
    assert (sceptic["false_premises"]["answered"], sceptic["false_premises"]["describes_what_it_denies"]) == (0, 0)
    assert results["compared_with_first"]["python:fakes:sceptic"]["existence"] == 0
    assert set(pq.read_table(tmp_path / "rows.parquet")["variant"].to_pylist()) == {
        "asked",
        "blank",
        "swapped",
        "direct",
    }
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
