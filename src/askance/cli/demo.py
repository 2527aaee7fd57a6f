"""The demo's photos, which are public domain or CC0 and come with scikit-image."""

import shutil
from importlib.resources import files
from pathlib import Path

from askance.errors import needs_extra

ORIGINALS = {
    "coffee.png": "coffee.png",
    "cat.png": "chelsea.png",
    "astronaut.png": "astronaut.png",
    "rocket.jpg": "rocket.jpg",
}
QUESTIONS = ["What color is the dog's collar?", "Is there a dog?", "Who wrote Hamlet?"]  # about coffee.png


def copy_photos(folder: Path) -> None:
    with needs_extra("demo", "The demo"):
        samples = Path(str(files("skimage"))) / "data"
    folder.mkdir(parents=True, exist_ok=True)
    for name, original in ORIGINALS.items():
        if not (folder / name).exists():
            shutil.copyfile(samples / original, folder / name)
