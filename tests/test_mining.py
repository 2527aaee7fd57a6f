import json
import re
from collections import Counter

import numpy as np
import pytest
from tiny_data import name_of, thing_of

from askance import AskanceError
from askance.inputs.folder import DataFolder, coco_id
from askance.inputs.relevance_sets import read_qrpe, read_visual_or_not
from askance.inputs.tables import read_rows
from askance.inputs.vqa import read_questions
from askance.library.neighbours import neighbour_lists
from askance.models.encoders import Gallery
from askance.relevance.classifiers.base import ClassifierSettings
from askance.relevance.corpus import Asked, Corpus, public_corpus
from askance.relevance.labelling import WORDINGS, with_varied_questions
from askance.relevance.mining import Recipe, mine_premises
from askance.relevance.study import RelevanceStudy


def mined(run, tmp_path, *arguments):
    printed = run("mine", *arguments, "--output", tmp_path / "rows.parquet")
    return [row.values for row in read_rows(tmp_path / "rows.parquet")], printed


def test_premises_are_right_balanced_and_split_by_photo(run, data, tmp_path):
    rows, printed = mined(run, tmp_path, "premises", "--data", data)
    assert all(
        row["relevant"] == (row["premise"] == thing_of(coco_id(row["image"]))) for row in rows if row["order"] == 1
    )
    sides = [
        Counter((row["question"], row["split"]) for row in rows if row["relevant"] == side) for side in (True, False)
    ]
    assert sides[0] == sides[1]
    assert not any(row["question"].startswith("Is there") for row in rows)
    assert {(coco_id(row["image"]) // 100, row["split"]) for row in rows} == {(1, "train"), (2, "val"), (3, "test")}
    assert re.search(r"question-only.*: 50\.0", printed)
    assert "labelled as having no" in (tmp_path / "rows.html").read_text()


@pytest.mark.parametrize(
    "options, relevant, irrelevant",
    [
        (["--method", "qrpe"], 96, 96),
        (["--published"], 288, 960),
        (["--method", "keywords", "--published"], 288, None),
        (["--method", "doc2vec"], 288, None),
    ],
)
def test_other_recipes(run, data, tmp_path, options, relevant, irrelevant):
    counts = Counter(row["relevant"] for row in mined(run, tmp_path, "premises", "--data", data, *options)[0])
    assert counts[True] == relevant
    assert counts[False] == irrelevant if irrelevant else counts[False] > 96


def test_whole_words_and_no_photo_is_its_own_negative():
    vectors = np.random.default_rng(0).random((3, 4), np.float32)
    questions = [Asked(0, f"Where is the {noun}?", "x") for noun in ("cart", "hot dog", "mice", "man")] + [
        Asked(1, "Where is the car?", "x")
    ]
    state = np.array([[1, 1, 1, 1], [0, 0, 1, 1], [0, 0, 0, 1]], np.int8)
    corpus = Corpus(
        Gallery([], {"e": vectors}), np.array(["train"] * 3), questions, ["car", "dog", "mouse", "person"], state
    )
    assert [(row.premise, row.photo) for row in mine_premises(corpus, "e", Recipe()) if not row.relevant] == [
        ("mouse", 2)
    ]


def test_everyones_neighbour_is_not_everyones_negative():
    """Photos 0 to 5 have a dog. Photo 6 is the most like each of them, and 7 to 11 have none either."""
    vectors = np.ones((12, 13), np.float32) + np.eye(12, 13, dtype=np.float32)
    vectors[6] = 1
    questions = [Asked(photo, "Where is the black dog?", "x") for photo in range(6)]
    state = (np.arange(12) < 6).astype(np.int8)[:, None]
    corpus = Corpus(Gallery([], {"e": vectors}), np.array(["train"] * 12), questions, ["dog"], state)

    def negatives(recipe):
        return Counter(row.photo for row in mine_premises(corpus, "e", recipe) if not row.relevant)

    assert negatives(Recipe()) == Counter(range(6, 12))
    assert negatives(Recipe("qrpe")) == {6: 6}


def test_a_folders_things_are_asked_about_in_every_wording():
    vectors, state = np.random.default_rng(0).random((400, 4), np.float32), (np.arange(400) % 2).astype(np.int8)
    corpus = Corpus(Gallery([], {"e": vectors}), np.array(["train"] * 400), [], ["forklift"], state[:, None])
    rows = list(mine_premises(with_varied_questions(corpus), "e", Recipe("qrpe")))
    assert {row.question for row in rows} == {wording.format("forklift") for wording in WORDINGS}
    assert all(row.premise == "forklift" and row.relevant == state[row.photo] for row in rows)


@pytest.fixture
def genome(tmp_path):
    def thing(name, *attributes):
        return {"names": [name], "attributes": list(attributes)}

    def link(predicate):
        return [{"subject": {"name": "cat"}, "predicate": predicate, "object": {"names": ["table"]}}]

    scenes = [
        [thing("Dogs", "black")],
        [thing("dog", "white")],
        [thing("dog", "white"), thing("dog", "black")],
        [thing("dog", "furry")],
    ]
    grouped = [{"rel_imid": 1, "irr_imid": 12, "rel_tuple": "dog_black", "irr_tuple": "dog_white"}]
    for name, content in {
        "image_data.json": [{"image_id": 10 + n, "coco_id": n} for n in range(1, 5)]
        + [{"image_id": 1, "coco_id": None}],
        "attributes.json": [{"image_id": 10 + n, "attributes": scene} for n, scene in enumerate(scenes, 1)],
        "relationships.json": [
            {"image_id": 11, "relationships": link("ON")},
            {"image_id": 12, "relationships": link("under")},
        ],
        "attributes_test.json": [{"q": "Where is the black dog?", "qid": 1, "tuplist": grouped}],
    }.items():
        (tmp_path / name).write_text(json.dumps(content))
    for n in range(1, 5):
        (tmp_path / name_of(n)).touch()
    return DataFolder(tmp_path)


def test_attributes_and_relations_from_visual_genome(genome):
    corpus = public_corpus(genome)
    corpus.gallery.stored["e"] = np.random.default_rng(0).random((4, 8), np.float32)
    false = {
        (row.order, row.premise, row.photo, row.evidence)
        for row in mine_premises(corpus, "e", Recipe())
        if not row.relevant
    }
    assert false == {
        (2, "black dog", 1, "labelled white dog"),
        (2, "white dog", 0, "labelled black dog"),
        (3, "cat on table", 1, "labelled cat under table"),
        (3, "cat under table", 0, "labelled cat on table"),
    }


def test_without_statements_the_second_order_is_mined(genome):
    corpus = public_corpus(genome)
    corpus.gallery.stored["e"] = np.random.default_rng(0).random((4, 8), np.float32)
    rows = RelevanceStudy(genome, corpus, ClassifierSettings("e")).dataset("second-order").values()
    assert {text for some in rows for text in some.texts} == {"Where is the black dog?", "Where is the white dog?"}


def test_qrpes_grouped_layout_uses_visual_genome_ids(genome):
    ((true, false),) = read_qrpe(genome)
    assert (true.image_id, false.image_id, false.premise, false.order) == (1, 2, "black dog", 2)


def test_readers_name_a_broken_file_and_read_tagged_rows(tmp_path):
    (tmp_path / "OpenEnded_mscoco_val2014_questions.json").write_text("{}")
    (tmp_path / "tagged_v_or_n.dat").write_text("V\tIs|VERB|it|PRON\r\n\r\nn\tWhy?\r\n")
    with pytest.raises(AskanceError, match="OpenEnded.*lacks the field 'questions'"):
        read_questions(DataFolder(tmp_path))
    assert [(row.question, row.visual) for row in read_visual_or_not(DataFolder(tmp_path))] == [
        ("Is it", True),
        ("Why?", False),
    ]


def test_counterexamples_have_their_target_among_the_neighbours(run, data, tmp_path):
    rows, printed = mined(run, tmp_path, "counterexamples", "--data", data)
    assert {row["kind"] for row in rows} == {"human", "same-question", "existence"}
    assert all(row["neighbours"][row["rank"] - 1] == row["counterexample"] != row["image"] for row in rows)
    assert all(row["answer"] != row["counterexample_answer"] for row in rows)
    assert re.search(r"has a complement +40 +28 +28", printed)


def test_neighbour_lists_stay_within_groups():
    angles = np.array([0, 0.1, 0.3, 0.11])
    lists = neighbour_lists(np.stack([np.cos(angles), np.sin(angles)], 1), 3, np.array([0, 0, 0, 1]))
    assert lists.tolist() == [[1, 2, -1], [0, 2, -1], [1, 0, -1], [-1, -1, -1]]
