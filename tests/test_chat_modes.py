"""What each mode does with a doubt, in each protocol, through its official client."""

import base64
import json
import threading
from functools import partial

import httpx
import pytest
from chat_protocols import CHAT, MESSAGES, PROTOCOLS, RESPONSES
from PIL import Image, ImageEnhance, ImageFilter
from proxying import answer, proxying

from askance.inputs.photos import Photo

DOG = "What color is the dog?"
ANSWER = "It is brown."
WARNING = "I couldn't find a dog in this photo, so the answer may be a guess.\n\n"
STOP = "I don't see a dog in this photo."

each_protocol = pytest.mark.parametrize("protocol", PROTOCOLS, ids=lambda protocol: type(protocol).__name__)
streamed_or_not = pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])


@pytest.fixture(scope="module")
def shared_proxy(guard):
    with proxying(guard) as upstream:
        yield upstream


@pytest.fixture
def proxy(shared_proxy):
    shared_proxy.requests.clear()
    shared_proxy.script = answer
    return shared_proxy


def in_mode(mode):
    return {"headers": {"X-Askance-Mode": mode}}


def said(text):
    return {"role": "assistant", "content": text}


def sent(proxy):
    return json.loads(proxy.requests[-1].body)


def outcome(headers):
    return headers["x-askance-verdict"], headers.get("x-askance-reason")


@each_protocol
@streamed_or_not
def test_by_default_the_user_gets_the_doubt_and_the_answer(proxy, urls, protocol, stream):
    messages = [protocol.user(DOG, urls["coffee"])]
    text, headers = protocol.ask(proxy.front, messages, stream, **protocol.tools)
    assert text == WARNING + ANSWER
    assert [headers[f"x-askance-{name}"] for name in ("verdict", "premise", "mode")] == ["false_premise", "dog", "warn"]
    assert sent(proxy)[protocol.history] == messages
    assert protocol.ask(proxy.front, [protocol.user(DOG, urls["coffee"], urls["rocket"])], stream)[0].startswith(
        "I couldn't find a dog in these photos"
    )


@each_protocol
@streamed_or_not
@pytest.mark.parametrize("case", ["fair", "observed", "a tool call", "forced"])
def test_any_other_request_and_reply_pass_byte_for_byte(proxy, urls, protocol, stream, case):
    proxy.script = partial(answer, calls=case == "a tool call")
    question = "What color is the cup?" if case == "fair" else DOG
    options = protocol.forced[0] if case == "forced" else {}
    body = json.dumps(protocol.body([protocol.user(question, urls["coffee"])], stream=stream, **options), indent=3)
    headers = {"X-Askance-Mode": "observe"} if case == "observed" else {}
    reply = httpx.post(proxy.front + protocol.path, content=body, headers=headers)
    assert proxy.requests[0].body.decode() == body
    assert reply.content == httpx.post(proxy.url + protocol.path, content=body).content
    assert reply.headers.get("x-askance-premise") == (None if case == "fair" else "dog")


@each_protocol
def test_a_whole_reply_with_words_before_a_tool_call_is_untouched(proxy, urls, protocol):
    reply = protocol.reply()
    if protocol is CHAT:
        reply["choices"][0]["message"]["tool_calls"] = [protocol.call]
    else:
        reply["output" if protocol is RESPONSES else "content"].append(protocol.call)
    proxy.script = lambda request: request.reply(200, reply)
    assert protocol.ask(proxy.front, [protocol.user(DOG, urls["coffee"])], False)[0] == ANSWER


def test_citations_keep_pointing_at_their_words(proxy, urls):
    body = RESPONSES.body([RESPONSES.user(DOG, urls["coffee"])])
    (part,) = httpx.post(proxy.front + RESPONSES.path, json=body).json()["output"][1]["content"]
    (cited,) = part["annotations"]
    assert part["text"][cited["start_index"] : cited["end_index"]] == "brown"


def test_each_choice_gets_the_warning(proxy, urls):
    reply = CHAT.reply()
    reply["choices"] *= 2
    proxy.script = lambda request: request.reply(200, reply)
    choices = httpx.post(proxy.front + CHAT.path, json=CHAT.body([CHAT.user(DOG, urls["coffee"])])).json()["choices"]
    assert [choice["message"]["content"] for choice in choices] == [WARNING + ANSWER] * 2


