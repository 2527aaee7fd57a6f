import json
import math
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from askance import Library, Reply
from askance.library import scorers
from askance.library.cases import Cases
from askance.models.minilm import minilm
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


class Scripted:
    """Has a set answer, and set probabilities, for each photo."""

    PROBABILITIES = {
        "coffee.png": {"cat": 0.30, "cup": 0.60, "person": 0.05, "rocket": 0.05},
        "astronaut.png": {"cat": 0.02, "cup": 0.08, "person": 0.70, "rocket": 0.20},
        "rocket.jpg": {"cat": 0.10, "cup": 0.05, "person": 0.05, "rocket": 0.80},
        "motorcycle.png": {"cat": 0.90, "cup": 0.04, "person": 0.03, "rocket": 0.03},
    }

    def answer(self, photo, questions, candidates):
        known = self.PROBABILITIES[Path(photo.name).name]
        return [Reply(max(known, key=known.get), probabilities=np.array([known[word] for word in candidates]))]


def explained_scores(library, photos, scorer):
    result = library.explain(photos / "cat.png", "What is this?", "cat", scorer=scorer, model=Scripted())
    scores = [example.score for example in result.counterexamples]
    assert scores == sorted(scores, reverse=True)
    assert sorted(names(result)) == ["astronaut.png", "coffee.png", "rocket.jpg"]  # the fourth has the same answer
    return dict(zip(names(result), scores, strict=True))


def test_hard_negative_is_minus_the_log_probability_of_the_answer(library, photos):
    scores = explained_scores(library, photos, "hard-negative")
    assert scores == pytest.approx({name: -math.log(Scripted.PROBABILITIES[name]["cat"]) for name in scores}, abs=1e-5)


def test_embedding_weighs_each_other_answer_by_its_cosine(library, photos):
    cosines = {word: minilm().vector(word) @ minilm().vector("cat") for word in ("cup", "person", "rocket")}
    scores = explained_scores(library, photos, "embedding")
    expected = {name: sum(Scripted.PROBABILITIES[name][word] * cosines[word] for word in cosines) for name in scores}
    assert scores == pytest.approx(expected, abs=1e-5)


def test_the_default_scorer_adds_nearness_and_the_chance_of_another_answer(library, photos):
    nearest = names(library.explain(photos / "cat.png", "What is this?", scorer="distance", top=4))
    scores = explained_scores(library, photos, "askance")
    no_premises = 0.7 * math.log(1 / (1 + math.exp(-5)))
    for name, score in scores.items():
        other_answer = 1.5 * math.log(1 - Scripted.PROBABILITIES[name]["cat"])
        assert score == pytest.approx(-0.9 * math.log(nearest.index(name) + 2) + other_answer + no_premises, abs=1e-5)


def test_random_is_at_chance_and_distance_is_the_order_of_the_list():
    count = 4000
    cases = Cases(None, np.zeros((count, 25), int), np.full(count, "Why?"), np.full(count, "no"))
    picks = np.bincount(scorers.Random().score(cases).argmax(1), minlength=24) / count
    assert picks.tolist() == pytest.approx([1 / 24] * 24, abs=0.012)
    assert scorers.Distance().score(cases[:1]).tolist() == [[-rank for rank in range(24)]]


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
