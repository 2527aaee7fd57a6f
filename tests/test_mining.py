import json
import re
import subprocess
import sys
from collections import Counter, defaultdict

import numpy as np
import pytest
from tiny_data import SPLITS, THINGS, name_of, thing_of

from askance import AskanceError
from askance.inputs.folder import DataFolder, coco_id
from askance.inputs.relevance_sets import read_qrpe, read_visual_or_not
from askance.inputs.tables import read_rows
from askance.inputs.vqa import read_questions
from askance.library.neighbours import neighbour_lists
from askance.models.encoders import Gallery
from askance.questions.premises import Claim
from askance.relevance import dissimilarity
from askance.relevance.classifiers.base import ClassifierSettings
from askance.relevance.corpus import Asked, Corpus, public_corpus
from askance.relevance.labelling import WORDINGS, with_varied_questions
from askance.relevance.mining import Recipe, mine_premises
from askance.relevance.study import RelevanceStudy


def mined(run, tmp_path, *arguments):
    printed = run("mine", *arguments, "--output", tmp_path / "rows.parquet")
    return [row.values for row in read_rows(tmp_path / "rows.parquet")], printed


def corpus_of(vectors, questions, nouns=(), state=None, splits=None, **fields):
    """By default all training photos. Their encoder is called "e"."""
    state = np.zeros((len(vectors), 0)) if state is None else state
    gallery = Gallery([], {"e": np.array(vectors, np.float32)})
    splits = splits or ["train"] * len(vectors)
    return Corpus(gallery, np.array(splits), questions, list(nouns), np.array(state, np.int8), **fields)


def at_angles(*angles):
    return np.stack([np.cos(angles), np.sin(angles)], 1)


def negatives_of(corpus, recipe):
    return [row for row in mine_premises(corpus, "e", recipe) if not row.relevant]


def asked_pairs(data):
    return {(row.image_id, row.question) for row in read_questions(DataFolder(data))}


def pairs_of(rows, relevant):
    return [(coco_id(row["image"]), row["question"]) for row in rows if row["relevant"] == relevant]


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


def test_the_qrpe_recipe_pairs_each_question_with_one_photo_that_lacks_its_thing(run, data, tmp_path):
    rows, _ = mined(run, tmp_path, "premises", "--data", data, "--method", "qrpe")
    assert sorted(pairs_of(rows, relevant=True)) == sorted(pair for pair in asked_pairs(data) if "color" in pair[1])
    for positive, negative in zip(rows[::2], rows[1::2], strict=True):
        assert not negative["relevant"]
        assert negative["question"] == positive["question"]
        assert negative["split"] == positive["split"]
        assert negative["premise"] == thing_of(coco_id(positive["image"])) != thing_of(coco_id(negative["image"]))


def test_the_published_recipe_keeps_every_question_once_and_adds_ten_negatives(run, data, tmp_path):
    rows, _ = mined(run, tmp_path, "premises", "--data", data, "--published")
    assert sorted(pairs_of(rows, relevant=True)) == sorted(asked_pairs(data))
    negatives = [row for row in rows if not row["relevant"]]
    assert all(row["premise"] != thing_of(coco_id(row["image"])) for row in negatives)
    assert Counter((row["question"], row["split"]) for row in negatives) == {
        (f"What color is the {thing}?", split): 10 * len(ids) // len(THINGS)
        for thing in THINGS
        for split, ids in SPLITS.items()
    }


@pytest.mark.parametrize("method", ["keywords", "doc2vec"])
def test_dissimilar_questions_are_never_a_photos_own(run, data, tmp_path, method):
    rows, _ = mined(run, tmp_path, "premises", "--data", data, "--method", method)
    positives = pairs_of(rows, relevant=True)
    negatives = pairs_of(rows, relevant=False)
    assert sorted(positives) == sorted(asked_pairs(data))
    assert len(negatives) > len(positives) / 3
    assert set(negatives).isdisjoint(positives)
    assert Counter(photo for photo, _ in negatives) <= Counter(photo for photo, _ in positives)
    assert Counter(question for _, question in negatives) <= Counter(question for _, question in positives)


def test_dissimilar_questions_are_the_furthest_from_any_of_a_photos_own_within_its_split(monkeypatch):
    angles = {"own": 0, "own too": 2, "near the second": 2.1, "between": 1, "far": 4.1, "in another split": 4.14}
    monkeypatch.setattr(dissimilarity, "_question_vectors", lambda texts, *_: at_angles(*map(angles.get, texts)))
    questions = [Asked(photo, text, "x") for photo, text in zip([0, 0, 1, 1, 1, 2], angles, strict=True)]
    corpus = corpus_of(np.eye(3), questions, splits=["train", "train", "test"])
    for balanced, expected in ((True, ["far", "between"]), (False, ["far", "between", "near the second"])):
        negatives = negatives_of(corpus, Recipe("doc2vec", balanced))
        assert [row.question for row in negatives if row.photo == 0] == expected