@each_protocol
def test_a_warned_stream_arrives_as_it_is_sent(proxy, urls, protocol):
    received = threading.Event()
    waits = []

    def script(request):
        before, cut, after = b"".join(protocol.events()).partition(b"brown")
        request.reply(200, before, Content_Type="text/event-stream", Content_Length=len(before + cut + after))
        waits.append(received.wait(20))
        request.wfile.write(cut + after)

    proxy.script = script
    body = protocol.body([protocol.user(DOG, urls["coffee"])], stream=True)
    with httpx.stream("POST", proxy.front + protocol.path, json=body, timeout=60) as reply:
        for line in reply.iter_lines():
            if "couldn't find a dog" in line:
                received.set()
    assert waits == [True]


@each_protocol
@streamed_or_not
def test_stop_answers_alone_until_the_user_asks_again(proxy, urls, protocol, stream):
    ask = partial(protocol.ask, proxy.front, stream=stream, **in_mode("stop"))
    first = protocol.user(DOG, urls["coffee"])
    assert ask([first])[0] == STOP
    assert ask([first, said(STOP), protocol.user("Where is the zebra?")])[0].startswith("I don't see a zebra")
    assert not proxy.requests
    assert ask([first, said(STOP), protocol.user(DOG)])[0] == WARNING + ANSWER
    assert ask([first, said(STOP), protocol.user("Look again. What color is the puppy?")])[0].endswith(ANSWER)


@each_protocol
def test_stop_never_answers_a_forced_format_in_prose(proxy, urls, protocol):
    def text(options):
        return protocol.ask(proxy.front, [protocol.user(DOG, urls["coffee"])], False, **in_mode("stop"), **options)[0]

    assert {text(options) for options in protocol.forced} == {ANSWER}
    assert {text(options) for options in protocol.unforced} == {STOP}


@pytest.mark.parametrize("protocol, store", [(RESPONSES, None), (RESPONSES, True), (CHAT, True)])
def test_stop_makes_up_no_id_that_upstream_should_know(proxy, urls, protocol, store):
    text, _ = protocol.ask(proxy.front, [protocol.user(DOG, urls["coffee"])], False, **in_mode("stop"), store=store)
    assert text == WARNING + ANSWER


@each_protocol
def test_a_hint_is_the_last_part_of_the_turn_and_changes_nothing_else(proxy, urls, protocol):
    history = [protocol.user("Hello", urls["coffee"]), *protocol.tool_loop(), said("Hi"), protocol.user(DOG)]
    body = protocol.body(history, system="Be brief.", instructions="Be brief.")
    reply = httpx.post(proxy.front + protocol.path, json=body, **in_mode("hint"))
    assert reply.json() == protocol.reply()
    hinted = sent(proxy)
    note = hinted[protocol.history][-1]["content"].pop()
    assert hinted == body
    assert note["type"] == protocol.text("")["type"]
    assert "automatic" in note["text"] and "a dog" in note["text"]


@pytest.mark.parametrize(
    "options, mode",
    [
        ({"model": "claude-opus-5-5"}, "warn"),
        ({"model": "house-alias", "thinking": {"type": "adaptive"}}, "warn"),
        ({"model": "claude-opus-5-5", "thinking": {"type": "disabled"}}, "hint"),
        ({"model": "claude-sonnet-4-5-20250929", "thinking": {"type": "enabled", "budget_tokens": 1024}}, "hint"),
        ({"model": "claude-3-5-sonnet-20241022"}, "hint"),
    ],
)
def test_no_note_goes_where_thinking_would_be_signed_with_it(proxy, urls, options, mode):
    messages = [MESSAGES.user(DOG, urls["coffee"])]
    text, headers = MESSAGES.ask(proxy.front, messages, False, **in_mode("hint"), **options)
    assert headers["x-askance-mode"] == mode
    assert (sent(proxy)["messages"] == messages) == text.startswith(WARNING) == (mode == "warn")


def test_a_warning_is_taken_back_only_where_thinking_was_signed_without_it(proxy):
    def resent(*blocks):
        MESSAGES.ask(proxy.front, [MESSAGES.user(DOG), said(list(blocks)), MESSAGES.user("Thanks")], False)
        return sent(proxy)["messages"][1]["content"]

    warned = MESSAGES.text(WARNING + ANSWER)
    assert resent(MESSAGES.thinking, warned) == [MESSAGES.thinking, warned]
    assert resent(warned, MESSAGES.thinking) == [MESSAGES.text(ANSWER), MESSAGES.thinking]


