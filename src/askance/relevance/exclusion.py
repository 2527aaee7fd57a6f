"""Which attributes, and which relations, rule each other out."""

from askance.questions import lexicon

# Words in one cell mean much the same; two cells of a row cannot both hold of one thing.
_ROWS = """
red maroon burgundy | orange | yellow gold golden blonde blond | green | blue navy teal turquoise | purple violet | pink
    | brown tan beige khaki | black | white cream | gray grey silver
wood wooden wicker | metal metallic steel iron chrome | plastic rubber | glass | leather | brick | paper cardboard
    | stone concrete cement marble granite | ceramic porcelain | cloth denim
big large huge giant | small little tiny
tall long high | short low
thick fat wide | thin skinny narrow
young new | old
wet | dry
hot | cold
dirty | clean
full | empty
open | closed
standing walking running | sitting | lying laying sleeping
two 2 | three 3 | four 4 | five 5 | six 6
on on_top_of atop above over | under underneath beneath below
in_front_of | behind in_back_of
in inside inside_of | outside outside_of
to_the_left_of left_of on_the_left_of | to_the_right_of right_of on_the_right_of
on on_top_of atop in inside riding | next_to beside behind in_front_of
wearing | holding carrying
""".replace("\n    ", " ")

_PLACES: dict[str, dict[int, int]] = {}
for _row, _line in enumerate(_ROWS.strip().splitlines()):
    for _cell, _words in enumerate(_line.split("|")):
        for _word in _words.split():
            _PLACES.setdefault(_word.replace("_", " "), {})[_row] = _cell


def _places(modifier: str) -> dict[int, int]:
    """ "light blue" is a blue, and "sitting on" an on."""
    first, _, rest = modifier.partition(" ")
    shorter = first in lexicon.SHADES or first.endswith(("ing", "ed"))
    return _PLACES.get(modifier) or _PLACES.get(rest if shorter else "", {})


def excludes(first: str, second: str) -> bool:
    other = _places(second)
    return any(other.get(row, cell) != cell for row, cell in _places(first).items())


def agrees(first: str, second: str) -> bool:
    return first == second or (not excludes(first, second) and bool(_places(first).keys() & _places(second).keys()))
