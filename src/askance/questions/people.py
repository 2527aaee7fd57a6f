"""Words about people. A photo does not settle anyone's gender, age or origin, so the guard never disputes them."""

from askance.questions.lexicon import IMITATIONS, RELATIVES, word_set

_BY_GENDER = word_set(
    "person man woman boy girl lady guy gentleman gent lad lass bloke dude gal chap fellow male female mother father "
    "mum mom mummy mommy mama dad daddy papa parent bride groom bridesmaid waiter waitress actress actor hostess "
    "stewardess steward ballerina nun monk widow housewife sir madam"
)
_BY_AGE = word_set(
    "child kid kiddo baby infant newborn toddler preschooler teen teenager adolescent youth youngster adult grownup "
    "senior elder pensioner retiree"
)
_BY_ORIGIN = word_set(
    "asian african european american australian canadian mexican indian arab latino latina hispanic caucasian brit "
    "german italian russian korean native foreigner immigrant migrant refugee muslim jew christian hindu sikh"
)
_GENDERED_ENDINGS = ("man", "boy", "girl", "lady", "person", "child")  # businesswoman, schoolboy
# Said of animals too, so no photo shows that one is missing.
_MAY_BE_ANIMALS = word_set(
    "male female mother father mum mom mummy mommy mama dad daddy papa parent baby newborn adult native"
)
_NOT_PEOPLE = word_set("snowman ottoman caiman doberman dobermann walkman talisman gameboy tallboy batman spiderman")
_ROLES = word_set(
    "player skier surfer skateboarder snowboarder skater batter catcher pitcher umpire referee rider cyclist biker "
    "motorcyclist driver pilot passenger pedestrian runner jogger swimmer diver climber hiker athlete golfer jockey "
    "goalkeeper goalie coach cheerleader dancer singer musician drummer guitarist performer artist painter "
    "photographer model chef cook baker butcher barista bartender server vendor seller shopkeeper cashier customer "
    "shopper tourist visitor guest spectator fan student pupil teacher professor speaker presenter reporter doctor "
    "nurse dentist surgeon patient vet officer cop police guard soldier sailor firefighter paramedic worker builder "
    "farmer mechanic engineer employee manager owner astronaut priest protester people crowd family couple individual"
)
_SKIN = word_set("skin face hand complexion")
_PERSONAL = word_set(
    "young younger youngest old older oldest elderly aged teenage little feminine masculine trans transgender pregnant "
    "chinese japanese french spanish english british irish turkish thai vietnamese filipino foreign jewish ethnic "
    "indigenous aboriginal skinned"
)


def only_says_person(noun: str) -> bool:
    """Whether all that the noun adds to "person" is gender, age or origin."""
    *before, head = noun.split()
    if IMITATIONS.intersection(before) or "gingerbread" in before or head in _NOT_PEOPLE:
        return False
    return head in _BY_GENDER | _BY_AGE | _BY_ORIGIN | RELATIVES or head.endswith(_GENDERED_ENDINGS)


def may_be_an_animal(noun: str) -> bool:
    return noun.rpartition(" ")[2] in _MAY_BE_ANIMALS


def may_be_person(noun: str) -> bool:
    """Errs towards yes: a pitcher may be a jug, and a fan may hang from the ceiling."""
    return only_says_person(noun) or noun.rpartition(" ")[2] in _ROLES


def is_about_a_person(noun: str, modifier: str, kind: str) -> bool:
    """Whether an attribute may give gender, age or origin, as in "the black man" or "the elderly driver"."""
    if kind not in ("colour", "material", "size", "state"):
        return False
    personal = any(word in _PERSONAL or only_says_person(word) for word in modifier.replace("-", " ").split())
    return personal or may_be_person(noun) or noun.rpartition(" ")[2] in _SKIN
