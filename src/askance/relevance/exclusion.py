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


def _index_cells() -> dict[str, dict[int, int]]:
    """For each modifier, its cell in each row that has it."""
    cells: dict[str, dict[int, int]] = {}
    for row, line in enumerate(_ROWS.strip().splitlines()):
        for cell, words in enumerate(line.split("|")):
            for word in words.split():
                cells.setdefault(word.replace("_", " "), {})[row] = cell
    return cells


_CELLS = _index_cells()


def _cells_of(modifier: str) -> dict[int, int]:
    if modifier in _CELLS:
        return _CELLS[modifier]
    first, _, rest = modifier.partition(" ")
    if first in lexicon.SHADES or first.endswith(("ing", "ed")):  # "light blue" is a blue, and "sitting on" an on
        return _CELLS.get(rest, {})
    return {}


def excludes(first: str, second: str) -> bool:
    other = _cells_of(second)
    return any(row in other and other[row] != cell for row, cell in _cells_of(first).items())


def agrees(first: str, second: str) -> bool:
    if first == second:
        return True
    return not excludes(first, second) and not _cells_of(first).keys().isdisjoint(_cells_of(second))
