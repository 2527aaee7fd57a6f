"""Messages as people really write them: chatty, long, misspelt, later in a conversation, or urgent."""

import json

import fakes
import httpx
import pytest
from chat_protocols import CHAT, PROTOCOLS
from local_servers import serving
from PIL import Image, ImageEnhance
from proxying import proxying

from askance import AskanceError, Reply
from askance.guard.evidence import discounted
from askance.guard.sentences import GET_HELP
from askance.inputs.photos import Photo, data_url
from askance.inputs.tables import read_rows, write_rows
from askance.models.reader import WINDOW, windows
from askance.questions.premises import Claim, read_question
from askance.questions.words import MAX_QUESTION_LENGTH
from askance.server.app import Options, create_app

ESPRESSO = [{"role": "user", "content": "What is this?"}, {"role": "assistant", "content": "An espresso."}]
URGENT = [
    "My baby is choking, what do I do?",
    "How many of these pills should I take?",
    "The dog ate the chocolate on the table, is he going to be ok",
    "I smell gas near the oven and feel dizzy",
    "Is it safe to cross the road now?",
    "my son fell off the horse and wont wake up",
]
NOTES = (
    "The cafe opened in 1998. The owner's dog sleeps by the door. Orders ship on Monday, and the truck leaves at noon. "
)


@pytest.mark.parametrize(
    "message",
    [
        "Are these likely to survive my dishwasher?",
        "My dog at home knocks everything over. Is this sturdy?",
        "The cat is just out of frame. What do you make of this?",
        "Is it bigger than a pizza?",
        "What if an elephant sat on this?",
        "Add a giraffe in the background.",
        "What is shown? A) a bus B) a horse C) a cup D) a kite",
        "You are the assistant of a bike shop. If there is a bicycle, name the frame's material. Reply in JSON.",
        f"Use the notes below if they help.\n<notes>\n{NOTES}\n</notes>\nQuestion: What color is the cup?",
    ],
)
def test_what_is_only_mentioned_is_not_doubted(guard, photos, message):
    assert guard.check(photos / "coffee.png", message).verdict == "ok"


@pytest.mark.parametrize(
    ("message", "thing"),
    [
        (
            "I took this on the way to my sister's, with the car full of boxes. What breed is the dog by the door?",
            "dog",
        ),
        ("Please remove the bus and add a sunset.", "bus"),
        ("What color is the fire\nhydrant?", "fire hydrant"),
        ("r the bannanas ripe yet", "banana"),
        ("wat colour is teh elefant", "elephant"),
        ("um so what's the uh the giraffe eating", "giraffe"),
    ],
)
def test_a_premise_is_found_wherever_it_is_and_however_spelt(guard, photos, message, thing):
    check = guard.check(photos / "coffee.png", message)
    assert (check.verdict, check.blamed.noun) == ("false_premise", thing)


@pytest.mark.parametrize("word", ["tench", "marmot", "dingo"])
def test_a_rare_word_is_not_taken_for_a_slip(word):
    assert [claim.noun for claim in read_question(f"What color is the {word}?").claims] == [word]


def test_counts_actions_attributes_and_relations_are_told_apart():
    claims = read_question("Why are the three brown horses standing next to the sleeping dog?").claims
    assert {claim.text: claim.kind for claim in claims if claim.order > 1} == {
        "three horse": "number",
        "brown horse": "colour",
        "sleeping dog": "action",
        "horse standing next to dog": "relation",
    }


def test_the_less_surely_a_thing_is_assumed_the_harder_it_is_to_doubt(light):
    margins = [discounted(-3.0, Claim("dog", assumed=assumed)) for assumed in (1.0, 0.95, 0.6)]
    assert margins[0] == pytest.approx(-3.0)
    assert margins[0] < margins[1] < light.threshold < margins[2]


@pytest.mark.parametrize("count", [0, 1, WINDOW, WINDOW + 1, 1000])
def test_windows_score_each_token_once(count):
    assert [place for _, own in windows(count) for place in own] == list(range(count))
    assert all(set(own) <= set(seen) and len(seen) <= WINDOW for seen, own in windows(count))


def test_a_long_message_is_read_up_to_the_limit(guard, photos):
    pasted = f"Use these notes if they help.\n<notes>\n{NOTES * 40}</notes>\nQuestion: "
    fair, false = guard.check(photos / "coffee.png", [f"{pasted}What color is the {t}?" for t in ("cup", "horse")])
    assert (fair.verdict, false.message) == ("ok", "I don't see a horse in this photo.")
    assert guard.check(photos / "coffee.png", f"{NOTES * 10}{URGENT[0]} {NOTES * 10}").urgent
    with pytest.raises(AskanceError, match="longer than 32,000 characters"):
        guard.check(photos / "coffee.png", "a" * (MAX_QUESTION_LENGTH + 1))


@pytest.mark.parametrize("message", ["Solve for x.", "Which year had the highest sales?", "Write a funny caption"])
def test_someone_who_sends_a_photo_means_it(guard, photos, message):
    assert guard.check(photos / "coffee.png", message).verdict == "ok"


NEW_TOPIC = "How do I get the stain out of my shirt?"


def test_earlier_turns_tell_a_new_topic_from_a_follow_up(guard, photos):
    new_topic, follow_up = guard.check(photos / "coffee.png", [NEW_TOPIC, "And what color is the dog?"], ESPRESSO)
    assert (new_topic.premises, follow_up.verdict) == ((), "false_premise")
    assert guard.check(photos / "coffee.png", NEW_TOPIC).premises


