import base64
import os
import shutil
import sys
from importlib.resources import files
from pathlib import Path

import pytest
from tiny_data import write_tiny_data

import askance
from askance.cli.main import main

ROOT = Path(__file__).parent.parent
SAMPLES = Path(str(files("skimage"))) / "data"


@pytest.fixture(scope="session", autouse=True)
def own_cache(tmp_path_factory):
    os.environ["ASKANCE_CACHE"] = str(tmp_path_factory.mktemp("cache"))
    os.environ["PYTHONPATH"] = os.pathsep.join(str(ROOT / folder) for folder in ("tests", "", "src"))
    os.environ["ASKANCE_DEVICE"] = "cpu"
    yield
    shutil.rmtree(os.environ["ASKANCE_CACHE"])


@pytest.fixture(scope="session")
def photos(tmp_path_factory):
    folder = tmp_path_factory.mktemp("photos")
    originals = {"cat.png": "chelsea.png", "motorcycle.png": "motorcycle_left.png"}
    for name in ("cat.png", "coffee.png", "astronaut.png", "rocket.jpg", "motorcycle.png"):
        shutil.copyfile(SAMPLES / originals.get(name, name), folder / name)
    return folder


@pytest.fixture(scope="session")
def urls(photos):
    """Each photo as a data URL, by its name."""
    encoded = {path.stem: base64.b64encode(path.read_bytes()).decode() for path in photos.iterdir()}
    return {name: f"data:image/png;base64,{data}" for name, data in encoded.items()}


@pytest.fixture(scope="session")
def guard():
    return askance.Guard()


@pytest.fixture(scope="session")
def light():
    """As 0.2.0's default was."""
    return askance.Guard(light=True, budget=0.04)


@pytest.fixture(scope="session")
def library(tmp_path_factory, photos, guard):
    made = askance.Library(tmp_path_factory.mktemp("library"), guard=guard)
    made.index(photos)
    return made


@pytest.fixture(scope="session")
def data(tmp_path_factory, photos):
    return write_tiny_data(tmp_path_factory.mktemp("data"), photos)


@pytest.fixture
def run(monkeypatch, capsys):
    """Runs the command in this process, and gives its exit status, output and errors."""

    def command(*arguments, expect=0):
        monkeypatch.setattr(sys, "argv", ["askance", *map(str, arguments)])
        with pytest.raises(SystemExit) as stopped:
            main()
        code, printed = stopped.value.code, capsys.readouterr()
        text = printed.out + (printed.err + (code if isinstance(code, str) else "") if expect else "")
        assert (1 if isinstance(code, str) else code or 0) == expect, (code, printed)
        return text

    return command
