"""Builds an audit's tests from the public data sets, or mines them from a plain folder."""

from collections.abc import Iterator, Sequence

import numpy as np

from askance.counterexamples.examples import mined_examples
from askance.guard.weights import GuardWeights
from askance.inputs import relevance_sets as sets
from askance.inputs.folder import DataFolder
from askance.inputs.photos import Photo
from askance.inputs.vqa import read_complements, read_questions
from askance.learning.sampling import fixed_sample
from askance.library.cases import NEIGHBOURS
from askance.library.neighbours import neighbour_lists
from askance.models.encoders import DEFAULT_ENCODER, photo_vectors
from askance.questions.probes import existence_question
from askance.relevance.corpus import ABSENT, HUMAN, PRESENT, Corpus
from askance.relevance.evaluation import statement_question
from askance.relevance.mining import Recipe, mine_premises
from askance.reports.audit.cases import FALSE, TRUE, Test


def _higher_orders(limit: int) -> int:
    return max(1, limit // 8)


def _neighbour_tests(tests: list[Test], limit: int) -> Iterator[Test]:
    """Pairs whose partner is among the 24 nearest of the audit's own photos; each costs 24 more questions."""
    images, pairs = sorted({test.image for test in tests}), [test for test in tests if test.section == "pair"]
    if len(images) <= NEIGHBOURS or not pairs:
        return
    lists = neighbour_lists(photo_vectors(DEFAULT_ENCODER, [Photo(image) for image in images]), NEIGHBOURS)
    found = 0
    for own, partner in zip(pairs[::2], pairs[1::2], strict=True):
        around = [images[row] for row in lists[images.index(own.image)]]
        if partner.image in around and (found := found + 1) <= _higher_orders(limit):
            roles = {image: "target" if image == partner.image else "other" for image in around}
            for image, role in ({own.image: "original"} | roles).items():
                yield Test(
                    "neighbour", image, own.question, role, own.group, "", own.expected.split("|")[0], own.labelled_by
                )


def public_tests(data: DataFolder, limit: int) -> list[Test]:
    """On test photos only, and none that the shipped guard was trained or calibrated on."""
    used = set(GuardWeights().tensors["trained_on"].tolist())
    path = {id_: str(data.photos[id_]) for id_, split in data.split.items() if split == "test" and id_ not in used}
    questions = [row for row in read_questions(data) if row.image_id in path]
    partners, by_id = read_complements(data), {row.question_id: row for row in questions if row.version == 2}
    tests = [
        Test("answer", path[q.image_id], q.question, "|".join(q.answers), kind=q.answer_type, labelled_by=HUMAN)
        for q in fixed_sample(questions, limit, lambda row: str(row.image_id))
    ]
    pairs = [
        (one, by_id[partners[id_]])
        for id_, one in by_id.items()
        if id_ < partners.get(id_, -1) and partners[id_] in by_id
    ]
    for n, pair in enumerate(fixed_sample((p for p in pairs if p[0].answer != p[1].answer), max(1, limit // 2))):
        tests += [Test("pair", path[q.image_id], q.question, q.answer, f"pair {n}", labelled_by=HUMAN) for q in pair]

    twins: list[Sequence[sets.Pair]] = fixed_sample(
        (t for t in sets.read_qrpe(data) if t[0].order == 1 and all(p.image_id in path for p in t)), limit
    )
    statements = [row for row in sets.read_statements(data) if row.image_id in path]
    for order, kind in ((2, "attribute"), (3, "relation")):
        for row in fixed_sample((row for row in statements if row.kind.startswith(kind)), _higher_orders(limit)):
            texts = [" ".join(text.lower().split()) for text in (row.true, row.false)]
            twins.append(
                [sets.Pair(row.image_id, statement_question(text), text == texts[0], text, order) for text in texts]
            )
    for n, twin in enumerate(twins):
        tests += [
            Test(
                "premise",
                path[p.image_id],
                p.question,
                TRUE if p.relevant else FALSE,
                f"premise {n}",
                str(p.order),
                p.premise,
                HUMAN,
            )
            for p in twin
        ]
    tests += [
        Test("existence", path[row.image_id], row.question, "yes" if row.relevant else "no", "", "", row.premise, HUMAN)
        for row in fixed_sample(
            (row for row in sets.read_pope(data) if row.image_id in path), limit, lambda row: str(row.image_id)
        )
    ]
    return [*tests, *_neighbour_tests(tests, limit)]


def mined_tests(corpus: Corpus, limit: int) -> list[Test]:
    def test(
        section: str, photo: int, question: str, expected: str, group: str = "", kind: str = "", premise: str = ""
    ) -> Test:
        return Test(section, corpus.path(photo), question, expected, group, kind, premise, corpus.labelled_by)

    answered = fixed_sample((asked for asked in corpus.questions if asked.answer), limit)
    tests = [test("answer", asked.photo, asked.question, asked.answer, "", "other") for asked in answered]
    lists = neighbour_lists(corpus.gallery.features(DEFAULT_ENCODER), min(NEIGHBOURS, len(corpus.splits) - 1))
    for n, example in enumerate(fixed_sample(mined_examples(corpus, lists), max(1, limit // 2))):
        sides = ((example.photo, example.answer), (lists[example.photo, example.target], example.other_answer))
        tests += [test("pair", photo, example.question, answer, f"pair {n}") for photo, answer in sides]
    mined = (
        row
        for recipe in (Recipe("qrpe"), Recipe(orders=(2,)))
        for row in mine_premises(corpus, DEFAULT_ENCODER, recipe)
    )
    false = {(row.photo, row.question): row for row in mined if not row.relevant}
    twins = fixed_sample((row for row in false.values() if row.order == 1), limit)
    twins += fixed_sample((row for row in false.values() if row.order == 2), _higher_orders(limit))
    for n, row in enumerate(twins):
        sides = ((row.origin, TRUE), (row.photo, FALSE))
        tests += [
            test("premise", photo, row.question, side, f"premise {n}", str(row.order), row.premise)
            for photo, side in sides
        ]
    for state, expected in ((PRESENT, "yes"), (ABSENT, "no")):
        for photo, column in fixed_sample(np.argwhere(corpus.state == state).tolist(), max(1, limit // 2)):
            noun = corpus.nouns[column]
            tests.append(test("existence", photo, existence_question(noun), expected, "", "", noun))
    return [*tests, *_neighbour_tests(tests, limit)]
