"""What the speed costs, and the figures that no command prints. These use the caches."""

import zlib
from functools import cache

import numpy as np

import askance
from askance.inputs.coco import read_objects
from askance.inputs.folder import DataFolder, coco_id
from askance.inputs.photos import Photo
from askance.inputs.relevance_sets import read_false_premise_replies
from askance.inputs.vqa import read_all_questions, read_questions
from askance.learning.metrics import mean
from askance.learning.sampling import fixed_sample
from askance.questions.answers import vqa_accuracy
from askance.questions.corrections import is_correction
from askance.questions.premises import read_question
from askance.questions.probes import existence_question


def _test_photos(folder, count, among):
    return fixed_sample((id_ for id_ in among if folder.split[id_] == "test"), count)


def accuracy(data, scratch):
    from benchmarks import stock

    folder, answer = DataFolder(data), stock.blip()
    questions = [row for row in read_questions(folder) if row.version == 1]
    ids = _test_photos(folder, 120, {row.image_id for row in questions})
    questions = [row for id_ in ids for row in questions if row.image_id == id_]
    ours = askance.load_answerer().replies([(Photo(folder.photos[row.image_id]), row.question) for row in questions])
    # Only its answers matter here, so the stock model may keep each photo's encoding too.
    encode, theirs = answer.model.vision_model.forward, []
    for id_ in ids:
        kept = []
        answer.model.vision_model.forward = lambda kept=kept, **inputs: (
            kept[0] if kept else (kept.append(encode(**inputs)) or kept[0])
        )
        theirs += [answer(folder.photos[id_], row.question) for row in questions if row.image_id == id_]
    marks = np.array(
        [
            [vqa_accuracy(a, q.answers, "always-normalise") for a in (r.answer, t)]
            for q, r, t in zip(questions, ours, theirs, strict=True)
        ]
    )
    photos, same = (
        [row.image_id for row in questions],
        [reply.answer == text for reply, text in zip(ours, theirs, strict=True)],
    )
    print(f"{len(marks)} questions: ours {mean(marks[:, 0], photos)}, stock {mean(marks[:, 1], photos)}")
    print(f"difference {mean(marks[:, 0] - marks[:, 1], photos)}; same answer {mean(same, photos)}")


def existence(data, scratch):
    """A library of the test photos; each question names a thing that COCO says is there."""
    folder, library, lacking, ranks = DataFolder(data), askance.Library(scratch / "library"), [], []
    objects = read_objects(folder)
    (scratch / "photos").mkdir()
    for id_ in _test_photos(folder, None, objects):
        (scratch / "photos" / folder.photos[id_].name).symlink_to(folder.photos[id_])
    library.index(scratch / "photos")
    for id_ in _test_photos(folder, 70, [id_ for id_ in objects if objects[id_]]):
        thing = sorted(objects[id_])[id_ % len(objects[id_])]
        result = library.explain(folder.photos[id_], existence_question(thing.replace("skis", "ski")), top=1)
        if result.answer == "yes":
            first = [example.image for example in result.counterexamples]
            nearest = [
                e.image for e in library.explain(folder.photos[id_], "?", scorer="distance", top=240).counterexamples
            ]
            lacking.append(bool(first) and thing not in objects[coco_id(first[0])])
            ranks += [nearest.index(image) + 1 for image in first]
    print(f"{len(lacking)} answered yes: the first counterexample lacks the thing in {mean(lacking)}")
    print(
        f"{len(ranks)} had one; median rank {np.median(ranks)}, {np.mean(np.array(ranks) <= 24):.0%} in the nearest 24"
    )


def corrections(data, scratch):
    """HaloQuest's replies to open questions with a premise should be corrections; people's VQA answers should not."""
    folder = DataFolder(data)
    premise = cache(lambda question: " ".join(claim.noun for claim in read_question(question).claims))
    held = [(q, reply) for q, reply in read_false_premise_replies(folder) if zlib.crc32(q.encode()) % 2]
    held = [(q, reply) for q, reply in held if q.lower().startswith(("wh", "how")) and premise(q)]
    missed = mean([not is_correction(reply, premise(q)) for q, reply in held], [q for q, _ in held])
    print(f"{len(held)} HaloQuest replies: {missed} missed")
    fair = [row for row in read_all_questions(folder)[:30_000] if row.answer_type == "other"]
    mistaken = mean([is_correction(row.answer, premise(row.question)) for row in fair])
    print(f"{len(fair)} VQA answers: {mistaken} taken for corrections")
