"""Files and folders that only their owner can read, from the moment that they exist."""

import os
import re
from contextlib import suppress
from pathlib import Path

from askance.inputs.files import replacing

FOLDER_MODE = 0o700
FILE_MODE = 0o600


def make_private_folder(folder: Path, own_names: re.Pattern[str]) -> None:
    """A folder that already holds anything but `own_names` is the user's, and keeps its permissions."""
    try:
        folder.mkdir(FOLDER_MODE, parents=True)
    except FileExistsError:
        if not all(own_names.fullmatch(path.name) for path in folder.iterdir()):
            return
    with suppress(PermissionError):  # a mounted volume may be writable, yet have another owner
        folder.chmod(FOLDER_MODE)


def make_private_file(path: Path) -> None:
    """Keeps what it holds. Raises if it cannot be written."""
    os.close(os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, FILE_MODE))
    if path.is_file():  # a link may lead to a device, which is not ours to change
        path.chmod(FILE_MODE)


def write_private(path: Path, content: bytes) -> None:
    with replacing(path) as scratch:
        make_private_file(scratch)
        scratch.write_bytes(content)
