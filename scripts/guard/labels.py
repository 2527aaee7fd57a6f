"""Lists what is known to be in each photo, and encodes the vocabulary: `python -m scripts.guard.labels DATA WORK`.

Any further arguments are tables, whose photos the guard then learns nothing from.
"""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, TypedDict

import typer

from askance.inputs.coco import read_captions, read_objects
from askance.inputs.files import write_text
from askance.inputs.folder import DataFolder
from askance.inputs.relevance_sets import read_false_premise_replies, read_statements, read_visual_or_not
from askance.inputs.vqa import VqaQuestion, read_all_questions
from askance.questions import categories, lexicon
from askance.questions.premises import Claim, read_question, read_statement
from askance.runtime.threads import parallel
from scripts.guard import vocabulary
from scripts.left_out import photos_named

# How VQA's question types begin.
EXISTENCE_TYPES = ("is there", "are there", "how many", "is this a")
COLOUR_TYPES = ("what color", "what is the color")
NAMING_TYPES = ("what is", "what are", "what animal", "what room", "who is", "where")

HEDGES = frozenset(("no", "not", "or", "like"))  # with one of these, a yes does not say that the thing is there
ATTRIBUTE_QUESTION_WORDS = 4  # "Is the door open?"


class PhotoLabels(TypedDict):
    labelled: list[str] | None  # COCO's categories
    said: list[str]  # the nouns of its captions, questions and answers
    described: list[tuple[str, str, str]]  # (noun, modifier, other noun)


def confirms_existence(row: VqaQuestion) -> bool:
    counted = row.answer.isdigit() and row.answer != "0" and row.question_type.startswith("how many")
    affirmed = row.answer == "yes" and HEDGES.isdisjoint(row.question.split())
    return (counted or affirmed) and row.question_type.startswith(EXISTENCE_TYPES)


def colours_in(answer: str) -> list[str]:
    words = answer.replace(",", " ").replace(" and ", " ").split()
    shaded = len(words) == 2 and words[0] in lexicon.SHADES
    return [answer] if shaded else [word for word in words if word not in lexicon.SHADES]


def claims_of_answer(row: VqaQuestion, subject: str | None) -> list[Claim]:
    if subject:
        if row.question_type.startswith(COLOUR_TYPES):
            return [Claim(subject, colour) for colour in colours_in(row.answer)]
        if row.answer in lexicon.MATERIALS:
            return [Claim(subject, row.answer)]
        words = row.question.split()
        asks_attribute = row.question_type in ("is the", "are the") and len(words) == ATTRIBUTE_QUESTION_WORDS
        if asks_attribute and row.answer == "yes":
            return [Claim(subject, words[-1].strip("?").lower())]
    if row.question_type.startswith(NAMING_TYPES) and "name" not in row.question_type:
        return list(read_statement(f"the {row.answer}"))
    return []


def answered(row: VqaQuestion) -> list[Claim]:
    """What a question and its answer together say is there."""
    reading = read_question(row.question)
    claims = list(reading.claims)
    if reading.asked and confirms_existence(row):
        claims.append(Claim(reading.asked[0]))
    owners = {claim.owner for claim in claims}
    subjects = (claim.noun for claim in reading.claims if claim.order == 1 and claim.noun not in owners)
    return claims + claims_of_answer(row, next(subjects, None))


def true_claims(data: DataFolder) -> dict[int, list[Claim]]:
    """By photo, with repeats. Photos that are not in the folder count, and test photos do not."""
    claims: dict[int, list[Claim]] = defaultdict(list)
    rows = [row for row in read_all_questions(data) if data.split.get(row.image_id) != "test"]
    for row, said in zip(rows, parallel(answered, rows), strict=True):
        claims[row.image_id] += said
    captions = [(id_, text) for id_, texts in read_captions(data).items() for text in texts]
    statements = [(row.image_id, row.true) for row in read_statements(data)]
    for id_, text in captions + statements:
        if data.split[id_] != "test":
            claims[id_] += read_statement(text)
    return claims


def other_claims(data: DataFolder) -> Iterator[Claim]:
    """Those that label no photo, and only add to the vocabulary."""
    for row in read_statements(data):
        if data.split[row.image_id] == "train":
            yield from read_statement(row.false)
    questions = [row.question for row in read_visual_or_not(data) if row.visual and row.source != "textvqa"]
    questions += sorted({question for question, _ in read_false_premise_replies(data)})
    for reading in parallel(read_question, questions):
        yield from reading.claims
        yield from map(Claim, reading.asked)


def photo_labels(objects: set[str] | None, claims: set[Claim]) -> PhotoLabels:
    return {
        "labelled": None if objects is None else sorted(map(categories.as_noun, objects)),
        "said": sorted({noun for claim in claims for noun in vocabulary.with_implied(claim.noun)}),
        "described": sorted((claim.noun, claim.modifier, claim.other) for claim in claims if claim.modifier),
    }


def main(data: Path, work: Path, tables: Annotated[list[Path] | None, typer.Argument()] = None) -> None:
    folder = DataFolder(data)
    left_out = photos_named(tables or [])
    claims = {id_: some for id_, some in true_claims(folder).items() if id_ not in left_out}
    usage = Counter(claim for some in claims.values() for claim in some)
    usage.update(other_claims(folder))
    things = vocabulary.choose_things(usage)
    modifiers = vocabulary.choose_modifiers(usage)
    print(f"{len(things)} things, {len(modifiers)} attributes and relations", flush=True)

    objects = read_objects(folder)
    ids = [id_ for id_, split in folder.split.items() if split != "test" and id_ not in left_out]
    photos = {id_: photo_labels(objects.get(id_), set(claims.get(id_, []))) for id_ in ids}
    write_text(work / "labels.json", json.dumps({"things": things, "modifiers": modifiers, "photos": photos}))
    vocabulary.write_prompt_vectors(work / "prompts.npz", vocabulary.prompts_for(things, modifiers))


if __name__ == "__main__":
    typer.run(main)
