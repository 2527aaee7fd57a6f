"""The word lists that premise extraction rests on."""


def _set(text: str) -> frozenset[str]:
    return frozenset(word.replace("_", " ") for word in text.split())


BE = _set("is are was were am be been being")
MODALS = _set("can could may might must shall should will would")
AUXILIARIES = BE | MODALS | _set("do does did has have had")
WH = _set("what which who whom whose where when why how")
DEMONSTRATIVES = _set("this that these those")
OWNERS = _set("my your his her its our their")
DEFINITE = DEMONSTRATIVES | OWNERS | _set("the each both every")
INDEFINITE = _set("a an any some another no either neither")
NEGATIONS = _set("not no without never neither nor instead missing lack lacks lacking absent")
SUPPOSITIONS = _set("if whether unless suppose supposing assuming imagine")
PLACE_PREPOSITIONS = _set(
    "on in at under underneath beneath below above over behind beside near by inside outside between around across "
    "against along atop onto into through"
)
LONG_PREPOSITIONS = (
    *(f"{start} the {side} of" for start in ("to", "on") for side in ("left", "right", "side")),
    *(
        "in front of",
        "on top of",
        "in back of",
        "next to",
        "close to",
        "inside of",
        "outside of",
        "left of",
        "right of",
    ),
)

COLOURS = _set(
    "red orange yellow green blue purple pink brown black white gray grey tan beige silver gold golden maroon teal "
    "turquoise navy cream khaki violet burgundy blonde blond"
)
SHADES = _set("light dark bright pale")
MATERIALS = _set(
    "wood wooden metal metallic plastic glass leather brick stone concrete steel ceramic porcelain wicker cardboard "
    "paper rubber marble granite iron chrome denim cloth cement"
)
SIZES = _set("big large huge giant small little tiny tall short long thin thick fat wide narrow skinny")
NUMBERS = _set("two three four five six seven eight nine ten 2 3 4 5 6 7 8 9 10")
# Adjectives that pick a thing out of several without saying what it looks like.
POINTERS = _set(
    "other same main only left right middle center top bottom front back rear first second third fourth last next "
    "upper lower far near nearby whole entire particular specific certain various different many much few several "
    "more most own one single very such visible pictured shown featured leftmost rightmost central all both "
    "foreground background dominant predominant primary actual exact overall general color colour colored coloured"
)
# A thing so described need not be in view.
ABSENT = _set(
    "missing absent imaginary hidden invisible lost former future previous favorite favourite usual typical average "
    "ideal original possible likely expected unseen best"
)
# A toy horse is no horse.
IMITATIONS = _set("toy fake stuffed plush lego cartoon inflatable")

# "The kind of dog" and "a slice of pizza" speak of the dog and the pizza.
KINDS = _set("kind type sort breed species brand make model style variety flavor flavour color colour shape size")
PORTIONS = _set("piece slice bunch group pair herd flock pile stack row set bouquet lot couple bit")
PARTS = _set("window door handle lid seat face tail wing wheel tire crust roof headlight windshield screen sheet tag")
# "The shirt color" speaks of the shirt.
PROPERTIES = KINDS | _set("name number age price height length pattern topping")

