"""The journal and the folder walk."""

from pathlib import Path

from askance.inputs.folder import DataFolder
from askance.inputs.journal import Journal
from askance.inputs.walking import walk


def test_a_journal_loses_only_the_entry_that_was_cut_short(tmp_path):
    journal = Journal(tmp_path / "journal")
    assert list(journal.entries()) == []
    journal.add([{"n": 1}, {"n": 2, "text": "two\nlines"}, {"n": 3}])
    journal.path.write_bytes(journal.path.read_bytes()[:-2] + b"\0\xff")
    journal.add([{"n": 4}])
    assert list(journal.entries()) == [{"n": 1}, {"n": 2, "text": "two\nlines"}, {"n": 4}]


def test_a_walk_lists_each_folder_once_by_its_real_path(tmp_path):
    for name in ("real/splits.json", "real/.sidecar", ".hidden/photo.jpg"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "a link").symlink_to(tmp_path / "real")
    (tmp_path / "real" / "loop").symlink_to(tmp_path)
    problems = []
    assert [Path(entry.path) for entry in walk(tmp_path, problems)] == [tmp_path / "real" / "splits.json"]
    assert problems == []
    assert [file.path for file in DataFolder(tmp_path).find("splits.json")] == [tmp_path / "real" / "splits.json"]
