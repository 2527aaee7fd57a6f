"""`check`, `ask`, `index` and `explain` through Python, the command and HTTP. Times are for one item."""

import statistics
import sys
from functools import partial

import numpy as np

import askance
from askance.inputs.photos import Photo
from askance.inputs.tables import write_rows
from benchmarks import stock
from benchmarks.timing import ASKANCE, command, fresh_photos, report, request_body, seconds, server

SIZES = (1, 12, 120)
QUESTIONS = ("What color is the man's shirt?", "Is there a dog in the picture?", "What is on the table?")
STORY = (  # 55 words
    "We finally got back from visiting my sister last night, after the train was cancelled twice, and I have been "
    "going through everything on my phone while the washing machine runs. Most of it is blurry, but I rather like "
    "this one and might get it printed for the hallway, if it is good enough. "
)


def stock_question(data, answer=None):
    """Stock BLIP-VQA takes the same time for every question, so a few stand for any number."""
    answer, paths = answer or stock.blip(), sorted((data / "photos-full-size").iterdir())
    return statistics.median(seconds(partial(answer, paths[n], QUESTIONS[n % 3])) for n in range(7))


def _table(scratch, paths, questions):
    write_rows(scratch / "in.jsonl", [{"image": str(path), "question": q} for path in paths for q in questions], [])
    return ["--input", scratch / "in.jsonl", "--output", scratch / "out.jsonl"]


def _further_questions(story=""):
    things = "dog cat bus chair window shirt table plate horse tree sign car".split()
    return [f"{story}{frame} the {thing}?" for frame in ("What color is", "What is next to") for thing in things]


def _further(guard, path, story=""):
    return statistics.median(seconds(partial(guard.check, path, question)) for question in _further_questions(story))


def _long_messages(guard, path):
    answer = stock.blip()
    peer = statistics.median(seconds(partial(answer, path, question)) for question in _further_questions(STORY)[:7])
    report("check, Python, a further message of 60 words", _further(guard, path, STORY), peer)
    for repeats in (10, 100):
        message = STORY * repeats + QUESTIONS[0]
        words = len(message.split())
        report(f"check, Python, a further message of {words:,} words", seconds(partial(guard.check, path, message)))
    with server() as client:
        bodies = [request_body(path, question) for question in _further_questions(STORY)]
        times = [seconds(partial(client.post, "/check", json=body)) for body in bodies]
        report("check, HTTP, a further message of 60 words", statistics.median(times), peer)


def check(data, scratch):
    peer, guard, warm = stock_question(data), askance.Guard(light=True), fresh_photos(data, scratch / "warm", 3)
    guard.check(warm[:2], "Where is the cat?")
    guard.check(warm[2], "Where is the cow?")
    paths = fresh_photos(data, scratch / "singly", 12)
    singly = statistics.median(
        seconds(partial(guard.check, path, f"Where is dog {n}?")) for n, path in enumerate(paths)
    )
    report("check, Python, 1 photo", singly, peer)
    report("check, Python, a further question", _further(guard, paths[0]), peer)
    _long_messages(guard, paths[0])
    large = fresh_photos(data, scratch / "large", 5, (4000, 3000))
    report(
        "check, Python, a 12-megapixel photo",
        statistics.median(seconds(partial(guard.check, p, QUESTIONS[0])) for p in large),
        peer,
    )
    report("check, Python, a further question on it", _further(guard, large[0], "And "), peer)
    for size in SIZES[1:]:
        paths = fresh_photos(data, scratch / str(size), size)
        report(f"check, Python, {size} photos", seconds(partial(guard.check, paths, QUESTIONS[0])) / size, peer)
        taken, memory = command(*ASKANCE, "check", "--light", *_table(scratch, paths, QUESTIONS[:1]))
        report(f"check, command, {size} photos", taken / size, peer, memory)
    with server() as client:
        for name, questions in (("1 photo", QUESTIONS[0]), ("a further question", QUESTIONS[2])):
            times = [
                seconds(partial(client.post, "/check", json=request_body(path, f"{questions} {n}")))
                for n, path in enumerate(paths[:12])
            ]
            report(f"check, HTTP, {name}", statistics.median(times), peer)


