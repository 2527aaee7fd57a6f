"""Training and mining at the published sizes, on synthetic features."""

import os
import random
from dataclasses import replace
from functools import partial
from unittest.mock import patch

import numpy as np
import pyarrow.parquet as pq

from askance import Guard
from askance.inputs.folder import DataFolder
from askance.inputs.photos import Photo
from askance.inputs.vqa import read_all_questions
from askance.models.encoders import DEFAULT_ENCODER, Gallery
from askance.questions.categories import CATEGORIES
from askance.relevance.corpus import Asked, Corpus, public_corpus
from askance.relevance.mined_table import write_premises
from askance.relevance.mining import Recipe, mine_premises
from benchmarks.timing import ASKANCE, command, fresh_photos, own_peak, report, request_body, seconds, server

PHOTOS, EXAMPLES, QUESTIONS, ROWS = 123_287, 211_626, 658_111, 3_700_000


def _step_seconds(model, loss, steps, batch_size=64):
    import torch

    optimiser = torch.optim.Adam([p for p in model.parameters() if p.requires_grad], 1e-4, fused=True)

    def step(batch):
        optimiser.zero_grad()
        loss(batch).backward()
        optimiser.step()

    return float(
        np.median([seconds(partial(step, batch)) for batch in np.arange(steps * batch_size).reshape(steps, -1)])
    )


def neuralcx(data, scratch):
    """As in the test set, there are about three examples to a photo. Building our caches is timed too."""
    import torch

    from benchmarks.literal import LiteralNeuralCx, synthetic_examples, synthetic_neuralcx

    ours, examples = synthetic_neuralcx(), synthetic_examples(1280, 440)
    literal, targets, bound = LiteralNeuralCx(ours), torch.tensor(examples.targets), []
    scores = []
    fast = seconds(lambda: scores.append(ours.score(examples.cases))) / len(examples)
    with torch.no_grad():
        slow = (
            seconds(lambda: scores.extend(literal.eval()(examples.cases, np.arange(n, n + 64)) for n in (0, 64, 128)))
            / 192
        )
    report(
        "NeuralCX, scoring an example",
        fast,
        slow,
        note=f"largest gap {abs(scores[0][:64] - scores[1].numpy()).max():.0e}",
    )
    with torch.no_grad():
        forward = ours.bind(examples.cases)
        cached = seconds(lambda: [forward(np.arange(n, n + 64)) for n in range(0, 640, 64)]) / 640
    report("NeuralCX, scoring an example, caches built", cached, slow)
    caching = seconds(lambda: bound.append(ours.train().bind_loss(examples))) / len(examples)
    slow = _step_seconds(
        literal.train(), lambda b: torch.nn.functional.cross_entropy(literal(examples.cases, b), targets[b]), 4
    )
    report("NeuralCX, training on an example, first epoch", _step_seconds(ours, bound[0], 12) / 64 + caching, slow / 64)


def full_epoch(data, scratch):
    """Builds every cache at full size, from short questions, then times 40 steps of the epoch's 3,307."""
    from benchmarks.literal import synthetic_examples, synthetic_neuralcx

    model, examples = synthetic_neuralcx().train(), synthetic_examples(EXAMPLES, PHOTOS, words=2)
    epoch = _step_seconds(model, model.bind_loss(examples), 40) * EXAMPLES / 64
    report(
        "NeuralCX at full size, an epoch (from 40 steps)", epoch, memory=own_peak(), note=f"{epoch / 60:.0f} minutes"
    )


