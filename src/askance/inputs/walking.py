"""The one walk over a folder."""

import os
from collections import deque
from collections.abc import Iterator
from pathlib import Path


def walk(root: Path, problems: list[str]) -> Iterator[os.DirEntry[str]]:
    """Every file under `root`, apart from hidden ones, which are thumbnails and sidecars.

    Links are followed, and a folder is listed once, by its real path if that is under `root` too. What cannot be
    listed is added to `problems`.
    """
    pending = deque([str(root)])
    visited = set()
    while pending:
        folder = pending.pop()
        try:
            status = Path(folder).stat()
            if (status.st_dev, status.st_ino) in visited:
                continue
            visited.add((status.st_dev, status.st_ino))
            entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
        except OSError as error:
            problems.append(f"{folder} cannot be listed: {error.strerror}.")
            continue
        for entry in (entry for entry in entries if not entry.name.startswith(".")):
            try:
                if not entry.is_dir():
                    yield entry
                elif entry.is_symlink():
                    pending.appendleft(entry.path)
                else:
                    pending.append(entry.path)
            except OSError as error:
                problems.append(f"{entry.path} cannot be read: {error.strerror}.")
