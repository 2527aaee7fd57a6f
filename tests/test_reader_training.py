"""The reader's marked messages, and the script that trains it, at toy size."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch

from askance.inputs.files import WEIGHTS
from askance.models.reader import ReaderModel, framed, tokenize
from askance.questions.premises import Reader
from scripts.reader import markup, measure, network, real, train
from scripts.reader.variation import THINGS, Varier

TOY = [
    "photo | Where is the {red>} [+bus] {<by>} the [+wall]?",
    "photo | My [-dog] is at home. What is on the [+plate]?",
    "photo | Is there a [?cat]?",
    "none | What is this? || A cup. || Who wrote Hamlet?",
    "urgent | My [-baby] is choking",
]


def test_the_written_messages_are_sound_and_many():
    files = sorted(train.MESSAGES.glob("*.txt"))
    assert all(map(markup.check, files))
    assert len({message.text for file in files for message in markup.read_marked(file)}) > 6000


@pytest.mark.parametrize("line", ["photo | the {red>} bus", "photo | the [+bus", "none | the [+bus]", "what | a bus"])
def test_a_wrong_mark_is_refused(line):
    with pytest.raises(ValueError):
        markup.parse(line)


def test_the_marks_on_real_messages_hold_none_of_their_text():
    for line in markup.lines(real.MARKS):
        assert set(markup.parse(line.split(" ", 1)[1]).text) == {"x"}


def test_variation_keeps_each_detail_with_its_thing():
    messages = [markup.parse(line) for line in [*TOY, "photo | the [+dogs]"]]
    varier = Varier(messages, stories=messages, prose=messages)
    varied = [varier.varied(messages[0]) for _ in range(300)]
    assert len({message.text for message in varied}) > 100
    for message in varied:
        bus, wall = (place for place, piece in enumerate(message.pieces) if piece.role == "assumed")
        details = [(piece.subject, piece.other) for piece in message.pieces if piece.role not in ("", *THINGS)]
        assert details == [(bus, None), (bus, wall)]


def test_the_int8_reader_agrees_with_the_network_that_was_trained():
    model = network.Reader().eval()
    model.load(WEIGHTS / "reader.safetensors")
    with torch.no_grad():
        batch = [framed(tokenize(one.text).ids, one.earlier) for one in map(markup.parse, TOY)]
        exact = model(batch).numpy()
    rounded = np.concatenate([ReaderModel().logits(inputs) for inputs in batch])
    assert np.corrcoef(exact.ravel(), rounded.ravel())[0, 1] > 0.99


def test_the_reader_learns_its_messages(data, tmp_path, monkeypatch, capsys):
    data = shutil.copytree(data, tmp_path / "data")
    (data / "captions_val2014.json").write_text(json.dumps({"annotations": []}))
    for name, lines in zip(train.STORIES[:2], (TOY, ["photo | the [+dogs]"]), strict=True):
        (tmp_path / f"{name}.txt").write_text("\n".join(lines))
    (tmp_path / "marks").write_text(f"{real.digest('Is the kite high?')} photo | xxxxxxx[+xxxx]xxxxxx")
    (tmp_path / "more.jsonl").write_text(json.dumps({"question": "Is the kite high?", "source": "chat"}))
    monkeypatch.setattr(train, "MESSAGES", tmp_path)
    monkeypatch.setattr(train, "read_written", lambda part: [])
    monkeypatch.setattr(real, "MARKS", tmp_path / "marks")
    monkeypatch.setattr(train, "UNMARKED", {"vqa": (1, ("photo",))})
    monkeypatch.setattr(train, "validates", lambda message: False)
    monkeypatch.setattr(train, "SCHEDULE", replace(train.SCHEDULE, rate=2e-3))
    monkeypatch.setattr(Varier, "varied", lambda varier, message: message)
    train.main(data, tmp_path, [tmp_path / "more.jsonl"], tmp_path, epochs=40)

    reader = Reader(ReaderModel(tmp_path / "reader.safetensors"))
    assert [claim.text for claim in reader.read("Where is the red bus by the wall?").claims] == [
        *("bus", "wall", "red bus", "bus by wall")
    ]
    assert [claim.text for claim in reader.read("Is the kite high?").claims] == ["kite"]
    measure.main(data, [tmp_path / f"{train.STORIES[0]}.txt"], tmp_path)
    report = capsys.readouterr().out
    for line in ("assumed things found: 100.0%", "mentioned things taken as assumed: 0.0%", "`urgent` found: 100.0%"):
        assert line in report