@each_protocol
def test_what_makes_a_turn(proxy, urls, protocol):
    def checked(*messages, **options):
        return outcome(protocol.ask(proxy.front, list(messages), False, **options)[1])

    user, loop = protocol.user, protocol.tool_loop
    cat, coffee = urls["cat"], urls["coffee"]
    assert checked(user(DOG), user("", coffee)) == ("false_premise", None)
    assert checked(user(DOG), *loop(coffee)) == ("false_premise", None)
    assert checked(user("Hi", coffee), *loop(cat), said("Done"), user("Where is the cat?")) == ("ok", None)
    assert checked(user("Who wrote Hamlet?", coffee)) == ("not_visual", None)
    assert checked(user(DOG)) == ("unchecked", "no-photo")
    assert checked(user(DOG, coffee), *loop()) == ("unchecked", "no-question")
    assert checked(user(DOG), said("Show me."), user("", coffee)) == ("unchecked", "no-question")
    assert checked(user(DOG * 1500, coffee)) == ("unchecked", "long-question")
    assert checked(user(DOG, "data:image/png;base64,AAAA")) == ("error", "unreadable-photo")
    for part, reason in ((protocol.unseen_image(), "remote-image"), ({"type": "video"}, "other-media")):
        assert checked({"role": "user", "content": [part]}, user(DOG, coffee)) == ("unchecked", reason)
    assert len(proxy.requests) == 11


@pytest.mark.parametrize("stored", [{"previous_response_id": "resp_1"}, {"conversation": "conv_1"}])
def test_a_conversation_that_upstream_holds_is_unchecked(proxy, urls, stored):
    text, headers = RESPONSES.ask(proxy.front, [RESPONSES.user(DOG, urls["coffee"])], False, **stored)
    assert (text, outcome(headers)) == (ANSWER, ("unchecked", "stored-conversation"))


@each_protocol
@pytest.mark.parametrize("mode", ["stop", "hint"])
def test_a_tool_loop_is_never_stopped_or_added_to(proxy, urls, protocol, mode):
    messages = [protocol.user(DOG), *protocol.tool_loop(urls["coffee"])]
    assert protocol.ask(proxy.front, messages, False, **in_mode(mode))[0] == WARNING + ANSWER
    assert sent(proxy)[protocol.history] == messages


@each_protocol
@pytest.mark.parametrize(
    "spoil, advice",
    [
        (lambda image: ImageEnhance.Brightness(image).enhance(0.1), "more light"),
        (lambda image: image.filter(ImageFilter.GaussianBlur(8)), "hold the camera still"),
    ],
)
def test_retake_advice_comes_once_for_a_photo(proxy, photos, urls, protocol, spoil, advice):
    def text(*messages, **options):
        return protocol.ask(proxy.front, list(messages), True, **options)[0]

    spoilt = Photo(spoil(Image.open(photos / "coffee.png"))).jpeg(600)
    url = "data:image/jpeg;base64," + base64.b64encode(spoilt).decode()
    first = protocol.user(DOG, url)
    advised = text(first)
    assert advice in advised and advised.endswith(f".\n\n{ANSWER}")
    assert text(protocol.user("", url)) == text(first, **in_mode("stop")) == advised
    assert text(first, said(advised), protocol.user("Try anyway.", url)) == ANSWER
    assert text(first, **in_mode("observe")) == text(protocol.user("What is this?", url, urls["cat"])) == ANSWER
    assert text(protocol.user("Hi", urls["cat"]), said("Hello"), first) == advised


def test_an_unknown_mode_is_refused_by_name(proxy):
    reply = httpx.post(proxy.front + CHAT.path, json={}, **in_mode("block"))
    assert (reply.status_code, proxy.requests) == (400, [])
    assert "warn, hint, stop, observe" in reply.json()["error"]["message"]


def test_the_premise_is_encoded_for_its_header(proxy, urls):
    _, headers = CHAT.ask(proxy.front, [CHAT.user("What color is the café\r\ntruck?", urls["coffee"])], False)
    assert headers["x-askance-premise"] == "caf%C3%A9%20truck"
