"""Word lists and word forms."""


def word_set(text: str) -> frozenset[str]:
    return frozenset(word.replace("_", " ") for word in text.split())


BE = word_set("is are was were am be been being")
MODALS = word_set("can could may might must shall should will would")
AUXILIARIES = BE | MODALS | word_set("do does did has have had")

COLOURS = word_set(
    "red orange yellow green blue purple pink brown black white gray grey tan beige silver gold golden maroon teal "
    "turquoise navy cream khaki violet burgundy blonde blond"
)
PLAIN_COLOURS = tuple("red orange yellow green blue purple pink brown black white gray".split())
SHADES = word_set("light dark bright pale")
MATERIALS = word_set(
    "wood wooden metal metallic plastic glass leather brick stone concrete steel ceramic porcelain wicker cardboard "
    "paper rubber marble granite iron chrome denim cloth cement"
)
SIZES = word_set("big large huge giant small little tiny tall short long thin thick fat wide narrow skinny")
NUMBERS = word_set("two three four five six seven eight nine ten 2 3 4 5 6 7 8 9 10")
_COUNTING = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen seventeen "
    "eighteen nineteen twenty"
)
# Not "a pair" or "a couple": a pair of scissors is one, and a couple of them any few.
_VALUES = {word: value for value, name in enumerate(_COUNTING.split()) for word in (name, str(value))} | {"dozen": 12}
# A photo cannot show whose relative someone is.
RELATIVES = word_set(
    "son daughter husband wife hubby brother sister grandma grandpa granny gran nan grandad granddad grandmother "
    "grandfather grandson granddaughter grandchild grandkid grandparent aunt uncle niece nephew cousin boyfriend "
    "girlfriend fiance fiancee partner friend neighbour neighbor colleague coworker roommate flatmate boss"
)
PORTIONS = word_set("piece slice bunch group pair herd flock pile stack row set couple bit")
# A toy horse is no horse.
IMITATIONS = word_set("toy fake stuffed plush lego cartoon inflatable")

# Things in their own right, whatever their last word is: a hot dog is no dog.
COMPOUNDS = word_set(
    "hot_dog french_fry teddy_bear remote_control dining_table dining_room living_room parking_meter parking_lot "
    "cutting_board stuffed_animal polar_bear traffic_light stop_sign stop_light street_light fire_hydrant cell_phone "
    "mobile_phone smart_phone wine_glass potted_plant hair_drier hair_dryer ice_cream orange_juice green_bean "
    "sweet_potato hot_sauce high_chair high_heel wet_suit t_shirt tank_top trash_can garbage_can soda_can "
    "washing_machine vending_machine sewing_machine frying_pan steering_wheel swimming_pool sleeping_bag bathing_suit "
    "shopping_cart rocking_chair toilet_paper paper_towel home_plate double_decker life_jacket red_wine white_wine "
    "sea_lion guinea_pig golden_retriever ceiling_fan picture_frame bus_stop sports_ball sports_car counter_top "
    "stove_top night_stand hot_air_balloon soft_drink peanut_butter license_plate car_seat name_tag price_tag ear_tag "
    "baby_seat love_seat cookie_sheet chicken_wing pony_tail smiley_face ski_lift ski_pole school_bus fire_truck "
    "fire_engine space_shuttle light_switch light_bulb"
)

_IRREGULAR = dict(
    pair.split(":")
    for pair in "men:man women:woman children:child people:person mice:mouse geese:goose feet:foot teeth:tooth "
    "knives:knife leaves:leaf shelves:shelf calves:calf loaves:loaf wolves:wolf scarves:scarf halves:half "
    "hooves:hoof wives:wife lives:life buses:bus busses:bus oxen:ox cacti:cactus lenses:lens skis:ski skies:sky "
    "menus:menu taxis:taxi bikinis:bikini kiwis:kiwi cookies:cookie ties:tie pies:pie movies:movie "
    "brownies:brownie veggies:veggie hoodies:hoodie smoothies:smoothie selfies:selfie calories:calorie "
    "beanies:beanie neckties:necktie bowties:bowtie shoes:shoe toes:toe canoes:canoe mustaches:mustache".split()
)
_PLURALS = {one: several for several, one in reversed(_IRREGULAR.items())}
_OWN_PLURAL = word_set("sheep fish deer moose bison aircraft")
ALWAYS_PLURAL = word_set("glasses sunglasses eyeglasses scissors pants shorts jeans trousers clothes goggles stairs "
                     "headphones pajamas binoculars tongs pliers bleachers woods")  # fmt: skip
_UNCHANGED = ALWAYS_PLURAL | word_set(
    "species series lens gas canvas news christmas outdoors indoors surroundings thanks"
)
UNCOUNTED = word_set(
    "food water grass snow sand hair milk coffee tea wine beer juice bread rice cheese meat broccoli lettuce soup "
    "sauce pasta furniture luggage clothing graffiti fruit ice smoke dirt hay wood money jewelry silverware butter "
    "cereal bacon corn spinach chocolate frosting icing ketchup mustard soap wallpaper flooring bedding lettering "
    "turf decor liquid cattle toilet_paper ice_cream fur pavement gravel toothpaste sugar salt beef ham celery "
    "seafood paint laundry equipment rubbish garbage trash mud yarn wool gravy garlic salmon sushi spaghetti popcorn "
    "yogurt flour dough firewood makeup lipstick cutlery mould mold rust moss foliage scaffolding artwork"
)


def singular(noun: str) -> str:
    if noun in _IRREGULAR:
        return _IRREGULAR[noun]
    if noun.endswith("men") and noun not in ("ramen", "specimen", "abdomen", "omen"):
        return noun.removesuffix("men") + "man"
    if len(noun) < 3 or noun in _UNCHANGED or not noun.endswith("s") or noun.endswith(("ss", "us", "is")):
        return noun
    if noun.endswith("ies"):
        return noun.removesuffix("ies") + "y"
    if noun.endswith(("ches", "shes", "sses", "xes", "oes")):
        return noun.removesuffix("es")
    return noun.removesuffix("s")


def plural(noun: str) -> str:
    start, space, head = noun.rpartition(" ")
    if head in _UNCHANGED or head in UNCOUNTED or head in _OWN_PLURAL:
        return noun
    if head in _PLURALS:
        return start + space + _PLURALS[head]
    if head.endswith("y") and not head.endswith(("ay", "ey", "oy", "uy")):
        return noun.removesuffix("y") + "ies"
    return noun + ("es" if head.endswith(("s", "x", "ch", "sh", "ato")) else "s")


def number_in(words: str) -> int:
    """The exact number that these words give, up to twenty. Otherwise 0."""
    exact = [word for word in words.split() if word not in ("all", "the", "a", "these", "those")]
    return _VALUES.get(exact[0], 0) if len(exact) == 1 else 0


def attribute_kind(attribute: str) -> str:
    last = attribute.rpartition(" ")[2]
    for kind, words in (("colour", COLOURS), ("material", MATERIALS), ("size", SIZES), ("number", NUMBERS)):
        if last in words:
            return kind
    return "action" if last.endswith("ing") else "state"


def with_article(phrase: str, noun: str) -> str:
    """ "a dog", "an orange cat", "any scissors"."""
    head = noun.rpartition(" ")[2]
    if head in ALWAYS_PLURAL or head in UNCOUNTED or noun in UNCOUNTED:
        return f"any {phrase}"
    vowel = phrase[0] in "aeiou" and not phrase.startswith(("uni", "ute", "use", "uk", "eu"))
    return f"{'an' if vowel else 'a'} {phrase}"
