"""The guard on tables of marked messages, kind by kind: `python -m benchmarks.messages TABLE...`.

A row has `image` (from the table's folder), `question`, `fair` and `kind`, and may have `false_part` and `earlier`.
"""

import sys
from collections import defaultdict
from pathlib import Path

import askance
from askance.cli.printing import print_table
from askance.inputs.conversations import earlier_in
from askance.inputs.photos import Photo
from askance.inputs.tables import chunks, read_rows
from askance.questions.lexicon import singular
from askance.questions.words import plain

BATCH = 64


def _names_false_part(row, check):
    """By the false part's last word, as the premise spells it or as it was typed. None where the row gives none."""
    words = plain(row.get("false_part") or "").split()
    typed = [row.get("question")[slice(*premise.span)] for premise in check.premises if premise.order == 1]
    named = set(map(singular, plain(" ".join([*typed, *(premise.text for premise in check.premises)])).split()))
    return singular(words[-1]) in named if words else None


def _share(marks):
    marks = [mark for mark in marks if mark is not None]
    return f"{sum(marks)} ({sum(marks) / len(marks):.1%})" if marks else ""


def checked(guard, table):
    for rows in chunks(read_rows(table), BATCH):
        pairs = [(Photo(table.parent / row.get("image")), row.get("question")) for row in rows]
        yield from zip(rows, guard.check_pairs(pairs, [earlier_in(row) for row in rows]), strict=True)


def report(guard, table):
    outcomes = defaultdict(list)
    for row, check in checked(guard, table):
        if check.error:
            raise check.error
        doubted, not_visual = (check.verdict == verdict for verdict in ("false_premise", "not_visual"))
        for kind in (row.get("kind"), "(all)"):
            group = "fair" if row.get("fair") else "false", kind
            outcomes[group].append((doubted, not_visual, check.urgent, _names_false_part(row, check)))
    header = [table.stem, "kind", "rows", "doubted", "not visual", "urgent", "false part is a premise"]
    lines = ([*group, len(some), *map(_share, zip(*some, strict=True))] for group, some in sorted(outcomes.items()))
    print_table(header, lines)


if __name__ == "__main__":
    shipped = askance.Guard()
    for name in sys.argv[1:]:
        report(shipped, Path(name))
