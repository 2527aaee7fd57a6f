import ast
import graphlib
import os
import pkgutil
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
    {"runtime"},
    {"models"},
    {"questions"},
    {"guard"},
    {"library"},
    {"relevance", "counterexamples"},
    {"reports"},
    {"server"},
    {"cli"},
]
# The product reaches the research only inside these functions, which load a checkpoint that the user names.
CHECKPOINT_LOADERS = {
    ("askance.models.answerers", "askance.counterexamples.mutan_answerer"),
    ("askance.guard.stages.trained", "askance.relevance.classifiers.stored"),
    ("askance.library.scorers", "askance.counterexamples.stored"),
}


def test_the_wheel_runs_outside_the_checkout_with_no_network(guard, photos, tmp_path):
    guard.check(photos / "cat.png", "Where is the cat?")  # the models are now on disk
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=ROOT, check=True)
    zipfile.ZipFile(next(tmp_path.glob("*.whl"))).extractall(tmp_path / "site")
    code = "import socket; socket.socket.connect = None; import askance.cli.main as c; print(c.__file__); c.main()"
    printed = subprocess.check_output(
        [sys.executable, "-c", code, "check", photos / "coffee.png", "Where is the dog?"],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(tmp_path / "site"), "ASKANCE_NO_CACHE": "1"},
        text=True,
    )
    assert printed.startswith(str(tmp_path))
    assert "I don't see a dog" in printed
    assert (tmp_path / "site/askance/server/page/index.html").is_file()


def imports_by_module():
    """Every import within the package, those inside functions included."""
    source = ROOT / "src"
    paths = {".".join(path.relative_to(source).with_suffix("").parts): path for path in source.glob("*/*/**/*.py")}
    paths = {name.removesuffix(".__init__"): path for name, path in paths.items()}
    imports = {}
    for module, path in paths.items():
        names = set()
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                names |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                assert not node.level, f"{path} has a relative import"
                submodules = {f"{node.module}.{alias.name}" for alias in node.names} & paths.keys()
                names |= submodules or {node.module}
        imports[module] = {name for name in names if name.startswith("askance")}
    return imports


def test_imports_point_one_way():
    level = {name: n for n, names in enumerate(LAYERS) for name in names}
    downward = {
        (module, name)
        for module, names in imports_by_module().items()
        for name in names
        if level[name.split(".")[1]] > level[module.split(".")[1]]
    }
    assert downward == CHECKPOINT_LOADERS


def test_no_modules_import_each_other():
    graphlib.TopologicalSorter(imports_by_module()).prepare()


@pytest.mark.parametrize(
    "path",
    [
        *(f"askance:{name}" for name in ("Guard", "Library", "Reply", "AskanceError", "load_answerer")),
        "askance.counterexamples.evaluation:recalls",
        "askance.counterexamples.study:Study",
        "askance.inputs.folder:DataFolder",
        "askance.relevance.corpus:public_corpus",
        "askance.reports.audit.scoring:mark",
    ],
)
def test_documented_names_stay_where_they_are(path):
    assert callable(pkgutil.resolve_name(path))


def test_a_checkpoint_from_a_later_release_is_refused(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(checkpoints, "FORMAT_VERSION", 99)
        checkpoints.save_checkpoint(tmp_path / "model", "mutan", {"w": np.zeros(1)}, {})
    with pytest.raises(AskanceError, match="newer askance"):
        checkpoints.load_checkpoint(tmp_path / "model", "mutan")