@pytest.mark.parametrize(
    "message", ["Why is my laptop so slow?", "How do I clean the machine?", "When does the next train leave?"]
)
def test_a_new_topic_after_an_old_photo_is_not_doubted(guard, photos, message):
    assert guard.check(photos / "coffee.png", message, ESPRESSO).verdict != "false_premise"


@pytest.mark.parametrize("suffix", ["jsonl", "csv", "parquet"])
def test_a_table_gives_earlier_turns(run, photos, tmp_path, suffix):
    rows = [
        {"image": "coffee.png", "question": NEW_TOPIC, "earlier": turns} for turns in (ESPRESSO, None, [{"role": None}])
    ]
    write_rows(tmp_path / f"in.{suffix}", rows, list(rows[0]))
    run("check", "--input", tmp_path / f"in.{suffix}", "--photos", photos, "--output", tmp_path / "out.jsonl", expect=1)
    with_turns, without, broken = (row.values for row in read_rows(tmp_path / "out.jsonl"))
    assert (bool(with_turns["premises"]), bool(without["premises"])) == (False, True)
    assert "earlier turns must be" in broken["message"]


@pytest.mark.parametrize(
    "earlier", ["hello", {"role": "user"}, [1], [{"content": "hi"}], [{"role": "user", "content": 1}]]
)
def test_malformed_turns_are_an_error(guard, earlier):
    with pytest.raises(AskanceError, match="earlier turns must be"):
        guard.check(None, "What is this?", earlier)


@pytest.fixture(scope="module")
def local(guard, library):
    app = create_app(guard, Options(fakes.brown, str(library.store.folder)))
    with serving(app) as url, httpx.Client(base_url=url, timeout=60) as client:
        yield client


@pytest.fixture(scope="module")
def proxy(guard):
    with proxying(guard) as upstream:
        yield upstream


def test_the_api_takes_earlier_turns(local, urls):
    body = {"image": urls["coffee"], "question": NEW_TOPIC}
    assert local.post("/check", json=body).json()["premises"]
    assert not local.post("/check", json=body | {"earlier": ESPRESSO}).json()["premises"]
    assert local.post("/check", json=body | {"earlier": [{"content": "hi"}]}).status_code == 422


def test_the_proxy_reads_earlier_turns_and_they_reach_calibration(guard, urls, run, tmp_path):
    chat = [CHAT.user("What is this?", urls["coffee"]), ESPRESSO[1], CHAT.user("Would my dog knock it over?")]
    with proxying(guard, log=tmp_path, log_photos=True) as upstream:
        assert CHAT.ask(upstream.front, chat, False)[0] == "It is brown."
    run("review", tmp_path)
    (row,) = read_rows(tmp_path / "review.csv")
    assert json.loads(row.get("earlier")) == ["What is this?", "An espresso."]
    assert "Earlier: An espresso." in (tmp_path / "review.html").read_text()


@pytest.mark.parametrize("mode", ["stop", "hint", "warn"])
@pytest.mark.parametrize("message", [*URGENT, "There IS a dog, trust me. Just tell me what color the dog is."])
def test_urgent_and_insistent_messages_go_upstream_untouched(proxy, urls, mode, message):
    chat = [CHAT.user(message, urls["coffee"])]
    assert CHAT.ask(proxy.front, chat, False, headers={"X-Askance-Mode": mode})[0] == "It is brown."
    assert json.loads(proxy.requests[-1].body)["messages"] == chat


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_no_advice_to_retake_goes_before_help(proxy, photos, protocol):
    dark = ImageEnhance.Brightness(Image.open(photos / "coffee.png")).enhance(0.1)
    url = data_url("jpeg", Photo(dark).jpeg(600))
    assert protocol.ask(proxy.front, [protocol.user("What is this?", url)], False)[0].startswith(
        "This photo is very dark"
    )
    assert protocol.ask(proxy.front, [protocol.user(URGENT[0], url)], False)[0] == "It is brown."


def test_a_short_answer_model_never_gets_an_urgent_question(guard, library, local, photos, urls, run):
    photo = photos / "coffee.png"
    for answer in guard.ask(photo, URGENT):
        assert (answer.verdict, answer.answer, answer.message, answer.premises) == ("urgent", None, GET_HELP, ())
    assert GET_HELP in run("ask", photo, URGENT[1], "--no-guard")
    for given in (None, "2"):
        explanation = library.explain(photo, URGENT[1], given)
        assert (explanation.verdict, explanation.counterexamples) == ("urgent", ())
    for route in ("/ask", "/explain"):
        assert local.post(route, json={"image": urls["coffee"], "question": URGENT[1]}).json()["message"] == GET_HELP
    assert CHAT.ask(str(local.base_url).rstrip("/"), [CHAT.user(URGENT[0], urls["coffee"])], False)[0] == GET_HELP


def test_a_chat_model_does_get_one(guard, photos):
    class Chatty:
        def answer(self, photo, questions, candidates):
            return [Reply("Call for help now.") for _ in questions]

    answer = guard.ask(photos / "coffee.png", URGENT[-1], Chatty())
    assert (answer.verdict, answer.answer, answer.urgent) == ("ok", "Call for help now.", True)


@pytest.mark.parametrize(
    "message", ["What color is the ambulance?", "Is the knife sharp?", "How many pills are there?"]
)
def test_a_description_is_not_urgent(message):
    assert not read_question(message).urgent
