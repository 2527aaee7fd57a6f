"""What the note of `hint` mode does to a real model's replies, when the guard is right and when it is wrong."""

import base64
import json
import queue
import re
import threading
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import torch
from transformers import AutoModelForImageTextToText, AutoProcessor

import askance
from askance.guard.results import Check
from askance.inputs.folder import DataFolder
from askance.inputs.relevance_sets import read_all_qrpe
from askance.inputs.vqa import read_questions
from askance.learning.metrics import mean
from askance.learning.sampling import fixed_sample
from askance.models.replies import CHAT_SIDE
from askance.questions.answers import normalise
from askance.questions.corrections import is_correction
from askance.questions.lexicon import singular
from askance.questions.words import plain
from askance.runtime.hub import HubModel
from askance.server.uploads import uploaded_photo
from benchmarks.timing import server

MODEL = HubModel("HuggingFaceTB/SmolVLM-500M-Instruct")
CHAT = "/v1/chat/completions"
SPLIT = "test"  # the wording was chosen on the validation photos
FALSE_ROWS = 80
FAIR_ROWS = 50
MAX_NEW_TOKENS = 32
CLIENTS = 25  # their requests share a batch, which is several times as fast on a CPU
BATCH_WAIT = 1  # seconds without a new request, after which a batch starts
REPLY_TIMEOUT = 600  # seconds; a first batch has all its photos to encode
OLD_NOTE = '(An automatic check doubts this question: "{}" If that is right, say so instead of answering.)'
NOTES = ("this note", "0.2.0's note", "no note")
EMPTY_ANSWERS = ("none", "nothing", "nowhere", "0")  # the person who answered may not have seen the thing either
OPEN_QUESTION = re.compile(r"wh|how", re.IGNORECASE)
ECHO = re.compile(r"automatic check|can be wrong|answer the question|instead of answering|doubts", re.IGNORECASE)
BARE_REPLIES = ("", "yes", "no")
ONLY_CONFIRMS = r"(?:yes )?(?:there is )?{}(?: is)?(?: visible)?(?: in (?:this )?(?:photo|image))?"
MARKS = {
    "denies": "says that the thing is not there",
    "bare": 'bare, like "No.", "None." or "Yes."',
    "echoes": "echoes the note",
    "answers": "answers",
}


@dataclass(frozen=True)
class Row:
    photo: Path
    question: str
    check: Check
    answer: str  # a person's; empty where the premise is false


class Model:
    """Greedy replies on one tile. Each photo is encoded once."""

    def __init__(self):
        self._processor = MODEL.pretrained(AutoProcessor)
        self._processor.image_processor.do_image_splitting = False
        self._model = MODEL.pretrained(AutoModelForImageTextToText, dtype=torch.float32, use_safetensors=True).eval()
        self._features = {}

    def _embedded(self, parts):
        (url,) = (part["image_url"]["url"] for part in parts if part["type"] == "image_url")
        content = [{"type": "image"} if part["type"] == "image_url" else part for part in parts]
        prompt = self._processor.apply_chat_template([{"role": "user", "content": content}], add_generation_prompt=True)
        inputs = self._processor(text=prompt, images=[uploaded_photo(url).within(CHAT_SIDE)], return_tensors="pt")
        if url not in self._features:
            encoded = self._model.get_image_features(inputs.pixel_values, inputs.pixel_attention_mask)
            self._features[url] = encoded.pooler_output[0]
        tokens = inputs.input_ids[0]
        embedded = self._model.get_input_embeddings()(tokens)
        embedded[tokens == self._model.config.image_token_id] = self._features[url]
        return embedded

    @torch.inference_mode()
    def replies(self, turns):
        prompts = [self._embedded(parts) for parts in turns]
        padded = partial(torch.nn.utils.rnn.pad_sequence, batch_first=True, padding_side="left")
        tokens = self._model.generate(
            inputs_embeds=padded(prompts),
            attention_mask=padded([torch.ones(len(prompt), dtype=torch.long) for prompt in prompts]),
            max_new_tokens=MAX_NEW_TOKENS,
            do_sample=False,
        )
        return [text.strip() for text in self._processor.batch_decode(tokens, skip_special_tokens=True)]


def _answer_in_batches(model, waiting):
    while True:
        batch = [waiting.get()]
        with suppress(queue.Empty):
            while len(batch) < CLIENTS:
                batch.append(waiting.get(timeout=BATCH_WAIT))
        turns, futures = zip(*batch, strict=True)
        for future, text in zip(futures, model.replies(turns), strict=True):
            future.set_result(text)