def mining(data, scratch):
    """Real questions, made distinct as often as VQA v2's are, on photos with ten of the 80 categories each."""
    generator, texts = np.random.default_rng(0), [row.question for row in read_all_questions(DataFolder(data))]
    state = (generator.random((PHOTOS, len(CATEGORIES))) < 0.125).astype(np.int8)
    state[:, 0] = generator.random(PHOTOS) < 0.55
    holders = {noun: np.flatnonzero(state[:, column]) for column, noun in enumerate(CATEGORIES)}
    random.seed(0)

    def asked(n):
        text = texts[n % len(texts)] + " " * (n // len(texts) % 3)
        named = next((word for word in text.lower().rstrip("? ").split() if word in holders), "person")
        return Asked(int(random.choice(holders[named])), text, "x")

    gallery = Gallery([Photo(next((data / "photos-full-size").iterdir()))] * PHOTOS)
    gallery.stored["synthetic"] = generator.standard_normal((PHOTOS, 768), np.float32)
    splits = np.where(np.arange(PHOTOS) < 82_783, "train", np.where(np.arange(PHOTOS) % 12, "test", "val"))
    corpus, counts = Corpus(gallery, splits, [asked(n) for n in range(QUESTIONS)], list(CATEGORIES), state), []

    def mine():
        rows = mine_premises(corpus, "synthetic", Recipe())
        counts.extend(write_premises(scratch / "rows.parquet", corpus, rows, "synthetic")[0])

    taken = seconds(mine)
    report("mining at full size", taken, memory=own_peak(), note=f"{sum(sum(row[2:]) for row in counts):,} rows")


def streaming(data, scratch):
    from askance.relevance.classifiers.base import ClassifierSettings
    from askance.relevance.classifiers.streaming import DECAY, Boosted, Logistic
    from benchmarks.literal import row_by_row_logistic, synthetic_rows

    rows, model = synthetic_rows(ROWS, PHOTOS, 50_000, 768), Logistic("logistic", ClassifierSettings("synthetic"))
    model.fit_inputs(rows)
    photos, questions = model.halves(rows)
    model.one_pass((photos, questions), rows[:1], 0.01)  # compiles it, which takes a few seconds
    ours = seconds(partial(model.one_pass, (photos, questions), rows, 0.01))
    some = zip(rows.photos[:200_000].tolist(), rows.questions.tolist(), rows.labels.tolist(), strict=False)
    joined = ((np.concatenate([photos[photo], questions[question]]), label) for photo, question, label in some)
    peer = seconds(partial(row_by_row_logistic, joined, 401, 0.01, DECAY)) * ROWS / 200_000
    report("logistic regression, 3.7 million rows", ours, peer, own_peak(), "peer: a NumPy loop, from 200,000 rows")
    del photos, questions, joined
    boosted = Boosted("xgboost", ClassifierSettings("synthetic", epochs=6))
    report("XGBoost, 3.7 million rows, 6 rounds", seconds(partial(boosted.fit, rows, [rows[:2000]])), memory=own_peak())


def relnets(data, scratch):
    """At the published sizes, on real questions. Scored rows come four to a question, as the published ones do."""
    import torch

    from benchmarks.literal import literal_relnet, synthetic_relnet, synthetic_rows

    texts = random.Random(0).sample([row.question for row in read_all_questions(DataFolder(data))], 1024)
    everything = np.arange(1024)
    rows = replace(synthetic_rows(1024, 1000, 1024, 4096), texts=texts, questions=everything)
    grouped = replace(rows, questions=everything // 4)
    for name in ("mlp", "relnet1", "relnet2", "relnet3", "relnet4"):
        model = synthetic_relnet(name, rows)
        by_turns = [
            _step_seconds(model.network, lambda batch, forward=forward: forward(batch).mean(), 8, 100) / 100
            for forward in (model.bind(rows), partial(literal_relnet, model, rows)) * 3
        ]
        report(f"{name}, training on a row", min(by_turns[::2]), min(by_turns[1::2]))
        model.network.eval()
        with torch.no_grad():
            jobs = partial(model.predict, grouped), partial(literal_relnet, model, grouped, everything)
            report(f"{name}, scoring a row", *(min(seconds(job) for _ in range(3)) / 1024 for job in jobs))


def _thinned(data, folder, step):
    """The same files, with one photo in `step`."""
    folder.mkdir()
    others = [path for path in data.iterdir() if not path.name.startswith("photos")]
    for path in others + sorted(DataFolder(data / "photos").photos.values())[::step]:
        (folder / path.name).symlink_to(path)
    return folder


def commands(data, scratch):
    """`mine` and `train` from start to exit at three sizes, with the features cached; then the model as a guard."""
    cached, table, model = ["env", "ASKANCE_NO_CACHE=0", *ASKANCE], scratch / "mined.parquet", scratch / "model"
    with patch.dict(os.environ, ASKANCE_NO_CACHE="0"):
        for step in (50, 7, 1):
            part = _thinned(data, scratch / str(step), step)
            public_corpus(DataFolder(part)).gallery.features(DEFAULT_ENCODER)
            taken, memory = command(*cached, "mine", "premises", "--data", part, "--output", table)
            count = f"{pq.read_metadata(table).num_rows:,} rows"
            report(f"mine premises, command, {count}", taken, memory=memory)
            taken, memory = command(*cached, "train", "relnet2", "--data", table, "--epochs", 1, "--output", model)
            report(f"train relnet2, command, an epoch, {count}", taken, memory=memory)
    question, photos = "What color is the dog?", fresh_photos(data, scratch / "fresh" / "photos", 26)
    for label, path in (("shipped guard", None), ("relnet2 as the guard", model)):
        (guard := Guard(path)).check(photos[0], question)
        report(f"{label}, Python, a photo of 12", seconds(partial(guard.check, photos[1:13], question)) / 12)
        options = ["--guard", path] if path else []
        taken, memory = command(*ASKANCE, "check", photos[0], question, *options)
        report(f"{label}, command, start to exit", taken, memory=memory)
        with server(*options) as client:
            posts = [partial(client.post, "/check", json=request_body(photo, question)) for photo in photos[13:]]
            report(f"{label}, HTTP, a photo", np.median([seconds(lambda p=p: p().raise_for_status()) for p in posts]))
