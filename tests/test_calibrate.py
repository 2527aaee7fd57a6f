"""`askance calibrate` on tables as people really have them, and the files that it writes."""

import json

import pytest

from askance import AskanceError, Guard
from askance.guard.calibration_file import FORMAT_1_LANDMARKS, SHARES
from askance.inputs.tables import write_rows

ABSENT = "bus dog horse train pizza zebra giraffe elephant bed toilet".split()
FAIR = [{"question": f"Where is the {thing}?"} for thing in ABSENT]  # not so, but the guard takes the table's word
TRIVIA = [{"question": question} for question in ("Who wrote Hamlet?", "What is the capital of France?")] * 2
NO_PREMISE = [{"question": question} for question in ("What is this?", "Is there a dog?")] * 15


@pytest.fixture
def calibrate(run, photos, tmp_path):
    """Gives what the command printed, and the file."""

    def command(rows, expect=0):
        rows = [{"image": "coffee.png"} | row for row in rows]
        write_rows(tmp_path / "rows.csv", rows, list(dict.fromkeys(name for row in rows for name in row)))
        output = tmp_path / "mine.json"
        options = ["--input", tmp_path / "rows.csv", "--photos", photos, "--output", output, "--budget", "0.2"]
        return run("calibrate", *options, expect=expect), output

    return command


def test_it_stops_no_more_than_the_budget(calibrate, photos):
    printed, mine = calibrate(FAIR)
    assert "the shipped guard doubts 100.0%" in printed
    checks = Guard(mine).check(photos / "coffee.png", [row["question"] for row in FAIR])
    assert sum(check.verdict != "ok" for check in checks) in (1, 2)


def test_rows_that_cannot_bear_on_the_threshold_do_not_move_it(calibrate):
    alone = calibrate(FAIR)[1].read_text()
    printed, mine = calibrate(TRIVIA + FAIR + NO_PREMISE)
    assert mine.read_text() == alone
    assert "10 of them set the threshold; 4 need no photo, and 30 have no premise" in printed


@pytest.mark.parametrize("rows", [FAIR[:4], FAIR[:4] + NO_PREMISE], ids=["short", "padded"])
def test_too_few_rows_are_refused(calibrate, rows):
    printed, mine = calibrate(rows, expect=1)
    assert "needs at least 5 fair questions" in printed
    assert not mine.exists()


@pytest.mark.parametrize("column", ["fair", "Relevant"])
def test_false_rows_are_reported_on_and_never_fitted(calibrate, column):
    alone = calibrate(FAIR)[1].read_text()
    false = [{"question": "Where is the cow?"}, {"question": "Where is the cup?"}, FAIR[0] | {"image": "gone.png"}]
    printed, mine = calibrate([row | {column: True} for row in FAIR] + [row | {column: False} for row in false])
    assert mine.read_text() == alone
    assert "Of your 2 false rows, the shipped guard catches 50.0%" in printed


def test_earlier_turns_count(calibrate):
    new_topic = {"question": "How do I get the stain out of my shirt?", "earlier": ["What is this?", "An espresso."]}
    assert "10 of them set the threshold" in calibrate([*FAIR, new_topic])[0]
    assert "11 of them set the threshold" in calibrate([*FAIR, new_topic | {"earlier": None}])[0]


@pytest.mark.filterwarnings("error")
def test_a_file_names_its_guard_and_another_guard_carries_it_by_quantile(calibrate, guard):
    _, mine = calibrate(FAIR)
    stored = json.loads(mine.read_text())
    assert stored["guard"] == guard.version
    exact = Guard(mine).calibration.margins

    def shifted(margins):
        return [margin + 7 for margin in margins]

    other = {"guard": "another", "landmarks": shifted(stored["landmarks"]), "margins": shifted(stored["margins"])}
    mine.write_text(json.dumps(stored | other))
    with pytest.warns(UserWarning, match="another release's guard"):
        assert Guard(mine).calibration.margins == pytest.approx(exact)


@pytest.mark.parametrize("share", [0.02, 0.1])
def test_a_released_files_threshold_stops_the_same_share_of_fair_questions(guard, tmp_path, share):
    margin = FORMAT_1_LANDMARKS[SHARES.index(share)]
    old = tmp_path / "old.json"
    old.write_text(
        json.dumps({"format": 1, "kind": "calibration", "margins": [margin] * 6, "count": 10, "budget": 0.2})
    )
    with pytest.warns(UserWarning):
        threshold = Guard(old).calibration.threshold()
    assert guard.calibration.least_budget(threshold) == pytest.approx(share, abs=0.004)


@pytest.mark.parametrize("change", [{"margins": []}, {"margins": "none"}, {"guard": "", "landmarks": []}])
def test_a_damaged_file_is_refused(calibrate, change):
    _, mine = calibrate(FAIR)
    mine.write_text(json.dumps(json.loads(mine.read_text()) | change))
    with pytest.raises(AskanceError, match="neither a checkpoint nor"):
        Guard(mine)
