"""The decision log, its review, and calibration on the corrected table."""

import csv
import errno
import io
import json
import os
import shlex
import shutil
import stat
import threading
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pytest
from axe_playwright_python.sync_playwright import Axe
from chat_protocols import CHAT, PROTOCOLS
from PIL import ExifTags, Image
from playwright.sync_api import expect, sync_playwright
from proxying import proxying

from askance import AskanceError, Guard
from askance.guard.decision import pooled
from askance.guard.results import Check
from askance.inputs.fair_questions import read_marked_questions
from askance.inputs.journal import Journal
from askance.inputs.photos import Photo, register_formats
from askance.models import blip
from askance.models.siglip import SIDE
from askance.reports.decision_log import Decision, LogFolder
from askance.reports.review.sampling import survey
from askance.server import decisions
from askance.server.decisions import DecisionLog

PHONE_WIDTH = 360
AWKWARD = [
    '=HYPERLINK("x") where is the dog?',
    "'=1+1 is it a dog?",
    "'tis a dog?",
    "- where is the dog?",
    "@bot where is the dog?",
    "+1",
    'Is the "dog", or\r\nthe café;\nhere? 🐕',
    "</script><img src=x onerror=\"document.title='ran'\"> {{ 7 * 7 }} <!--",
]


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def entries(folder):
    return list(Journal(folder / "decisions.jsonl").entries())


