"""COCO's 80 categories, and the everyday words for them."""

from askance.questions.lexicon import IMITATIONS
from askance.questions.people import only_says_person
from askance.questions.synonyms import THING_SYNONYMS, word_table

GROUPS = {
    "person": "person",
    "vehicle": "bicycle, car, motorcycle, airplane, bus, train, truck, boat",
    "street": "traffic light, fire hydrant, stop sign, parking meter",
    "animal": "bird, cat, dog, horse, sheep, cow, elephant, bear, zebra, giraffe",
    "bag": "backpack, handbag, suitcase",
    "sport": "frisbee, skis, snowboard, sports ball, kite, baseball bat, baseball glove, skateboard, surfboard, "
    "tennis racket",
    "vessel": "bottle, wine glass, cup, bowl, vase",
    "utensil": "fork, knife, spoon",
    "food": "banana, apple, sandwich, orange, broccoli, carrot, hot dog, pizza, donut, cake",
    "furniture": "chair, couch, bed, dining table, bench",
    "electronics": "tv, laptop, mouse, remote, keyboard, cell phone",
    "appliance": "microwave, oven, toaster, refrigerator",
    "fixture": "toilet, sink",
    "other": "umbrella, tie, potted plant, book, clock, scissors, teddy bear, hair drier, toothbrush",
}


def as_noun(category: str) -> str:
    """The form that premises use."""
    return "ski" if category == "skis" else category


GROUP_OF = {as_noun(name): group for group, names in GROUPS.items() for name in names.split(", ")}
CATEGORIES = tuple(GROUP_OF)
# The groups whose names are everyday words for their members: a dog is an animal, but a tie is no "other".
_GROUPS_AS_NOUNS = ("vehicle", "animal", "bag", "utensil", "food", "furniture", "appliance")


# Words for some of a category's things: where one is there, so is the category.
NARROWER = word_table(
    """person: man, woman, boy, girl, child, kid, lady, guy, gentleman, player, skier, surfer, skateboarder,
    snowboarder, batter, catcher, umpire, rider, toddler, chef; cat: kitten; dog: puppy; horse: pony; sheep: lamb;
    cow: bull; bird: duck, pigeon, seagull, parrot, goose, swan; bear: polar bear; car: taxi; cup: mug;
    boat: sailboat, ship, canoe; cake: cupcake"""
)
# Wider words: where the category is there, so are they.
BROADER = {
    "dining table": ("table",),
    "cell phone": ("phone",),
    "sports ball": ("ball",),
    "baseball glove": ("glove",),
    "laptop": ("computer",),
    "tv": ("screen",),
    "stop sign": ("sign",),
    "potted plant": ("plant",),
    "teddy bear": ("stuffed animal", "toy"),
    "bicycle": ("bike",),
    "motorcycle": ("bike",),
    "wine glass": ("glass",),
    "suitcase": ("luggage",),
    **dict.fromkeys(("banana", "apple", "orange"), ("fruit",)),
    **dict.fromkeys(("broccoli", "carrot"), ("vegetable",)),
}


def category_of(noun: str) -> str | None:
    noun = THING_SYNONYMS.get(noun, noun)
    return noun if noun in GROUP_OF else NARROWER.get(noun)


def group_mates(category: str) -> tuple[str, ...]:
    """The categories that could be mistaken for this one, itself included."""
    group = GROUP_OF[category]
    if group == "other":
        return (category,)
    return tuple(name for name in CATEGORIES if GROUP_OF[name] == group)


def wider_category(noun: str) -> str | None:
    """The category that a narrower word falls in: a puppy is a dog, and a water bottle a bottle."""
    head = noun.rpartition(" ")[2]
    if noun != "person" and only_says_person(noun):
        return "person"
    if THING_SYNONYMS.get(noun, noun) in GROUP_OF or IMITATIONS.intersection(noun.split()[:-1]):
        return None
    return category_of(noun) or category_of(head)


def implied_by(category: str) -> set[str]:
    group = GROUP_OF[category]
    implied = {category, *BROADER.get(category, ())}
    if group in _GROUPS_AS_NOUNS:
        implied.add(group)
    return implied
