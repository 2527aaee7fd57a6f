"""The words that the guard knows, and SigLIP's vector of each."""

from collections import Counter
from pathlib import Path

import numpy as np

from askance.inputs.files import replacing
from askance.models.siglip import Siglip
from askance.questions import categories, lexicon
from askance.questions.names import photo_caption
from askance.questions.premises import Claim
from askance.questions.synonyms import THING_SYNONYMS

# How often a word must be used to be listed.
MIN_NOUN_USES = 2
MIN_COMPOUND_USES = 8
MIN_MODIFIER_USES = 6

SHADED_COLOURS = {f"{shade} {colour}" for shade in ("light", "dark") for colour in ("blue", "green", "brown", "gray")}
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


def with_implied(noun: str) -> set[str]:
    """The noun, and what is there wherever it is: a "race horse" is also a horse and an animal."""
    noun = THING_SYNONYMS.get(noun, noun)
    found = {noun}
    if noun not in lexicon.COMPOUNDS and noun not in categories.GROUP_OF:
        head = noun.rpartition(" ")[2]
        found.add(THING_SYNONYMS.get(head, head))
    if lexicon.IMITATIONS.intersection(noun.split()[:-1]):
        return found
    its_categories = filter(None, map(categories.category_of, found))
    return found.union(*map(categories.implied_by, its_categories))


def choose_things(usage: Counter[Claim]) -> list[str]:
    """COCO's categories come first, which is how the heads tell them from other words."""
    uses: Counter[str] = Counter()
    for claim, count in usage.items():
        if not claim.modifier:
            uses.update(dict.fromkeys(with_implied(claim.noun), count))
    common = [
        noun
        for noun, count in sorted(uses.items())
        if count >= (MIN_COMPOUND_USES if " " in noun else MIN_NOUN_USES) and noun.isascii()
    ]
    compounds = sorted(lexicon.COMPOUNDS - set(THING_SYNONYMS))
    return list(dict.fromkeys([*categories.CATEGORIES, *common, *EVERYDAY, *compounds]))


def choose_modifiers(usage: Counter[Claim]) -> list[str]:
    uses = Counter(claim.modifier for claim in usage.elements() if claim.modifier)
    common = {word for word, count in uses.items() if count >= MIN_MODIFIER_USES}
    return sorted(common | lexicon.COLOURS | SHADED_COLOURS)


def prompts_for(things: list[str], modifiers: list[str]) -> list[str]:
    """In the order of the checkpoint's table of words."""
    described = [f"a photo of something {word}" for word in modifiers]
    return [*map(photo_caption, things), *described, *NOT_PHOTOS]


def write_prompt_vectors(path: Path, prompts: list[str]) -> None:
    """Encodes only the prompts that the file does not hold already."""
    known: dict[str, np.ndarray] = {}
    if path.exists():
        with np.load(path) as stored:
            known.update(zip(stored["prompts"], stored["vectors"], strict=True))
    if missing := [prompt for prompt in prompts if prompt not in known]:
        known.update(zip(missing, Siglip().encode_text(missing), strict=True))
    with replacing(path) as scratch:
        np.savez(scratch, prompts=prompts, vectors=[known[prompt] for prompt in prompts])
