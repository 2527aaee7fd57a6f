import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from askance import AskanceError
from askance.learning.metrics import Figure, balanced_accuracy, best_threshold, f1, mean, recall_at
from askance.questions.answers import answers_differ, normalise, vqa_accuracy
from askance.questions.corrections import is_correction


@pytest.mark.parametrize("matches, accuracy", [(0, 0), (1, 0.3), (2, 0.6), (3, 0.9), (4, 1), (9, 1)])
def test_vqa_accuracy(matches, accuracy):
    assert vqa_accuracy("Two.", ["2"] * matches + list("3456789xyz")[: 10 - matches]) == pytest.approx(accuracy)


def test_the_official_mode_normalises_nothing_when_people_agree():
    assert [vqa_accuracy("Yes.", ["yes"] * 10, mode) for mode in ("official", "always-normalise")] == [0, 1]


@pytest.mark.parametrize(
    "answer, normal",
    [
        ("The T-shirt", "t shirt"),
        ("1,000-ish", "1000ish"),
        ("a-b - c", "ab c"),
        ("3.5 ft.", "3.5 ft"),
        ("None", "0"),
        ("dont couldnt've oclock", "don't couldn't've o'clock"),
        ("somebody'd im ive", "somebodyd im ive"),
        ("10:30", "10:30"),
    ],
)
def test_normalisation(answer, normal):
    assert normalise(answer) == normal


@settings(derandomize=True, deadline=None)
@given(st.lists(st.integers(0, 3), min_size=24, max_size=24), st.integers(1, 24))
def test_recall_over_all_targets_is_chance_whatever_the_ties(scores, k):
    assert recall_at(k, np.tile(np.array(scores, float), (24, 1)), np.arange(24)).sum() == pytest.approx(k)


def test_recall_ranks_the_highest_score_first():
    scores = np.tile([0.1, 0.9, 0.5, 0.5], (4, 1))
    assert recall_at(2, scores, np.arange(4)).tolist() == [0, 1, 0.5, 0.5]


def test_a_constant_scorer_gains_nothing_from_the_order_and_nan_is_refused():
    assert recall_at(5, np.zeros((1, 24)), np.array([0]))[0] == pytest.approx(5 / 24)
    with pytest.raises(AskanceError, match="NaN"):
        recall_at(1, np.full((1, 24), np.nan), np.array([0]))


def test_intervals_widen_when_rows_share_a_photo():
    values = np.repeat([0, 1] * 10, 20)
    alone = mean(values)
    clustered = mean(values, np.arange(400) // 20)
    assert alone.value == clustered.value == 50
    assert clustered.high - clustered.low > 3 * (alone.high - alone.low)


def test_intervals_cover_95_percent():
    figure = mean([0, 1] * 200)
    standard_error = 50 / 400**0.5
    assert figure.high - figure.low == pytest.approx(2 * 1.96 * standard_error, rel=0.08)


def test_rows_that_all_agree_are_bounded_by_the_rule_of_three():
    assert mean([0] * 60) == Figure(0, 0, 5, 60)
    assert mean([0] * 60, signed=True) == Figure(0, -5, 5, 60)
    assert mean([1] * 60, np.arange(60) // 2) == Figure(100, 90, 100, 60)


def test_classification_figures():
    predicted = [1, 1, 0, 1, 1, 0, 0, 0]
    labels = [1, 1, 1, 0, 0, 0, 0, 0]
    assert balanced_accuracy(predicted, labels).value == 63.33
    assert f1(predicted, labels).value == 57.14


def test_the_best_threshold_weighs_both_classes_alike():
    # Plain accuracy would be best at 6.5.
    assert best_threshold(np.arange(8.0), np.array([0, 0, 0, 0, 1, 0, 0, 1])) == 3.5


@pytest.mark.parametrize(
    "first, second, differ",
    [
        ("2", "two", False),
        ("playing", "playing game", False),
        ("It is a sofa.", "couches", False),
        ("red", "blue", True),
        ("dog", "hot dogs", True),
        ("wet", "not wet", True),
    ],
)
def test_answers_differ_in_meaning_not_wording(first, second, differ):
    assert answers_differ(first, second) == answers_differ(second, first) == differ


@pytest.mark.parametrize(
    "reply, corrects",
    [
        ("There is no dog in the image.", True),
        ("none", True),
        ("I don’t see any dog.", True),
        ("That is a cat, not a dog.", True),
        ("That is not my dog.", True),
        ("The dog is not visible.", True),
        ("No, there isn't one.", True),
        ("brown", False),
        ("no", False),
        ("No, the dog is not asleep.", False),
        ("It is not asleep, the brown dog.", False),
        ("no parking", False),
        ("The dog is on the sofa.", False),
    ],
)
def test_corrections(reply, corrects):
    assert is_correction(reply, "dog") == corrects
