"""Builds an audit's tests from the public data sets, or mines them from a plain folder."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from askance.counterexamples.examples import mined_examples
from askance.guard.weights import GuardWeights
from askance.inputs import relevance_sets as sets
from askance.inputs.folder import DataFolder
from askance.inputs.photos import Photo
from askance.inputs.vqa import VqaQuestion, read_complements, read_questions
from askance.learning.sampling import fixed_sample
from askance.library.cases import NEIGHBOURS
from askance.library.neighbours import neighbour_lists
from askance.models.encoders import DEFAULT_ENCODER, photo_vectors
from askance.questions.probes import existence_question
from askance.relevance.corpus import ABSENT, HUMAN, PRESENT, Corpus
from askance.relevance.evaluation import statement_question
from askance.relevance.mining import Recipe, mine_premises
from askance.reports.audit.cases import FALSE, TRUE, Test

PhotoPaths = Mapping[int, str]  # by COCO id


def _half(limit: int) -> int:
    """For tests that come in twos."""
    return max(1, limit // 2)


def _eighth(limit: int) -> int:
    """For attribute premises, relation premises and neighbour searches."""
    return max(1, limit // 8)


def _photo_id(row: VqaQuestion | sets.Pair) -> str:
    return str(row.image_id)


def _neighbour_search(own: Test, target: str, neighbours: Sequence[str]) -> Iterator[Test]:
    roles = {own.image: "original"}
    roles |= {image: "target" if image == target else "other" for image in neighbours}
    for image, role in roles.items():
        yield Test(
            section="neighbour",
            image=image,
            question=own.question,
            expected=role,
            group=own.group,
            premise=own.expected.split("|")[0],
            labelled_by=own.labelled_by,
        )


def _neighbour_tests(tests: list[Test], limit: int) -> Iterator[Test]:
    """Pairs whose partner is among the 24 nearest of the audit's own photos; each costs 24 more questions."""
    images = sorted({test.image for test in tests})
    pair_tests = [test for test in tests if test.section == "pair"]
    if len(images) <= NEIGHBOURS or not pair_tests:
        return
    vectors = photo_vectors(DEFAULT_ENCODER, [Photo(image) for image in images])
    lists = neighbour_lists(vectors, NEIGHBOURS)
    searches = []
    for own, partner in zip(pair_tests[::2], pair_tests[1::2], strict=True):
        neighbours = [images[row] for row in lists[images.index(own.image)]]
        if partner.image in neighbours:
            searches.append((own, partner.image, neighbours))
    for own, target, neighbours in searches[: _eighth(limit)]:
        yield from _neighbour_search(own, target, neighbours)


def _public_answers(questions: list[VqaQuestion], paths: PhotoPaths, limit: int) -> Iterator[Test]:
    for row in fixed_sample(questions, limit, _photo_id):
        yield Test(
            section="answer",
            image=paths[row.image_id],
            question=row.question,
            expected="|".join(row.answers),
            kind=row.answer_type,
            labelled_by=HUMAN,
        )


def _public_pairs(data: DataFolder, questions: list[VqaQuestion], paths: PhotoPaths, limit: int) -> Iterator[Test]:
    partners = read_complements(data)
    by_id = {row.question_id: row for row in questions if row.version == 2}
    pairs = []
    for id_, row in by_id.items():
        partner = by_id.get(partners[id_]) if id_ in partners else None
        if partner and id_ < partner.question_id and row.answer != partner.answer:
            pairs.append((row, partner))
    for n, pair in enumerate(fixed_sample(pairs, _half(limit))):
        for row in pair:
            yield Test(
                section="pair",
                image=paths[row.image_id],
                question=row.question,
                expected=row.answer,
                group=f"pair {n}",
                labelled_by=HUMAN,
            )


def _statement_twins(row: sets.Statement, order: int) -> list[sets.Pair]:
    true, false = (" ".join(text.lower().split()) for text in (row.true, row.false))
    return [
        sets.Pair(row.image_id, statement_question(text), relevant=text == true, premise=text, order=order)
        for text in (true, false)
    ]


