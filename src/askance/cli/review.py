"""The command that turns the server's decision log into a page to review."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from askance.cli.printing import printable

DEFAULT_ROWS = 500  # enough for a steady threshold, with few enough doubts to mark at one sitting
MAX_ROWS = 2000  # a page of about 80 MB


def review(
    folder: Annotated[Path, Argument(metavar="FOLDER", help="The folder of `serve --log`.", show_default=False)],
    output: Annotated[
        Path | None, Option(metavar="FOLDER", help="Where to put the page and the table.  [default: the log's]")
    ] = None,
    rows: Annotated[
        int, Option(min=1, max=MAX_ROWS, help="The most questions to review. A longer log is sampled.")
    ] = DEFAULT_ROWS,
) -> None:
    """Turn the server's log into a page to review, and a table for `calibrate`."""
    from askance.reports.review import sentences
    from askance.reports.review.table import FIRST_TABLE
    from askance.reports.review.writing import write_review

    survey, page, table = write_review(folder, output or folder, rows)
    lines = [sentences.headline(survey), *sentences.notes(survey), f"Open {page.absolute()}"]
    if table:
        if table.name != FIRST_TABLE:
            lines.append(f"{FIRST_TABLE} was left as it is, in case it holds your corrections.")
        doubts = sentences.counted(survey.doubts, "doubt")
        lines += [
            f"The page has {doubts} to mark, and gives the command for the table that it saves.",
            f"Or, in a spreadsheet, write yes or no in each empty `fair` cell of {table.name}, and run:",
            "  " + sentences.calibrate_command(sentences.quoted(table), folder),
        ]
    for line in lines:
        print(printable(line))
