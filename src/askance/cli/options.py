"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

PhotoPath = Annotated[str | None, Argument(metavar="PHOTO", show_default=False)]
Questions = Annotated[list[str] | None, Argument(metavar="QUESTION...", show_default=False)]
Json = Annotated[bool, Option("--json", help="Print one JSON object a line.")]
Input = Annotated[Path | None, Option("--input", help="Bulk: a .jsonl, .csv or .parquet table of image and question.")]
Photos = Annotated[Path | None, Option(help="Bulk: the folder that image paths start from.")]
Output = Annotated[Path | None, Option(help="Bulk: the table to write.")]
Ray = Annotated[str | None, Option(metavar="ADDRESS", help="Spread the work over this Ray cluster.")]
GuardPath = Annotated[str | None, Option(metavar="PATH", help="A file from `calibrate`, or a model from `train`.")]
Budget = Annotated[float | None, Option(help="The share of fair questions that may be stopped.  [default: 0.01]")]
Careful = Annotated[bool, Option("--careful", help="Give every premise a second look; --model has the last word.")]
Light = Annotated[bool, Option("--light", help="Take the first look alone: faster, and it catches less.")]
Model = Annotated[str | None, Option(help="The answerer: a hub id, a path, openai:NAME or python:MODULE:NAME.")]
Device = Annotated[str | None, Option(help="auto, cpu, cuda or mps.  [default: auto]")]
LibraryPath = Annotated[str, Option("--library", metavar="LIB", help="The library's folder.")]
Data = Annotated[Path, Option(help="The folder with the data sets.")]
Encoder = Annotated[str | None, Option(help="The photo encoder, by hub id or path.  [default: SigLIP]")]


def model_files(*names: str | Path | None) -> list[Path]:
    """The files behind options that name models: checkpoints, folders and Python modules. A hub id has none."""
    paths = []
    for name in map(str, filter(None, names)):
        path = Path(name.split(":")[1].replace(".", "/") + ".py" if name.startswith("python:") else name)
        paths += [path, *path.glob("*")]
    return [path for path in paths if path.is_file()]