def test_keywords_are_nouns_verbs_and_adjectives():
    texts = ["Where is the dog?", "What is that dog?", "Where is the cat?", "What is this?"]
    corpus = corpus_of(np.eye(4), [Asked(photo, text, "x") for photo, text in enumerate(texts)])
    evidence = defaultdict(dict)
    for row in negatives_of(corpus, Recipe("keywords", balanced=False)):
        evidence[row.photo][row.question] = row.evidence
    assert list(evidence[0]) == ["Where is the cat?", "What is that dog?"]
    assert evidence[0]["What is that dog?"].endswith("1.00")


def test_only_the_dissimilarity_methods_load_gensim():
    code = "import sys, askance.relevance.mining, askance.relevance.mined_table; print('gensim' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"


def test_the_qrpe_recipe_takes_the_nearest_negative_and_no_yes_no_or_counting_question():
    asked = {"Where is the dog?": "here", "Is the dog asleep?": "yes", "How many legs does the dog have?": "4"}
    questions = [Asked(0, question, answer) for question, answer in asked.items()]
    corpus = corpus_of(at_angles(0, 0.5, 0.2, 0.1), questions, ["dog"], [[1], [0], [0], [-1]])
    assert [(row.question, row.photo) for row in negatives_of(corpus, Recipe("qrpe"))] == [("Where is the dog?", 2)]
    assert {row.question for row in negatives_of(corpus, Recipe(balanced=False))} == set(asked)


def test_a_negative_lacks_exactly_one_thing_and_a_positive_none():
    state = [[1, 1], [0, 0], [0, -1], [1, -1], [0, 1], [0, 1], [1, 1]]
    questions = [Asked(0, "Why is the dog chasing the cat?", "x")]
    corpus = corpus_of(at_angles(*np.arange(7) / 10), questions, ["dog", "cat"], state)
    negatives = negatives_of(corpus, Recipe(balanced=False))
    assert [(row.premise, row.photo) for row in negatives] == [("dog", 4), ("dog", 5)]
    # No label says that another photo's dog chases its cat.
    assert [row.photo for row in mine_premises(corpus, "e", Recipe()) if row.relevant] == [0]


def test_whole_words_and_no_photo_is_its_own_negative():
    questions = [Asked(0, f"Where is the {noun}?", "x") for noun in ("cart", "hot dog", "mice", "man")]
    questions.append(Asked(1, "Where is the car?", "x"))
    state = [[1, 1, 1, 1], [0, 0, 1, 0], [0, 0, 0, 1]]
    corpus = corpus_of(at_angles(0, 0.1, 0.2), questions, ["car", "dog", "mouse", "person"], state)
    assert [(row.premise, row.photo) for row in negatives_of(corpus, Recipe())] == [("mouse", 2), ("man", 1)]


def test_attribute_negatives_are_alike_but_not_copies_and_need_an_answer_that_denies_nothing():
    """Photos 1 to 4 have a white dog: a copy of photo 0, two that are like it, and one that is not."""
    questions = [Asked(0, "Where is the black dog?", "here"), Asked(0, "What is the black dog eating?", "none")]
    facts = {photo: {Claim("dog", "white")} for photo in range(1, 5)}
    corpus = corpus_of(at_angles(0, 0.01, 0.8, 0.4, 1.5), questions, facts=facts)
    assert [(row.question, row.photo) for row in negatives_of(corpus, Recipe(balanced=False))] == [
        ("Where is the black dog?", 3),
        ("Where is the black dog?", 2),
    ]


def test_everyones_neighbour_is_not_everyones_negative():
    """Photos 0 to 5 have a dog. Photo 6 is the most like each of them, and 7 to 11 have none either."""
    vectors = np.ones((12, 13), np.float32) + np.eye(12, 13, dtype=np.float32)
    vectors[6] = 1
    questions = [Asked(photo, "Where is the black dog?", "x") for photo in range(6)]
    state = (np.arange(12) < 6).astype(np.int8)[:, None]
    corpus = corpus_of(vectors, questions, ["dog"], state)

    def negatives(recipe):
        return Counter(row.photo for row in negatives_of(corpus, recipe))

    assert negatives(Recipe()) == Counter(range(6, 12))
    assert negatives(Recipe("qrpe")) == {6: 6}


def test_a_folders_things_are_asked_about_in_every_wording():
    state = np.arange(400) % 2
    corpus = corpus_of(np.random.default_rng(0).random((400, 4)), [], ["forklift"], state[:, None])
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
    false = {(row.order, row.premise, row.photo, row.evidence) for row in negatives_of(corpus, Recipe())}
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
    lists = neighbour_lists(at_angles(0, 0.1, 0.3, 0.11), 3, np.array([0, 0, 0, 1]))
    assert lists.tolist() == [[1, 2, -1], [0, 2, -1], [1, 0, -1], [-1, -1, -1]]