# Read as one thing, though a word of them could pass for an adjective, a verb or a thing of its own.
COMPOUNDS = _set(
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

NOT_THINGS = (
    PROPERTIES
    | PORTIONS
    | _set(
        # The photo and places in it.
        "photo photograph picture pic image scene shot view frame camera photographer viewer foreground background "
        "left right top bottom middle center centre side front back rear corner edge end part area section half rest "
        "distance direction position location place spot space surface region angle level base inside outside "
        "interior exterior setting environment surroundings landscape scenery focus subject horizon tip portion "
        "perspective screenshot snapshot selfie north south east west world earth country state city town continent "
        "nation home ground air site destination vicinity habitat indoors outdoors upside middle midst beginning "
        # Stand-ins.
        "thing object item one stuff something anything everything nothing someone somebody anyone anybody everyone "
        "everybody nobody other structure entity element feature detail content figure body material substance "
        "product unit device equipment gear accessory article component ingredient topping obstacle source piece "
        "individual "
        # Time and weather.
        "time day night year month week hour minute second moment season date morning afternoon evening daytime "
        "nighttime era period decade century today tomorrow yesterday future past summer winter spring fall autumn "
        "weather temperature climate wind sun sunlight daylight lighting holiday occasion rain birthday breakfast "
        "lunch dinner meal noon christmas "
        # What is read or measured.
        "word letter digit text writing language title message phrase caption sentence information info instruction "
        "description ad advertisement amount quantity total count sum weight width depth speed limit cost value score "
        "percentage percent degree volume capacity calorie rate range measurement scale shade hue tone scheme texture "
        "design theme form format version edition code address website font initial abbreviation slogan term label "
        "expiration majority dozen mile inch pound dollar cent price rating recipe answer question difference "
        # What is understood, not seen.
        "way reason purpose use function cause effect result meaning point idea problem fact chance sense story "
        "history origin example category class genre role job occupation profession career gender sex race "
        "nationality ethnicity religion culture relationship relation mood emotion feeling expression look appearance "
        "condition status situation quality safety danger risk health life nature order method technique process "
        "action activity event sport game match play trick move motion movement pose posture gesture stance task work "
        "fun turn trip ride journey race competition party celebration attention interest help need care service "
        "business company manufacturer maker owner author artist creator sponsor brand airline team organization "
        "industry government sound noise smell taste music song movie show program power energy electricity common "
        "case matter course mode transportation transport technology system protection rule law right opinion "
        "comparison contrast absence presence lack existence evidence possibility probability likelihood benefit "
        "advantage goal skill art architecture decor cuisine diet nutrition vitamin protein fashion attire thanks "
        "thank please hello hi lot plenty enough kind shame favor charge sale contact touch control traffic flight "
        "war wild tint forefront usa us inning act plan sequence formation phase force mean call significance "
        "summertime wintertime precipitation landform terrain land route establishment neighborhood college capital "
        "series change exercise maneuver contest tournament agency property motto chapter share outskirt hit cut jump "
        "leap northwest midwest numeral ratio designation graphic border character outline mess damage clearance fuel "
        "hairstyle parent father mother mom dad husband wife homeowner"
    )
)
# Any other word in -ing that ends a phrase is a verb: "the arrow pointing".
ING_NOUNS = _set(
    "building ceiling painting drawing ring wing king swing string spring sling thing clothing icing frosting railing "
    "awning earring dressing filling stuffing bedding siding flooring roofing fencing netting wiring piping plumbing "
    "dumpling pudding duckling stocking legging carving engraving molding marking covering opening crossing lettering "
    "packaging wrapping paneling shelving seating seasoning scaffolding lightning sibling writing lighting topping "
    "setting morning evening wedding something anything nothing everything"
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
ALWAYS_PLURAL = _set("glasses sunglasses eyeglasses scissors pants shorts jeans trousers clothes goggles stairs "
                     "headphones pajamas binoculars tongs pliers bleachers woods")  # fmt: skip
_UNCHANGED = ALWAYS_PLURAL | _set("species series lens gas canvas news christmas outdoors indoors surroundings thanks")
UNCOUNTED = _set(
    "food water grass snow sand hair milk coffee tea wine beer juice bread rice cheese meat broccoli lettuce soup "
    "sauce pasta furniture luggage clothing graffiti fruit ice smoke dirt hay wood money jewelry silverware butter "
    "cereal bacon corn spinach chocolate frosting icing ketchup mustard soap wallpaper flooring bedding lettering "
    "turf decor liquid cattle toilet_paper ice_cream fur pavement gravel toothpaste sugar salt beef ham celery "
    "seafood"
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
