"""No output replaces an input, a photo or a good earlier output."""

import shutil

import pytest
from PIL import Image

from askance import AskanceError, Library
from askance.inputs.files import write_text
from askance.inputs.tables import read_rows

BROWN = ["--model", "python:fakes:brown"]


@pytest.fixture
def album(photos, tmp_path):
    return shutil.copytree(photos, tmp_path / "album")


@pytest.fixture
def refused(run):
    """Runs a command whose last argument is its output, and checks that the file is untouched."""

    def command(*arguments, path=None):
        before = (path or arguments[-1]).read_bytes()
        printed = run(*arguments, expect=1)
        assert (path or arguments[-1]).read_bytes() == before
        return printed

    return command


def test_a_sheet_replaces_only_another_sheet(run, refused, guard, album, tmp_path):
    library = Library(tmp_path / "lib", guard=guard)
    library.index(album)
    options = ["What is this?", "--library", tmp_path / "lib", *BROWN, "--output"]
    explain = ["explain", album / "cat.png", *options]
    (tmp_path / "link").symlink_to(album)
    assert "photo in the library" in refused(*explain, tmp_path / "link" / "coffee.png")
    assert "not an askance sheet" in refused(*explain, shutil.copy(album / "coffee.png", tmp_path / "new.png"))

    sheet = album / "it's a sheet.png"
    sheet.touch()  # as mktemp leaves it
    run(*explain, sheet)
    run(*explain, sheet)
    assert "other than the inputs" in refused("explain", sheet, *options, sheet)
    library.index(album)
    assert "photo in the library" in refused(*explain, sheet)


@pytest.mark.parametrize("name", ["photo.json", "photo.png", "photo"])
def test_nothing_writes_over_an_image_whatever_its_name(album, tmp_path, name):
    path = shutil.copy(album / "rocket.jpg", tmp_path / name)
    with pytest.raises(AskanceError, match="would replace an image"):
        write_text(path, "results")
    assert Image.open(path).format == "JPEG"


@pytest.mark.parametrize("name", ["damaged.JPG", "drawing.svg"])
def test_nor_over_one_that_cannot_be_read(tmp_path, name):
    (tmp_path / name).write_text("precious")
    with pytest.raises(AskanceError, match="would replace an image"):
        write_text(tmp_path / name, "results")


def test_no_command_replaces_its_inputs(refused, data, album, tmp_path):
    table = tmp_path / "rows.jsonl"
    table.write_text('{"image": "cat.png", "question": "Why?"}\n')
    mutan = tmp_path / "mutan.safetensors"
    mutan.write_text("weights")
    data = shutil.copytree(data, tmp_path / "data")
    for command in (
        ["calibrate", "--input", table, "--output", table],
        ["check", "--input", table, "--output", table],
        ["train", "neuralcx", "--data", data, "--vqa", mutan, "--output", mutan],
        ["train", "relnet4", "--data", data, "--validate", table, "--output", table],
        ["train", "relnet4", "--data", data, "--output", data / "splits.json"],
        ["train", "mutan", "--data", data, "--output", data / "vqa.zip"],
        ["eval", "vqa", "--data", data, "--model", mutan, "--output", mutan],
        ["eval", "vqa", "--data", data, *BROWN, "--output", data / "instances_val2014.json"],
        ["mine", "premises", "--data", data, "--output", data / "vl_checklist.jsonl"],
    ):
        assert "other than the inputs" in refused(*command), command
    assert "would replace an image" in refused("calibrate", "--input", table, "--output", album / "cat.png")
    assert "would replace an image" in refused("train", "mutan", "--data", album, "--output", album / "cat.png")


def test_a_run_in_which_every_row_fails_keeps_a_good_output(run, refused, album, tmp_path):
    (tmp_path / "in.csv").write_text("image,question\ncat.png,Where is the cat?\ncoffee.png,Where is the cat?\n")
    output = tmp_path / "out.csv"
    command = ["check", "--input", tmp_path / "in.csv", "--photos", album, "--output", output]
    unplugged = tmp_path / "unplugged"
    unplugged.mkdir()

    def verdicts():
        return [row.get("verdict") for row in read_rows(output)]

    for _ in range(2):  # with nothing good to lose, the errors are written as usual
        assert "2 error" in run(*command, "--photos", unplugged, expect=1)
    run(*command)
    assert "cat.png does not exist" in refused(*command, "--photos", unplugged, path=output)
    assert sorted(path.name for path in tmp_path.glob("out*")) == ["out.csv"]
    (album / "coffee.png").unlink()
    run(*command, expect=1)
    assert verdicts() == ["ok", "error"]