def _public_premises(data: DataFolder, paths: PhotoPaths, limit: int) -> Iterator[Test]:
    first_order = (twins for twins in sets.read_qrpe(data) if twins[0].order == 1)
    usable = (twins for twins in first_order if all(row.image_id in paths for row in twins))
    chosen: list[Sequence[sets.Pair]] = fixed_sample(usable, limit)
    statements = [row for row in sets.read_statements(data) if row.image_id in paths]
    for order, kind in ((2, "attribute"), (3, "relation")):
        of_kind = (row for row in statements if row.kind.startswith(kind))
        chosen += [_statement_twins(row, order) for row in fixed_sample(of_kind, _eighth(limit))]
    for n, twins in enumerate(chosen):
        for row in twins:
            yield Test(
                section="premise",
                image=paths[row.image_id],
                question=row.question,
                expected=TRUE if row.relevant else FALSE,
                group=f"premise {n}",
                kind=str(row.order),
                premise=row.premise,
                labelled_by=HUMAN,
            )


def _public_existence(data: DataFolder, paths: PhotoPaths, limit: int) -> Iterator[Test]:
    usable = (row for row in sets.read_pope(data) if row.image_id in paths)
    for row in fixed_sample(usable, limit, _photo_id):
        yield Test(
            section="existence",
            image=paths[row.image_id],
            question=row.question,
            expected="yes" if row.relevant else "no",
            premise=row.premise,
            labelled_by=HUMAN,
        )


def public_tests(data: DataFolder, limit: int) -> list[Test]:
    """On test photos only, and none that the shipped guard was trained or calibrated on."""
    used = set(GuardWeights().tensors["trained_on"].tolist())
    paths = {id_: str(data.photos[id_]) for id_, split in data.split.items() if split == "test" and id_ not in used}
    questions = [row for row in read_questions(data) if row.image_id in paths]
    tests = [
        *_public_answers(questions, paths, limit),
        *_public_pairs(data, questions, paths, limit),
        *_public_premises(data, paths, limit),
        *_public_existence(data, paths, limit),
    ]
    return [*tests, *_neighbour_tests(tests, limit)]


def _mined_answers(corpus: Corpus, limit: int) -> Iterator[Test]:
    answered = (asked for asked in corpus.questions if asked.answer)
    for asked in fixed_sample(answered, limit):
        yield Test(
            section="answer",
            image=corpus.path(asked.photo),
            question=asked.question,
            expected=asked.answer,
            kind="other",
            labelled_by=corpus.labelled_by,
        )


def _mined_pairs(corpus: Corpus, limit: int) -> Iterator[Test]:
    other_photos = len(corpus.splits) - 1
    lists = neighbour_lists(corpus.gallery.features(DEFAULT_ENCODER), min(NEIGHBOURS, other_photos))
    for n, example in enumerate(fixed_sample(mined_examples(corpus, lists), _half(limit))):
        counterexample = lists[example.photo, example.target]
        for photo, answer in ((example.photo, example.answer), (counterexample, example.other_answer)):
            yield Test(
                section="pair",
                image=corpus.path(photo),
                question=example.question,
                expected=answer,
                group=f"pair {n}",
                labelled_by=corpus.labelled_by,
            )


def _mined_premises(corpus: Corpus, limit: int) -> Iterator[Test]:
    false = {}
    for recipe in (Recipe(method="qrpe"), Recipe(orders=(2,))):
        for row in mine_premises(corpus, DEFAULT_ENCODER, recipe):
            if not row.relevant:
                false[row.photo, row.question] = row
    chosen = fixed_sample((row for row in false.values() if row.order == 1), limit)
    chosen += fixed_sample((row for row in false.values() if row.order == 2), _eighth(limit))
    for n, row in enumerate(chosen):
        for photo, expected in ((row.origin, TRUE), (row.photo, FALSE)):
            yield Test(
                section="premise",
                image=corpus.path(photo),
                question=row.question,
                expected=expected,
                group=f"premise {n}",
                kind=str(row.order),
                premise=row.premise,
                labelled_by=corpus.labelled_by,
            )


def _mined_existence(corpus: Corpus, limit: int) -> Iterator[Test]:
    for state, expected in ((PRESENT, "yes"), (ABSENT, "no")):
        cells = np.argwhere(corpus.state == state).tolist()
        for photo, column in fixed_sample(cells, _half(limit)):
            noun = corpus.nouns[column]
            yield Test(
                section="existence",
                image=corpus.path(photo),
                question=existence_question(noun),
                expected=expected,
                premise=noun,
                labelled_by=corpus.labelled_by,
            )


def mined_tests(corpus: Corpus, limit: int) -> list[Test]:
    tests = [
        *_mined_answers(corpus, limit),
        *_mined_pairs(corpus, limit),
        *_mined_premises(corpus, limit),
        *_mined_existence(corpus, limit),
    ]
    return [*tests, *_neighbour_tests(tests, limit)]
