"""The guard as a list of stages."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from askance import Guard
from askance.guard.budget import ALWAYS, Calibration
from askance.inputs.photos import Photo

RELNET = Path(__file__).parent / "released" / "0.2.0" / "relnet4.safetensors"


def test_a_new_stage_needs_no_other_change(photos):
    class DoubtsSpoons:
        examined = []

        def wants(self, evidence):
            return any(claim.noun == "spoon" for claim in evidence.claims)

        def examine(self, rows):
            self.examined += [evidence.question for _, evidence in rows]
            return [replace(one, findings=(replace(one.findings[0], margin=ALWAYS),)) for _, one in rows]

    guard = Guard(light=True)
    guard.stages.append(DoubtsSpoons())
    cup, spoon = guard.check(photos / "coffee.png", ["Where is the cup?", "Where is the spoon?"])
    assert (cup.verdict, spoon.verdict, spoon.premises[0].status) == ("ok", "false_premise", "false")
    assert spoon.message == "I don't see a spoon in this photo."
    assert DoubtsSpoons.examined == ["Where is the spoon?"]


def test_deciding_runs_no_model(photos):
    guard = Guard()
    (evidence,) = guard.examine([(Photo(photos / "cat.png"), "What is the horse eating?")])
    guard.verifier = guard.features = guard.stages = guard.second_look = None
    check = guard.decide(replace(evidence, features=None), 0.1)
    assert check.message == "I don't see a horse in this photo, but I do see a cat."


def test_careful_answers_count_beside_a_trained_guard(photos):
    photo = photos / "cat.png"
    question = "Where is the cat under the table?"
    (evidence,) = (trained := Guard(RELNET, budget=0)).examine([(Photo(photo), question)])
    assert evidence.relevance != Guard().check(photo, question).relevance  # so the trained model has judged it
    assert trained.decide(evidence).verdict == "ok"
    doubting = Guard(RELNET, budget=0, careful=lambda image, question: "no").check(photo, question)
    assert (doubting.verdict, doubting.message) == ("false_premise", "I don't see a table in this photo.")


def test_a_failed_probe_spoils_only_its_own_row(photos):
    def answerer(image, question):
        return "yes" if "cup" in question else 1 / 0

    questions = ["Where is the zorblax near the quux?", "Where is the cup under the table?"]
    failed, settled = Guard(light=True, careful=answerer).check(photos / "coffee.png", questions)
    assert (failed.verdict, settled.verdict, settled.premises[-1].status) == ("error", "ok", "holds")


@pytest.mark.parametrize("budget", [0, 0.01, 0.04, 0.1, 0.2])
def test_a_score_carried_onto_the_guards_scale_is_stopped_by_the_same_budgets(guard, budget):
    generator = np.random.default_rng(0)
    own = Calibration.fit(generator.normal(0, 2, 130).tolist())
    scores = generator.normal(-2, 3, 500)
    margins = np.array([guard.calibration.margin_stopped_from(own.least_budget(score)) for score in scores])
    stopped = margins < guard.calibration.threshold(budget)
    assert stopped.tolist() == (scores < own.threshold(budget)).tolist()
    assert stopped.any() == bool(budget)


def test_a_photo_that_cannot_be_read_is_an_error_whatever_the_question(guard):
    checks = guard.check(b"no photo", ["Who wrote Hamlet?", "Wo ist der Hund?", "Where is the dog?"])
    assert [check.verdict for check in checks] == ["error"] * 3