def ask(data, scratch):
    peer, model = 3 * stock_question(data), askance.load_answerer()
    warm = fresh_photos(data, scratch / "warm", 3)
    model.replies([(Photo(path), "What?") for path in warm[:2]])
    model.answer(warm[2], "What?")
    for size in (1, 4, 40):
        paths = fresh_photos(data, scratch / str(size), size)
        pairs = [(photo, question) for photo in map(Photo, paths) for question in QUESTIONS]
        if size < 40:
            report(f"ask unguarded, Python, {size} × 3 questions", seconds(partial(model.replies, pairs)) / size, peer)
        taken, memory = command(*ASKANCE, "ask", "--no-guard", *_table(scratch, paths, QUESTIONS))
        report(f"ask --no-guard, command, {size} × 3 questions", taken / size, peer, memory)
    with server() as client:
        times = [
            seconds(lambda p=path: [client.post("/ask", json=request_body(p, q)) for q in QUESTIONS])
            for path in paths[:5]
        ]
        report("ask, guarded, HTTP, 1 × 3 questions", statistics.median(times), peer)
    chat, tiled = askance.load_answerer("HuggingFaceTB/SmolVLM-256M-Instruct", max_tokens=8), stock.smolvlm(8)
    ours = seconds(partial(chat.replies, pairs[:3]))
    report(
        "ask SmolVLM, Python, 1 × 3 questions",
        ours,
        3 * seconds(partial(tiled, paths[0], QUESTIONS[0])),
        note="ours: one tile",
    )


def index(data, scratch):
    encode, paths = stock.siglip(), fresh_photos(data, scratch / "stock", 32)
    encode(paths[:2])
    vectors = []
    peer = seconds(lambda: vectors.extend(encode(paths).numpy())) / len(paths)
    library = askance.Library(scratch / "library")
    library.index(scratch / "stock")
    ours = np.array(library.store.table().to_table().sort_by("path")["vector"].to_pylist())
    cosine = ((ours * vectors).sum(1) / np.linalg.norm(vectors, axis=1)).mean()
    for size in SIZES:
        fresh_photos(data, scratch / str(size), size)
        taken = seconds(partial(askance.Library(scratch / f"python-{size}").index, scratch / str(size)))
        report(f"index, Python, {size} photos", taken / size, peer, note=f"cosine to stock {cosine:.3f}")
        taken, memory = command(*ASKANCE, "index", scratch / str(size), "--library", scratch / f"command-{size}")
        report(f"index, command, {size} photos", taken / size, peer, memory)
    large, times = fresh_photos(data, scratch / "large", 24, (4000, 3000)), []
    fresh_photos(data, scratch / "small", 24)
    for name in ("large", "small"):
        times.append(seconds(partial(askance.Library(scratch / f"of-{name}").index, scratch / name)) / 24)
    note = f"{times[0] / times[1]:.2f}× a small one; {large[0].stat().st_size / 1e6:.1f} MB"
    report("index, Python, 24 photos of 12 megapixels", times[0], note=note)
    # Copies are hashed but not encoded, which makes a large library quickly; an unchanged file is never opened.
    (scratch / "many").mkdir()
    for n in range(15_000):
        (scratch / "many" / f"{n}.jpg").hardlink_to(paths[n % 2])
    library.index(scratch / "many")
    taken, memory = command(*ASKANCE, "index", scratch / "many", "--library", scratch / "library")
    report("index, command, 15,000 unchanged photos in all", taken, memory=memory)


def explain(data, scratch):
    peer, paths = 25 * stock_question(data), fresh_photos(data, scratch / "photos", 25)
    library = askance.Library(scratch / "library")
    library.index(scratch / "photos")
    # Questions with no premise, so that the guard spares the model none of the 24.
    first, *questions = (
        "What is this?",
        "Is it sunny?",
        "Is there a dog?",
        "What is in the background?",
        "Is it indoors?",
    )
    report("explain, Python, photos never seen", seconds(partial(library.explain, paths[0], first)), peer)
    report(
        "explain, Python, a new question",
        statistics.median(seconds(partial(library.explain, paths[0], q)) for q in questions),
        peer,
    )
    cached = ["env", "ASKANCE_NO_CACHE=0", *ASKANCE, "explain", "--library", scratch / "library", paths[0]]
    command(*cached, f"What is this, {scratch.name}?")
    taken, memory = command(*cached, f"Is it sunny, {scratch.name}?")
    report("explain, command, a new question", taken, peer, memory)
    with server("--library", scratch / "library") as client:
        times = [seconds(partial(client.post, "/explain", json=request_body(paths[0], q))) for q in (first, *questions)]
        report("explain, HTTP, a new question", statistics.median(times[1:]), peer)


def start(data, scratch):
    (path,) = fresh_photos(data, scratch / "photo", 1)
    peer, peer_memory = min(command(sys.executable, "-m", "benchmarks.stock", path, QUESTIONS[0]) for _ in range(2))
    taken, memory = sorted(command(*ASKANCE, "check", "--light", path, QUESTIONS[0]) for _ in range(5))[2]
    report("askance check, start to exit", taken, peer, memory, f"peer {peer_memory:.2f} GB")
    report("askance --help", statistics.median(command(*ASKANCE, "--help")[0] for _ in range(5)))


def bulk(data, scratch):
    paths = fresh_photos(data, scratch / "photos", 4)
    for rows in (1200, 12_000):
        taken, memory = command(
            *ASKANCE, "check", "--light", *_table(scratch, paths, [f"Where is dog {n}?" for n in range(rows // 4)])
        )
        report(f"check, command, {rows:,} rows on 4 photos", taken / rows, memory=memory)
