import json
import subprocess
import sys
import time

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from askance.inputs.tables import read_rows, write_rows

ROWS = [
    {"id": 1, "image": "cat.png", "question": "Where is the bus?", "verdict": "mine"},
    {"id": 2, "image": "gone.png", "question": "What is this?", "verdict": "mine"},
    {"id": 3, "image": None, "question": "Who wrote Hamlet?", "verdict": "mine"},
    {"id": 4, "image": "cat.png", "question": "Where is the cat?", "verdict": "mine"},
]


def lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def test_the_readme_demo(run, tmp_path):
    assert run("demo", tmp_path).splitlines()[1:] == [
        "false premise   I don't see a dog in this photo.",
        "ok",
        "not visual      This question doesn't need the photo.",
    ]


def test_json_fields(run, photos):
    row = json.loads(run("ask", photos / "cat.png", "What animal is this?", "--json"))
    assert " ".join(row) == "image question verdict message relevance premises answer confidence urgent"
    assert list(row["premises"][0]) == ["text", "order", "probability", "status", "box"]
    assert row["answer"] == "cat"


@pytest.mark.parametrize(
    "arguments, cause",
    [
        (["check", "gone.jpg", "What is this?"], "gone.jpg does not exist"),
        (["check"], "Give a photo"),
        (["check", "--input", "gone.csv", "--output", "x.csv"], "gone.csv does not exist"),
        (["check", "a.jpg", "Why?", "--guard", __file__], "neither a checkpoint"),
        (["check", "a.jpg", "Why?", "--device", "abacus"], "abacus is not available"),
        (["explain", "a.jpg", "Why?", "--library", "gone"], "not a library"),
        (["serve", "--host", "0.0.0.0"], "ASKANCE_API_KEY"),
    ],
)
def test_errors_name_their_cause(run, monkeypatch, arguments, cause):
    monkeypatch.setenv("ASKANCE_NO_CACHE", "0")  # `serve` sets it, and this puts it back
    assert cause in run(*arguments, expect=1)


@pytest.mark.parametrize("source, target", [("jsonl", "parquet"), ("csv", "jsonl"), ("parquet", "csv")])
def test_bulk_keeps_rows_and_columns(run, photos, tmp_path, source, target):
    source, target = tmp_path / f"in.{source}", tmp_path / f"out.{target}"
    write_rows(source, ROWS, list(ROWS[0]))
    assert "1 error" in run("check", "--input", source, "--photos", photos, "--output", target, expect=1)
    rows = [row.values for row in read_rows(target)]
    assert [row["verdict"] for row in rows] == ["false_premise", "error", "not_visual", "ok"]
    assert [(str(row["id"]), row["input_verdict"]) for row in rows] == [(str(n), "mine") for n in (1, 2, 3, 4)]
    assert "gone.png" in rows[1]["message"]
    assert sorted(tmp_path.iterdir()) == [source, target]


def test_bulk_keeps_parquet_types_and_never_overwrites_its_input(run, tmp_path):
    table = pa.table({"question": ["Why?"], "when": pa.array([5], pa.timestamp("ms")), "raw": [b"\xff"]})
    pq.write_table(table, tmp_path / "in.parquet")
    run("check", "--input", tmp_path / "in.parquet", "--output", tmp_path / "out.parquet")
    assert pq.read_table(tmp_path / "out.parquet").select(table.column_names) == table
    assert "other than the input" in run(
        "check", "--input", tmp_path / "in.parquet", "--output", tmp_path / "in.parquet", expect=1
    )


def test_bulk_resumes_after_a_kill_but_not_onto_other_settings(run, tmp_path):
    source, target = tmp_path / "in.jsonl", tmp_path / "out.jsonl"
    write_rows(source, [{"question": f"Where is dog number {n}?"} for n in range(1000)], [])
    command = [sys.executable, "-m", "askance", "check", "--input", source, "--output", target]
    with subprocess.Popen(command) as process:
        while not any(path.stat().st_size for path in tmp_path.glob("*.partial")):
            assert process.poll() is None
            time.sleep(0.01)
        process.kill()
    (journal,) = tmp_path.glob("*.partial")
    journal.write_bytes(journal.read_bytes().replace(b"I found", b"Earlier: I found", 1) + b'{"verd')
    run(*command[3:], "--budget", "0.01")
    fresh = lines(target)
    run(*command[3:])
    assert [row["message"].startswith("Earlier") for row in (fresh[0], lines(target)[0])] == [False, True]
    assert lines(target)[1:] == fresh[1:]


def test_eval_reports_each_set_beside_the_question_alone(run, data):
    rows = [json.loads(line) for line in run("eval", "--data", data, "--json", "--limit", "6").splitlines()]
    assert {row["dataset"] for row in rows} == {"vqa", "qrpe", "repope", "vtfq", "statements", "visual"}
    qrpe = next(row for row in rows if row["dataset"] == "qrpe")
    assert qrpe["figure"]["value"] > 75
    assert qrpe["question_only"]["value"] == 50


def test_check_needs_no_pytorch(photos):
    code = "import sys, askance; askance.Guard().check(sys.argv[1], 'Where is it?'); sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code, photos / "cat.png"]).returncode == 0