def table_rows(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def tiny_photo(shade=0):
    buffer = io.BytesIO()
    Image.new("RGB", (8, 8), (shade, 0, 0)).save(buffer, "PNG")
    return Photo(buffer.getvalue())


def record(log, question="Where is the dog?", verdict="false_premise", photos=None):
    photos = [tiny_photo()] if photos is None else photos
    check = Check(verdict, "I don't see a dog in this photo.")
    log.record(route="chat", mode="warn", question=question, photos=photos, verdict=verdict, reason="", check=check)


def write_log(folder, *records, keep_photos=True):
    log = DecisionLog(folder, keep_photos)
    for arguments in records:
        record(log, *arguments)
    log.close()
    return folder


@pytest.fixture(params=[0o000, 0o277])
def any_umask(request, tmp_path):
    before = os.umask(request.param)
    yield
    os.umask(before)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        yield browser
        browser.close()


@pytest.fixture
def page(browser):
    page = browser.new_page(viewport={"width": PHONE_WIDTH, "height": 700})
    requests = []
    errors = []
    page.on("request", lambda request: requests.append(request.url))
    page.on("pageerror", lambda error: errors.append(error))
    yield page
    page.close()
    assert len([url for url in requests if not url.startswith(("data:", "blob:"))]) == 1
    assert errors == []


def save(page, folder):
    with page.expect_download() as download:
        page.get_by_role("button", name="Save table").press("Enter")
    path = folder / download.value.suggested_filename
    download.value.save_as(path)
    return path


def test_from_chats_to_a_calibration_that_changes_a_verdict(guard, photos, urls, page, run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    log = tmp_path / "my log"
    absent = [f"Where is the {thing}?" for thing in ("dog", "zebra", "bus")]
    present = [f"What is {place} the cup, in try {n}?" for place in ("in", "under", "near") for n in range(8)]
    with proxying(guard, log=log, log_photos=True) as upstream:
        for question in [*present, *absent, absent[0], "Who wrote Hamlet?"]:
            CHAT.ask(upstream.front, [CHAT.user(question, urls["coffee"])], stream=False)
    printed = run("review", log)
    assert "29 decisions. Of the 29 checked, the guard doubted 4 (13.8%)" in printed
    spreadsheet_command = printed.splitlines()[-1].strip()
    assert "fair is empty in 3 of its rows" in run(*shlex.split(spreadsheet_command)[1:], expect=1)

    page.goto((log / "review.html").as_uri())
    expect(page.get_by_text(spreadsheet_command)).to_be_visible()
    expect(page.get_by_role("status")).to_have_text("3 doubts to mark")
    assert sorted(page.locator(".question").all_text_contents()[:3]) == sorted(absent)
    assert page.locator("img").first.evaluate("image => image.decode().then(() => image.naturalWidth)") > SIDE
    early = save(page, tmp_path)
    expect(page.locator("#saved")).to_contain_text("calibrate will refuse it")
    assert table_rows(early) == table_rows(log / "review.csv")

    page.get_by_role("button", name="Next doubt").press("Enter")
    for key in ("ArrowRight", "Tab", "Space", "Tab", "Space"):  # not fair, fair, fair
        page.keyboard.press(key)
    expect(page.get_by_role("status")).to_have_text("Every doubt is marked")
    corrected = save(page, tmp_path)
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        assert Axe().run(page).violations_count == 0
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE_WIDTH

    command = page.locator("#command").inner_text().replace("~/Downloads/", "")
    assert corrected.name in command
    assert "Of your 26 fair questions" in run(*shlex.split(command)[1:], "--budget", 0.04)
    false_alarms = [row["question"] for row in table_rows(corrected)[1:3]]
    with proxying(Guard("mine.json")) as upstream:
        replies = [CHAT.ask(upstream.front, [CHAT.user(text, urls["coffee"])], False) for text in false_alarms]
    assert "ok" in [headers["x-askance-verdict"] for _, headers in replies]


def test_nothing_is_stored_without_the_option(guard, urls, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(decisions, "LogFolder", None)
    cache = Path(os.environ["ASKANCE_CACHE"])
    with proxying(guard) as upstream:
        CHAT.ask(upstream.front, [CHAT.user("Where is the dog, Quillon?", urls["coffee"])], stream=False)
    assert list(tmp_path.iterdir()) == []
    assert not any(b"Quillon" in path.read_bytes() for path in cache.iterdir() if path.is_file())


def test_the_log_holds_each_decision_but_no_key_or_photo(guard, photos, urls, tmp_path):
    for protocol in PROTOCOLS:  # each is a restart
        with proxying(guard, log=tmp_path) as upstream:
            protocol.ask(upstream.front, [protocol.user("Where is the dog?", urls["coffee"])], True, key="sk-secret")
    assert [path.name for path in tmp_path.iterdir()] == ["decisions.jsonl"]
    assert "sk-secret" not in (tmp_path / "decisions.jsonl").read_text()
    logged = entries(tmp_path)
    assert len({entry.pop("route") for entry in logged}) == len(PROTOCOLS)
    assert datetime.fromisoformat(logged[0].pop("time")) < datetime.now(UTC)
    check = guard.check(photos / "coffee.png", "Where is the dog?")
    assert logged[0] == {
        "format": 1,
        "mode": "warn",
        "verdict": "false_premise",
        "reason": "",
        "question": "Where is the dog?",
        "message": check.message,
        "premises": [{"text": "dog", "probability": check.premises[0].probability, "status": "false"}],
        "photos": [Photo(photos / "coffee.png").digest],
        "earlier": [],
    }


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "HEIF"])
def test_a_stored_photo_is_what_the_guard_saw_without_its_metadata(kind, photos, tmp_path):
    register_formats()
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    exif[ExifTags.IFD.GPSInfo] = {ExifTags.GPS.GPSMapDatum: "Home address"}
    buffer = io.BytesIO()
    Image.open(photos / "coffee.png").resize((1501, 1001)).save(buffer, kind, exif=exif.tobytes())
    assert b"Home address" in buffer.getvalue()
    sent = Photo(buffer.getvalue())
    write_log(tmp_path, ("One?", "ok", [sent]), ("Two?", "ok", [sent]))
    (stored,) = (tmp_path / "photos").iterdir()
    assert stored.stem == sent.digest
    assert np.array_equal(Photo(stored).square(blip.SIDE), sent.square(blip.SIDE))
    # The first look decodes a large JPEG at a smaller size still.
    assert np.abs(Photo(stored).square(SIDE).astype(int) - sent.square(SIDE)).mean() < 1.5
    assert Image.open(stored).info == {}
    assert b"Home address" not in stored.read_bytes()


def test_only_the_owner_can_read_the_log_and_the_review(any_umask, run, tmp_path):
    run("review", write_log(tmp_path / "log", ()), "--output", tmp_path / "out")
    for path in tmp_path.rglob("*"):
        assert mode(path) == (0o700 if path.is_dir() else 0o600), path


def test_a_folder_with_other_things_keeps_its_permissions(run, tmp_path):
    tmp_path.chmod(0o755)
    (tmp_path / "notes.txt").touch()
    (tmp_path / "decisions.jsonl").touch(0o644)
    run("review", write_log(tmp_path, ()))
    assert mode(tmp_path) == 0o755
    assert {mode(tmp_path / name) for name in ("decisions.jsonl", "review.html", "review.csv")} == {0o600}


def test_a_log_that_is_deleted_under_the_server_comes_back_private(any_umask, tmp_path):
    log = DecisionLog(tmp_path / "log", keep_photos=True)
    shutil.rmtree(tmp_path / "log")
    record(log)
    log.close()
    assert sorted(map(mode, tmp_path.rglob("*"))) == [0o600, 0o600, 0o700, 0o700]


def test_a_folder_that_cannot_be_written_is_an_error_at_once(tmp_path):
    (tmp_path / "file").touch()
    for folder in (tmp_path / "file", tmp_path / "file/log"):
        with pytest.raises(AskanceError, match="The log cannot be written in .*: Not a directory"):
            DecisionLog(folder, keep_photos=False)


def test_a_full_disk_loses_entries_and_says_so_once(tmp_path, monkeypatch, capsys):
    add = LogFolder.add

    def add_unless_full(self, batch):
        if batch[0].question == "Secret?":
            raise OSError(errno.ENOSPC, "No space left on device")
        add(self, batch)

    monkeypatch.setattr(LogFolder, "add", add_unless_full)
    write_log(tmp_path, ("Secret?",), ("Secret?",), ("Later?",))
    (warning,) = capsys.readouterr().err.splitlines()
    assert "No space left" in warning
    assert "Secret" not in warning
    assert [entry["question"] for entry in entries(tmp_path)] == ["Later?"]


def test_a_stalled_disk_holds_up_no_caller_and_fills_no_memory(tmp_path, monkeypatch, capsys):
    add = LogFolder.add
    moving = threading.Event()
    monkeypatch.setattr(LogFolder, "add", lambda *arguments: moving.wait(30) and add(*arguments))
    monkeypatch.setattr(decisions, "MAX_WAITING_BYTES", 3_500_000)
    log = DecisionLog(tmp_path, keep_photos=False)
    for _ in range(10):
        record(log, photos=[Photo(bytes(1_000_000))])
    assert entries(tmp_path) == []
    moving.set()
    log.close()
    assert len(entries(tmp_path)) == 3
    assert capsys.readouterr().err.count("cannot keep up") == 1


def test_users_text_stays_text_and_survives_both_tables(page, run, tmp_path):
    run("review", write_log(tmp_path, *((question, "ok") for question in AWKWARD), ("\ud800", "error")))
    page.goto((tmp_path / "review.html").as_uri())
    expect(page.get_by_text(AWKWARD[-1])).to_be_visible()
    assert page.locator("img[onerror]").count() == 0
    for table in (tmp_path / "review.csv", save(page, tmp_path)):
        assert not any(cell.startswith(tuple("=+-@")) for row in table_rows(table) for cell in row.values())
        assert sorted(row.question for row in read_marked_questions(table)) == sorted(AWKWARD)


def test_a_repeat_counts_once_and_a_doubt_is_not_forgotten(run, tmp_path):
    records = [("Dog?", "ok"), ("Dog?", "false_premise"), ("Dog?", "ok"), ("Dog?", "ok", [tiny_photo(9)])]
    run("review", write_log(tmp_path, *records, ("Thanks!", "not_visual")))
    assert [(row["fair"], row["times"]) for row in table_rows(tmp_path / "review.csv")] == [("", "3"), ("yes", "1")]
    assert "Thanks!" in (tmp_path / "review.html").read_text()


def test_a_turn_with_several_photos_is_calibrated_as_it_was_judged(guard, photos, run, tmp_path):
    sent = [Photo((photos / name).read_bytes()) for name in ("coffee.png", "cat.png", "rocket.jpg")]
    run("review", write_log(tmp_path, ("Where is the cat?", "ok", sent)))
    mine = tmp_path / "mine.json"
    run("calibrate", "--input", tmp_path / "review.csv", "--photos", tmp_path, "--output", mine, "--budget", 0)
    evidence = guard.examine([(photo, "Where is the cat?") for photo in sent])
    assert Guard(mine).calibration.margins == [pytest.approx(pooled(evidence).margin, abs=0.001)]
    assert pooled(evidence).margin > evidence[0].margin


def test_a_corrected_table_is_never_replaced(run, tmp_path):
    table = tmp_path / "review.csv"
    run("review", write_log(tmp_path, ("One?",)))
    run("review", write_log(tmp_path, ("Two?",)))
    assert len(table_rows(table)) == 2  # nobody had edited it
    corrected = table.read_bytes().replace(b"\n,", b"\nno,")
    table.write_bytes(corrected)
    for _ in range(2):
        assert f"--input {tmp_path / 'review-2.csv'}" in run("review", tmp_path)
    assert table.read_bytes() == corrected


def test_a_log_without_photos_says_what_to_do(page, run, tmp_path):
    assert "--log-photos" in run("review", write_log(tmp_path, (), keep_photos=False))
    assert not (tmp_path / "review.csv").exists()
    page.goto((tmp_path / "review.html").as_uri())
    expect(page.get_by_text("Where is the dog?")).to_be_visible()
    expect(page.get_by_text("--log-photos")).to_be_visible()
    assert Axe().run(page).violations_count == 0


def test_logs_that_are_missing_empty_damaged_or_too_new(run, tmp_path):
    journal = tmp_path / "decisions.jsonl"
    assert "holds no decisions.jsonl" in run("review", tmp_path, expect=1)
    assert "is empty" in run("review", write_log(tmp_path), expect=1)
    (entry,) = entries(write_log(tmp_path, ()))
    Journal(journal).add([entry | {"photos": ["../cat"]}, entry | {"question": None}, {"format": 1}])
    with journal.open("a") as file:
        file.write("\n" + json.dumps(entry)[:50])
    write_log(tmp_path, ("After?",), ("Broken?", "ok", [tiny_photo(9)]))
    (tmp_path / f"photos/{tiny_photo(9).digest}.png").write_bytes(b"")
    printed = run("review", tmp_path)
    assert "Skipped 4 damaged lines" in printed
    assert "photos of 1 decision are missing or damaged" in printed
    assert len(table_rows(tmp_path / "review.csv")) == 2
    Journal(journal).add([{"format": 2}])
    assert "format 2, which needs a newer askance" in run("review", tmp_path, expect=1)


def test_a_long_log_is_sampled_without_regard_to_verdict_age_or_repeats(run, tmp_path):
    log = LogFolder(write_log(tmp_path, ()))
    photos = (tiny_photo().digest,)

    def decision(n):
        verdict = "false_premise" if n < 1000 else "ok"
        return Decision(datetime.now(UTC), "chat", "warn", verdict, "", f"Question {n}?", "", (), photos)

    log.add(map(decision, [*range(4999), *range(1000), *range(1000)]))
    found = survey(log, 500)
    assert len(found.rows) == 500
    assert found.doubts == pytest.approx(100, abs=25)
    assert {asked.times for asked in found.rows if "dog" not in asked.decision.question} == {1, 3}
    assert "random sample of 40 of the 5,000 different questions" in run("review", tmp_path, "--rows", 40)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("image,question\na,One?", ["One?"]),
        ("image,question,verdict\na,One?,false_premise", ["One?"]),
        ("image,question,relevant\na,One?,\na,Two?,FALSE\na,Three?,1.0\na,Four?,0.0", ["One?", "Three?"]),
        ("image,question,relevant\na,One?,maybe", "'maybe' under relevant"),
        ("image,question,Fair\na,One?,TRUE\na,Two?, No \na,Three?,y\na,Four?,0", ["One?", "Three?"]),
        ("image,question,fair,relevant\na,One?,,true\na,Two?,yes,false", ["One?"]),
        ("image,question,fair\na,One?,yes\na,Two?", "fair is empty in 1 of its rows, first beside 'Two"),
        ("image,question,doubted\na,One?,yes", "not fully reviewed"),
        ("image,question,fair\na,One?,FALSCH", "'FALSCH' under fair"),
        ("fair,image,question\nTotal,,", "'Total' under fair, beside an empty question"),
    ],
)
def test_which_rows_calibrate_takes_as_fair(text, expected, tmp_path):
    table = tmp_path / "table.csv"
    table.write_text(text)
    if isinstance(expected, str):
        with pytest.raises(AskanceError, match=expected):
            read_marked_questions(table)
    else:
        assert [row.question for row in read_marked_questions(table) if row.fair] == expected
