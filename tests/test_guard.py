import numpy as np
import pytest
from conftest import SAMPLES
from PIL import Image, ImageDraw, ImageEnhance, ImageFilter

from askance import AskanceError, Guard
from askance.guard.budget import Calibration
from askance.inputs.photos import Photo
from askance.models.siglip import Siglip
from askance.questions.premises import read_question


def statuses(check):
    return {premise.text: premise.status for premise in check.premises}


def test_the_three_verdicts(guard, photos):
    checks = guard.check(
        photos / "coffee.png", ["What color is the dog's collar?", "Is there a dog?", "Who wrote Hamlet?"]
    )
    assert [check.verdict for check in checks] == ["false_premise", "ok", "not_visual"]
    assert checks[0].message == "I don't see a dog in this photo."
    assert checks[0].relevance < 0.5


@pytest.mark.parametrize(
    "photo, question",
    [
        ("cat.png", "What color are the cat's eyes?"),
        ("coffee.png", "What is in the cup?"),
        ("coffee.png", "Is the spoon on the saucer?"),
        ("astronaut.png", "What is the woman wearing?"),
        ("motorcycle.png", "Where is the red motorcycle?"),
        ("rocket.jpg", "What color is the rocket?"),
    ],
)
def test_fair_questions_pass(guard, photos, photo, question):
    check = guard.check(photos / photo, question)
    assert check.verdict == "ok"
    assert check.premises
    assert check.relevance > 0.5


def test_names_the_simplest_false_premise_and_what_is_there(guard, photos):
    check = guard.check(photos / "cat.png", "How old is the black horse?")
    assert check.message == "I don't see a horse in this photo, but I do see a cat."
    assert statuses(check) == {"horse": "false", "black horse": "false"}


def test_a_wrong_colour_is_less_likely(guard, photos):
    red, green = guard.check(
        photos / "motorcycle.png", ["Where is the red motorcycle?", "Where is the green motorcycle?"]
    )
    assert red.premises[1].probability > 0.5 > green.premises[1].probability


@pytest.mark.parametrize("question", ["¿De qué color es el perro?", "狗是什么颜色的？"])
def test_what_it_cannot_read_is_unsure_and_passes(guard, photos, question):
    check = guard.check(photos / "coffee.png", question)
    assert (check.verdict, set(statuses(check).values())) == ("ok", {"unsure"})


def screenshot():
    image = Image.new("RGB", (600, 900), "white")
    draw = ImageDraw.Draw(image)
    draw.rectangle((0, 0, 600, 80), "navy")
    for line in range(12):
        draw.text((30, 110 + 60 * line), "Settings   Wi-Fi   Bluetooth   Battery", "black", font_size=26)
    return image


@pytest.mark.parametrize(
    "spoil, hint",
    [
        (lambda image: ImageEnhance.Brightness(image).enhance(0.1), "more light"),
        (lambda image: image.filter(ImageFilter.GaussianBlur(8)), "retake"),
        (lambda image: screenshot(), "screenshot"),
        (lambda image: Image.open(SAMPLES / "page.png"), "document"),
        (lambda image: Image.open(SAMPLES / "horse.png"), "drawing"),
    ],
)
def test_what_it_cannot_see_is_unsure_and_passes(guard, photos, spoil, hint):
    check = guard.check(spoil(Image.open(photos / "coffee.png")), "What color is the dog?")
    assert (check.verdict, statuses(check)) == ("ok", {"dog": "unsure"})
    assert hint in check.message


@pytest.mark.parametrize(
    "question, visual",
    [
        ("What is this?", True),
        ("Read it to me", True),
        ("Where are my keys?", True),
        ("What's in this can?", True),
        ("Set a timer for ten minutes.", False),
        ("What's the capital of France?", False),
    ],
)
def test_visual_or_not_ignores_case_and_punctuation(question, visual):
    bare = question.upper().replace("'", "").rstrip("?.")
    assert [read_question(text).visual > 0.5 for text in (question, bare)] == [visual] * 2


def test_without_a_photo_only_the_text_is_checked(guard):
    check = guard.check(None, "Where is the dog?")
    assert (check.verdict, statuses(check)) == ("ok", {"dog": "unsure"})


def test_one_encoder_pass_whatever_the_form(photos, monkeypatch):
    guard, passes = Guard(light=True, on_disk=False), []
    encode = Siglip.encode_photo
    monkeypatch.setattr(Siglip, "encode_photo", lambda encoder, photo: passes.append(1) or encode(encoder, photo))
    path = photos / "cat.png"
    checks = guard.check([path, str(path), path.read_bytes()], "Where is the dog?")
    guard.check(path, "Where is the cat?")
    assert len(passes) == 1
    assert checks == guard.check([Image.open(path), np.asarray(Image.open(path)), path], "Where is the dog?")


def test_errors_raise_alone_and_are_results_in_a_list(guard, photos):
    with pytest.raises(AskanceError, match="gone.jpg does not exist"):
        guard.check("gone.jpg", "What is this?")
    checks = guard.check(["gone.jpg", *[photos / "cat.png"] * 3], ["What is this?", " ", "x" * 32_001, "What is this?"])
    assert [check.verdict for check in checks] == ["error", "error", "error", "ok"]


def test_evidence_is_cut_again_at_another_budget(guard, photos):
    (evidence,) = guard.examine([(Photo(photos / "coffee.png"), "Where is the dog?")])
    assert [guard.decide(evidence, budget).verdict for budget in (0, 0.04)] == ["ok", "false_premise"]
    with pytest.raises(AskanceError, match="between 0 and"):
        Guard(budget=5)


def test_a_budget_bounds_the_share_stopped():
    margins = np.random.default_rng(0).normal(-1, 1, 4000)
    threshold = Calibration.fit(margins[:2000].tolist()).threshold(0.1)
    assert (margins[2000:] < threshold).mean() == pytest.approx(0.1, abs=0.02)


def test_a_premise_is_false_only_in_all_photos(guard, photos):
    def across(*names):
        return guard.decide_across(
            guard.examine([(Photo(photos / name), "Is the cat near the cup?") for name in names])
        )

    assert across("cat.png", "coffee.png").verdict == "ok"
    assert across("rocket.jpg", "coffee.png").message == "I don't see a cat in these photos."


def test_careful_settles_an_unsure_premise(light, photos):
    question, photo = "Where is the cup under the table?", photos / "coffee.png"
    assert statuses(light.check(photo, question))["cup under table"] == "unsure"
    agreed, denied = (Guard(light=True, careful=lambda *_, a=a: a).check(photo, question) for a in ("yes", "no"))
    assert (statuses(agreed)["cup under table"], denied.verdict) == ("holds", "false_premise")


def test_ask_never_puts_a_stopped_question_to_the_model(guard, photos):
    asked = []
    answers = guard.ask(
        photos / "cat.png", ["Where is the bus?", "Where is the cat?"], lambda _, q: asked.append(q) or "here"
    )
    assert [answer.answer for answer in answers] == [None, "here"]
    assert asked == ["Where is the cat?"]
