"""The guard on photos and messages that it was not fitted on: `python -m benchmarks.second_look ROOT NAME...`."""

import io
import os
from dataclasses import replace
from functools import partial
from pathlib import Path
from unittest import mock

import numpy as np
import typer

import askance
from askance.cli.measuring import print_figures
from askance.guard.calibrating import examined_rows
from askance.guard.second.geometry import overlap
from askance.inputs.fair_questions import MarkedQuestion
from askance.inputs.photos import Photo
from askance.inputs.tables import read_rows
from askance.learning.metrics import mean
from askance.learning.sampling import fixed_sample
from askance.models import siglip
from askance.questions import categories
from askance.questions.lexicon import PLAIN_COLOURS
from askance.relevance.evaluation import Measure
from askance.relevance.table_evaluation import measure_rows
from benchmarks.everyday import stock_question
from benchmarks.timing import report, seconds
from scripts.second_look.examples import marked_claims
from scripts.second_look.sources import ONLY_REPORTED, TABLES, Sources
from scripts.second_look.written import read_written

RESAVED_QUALITY = 90
RESAVED_PHOTOS = 250
VARIANT_PHOTOS = 100
BOXED_PHOTOS = 200
SAME_BOX_FROM = 0.5
TIMED_QUESTIONS = 120
UNLISTED = "tapir sextant marimba abacus trebuchet axolotl theremin dulcimer okapi".split()


def tables(guard, sources):
    yield from measure_rows(guard, "written", sources.written("reported"), Path())
    for name in (ONLY_REPORTED, *TABLES):
        yield from measure_rows(guard, name, sources.table(name, reported=True), Path())


def _false_findings(guard, rows):
    threshold = guard.threshold
    for row, evidence in examined_rows(guard, rows, Path()):
        yield from ((row, one) for one in evidence.findings if one.margin < threshold)


def _share(name, outcomes):
    """From pairs of a mark and its photo."""
    return Measure("remarks", name, mean([mark for mark, _ in outcomes], [photo for _, photo in outcomes]))


def _labelled_boxes(sources, reported):
    photos = set(fixed_sample({row.images[0] for row in sources.table("coco", reported)}, BOXED_PHOTOS))
    rows = {str(sources.root / "wild" / row.get("image")): row for row in read_rows(sources.root / "wild/boxes.jsonl")}
    return {path: [(categories.as_noun(name), box) for name, box in rows[path].get("boxes")] for path in sorted(photos)}


def _things_instead(guard, boxes):
    """Asks for a missing thing of each group that a photo has."""
    present = {path: {name for name, _ in some} for path, some in boxes.items()}
    rows = [
        MarkedQuestion(f"Where is the {noun}?", [path])
        for path, names in present.items()
        for group in sorted(set(map(categories.group_mates, names)))
        for noun in fixed_sample(set(group) - names, 1, lambda noun, path=path: noun + Path(path).name)
    ]
    stops = [(row.images[0], finding.instead) for row, finding in _false_findings(guard, rows)]
    yield _share("stops that name another thing", [(bool(instead), path) for path, instead in stops])
    yield _share("it is labelled there", [(instead in present[path], path) for path, instead in stops if instead])


def _colours_instead(guard, sources, part):
    """Swaps each true colour for another. A thing of two colours counts against the guard."""
    true = {
        (str(sources.root / message.image), claim.noun): claim.modifier.replace("grey", "gray")
        for message in read_written(part)
        for claim, holds in marked_claims(message)
        if holds and claim.modifier.replace("grey", "gray") in PLAIN_COLOURS
    }
    rows = [
        MarkedQuestion(f"Where is the {PLAIN_COLOURS[PLAIN_COLOURS.index(colour) - 4]} {noun}?", [path], kind=colour)
        for (path, noun), colour in true.items()
    ]
    stops = [(row, finding.instead) for row, finding in _false_findings(guard, rows) if finding.claim.order == 2]
    yield _share("stops that name another colour", [(bool(instead), row.images[0]) for row, instead in stops])
    yield _share("it is the true one", [(instead == row.kind, row.images[0]) for row, instead in stops if instead])


def _boxes(boxes):
    rows = [
        MarkedQuestion(f"Where is the {noun}?", [path])
        for path, some in boxes.items()
        for noun in fixed_sample({name for name, _ in some}, 1, lambda noun, path=path: noun + Path(path).name)
    ]
    outcomes = []
    for row, evidence in examined_rows(askance.Guard(careful=True), rows, Path()):
        (path,) = row.images
        size = np.tile(Photo(path).image().size, 2)
        for finding in (one for one in evidence.findings if one.box):
            same = (overlap(finding.box, box / size) for name, box in boxes[path] if name == finding.claim.noun)
            outcomes.append((max(same, default=0) >= SAME_BOX_FROM, path))
    yield _share(f"boxes, given for {len(outcomes)} of {len(rows)} things, that match a labelled one", outcomes)


