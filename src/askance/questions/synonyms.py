"""Words that mean the same. Each is written once, as `usual word: other words`."""


def word_table(text: str) -> dict[str, str]:
    """From rows of `word: other, other` between semicolons, to each other word's `word`."""
    one_line = " ".join(text.split())
    rows = (row.split(": ") for row in one_line.split("; "))
    return {other: word for word, others in rows for other in others.split(", ")}


_ALWAYS = word_table(
    "airplane: plane; couch: sofa; tv: television; donut: doughnut; refrigerator: fridge; motorcycle: motorbike"
)
# One thing to look for, though as answers they may differ: "jet" says what kind of airplane.
_AS_THINGS = word_table(
    """airplane: aeroplane, airliner, jet, aircraft; motorcycle: motor bike; fire hydrant: hydrant; hot dog: hotdog;
    tennis racket: racket, racquet, tennis racquet; cell phone: cellphone, mobile phone, smartphone, smart phone;
    tie: necktie, neck tie; remote: remote control; traffic light: stoplight, stop light, traffic signal;
    hair drier: hair dryer, blow dryer; surfboard: surf board; skateboard: skate board; handbag: purse;
    wine glass: wine glasses, wineglass; mouse: computer mouse; laptop: laptop computer; cat: kitty, kitty cat;
    person: human; teddy bear: teddy; cow: cattle; potted plant: houseplant; scissors: scissor; baseball bat: bat"""
)
# One answer, though not one thing to look for: a "bike" may be a motorcycle.
_AS_ANSWERS = word_table(
    """bicycle: bike; child: kid; phone: cellphone; racket: racquet; gray: grey; wood: wooden; day: daytime;
    night: nighttime; indoors: inside, indoor; outdoors: outside, outdoor"""
)

THING_SYNONYMS = _ALWAYS | _AS_THINGS
ANSWER_SYNONYMS = _ALWAYS | _AS_ANSWERS
