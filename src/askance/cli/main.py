"""The `askance` command."""

import io
import os
import sys
import warnings
from typing import Annotated

import typer

from askance.cli import everyday, research, review
from askance.cli.printing import printable
from askance.errors import AskanceError

app = typer.Typer(
    help="Tells you when not to trust an answer about a photo.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command()(everyday.check)
app.command()(everyday.ask)
app.command()(everyday.index)
app.command()(everyday.explain)
app.command()(everyday.serve)
app.command()(review.review)
app.command()(everyday.calibrate)
app.command()(everyday.demo)
app.command()(research.audit)
app.command()(research.train)
app.command()(research.download)
app.command("eval")(research.evaluate)
app.command()(research.reproduce)
app.add_typer(research.mine, name="mine")


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"askance {version('askance')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show it.")] = False,
) -> None:
    pass


def main() -> None:
    if not {"train", "mine", "reproduce", "eval"}.intersection(sys.argv[1:2]):
        # Never starting NumPy's threads beats limiting them later: a lone check over HTTP is a quarter faster.
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    warnings.formatwarning = lambda message, *_: f"Warning: {printable(str(message))}\n"  # type: ignore[assignment]
    try:
        app(prog_name="askance")
    except AskanceError as error:
        sys.exit(f"Error: {printable(str(error))}")
    except OSError as error:
        sys.exit(f"Error: {printable(f'{error.filename}: ' if error.filename else '')}{error.strerror or error}.")
