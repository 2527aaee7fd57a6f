"""The second look, with the real models."""

import json
from collections import Counter

import numpy as np
import pytest
from PIL import Image

from askance import Guard
from askance.guard.budget import NEVER
from askance.guard.evidence import Evidence, Finding
from askance.guard.second import cascade, geometry
from askance.guard.second.cascade import STEPS, route_of
from askance.guard.stages.second_look import MAX_PREMISES, SecondLookWeights
from askance.inputs.photos import Photo
from askance.inputs.tables import read_rows, write_rows
from askance.models.blip import Blip
from askance.models.owlvit import OwlVit
from askance.questions.lexicon import number_in, plural
from askance.questions.premises import Claim
from askance.runtime.hub import HubModel

# A photo, a fair question, a false one like it, and what the guard says that it does not see.
KINDS = [
    ("cat.png", "Where is the tabby?", "Where is the axolotl?", "an axolotl"),
    ("motorcycle.png", "Where is the red motorcycle?", "Where is the green motorcycle?", "a green motorcycle"),
    ("coffee.png", "Where is the wooden table?", "Where is the marble table?", "a marble table"),
    ("astronaut.png", "Why is the woman smiling?", "Why is the woman running?", "a woman running"),
    ("cat.png", "What color are the two eyes?", "Which of the three cats is oldest?", "three cats"),
    ("coffee.png", "Why is the cup on the table?", "Why is the cup under the table?", "a cup under the table"),
]


@pytest.fixture
def encodings(monkeypatch):
    """Counts each model's passes over a photo."""
    counts = Counter()

    def count(model, method):
        encode = getattr(model, method)
        monkeypatch.setattr(model, method, lambda *arguments: counts.update([model.__name__]) or encode(*arguments))

    count(Blip, "_encode")
    count(OwlVit, "encode")
    return counts


@pytest.mark.parametrize("photo, fair, false, missing", KINDS, ids=[row[-1] for row in KINDS])
def test_every_kind_of_premise_is_judged(guard, photos, photo, fair, false, missing):
    passed, stopped = guard.check(photos / photo, [fair, false])
    assert (passed.verdict, stopped.verdict) == ("ok", "false_premise")
    assert stopped.message.startswith(f"I don't see {missing} in this photo")


def test_light_is_the_first_look_alone(photos, encodings, monkeypatch):
    fetched = set()
    file = HubModel.file
    monkeypatch.setattr(HubModel, "file", lambda model, name: fetched.add(model.name) or file(model, name))
    checks = Guard(light=True, on_disk=False).check(photos / "cat.png", ["Where is the axolotl?", "Where is the bus?"])
    assert [check.verdict for check in checks] == ["ok", "false_premise"]
    assert not encodings
    assert not any("blip" in name or "owl" in name for name in fetched)


def test_the_first_run_fetches_all_that_a_later_one_may_need(monkeypatch, tmp_path):
    fetched = set()
    file = HubModel.file
    monkeypatch.setattr(HubModel, "file", lambda model, name: fetched.add(f"{model.name}/{name}") or file(model, name))
    monkeypatch.setenv("ASKANCE_CACHE", str(tmp_path))
    Guard()
    assert fetched >= {
        "Salesforce/blip-vqa-base/model.safetensors",
        "google/owlvit-base-patch32/model.safetensors",
        "google/owlvit-base-patch32/merges.txt",
        "google/siglip-base-patch16-224/tokenizer.json",
    }


def test_each_model_encodes_a_photo_once_and_only_when_needed(photos, encodings):
    guard, path = Guard(on_disk=False), photos / "coffee.png"
    guard.check(path, "Where is the espresso?")
    assert not encodings
    guard.check([path, path.read_bytes()], ["Where is the dog?", "Where are the four cups?"])
    guard.ask(path, "What is in the cup?")
    assert encodings == {"Blip": 1, "OwlVit": 1}