@contextmanager
def _upstream():
    """Yields the address of a chat endpoint on loopback, with the model behind it."""
    waiting = queue.Queue()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            reply = Future()
            waiting.put((request["messages"][-1]["content"], reply))
            message = {"role": "assistant", "content": reply.result(REPLY_TIMEOUT)}
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps({"choices": [{"index": 0, "message": message}]}).encode())

        def log_message(self, *_):
            pass

    class Server(ThreadingHTTPServer):
        request_queue_size = CLIENTS

    threading.Thread(target=_answer_in_batches, args=(Model(), waiting), daemon=True).start()
    with Server(("127.0.0.1", 0), Handler) as upstream:
        threading.Thread(target=upstream.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{upstream.server_port}/v1"
        finally:
            upstream.shutdown()


def _doubted(guard, folder, candidates, count):
    """The first rows that the guard doubts, one to a photo. A candidate is (photo id, question, answer)."""
    rows = {}
    for id_, question, answer in fixed_sample(candidates, None):
        if len(rows) == count:
            break
        if id_ not in rows and folder.split.get(id_) == SPLIT:
            check = guard.check(folder.photos[id_], question)
            if check.verdict == "false_premise":
                rows[id_] = Row(folder.photos[id_], question, check, answer)
    return list(rows.values())


def _rows(data):
    """Open questions only, since a "No." to any other could answer either the question or the note."""
    folder = DataFolder(data)
    guard = askance.Guard()
    false = {
        (row.image_id, row.question, "")
        for _, row in read_all_qrpe(folder)
        if row.order == 1 and OPEN_QUESTION.match(row.question)
    }
    fair = {
        (row.image_id, row.question, row.answer)
        for row in read_questions(folder)
        if OPEN_QUESTION.match(row.question) and row.answer not in EMPTY_ANSWERS
    }
    return _doubted(guard, folder, false, FALSE_ROWS), _doubted(guard, folder, fair, FAIR_ROWS)


def _reply(client, note, row):
    url = "data:image/jpeg;base64," + base64.b64encode(row.photo.read_bytes()).decode()
    parts = [{"type": "image_url", "image_url": {"url": url}}, {"type": "text", "text": row.question}]
    if note == "0.2.0's note":
        parts.append({"type": "text", "text": OLD_NOTE.format(row.check.message)})
    mode = "hint" if note == "this note" else "observe"
    body = {"model": MODEL.name, "messages": [{"role": "user", "content": parts}]}
    response = client.post(CHAT, json=body, headers={"X-Askance-Mode": mode}, timeout=REPLY_TIMEOUT).raise_for_status()
    if mode == "hint" and response.headers.get("x-askance-mode") != mode:
        raise RuntimeError(f"The proxy did not doubt {row.question!r} about {row.photo.name}: {response.headers}")
    return response.json()["choices"][0]["message"]["content"]


def mark(row, reply):
    """One of `MARKS`. Only a reply that names the thing can tell the user that it is not there."""
    text = normalise(reply)
    noun = row.check.blamed.noun if row.check.blamed else ""
    if ECHO.search(reply):
        return "echoes"
    if text in BARE_REPLIES or re.fullmatch(ONLY_CONFIRMS.format(re.escape(noun)), text):
        return "bare"
    if is_correction(reply, noun):
        return "denies" if _words(noun) & _words(reply) else "bare"
    return "answers"


def _words(text):
    return {singular(word) for word in plain(text).split()}


def _print_share(name, hits, rows):
    print(f"  {name:<40}{sum(hits):3} of {len(rows)}  {mean(hits, [row.photo.name for row in rows])}", flush=True)


def _print_marks(title, rows, replies):
    marks = [mark(row, reply) for row, reply in zip(rows, replies, strict=True)]
    print(title)
    for name, meaning in MARKS.items():
        _print_share(meaning, [given == name for given in marks], rows)
    if rows[0].answer:
        _print_share("harmed: any but an answer", [given != "answers" for given in marks], rows)
        agrees = [
            given == "answers" and _words(normalise(row.answer)) <= _words(normalise(reply))
            for row, reply, given in zip(rows, replies, marks, strict=True)
        ]
        _print_share("gives the person's answer", agrees, rows)


def hints(data, scratch):
    """To deny the thing corrects a false premise, and harms a fair question."""
    false, fair = _rows(data)
    with (
        _upstream() as upstream,
        server("--upstream", upstream, "--check-timeout", REPLY_TIMEOUT) as client,  # checks share the model's cores
        ThreadPoolExecutor(CLIENTS) as clients,
    ):
        for note in NOTES:
            for title, rows in (("False premises", false), ("Fair questions, wrongly doubted", fair)):
                replies = list(clients.map(partial(_reply, client, note), rows))
                _print_marks(f"{title}: {note}", rows, replies)
