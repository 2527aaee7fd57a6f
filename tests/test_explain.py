import json
import shutil
from pathlib import Path

import pytest
from PIL import Image

from askance import Library
from askance.questions.answers import answers_differ


def names(explanation):
    return [Path(example.image).name for example in explanation.counterexamples]


def test_counterexamples_have_another_answer(library, photos):
    result = library.explain(photos / "cat.png", "Is there a cat?", top=30)
    assert result.answer == "yes"
    assert sorted(names(result)) == ["astronaut.png", "coffee.png", "motorcycle.png", "rocket.jpg"]
    assert {example.answer for example in result.counterexamples} == {"no"}


def test_says_so_when_the_premise_holds_nowhere_else(library, photos):
    result = library.explain(photos / "cat.png", "What color is the cat?")
    assert (result.verdict, result.counterexamples) == ("ok", ())
    assert "no other answer" in result.message


def test_a_stopped_question_is_not_explained(library, photos):
    result = library.explain(photos / "cat.png", "What color is the bus?")
    assert (result.verdict, result.answer, result.counterexamples) == ("false_premise", None, ())


def test_copies_and_vanished_files_are_dropped(guard, photos, tmp_path):
    folder = shutil.copytree(photos, tmp_path / "photos")
    Image.open(folder / "cat.png").resize((300, 200)).save(folder / "small.jpg", quality=60)
    shutil.copy(folder / "coffee.png", folder / "coffee2.png")
    library = Library(tmp_path / "lib", guard=guard)
    library.index(folder)
    (folder / "rocket.jpg").unlink()
    result = library.explain(photos / "cat.png", "What is this?", scorer="distance", top=30)
    assert sorted(names(result)) == ["astronaut.png", "coffee.png", "motorcycle.png"]


def test_looks_further_when_none_of_the_nearest_qualifies(guard, data, photos, tmp_path):
    library = Library(tmp_path / "lib", guard=guard)
    library.index(data)
    nearest = library.explain(photos / "cat.png", "What is this?", scorer="distance", top=30).counterexamples
    far = Image.open(nearest[27].image).tobytes()
    result = library.explain(photos / "cat.png", "What is this?", model=lambda image, _: str(image.tobytes() == far))
    assert [example.image for example in result.counterexamples] == [nearest[27].image]


@pytest.mark.parametrize("scorer", ["embedding", "hard-negative", "random"])
def test_published_scorers(library, photos, scorer):
    scores = [e.score for e in library.explain(photos / "cat.png", "Is there a cat?", scorer=scorer).counterexamples]
    assert len(scores) == 3
    assert scores == sorted(scores, reverse=True)


def test_sheets_and_bulk(run, library, photos, tmp_path):
    common = ["--library", library.store.folder, "--model", "python:fakes:brown"]
    for name in ("sheet.html", "sheet.png"):
        run("explain", photos / "cat.png", "What is this?", "--answer", "<b>cat", "--output", tmp_path / name, *common)
    page = (tmp_path / "sheet.html").read_text()
    assert (page.count("data:image/jpeg"), "<b>" in page, "&lt;b&gt;cat" in page) == (4, False, True)
    assert Image.open(tmp_path / "sheet.png").width > 1200
    (tmp_path / "in.csv").write_text("image,question,answer\ncat.png,What is this?,cat\n")
    run("explain", "--input", tmp_path / "in.csv", "--photos", photos, "--output", tmp_path / "out.jsonl", *common)
    row = json.loads((tmp_path / "out.jsonl").read_text())
    assert (row["input_answer"], row["answer"], list(row["counterexamples"][0])) == (
        "cat",
        "cat",
        ["image", "score", "answer"],
    )


@pytest.mark.parametrize(
    "first, second, differ",
    [
        ("2", "two", False),
        ("playing", "playing game", False),
        ("Yes, there is a cat.", "yes", False),
        ("grey", "The dog is gray.", False),
        ("dogs", "a dog", False),
        ("red", "blue", True),
        ("2", "12", True),
        ("ripe", "not ripe", True),
        ("hot dog", "dog", True),
    ],
)
def test_answers_differ(first, second, differ):
    assert answers_differ(first, second) == answers_differ(second, first) == differ
