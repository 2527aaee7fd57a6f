"""What is known to be in each photo, gathered from its labels, captions, questions and answers."""

import json
import sys
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np

from askance.inputs.coco import read_captions, read_objects
from askance.inputs.folder import DataFolder
from askance.inputs.relevance_sets import read_false_premise_replies, read_statements, read_visual_or_not
from askance.inputs.vqa import read_all_questions
from askance.models.siglip import Siglip
from askance.questions import categories, lexicon
from askance.questions.premises import Claim, read_question, read_statement

NOT_PHOTOS = [
    *("a screenshot of a phone", "a screenshot of a website", "a screenshot of a computer program"),
    *("a scanned document", "a page of text", "a receipt", "a chart", "a diagram", "a table of numbers", "a map"),
    *("a cartoon", "a pencil drawing", "a child's drawing", "clip art", "a logo", "an icon", "a silhouette"),
    *("a comic strip", "an oil painting", "an illustration", "a medical scan", "a microscope image"),
]


# Things that people ask about and the data sets happen not to name.
EVERYDAY = (
    "lion tiger penguin kangaroo panda dolphin whale shark snake frog turtle rabbit squirrel fox wolf deer monkey "
    "gorilla owl eagle crocodile rhino hippo camel pig chicken spider bee butterfly crab hamster lizard dinosaur "
    "unicorn dragon robot astronaut rocket helicopter ambulance tractor submarine tram wheelchair stroller piano "
    "guitar violin drum trumpet saxophone flute hammer screwdriver wrench drill saw axe shovel broom ladder kettle "
    "pineapple watermelon strawberry grape lemon pear peach coconut sushi taco waffle croissant volcano waterfall "
    "rainbow cactus castle pyramid windmill lighthouse tent snowman balloon telescope microscope typewriter wallet "
    "passport coin banknote envelope pill thermometer cane crutch escalator elevator chandelier saucer teapot"
).split()


def answered(row) -> list[Claim]:
    """What a question and its answer together say is there."""
    reading = read_question(row.question)
    claims = list(reading.claims)
    counted = row.answer.isdigit() and row.answer != "0" and row.question_type.startswith("how many")
    if (row.answer == "yes" and not {"no", "not", "or", "like"} & set(row.question.split())) or counted:
        existence = row.question_type.startswith(("is there", "are there", "how many", "is this a"))
        claims += [Claim(noun) for noun in reading.asked[: 1 if existence else 0]]
    nouns = [claim.noun for claim in reading.claims if claim.order == 1 and claim.noun not in {c.owner for c in claims}]
    words = row.answer.replace(",", " ").replace(" and ", " ").split()
    if nouns and row.question_type.startswith(("what color", "what is the color")):
        shaded = len(words) == 2 and words[0] in lexicon.SHADES
        claims += [Claim(nouns[0], word) for word in ([row.answer] if shaded else words) if word not in lexicon.SHADES]
    elif nouns and row.answer in lexicon.MATERIALS:
        claims.append(Claim(nouns[0], row.answer))
    elif (
        nouns and row.answer == "yes" and row.question_type in ("is the", "are the") and len(row.question.split()) == 4
    ):
        claims.append(Claim(nouns[0], row.question.split()[-1].strip("?").lower()))
    elif row.question_type.startswith(("what is", "what are", "what animal", "what room", "who is", "where")):
        claims += read_statement(f"the {row.answer}") if "name" not in row.question_type else []
    return claims


def with_implied(noun: str) -> set[str]:
    noun = categories.SYNONYMS.get(noun, noun)
    head = noun.rpartition(" ")[2]
    literal = noun not in lexicon.COMPOUNDS and noun not in categories.GROUP_OF
    found = {noun, categories.SYNONYMS.get(head, head)} if literal else {noun}
    if lexicon.IMITATIONS.intersection(noun.split()[:-1]):
        return found
    return found.union(*(categories.implied_by(c) for word in found if (c := categories.category_of(word))))


def main(data: DataFolder, work: Path) -> None:
    said, usage = defaultdict(set), Counter()
    for row in read_all_questions(data):
        split = data.split.get(row.image_id, "elsewhere")
        if split != "test":
            claims = answered(row)
            usage.update(claims)
            if split != "elsewhere":
                said[row.image_id].update(claims)
    texts = [(id_, text) for id_, some in read_captions(data).items() for text in some]
    for id_, text in texts + [(row.image_id, row.true) for row in read_statements(data)]:
        if data.split[id_] != "test":
            claims = read_statement(text)
            said[id_].update(claims)
            usage.update(claims)
    for row in read_statements(data):
        if data.split[row.image_id] == "train":
            usage.update(read_statement(row.false))
    others = [row.question for row in read_visual_or_not(data) if row.visual and row.source != "textvqa"]
    for question in others + sorted({question for question, _ in read_false_premise_replies(data)}):
        reading = read_question(question)
        usage.update([*reading.claims, *map(Claim, reading.asked)])

    nouns, modifiers = Counter(), Counter()
    for claim, count in usage.items():
        if claim.modifier:
            modifiers[claim.modifier] += count
        else:
            nouns.update(dict.fromkeys(with_implied(claim.noun), count))
    common = [noun for noun, count in sorted(nouns.items()) if count >= (8 if " " in noun else 2) and noun.isascii()]
    things = [*categories.CATEGORIES, *common, *EVERYDAY, *sorted(lexicon.COMPOUNDS - set(categories.SYNONYMS))]
    things = [n for n in dict.fromkeys(things) if n in lexicon.COMPOUNDS or n.split()[-1] not in lexicon.NOT_THINGS]
    shaded = {f"{shade} {colour}" for shade in ("light", "dark") for colour in ("blue", "green", "brown", "gray")}
    described = sorted({word for word, count in modifiers.items() if count >= 6} | lexicon.COLOURS | shaded)
    print(f"{len(things)} things, {len(described)} attributes and relations", flush=True)

    objects = read_objects(data)
    photos = {
        id_: {
            "labelled": sorted(map(categories.as_noun, objects[id_])) if id_ in objects else None,
            "said": sorted(set().union(*(with_implied(claim.noun) for claim in said[id_]))),
            "described": sorted((c.noun, c.modifier, c.other) for c in said[id_] if c.modifier),
        }
        for id_, split in data.split.items()
        if split != "test"
    }
    (work / "labels.json").write_text(json.dumps({"things": things, "modifiers": described, "photos": photos}))

    # One mention of "mouse" means the computer's, and of "remote" the television's.
    senses = {"mouse": "computer mouse", "remote": "remote control", "tv": "television", "orange": "orange fruit"}
    prompts = [f"a photo of {lexicon.with_article(senses.get(n, n), n).removeprefix('any ')}" for n in things]
    prompts += [f"a photo of something {word}" for word in described] + NOT_PHOTOS
    store = work / "prompts.npz"
    known = dict(zip(*np.load(store).values(), strict=True)) if store.exists() else {}
    if missing := [prompt for prompt in prompts if prompt not in known]:
        known.update(zip(missing, Siglip().read(missing), strict=True))
    np.savez(store, prompts=prompts, vectors=[known[prompt] for prompt in prompts])


if __name__ == "__main__":
    main(DataFolder(sys.argv[1]), Path(sys.argv[2]))
