import shutil
import subprocess
import sys
import time
from pathlib import Path

import lance
import numpy as np
import pytest
from PIL import Image

from askance import AskanceError, Library
from askance.library import indexing, store
from benchmarks.neighbours import clustered_vectors, fill


@pytest.fixture
def folder(tmp_path, photos):
    return shutil.copytree(photos, tmp_path / "photos")


def contents(library):
    return {Path(path).name: digest for path, (digest, *_) in library.store.files().items()}


def counts(report):
    return report.encoded, report.reused, report.unchanged, report.removed, len(report.unreadable)


def test_follows_every_kind_of_change(folder, tmp_path):
    library = Library(tmp_path / "lib")
    assert counts(library.index(folder)) == (5, 0, 0, 0, 0)
    before = contents(library)
    assert counts(library.index(folder)) == (0, 0, 5, 0, 0)
    (folder / "it's \\ deep").mkdir()
    (folder / "cat.png").rename(folder / "it's \\ deep" / "KITTEN.PNG")
    shutil.copy(folder / "coffee.png", folder / "copy.png")
    Image.open(folder / "rocket.jpg").rotate(90).save(folder / "rocket.jpg")
    (folder / "astronaut.png").unlink()
    (folder / "motorcycle.png").write_bytes(b"spoilt")
    assert counts(library.index(folder)) == (1, 2, 1, 3, 1)
    after = contents(library)
    assert after.pop("rocket.jpg") != before["rocket.jpg"]
    assert after == {
        "KITTEN.PNG": before["cat.png"],
        "copy.png": before["coffee.png"],
        "coffee.png": before["coffee.png"],
    }
    shutil.rmtree(folder / "it's \\ deep")
    assert library.index(folder).removed == 1


def test_an_unplugged_drive_deletes_nothing(folder, tmp_path):
    library, drive = Library(tmp_path / "lib"), tmp_path / "drive"
    drive.mkdir()
    (folder / "cat.png").rename(drive / "cat.png")
    (folder / "linked").symlink_to(drive)
    library.index(folder)
    shutil.rmtree(drive)
    assert library.index(folder).offline == 1
    shutil.rmtree(folder)
    with pytest.raises(AskanceError, match="plugged in"):
        library.index(folder)
    folder.mkdir()
    assert (library.index(folder).offline, len(library)) == (5, 5)
    assert library.index(folder, prune=True).removed == 5


def test_a_full_disk_loses_nothing_committed(folder, tmp_path, monkeypatch):
    library, write, writes = Library(tmp_path / "lib"), lance.write_dataset, []

    def filling(*arguments, **options):
        if len(writes) == 2:
            raise OSError("No space left on device")
        writes.append(1)
        return write(*arguments, **options)

    with monkeypatch.context() as patch:
        patch.setattr(indexing, "BATCH", 2)
        patch.setattr(lance, "write_dataset", filling)
        with pytest.raises(AskanceError, match="No space left"):
            library.index(folder)
    assert counts(library.index(folder)) == (3, 0, 2, 0, 0)


def test_a_kill_then_two_writers_at_once(data, tmp_path):
    library = Library(tmp_path / "lib")
    command = [sys.executable, "-m", "askance", "index", data, "--library", tmp_path / "lib"]
    with subprocess.Popen(command) as process:
        while not len(library):
            assert process.poll() is None
            time.sleep(0.05)
        process.kill()
    writers = [subprocess.Popen(command, stdout=subprocess.PIPE, text=True) for _ in range(2)]
    encoded = sorted(int(writer.communicate()[0].split()[0]) for writer in writers)
    assert (encoded, len(library), len(library.store.files())) == ([0, 96 - indexing.BATCH], 96, 96)


@pytest.mark.parametrize("setting, cause", [("ENCODER", "cannot be compared"), ("FORMAT_VERSION", "newer askance")])
def test_refuses_another_encoder_or_format(library, photos, monkeypatch, setting, cause):
    monkeypatch.setattr(store, setting, "0")
    with pytest.raises(AskanceError, match=cause):
        Library(library.store.folder).index(photos)


def test_the_approximate_index_finds_the_exact_neighbours(tmp_path, monkeypatch):

    monkeypatch.setattr(store, "APPROXIMATE_FROM", 12_000)
    vectors, stored = next(clustered_vectors(12_000)), store.Store(tmp_path)
    fill(stored, [vectors])
    assert stored.table().has_index
    found = [{n.path for n in stored.nearest(vector, 24)} for vector in vectors[:20]]
    exact = [set(map(str, np.argsort(-vectors @ vector)[:24])) for vector in vectors[:20]]
    assert np.mean([len(one & other) / 24 for one, other in zip(found, exact, strict=True)]) > 0.97