def test_what_is_looked_at_does_not_depend_on_the_budget_or_the_batch(guard, photos):
    pairs = [(Photo(photos / photo), question) for photo, *questions, _ in KINDS for question in questions]
    together = Guard(budget=0.3).examine(pairs)
    assert [one.findings for one in together] == [guard.examine([pair])[0].findings for pair in pairs]


def test_careful_looks_at_every_premise_and_gives_its_box(guard, photos):
    question = "Is the spoon by the cup?"
    assert [premise.box for premise in guard.check(photos / "coffee.png", question).premises] == [None, None]
    spoon, cup = Guard(careful=True).check(photos / "coffee.png", question).premises
    assert geometry.overlap(cup.box, (0.28, 0.04, 0.69, 0.72)) > 0.7
    assert geometry.overlap(spoon.box, (0.53, 0.16, 0.71, 0.82)) > 0.5


def test_a_box_is_of_the_upright_photo(photos, tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6  # to be turned clockwise
    Image.open(photos / "coffee.png").transpose(Image.Transpose.ROTATE_90).save(tmp_path / "turned.jpg", exif=exif)
    (cup,) = Guard(careful=True).check(tmp_path / "turned.jpg", "Where is the cup?").premises
    assert geometry.overlap(cup.box, (0.28, 0.04, 0.69, 0.72)) > 0.7


@pytest.mark.parametrize("suffix", ["jsonl", "parquet"])
def test_a_bulk_run_keeps_boxes(run, photos, tmp_path, suffix):
    write_rows(tmp_path / "in.jsonl", [{"image": "coffee.png", "question": "Is the dog by the cup?"}], [])
    output = tmp_path / f"out.{suffix}"
    run("check", "--input", tmp_path / "in.jsonl", "--photos", photos, "--output", output)
    (row,) = read_rows(output)
    dog, cup = row.get("premises")
    assert (dog["box"], len(cup["box"])) == (None, 4)


@pytest.mark.parametrize("options", [{}, {"light": True}, {"careful": True}], ids=str)
def test_gender_age_and_origin_are_never_disputed(photos, options):
    people = [
        "man",
        "schoolboy",
        "old woman",
        "black woman",
        "Chinese woman",
        "elderly astronaut",
        "grandfather",
        "baby",
    ]
    checks = Guard(budget=0.1, **options).check(photos / "astronaut.png", [f"Who is the {one}?" for one in people])
    assert [check.verdict for check in checks] == ["ok"] * len(people)


def test_a_named_answerer_is_not_asked_about_them_either(photos):
    asked = []
    guard = Guard(careful=lambda image, question: asked.append(question) or "yes")
    guard.check(photos / "rocket.jpg", "Who is the old black man?")
    assert asked == ["Is there a person in the image?"]


def test_a_named_answerer_has_the_last_word_either_way(guard, photos):
    pair = (Photo(photos / "motorcycle.png"), "Where is the tractor?")
    yes, no = (Guard(careful=lambda *_, a=a: a).examine([pair])[0].margin for a in ("yes", "no"))
    assert no < guard.examine([pair])[0].margin < yes


@pytest.mark.parametrize(
    "claim, route",
    [
        (Claim("bus", "red"), "colour"),
        (Claim("player", "black"), None),
        (Claim("snowman", "white"), "colour"),
        (Claim("dog", "big"), None),
        (Claim("horse", "all four", role="count"), "count"),
        (Claim("horse", "several", role="count"), None),
        (Claim("man", "in", "hat"), None),
        (Claim("man", "behind", "woman"), None),
        (Claim("man", "behind", "bus"), "relation"),
    ],
)
def test_only_what_a_photo_can_settle_is_judged(claim, route):
    assert route_of(claim) == route


def test_two_colours_of_one_thing_are_not_disputed(guard, photos):
    assert guard.check(photos / "coffee.png", "Where is the green and blue cup?").verdict == "ok"


def test_a_count_may_be_spread_over_photos(guard, photos):
    evidence = guard.examine([(Photo(photos / "cat.png"), "Which of the three cats is oldest?")] * 3)
    assert (guard.decide(evidence[0]).verdict, guard.decide_across(evidence).verdict) == ("false_premise", "ok")


def test_a_long_list_gets_only_so_many_looks_and_the_rest_pass(guard, photos, monkeypatch):
    nouns = "dog bus horse train zebra giraffe bed toilet kite boat truck sheep cow bear tractor piano".split()
    sizes = []
    gather = cascade.gather
    monkeypatch.setattr(cascade, "gather", lambda inquiries: sizes.append(len(inquiries)) or gather(inquiries))
    photo = Photo(photos / "coffee.png")
    evidence = Evidence("Where are they?", findings=tuple(Finding(Claim(noun)) for noun in nouns))
    for stage in guard.stages:
        (evidence,) = stage.examine([(photo, evidence)])
    assert len(evidence.findings) > max(sizes) == MAX_PREMISES
    assert sum(finding.margin < NEVER for finding in evidence.findings) == MAX_PREMISES


@pytest.mark.parametrize("size", [(1500, 12), (9, 900), (40, 30)])
def test_a_photo_of_any_shape_gets_a_second_look(photos, size):
    image = Image.open(photos / "coffee.png").resize(size)
    check = Guard(careful=True).check(image, "Why are the three dogs under the table?")
    assert all(np.isfinite(premise.probability) for premise in check.premises)
    left, top, right, bottom = geometry.around((1, 1, 1, 1), *size)
    assert 0 <= left < right <= size[0] and 0 <= top < bottom <= size[1]


def test_the_shipped_weights_are_for_these_steps():
    fitted = SecondLookWeights().coefficients
    assert {route: list(steps) for route, steps in fitted.items()} == {
        route: [step.name for step in steps] for route, steps in STEPS.items()
    }


def test_plurals_and_numbers():
    nouns = ["horse", "bus", "puppy", "sheep", "person", "toy", "wine glass", "knife", "tomato"]
    assert (
        ", ".join(map(plural, nouns)) == "horses, buses, puppies, sheep, people, toys, wine glasses, knives, tomatoes"
    )
    assert [number_in(words) for words in ("four", "all 12", "a dozen", "two hundred", "pair")] == [4, 12, 12, 0, 0]


def test_eval_takes_a_table_and_counts_a_catch_only_for_the_false_part(run, photos, tmp_path):
    rows = [
        ("Where is the cup?", "yes", "object", ""),
        ("Where is the bus?", "yes", "object", ""),
        ("What is this?", "yes", "", ""),
        ("Who wrote Hamlet?", "yes", "", ""),
        ("Where are the dogs?", "no", "object", "dogs"),
        ("Is the horse by the cup?", "no", "object", "cup"),
        ("Where are the four cups?", "no", "count", "four"),
    ]
    columns = ["image", "question", "fair", "kind", "false_part"]
    write_rows(tmp_path / "mine.csv", [dict(zip(columns, ("coffee.png", *row), strict=True)) for row in rows], columns)
    printed = run("eval", "--input", tmp_path / "mine.csv", "--photos", photos, "--json")
    figures = {line["name"]: line["figure"]["value"] for line in map(json.loads, printed.splitlines())}
    assert (figures["fair questions doubted"], figures["fair questions called not visual"]) == (25, 25)
    assert (figures["false premises caught, object"], figures["false premises caught, count"]) == (50, 100)
    assert figures["false premises caught, at a budget of 0.0025"] <= figures["false premises caught"]


@pytest.mark.parametrize("options", [[], ["--input", "a.csv", "--data", "."], ["vqa", "--input", "a.csv"]])
def test_eval_needs_data_or_a_table(run, options):
    assert "Give --data, or else" in run("eval", *options, expect=1)
