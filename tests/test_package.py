import ast
import os
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest

from askance import AskanceError
from askance.learning import checkpoints

ROOT = Path(__file__).parent.parent
LAYERS = [
    {"errors"},
    {"inputs"},
    {"learning"},
    {"models"},
    {"questions", "library"},
    {"relevance"},
    {"counterexamples"},
    {"reports"},
    {"fronts"},
]


def test_the_wheel_runs_outside_the_checkout_with_no_network(guard, photos, tmp_path):
    guard.check(photos / "cat.png", "Where is the cat?")  # the models are now on disk
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=ROOT, check=True)
    zipfile.ZipFile(next(tmp_path.glob("*.whl"))).extractall(tmp_path / "site")
    code = "import socket; socket.socket.connect = None; import askance.fronts.cli as c; print(c.__file__); c.main()"
    printed = subprocess.check_output(
        [sys.executable, "-c", code, "check", photos / "coffee.png", "Where is the dog?"],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(tmp_path / "site"), "ASKANCE_NO_CACHE": "1"},
        text=True,
    )
    assert printed.startswith(str(tmp_path))
    assert "I don't see a dog" in printed
    assert (tmp_path / "site/askance/fronts/server/page/index.html").is_file()


def test_imports_point_one_way():
    level = {name: n for n, names in enumerate(LAYERS) for name in names}
    for path in (ROOT / "src/askance").glob("*/**/*.py"):
        own = level[path.relative_to(ROOT / "src/askance").parts[0]]
        imports = [node.module for node in ast.walk(ast.parse(path.read_text())) if isinstance(node, ast.ImportFrom)]
        assert [name for name in imports if name.startswith("askance.") and level[name.split(".")[1]] > own] == [], path


def test_a_checkpoint_from_a_later_release_is_refused(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(checkpoints, "FORMAT_VERSION", 99)
        checkpoints.save_checkpoint(tmp_path / "model", "mutan", {"w": np.zeros(1)}, {})
    with pytest.raises(AskanceError, match="newer askance"):
        checkpoints.load_checkpoint(tmp_path / "model", "mutan")
