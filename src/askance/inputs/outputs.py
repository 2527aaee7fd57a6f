"""What an output may not replace: an input, or any image but one of askance's own sheets."""

import mimetypes
from collections.abc import Iterable
from pathlib import Path

from PIL import Image

from askance.errors import AskanceError
from askance.inputs.photos import FORMATS, SUFFIXES, register_formats

SHEET_MARK = ("Software", "askance sheet")  # a PNG text chunk


def _is_someones_image(path: Path) -> bool:
    """By its content or, as it may be damaged or in a format that askance cannot read, by its name."""
    register_formats()
    try:
        with Image.open(path, formats=FORMATS) as image:
            return SHEET_MARK not in image.info.items()
    except Image.DecompressionBombError:
        return True
    except OSError, ValueError:
        media_type = mimetypes.guess_type(path)[0] or ""
        return path.suffix.lower() in SUFFIXES or media_type.startswith("image/")


def check_output(output: Path, inputs: Iterable[str | Path | None] = ()) -> None:
    """An input that names no file is ignored."""
    if output.is_dir():
        raise AskanceError(f"The output {output} is a folder. Give a file's name.")
    if not output.is_file():
        return
    for path in (Path(name) for name in inputs if name):
        if path.exists() and path.samefile(output):
            raise AskanceError(f"The output {output} must be a file other than the inputs.")
    if output.stat().st_size and _is_someones_image(output):
        raise AskanceError(f"The output {output} would replace an image that is not an askance sheet.")