def remarks(guard, sources, reported=True):
    boxes = _labelled_boxes(sources, reported)
    yield from _things_instead(guard, boxes)
    yield from _colours_instead(guard, sources, "reported" if reported else "calibration")
    if guard.second_look:
        yield from _boxes(boxes)


def _jpeg(path, trimmed=0):
    image = Photo(path).image()
    buffer = io.BytesIO()
    image.crop((trimmed, 0, *image.size)).save(buffer, "JPEG", quality=RESAVED_QUALITY)
    return buffer.getvalue()


def _margins_twice(guard, sources, count):
    """Of `coco`'s rows, fair and false: on their photos as they are, and saved again."""
    rows = sources.table("coco", reported=True)
    paths = fixed_sample({row.images[0] for row in rows}, count)
    rows = sorted((row for row in rows if row.images[0] in paths), key=lambda row: row.images)
    margins = []
    for photos in ({path: Photo(path) for path in paths}, {path: Photo(_jpeg(path)) for path in paths}):
        margins.append([one.margin for one in guard.examine([(photos[row.images[0]], row.question) for row in rows])])
    return rows, *np.array(margins)


def steady(guard, sources):
    rows, before, after = _margins_twice(guard, sources, RESAVED_PHOTOS)
    changed = (before < guard.threshold) != (after < guard.threshold)
    yield Measure("steady", "verdicts changed by saving again", mean(changed, [row.images[0] for row in rows]))


def noise(_, sources):
    """How far saving again moves the first look's margins, with and without token merging and int8."""
    import torch

    from askance.runtime.torch_session import TorchSession

    torch.set_num_threads(1)
    # The graph needs one merge, so the second merges a single pair, after the last layer's attention.
    for merging, merges in (("merged", siglip.VISION.merges), ("not merged", {11: 195})):
        for precision in ("int8", "float32"):
            with mock.patch.object(siglip, "VISION", replace(siglip.VISION, merges=merges)):
                guard = askance.Guard(light=True, on_disk=False)
                network = guard.features._encoder.vision
                network.name += "" if merging == "merged" else "-unmerged"
                if precision == "float32":
                    session = TorchSession(network.graph(), "cpu", torch.float32)
                    network._load = lambda threads, session=session: session
                _, before, after = _margins_twice(guard, sources, VARIANT_PHOTOS)
            near = np.abs(before) < 3
            print(f"{merging}, {precision}: {np.abs(after - before)[near].mean():.3f} over {near.sum()} margins near 0")
    return []


def speed(_, sources):
    """Fair VQA questions, each with a full-size JPEG that is new to the guard."""
    os.environ["ASKANCE_NO_CACHE"] = "1"
    asked = [row for row in sources.table("coco", reported=True) if row.kind == "asked"]
    rows = fixed_sample(asked, 2 * TIMED_QUESTIONS, lambda row: row.question + Path(row.images[0]).name)
    # A crop tells apart two rows on one photo.
    photos = [_jpeg(row.images[0], trimmed=n % 16 + 1) for n, row in enumerate(rows)]
    questions = [row.question for row in rows]
    warm = [_jpeg(row.images[0], trimmed=20 + n) for n, row in enumerate(rows[: 3 + len(UNLISTED)])]
    peer = stock_question(sources.root / "data")
    for name, options in (("--light", {"light": True}), ("default", {})):
        guard = _loaded(askance.Guard(**options), warm)
        pairs = zip(photos[:TIMED_QUESTIONS], questions[:TIMED_QUESTIONS], strict=True)
        report(f"{name}, mean, one at a time", np.mean([seconds(partial(guard.check, *pair)) for pair in pairs]), peer)
        taken = seconds(partial(guard.check, photos[TIMED_QUESTIONS:], questions[TIMED_QUESTIONS:]))
        report(f"{name}, mean, in one list", taken / TIMED_QUESTIONS, peer)
    careful = _loaded(askance.Guard(careful=True), warm)
    pairs = zip(warm[3:], (f"Where is the {noun}?" for noun in UNLISTED), strict=True)
    report("every step, for a new word", np.median([seconds(partial(careful.check, *pair)) for pair in pairs]), peer)
    return []


def _loaded(guard, photos):
    for network in guard.second_look.networks if guard.second_look else ():
        network.load()
    guard.check(photos[:2], "Where is the elefant?")
    guard.check(photos[2], "Where is the elefant?")
    return guard


def main(root: Path, names: list[str], light: bool = False, budget: float | None = None):
    guard = askance.Guard(light=light, budget=budget)
    jobs = {job.__name__: job for job in (tables, remarks, steady, noise, speed)}
    for name in names:
        if measures := list(jobs[name](guard, Sources(root))):
            print_figures(measures)


if __name__ == "__main__":
    typer.run(main)
