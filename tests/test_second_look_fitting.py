"""The scripts that fit the second look."""

from pathlib import Path

import pytest

from askance.guard.second.cascade import INTERCEPT, STEPS, Inquiry, settle
from askance.guard.second.view import View
from askance.inputs.photos import Photo
from askance.questions.premises import Claim
from scripts.second_look import fit, written
from scripts.second_look.examples import Example, marked_claims


def claims_of(line):
    return {claim.text: holds for claim, holds in marked_claims(written._parse("photo.jpg", line))}


def test_what_is_said_of_a_false_thing_is_neither_true_nor_false():
    assert claims_of("colour | Is the {~green>} [+mug] clean?") == {"mug": True, "green mug": False}
    assert claims_of("object | Is the {green>} [+~mug] {<on>} the [+desk] clean?") == {"mug": False, "desk": True}


def test_no_photo_is_in_two_parts_of_the_messages():
    parts = [written.read_written(part) for part in ("training", "calibration", "reported")]
    photos = [{Path(message.image).name for message in part} for part in parts]
    assert len(set.union(*photos)) == sum(map(len, photos)) > 0


def test_a_regression_is_given_in_the_signals_own_units():
    signals = [{INTERCEPT: 1.0, "far": 1000.0 + n, "flat": 3.0} for n in range(40)]
    weights = fit._regression(signals, [n >= 20 for n in range(40)], [1.0] * 40)
    assert weights["flat"] == 0
    assert -weights[INTERCEPT] / weights["far"] == pytest.approx(1019.5, abs=1)


def test_a_fitted_route_tells_true_colours_from_false_ones(guard, photos, monkeypatch):
    monkeypatch.setattr(fit, "_words_alone", lambda examples: 0.5)  # too few photos for its folds
    monkeypatch.setattr(fit, "PENALTY", 1)
    monkeypatch.setattr(Inquiry, "is_sure", False)
    models = guard.second_look.models
    true = {"motorcycle.png": Claim("motorcycle", "red"), "rocket.jpg": Claim("sky", "blue")}
    examples = [
        Example(photos / name, Claim(claim.noun, colour), colour == claim.modifier, "")
        for name, claim in true.items()
        for colour in (claim.modifier, "green", "pink")
    ]
    fitted = fit.fit_route(models, "colour", examples)
    assert list(fitted) == [step.name for step in STEPS["colour"]]

    photo = Photo(photos / "astronaut.png")
    view = View(models, photo, guard.features.of(photo))
    orange, green = inquiries = [Inquiry(view, Claim("suit", colour), "colour") for colour in ("orange", "green")]
    settle(inquiries, {"colour": fitted})
    assert orange.logit > 0 > green.logit
