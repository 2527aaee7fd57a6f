"""The tables of marked questions, each cut by photo into rows that may be fitted on and rows that are reported."""

import zlib
from pathlib import Path

from askance.inputs.fair_questions import MarkedQuestion, read_marked_questions
from askance.inputs.folder import DataFolder
from askance.inputs.tables import read_rows
from askance.inputs.vqa import read_questions
from scripts.guard.store import calibrates
from scripts.second_look.written import Part, read_written

TABLES = ("coco", "indoor", "things", "prompts", "jba")
ONLY_REPORTED = "messages"  # and so are its photos
ROOMS_TOGETHER = 100  # in `indoor`, neighbouring numbers show the same room


def _coco_id(image: str) -> int:
    return int(Path(image).stem.rpartition("_")[2])


class Sources:
    """`root` holds the development data in `data`, and the tables of other photos in `wild`."""

    def __init__(self, root: Path) -> None:
        self.root = root.resolve()
        self.data = DataFolder(self.root / "data")
        self._wild = self.root / "wild"
        self._only_reported = {row.get("image") for row in read_rows(self._wild / f"{ONLY_REPORTED}.jsonl")}
        # These are COCO's, so other tables ask about them too.
        self._in_jba = {_coco_id(row.images[0]) for row in self.table("jba", reported=True)}

    def _is_reported(self, image: str) -> bool:
        path = Path(image)
        if image in self._only_reported:
            return True
        if path.parent.name == "coco":
            return self.data.split[_coco_id(image)] == "test"
        if path.parent.name == "indoor":
            return int(path.stem) // ROOMS_TOGETHER % 2 == 1
        return zlib.crc32(path.stem.encode()) % 2 == 1

    def table(self, name: str, reported: bool = False) -> list[MarkedQuestion]:
        rows = read_marked_questions(self._wild / f"{name}.jsonl")
        rows = [row for row in rows if self._is_reported(row.images[0]) == reported]
        if name == "coco" and not reported:
            rows = [row for row in rows if _coco_id(row.images[0]) not in self._in_jba]
        return [row._replace(images=[str((self._wild / row.images[0]).resolve())]) for row in rows]

    def written(self, part: Part) -> list[MarkedQuestion]:
        return [
            MarkedQuestion(
                one.marked.text,
                [str(self.root / one.image)],
                fair=one.false_piece is None,
                earlier=one.marked.earlier,
                kind=one.kind,
                false_part=one.false_part,
            )
            for one in read_written(part)
        ]

    def vqa(self) -> list[MarkedQuestion]:
        """On photos that the first look was not trained on."""
        rows = [row for row in read_questions(self.data) if calibrates(self.data, row.image_id)]
        rows = [row for row in rows if row.image_id not in self._in_jba]
        return [MarkedQuestion(row.question, [str(self.data.photos[row.image_id])]) for row in rows]
