"""Readers for VTFQ, QRPE, POPE, true and false statements, and visual-or-not questions."""

import json
import re
from dataclasses import dataclass

from askance.inputs.folder import DataFolder, coco_id
from askance.inputs.visual_genome import read_coco_ids

NOT_IN_COCO = -1  # the id of no photo
MAX_QUOTED_LENGTH = 40


@dataclass(frozen=True, slots=True)
class Pair:
    """A question, a photo, and whether the one applies to the other."""

    image_id: int
    question: str
    relevant: bool
    premise: str = ""
    order: int = 1


@dataclass(frozen=True, slots=True)
class Statement:
    image_id: int
    kind: str
    true: str
    false: str


@dataclass(frozen=True, slots=True)
class SourcedQuestion:
    question: str
    visual: bool
    source: str


def read_vtfq(data: DataFolder) -> list[Pair]:
    rows = []
    for file in data.find("applicabledatauniqueqi.json"):
        with file.json() as content:
            rows += [Pair(coco_id(row["image"]), row["question"], int(row["label"]) == 1) for row in content.values()]
    return data.present("VTFQ", rows)


def read_all_qrpe(data: DataFolder) -> list[tuple[Pair, Pair]]:
    """(true, false) pairs from the flat or the grouped layout, whether or not their photos are here."""
    tuples = {}
    coco_ids = read_coco_ids(data)
    for file in data.find("*_fpd.json", "attributes_t*.json", "train.json", "test.json"):
        with file.json() as content:
            for group in content:
                for row in group.get("tuplist", [group]):
                    order = 2 if row["irr_tuple"] else 1
                    negative = int(row["irr_imid"])
                    if order == 2:
                        # An attribute tuple's negative is a Visual Genome id, which may equal an unrelated COCO id.
                        negative = coco_ids.get(negative, NOT_IN_COCO)
                    premise = " ".join(reversed(row["rel_tuple"].split("_")))
                    tuples[group["qid"], premise, row["irr_imid"]] = (
                        Pair(int(row["rel_imid"]), group["q"], True, premise, order),
                        Pair(negative, group["q"], False, premise, order),
                    )
    return list(tuples.values())


def read_qrpe(data: DataFolder) -> list[tuple[Pair, Pair]]:
    return with_both_photos(data, read_all_qrpe(data))


def with_both_photos(data: DataFolder, tuples: list[tuple[Pair, Pair]]) -> list[tuple[Pair, Pair]]:
    kept = [pairs for pairs in tuples if all(pair.image_id in data.split for pair in pairs)]
    data.skipped["QRPE"] = len(tuples) - len(kept)
    return kept


def read_pope(data: DataFolder, variant: str = "*") -> list[Pair]:
    """`relevant` says whether the object, which is in `premise`, is there."""
    rows = []
    for file in data.find(f"coco_*pope_{variant}.json"):
        with file.lines() as lines:
            for row in map(json.loads, lines):
                thing = re.sub(r"^Is there an? | in the (image|imange)\?$", "", row["text"])
                present = {"yes": True, "no": False}[row["label"].lower()]
                rows.append(Pair(coco_id(row["image"]), row["text"], present, thing))
    return data.present("POPE", list(dict.fromkeys(rows)))


def read_statements(data: DataFolder) -> list[Statement]:
    rows = []
    for file in data.find("vl_checklist.jsonl", "sugarcrepe.jsonl"):
        with file.lines() as lines:
            for row in map(json.loads, lines):
                rows.append(Statement(coco_id(row["image"]), row["kind"], row["true"], row["false"]))
    return data.present("statements", rows)


def read_visual_or_not(data: DataFolder) -> list[SourcedQuestion]:
    """From JSON Lines, or from rows of `V` or `N`, a tab and a plain or `word|TAG|…` question."""
    rows = []
    for file in data.find("visual_or_not.jsonl"):
        with file.lines() as lines:
            for row in map(json.loads, lines):
                rows.append(SourcedQuestion(row["question"], bool(row["visual"]), row["source"]))
    for file in data.find("*v_or_n*.dat"):
        with file.lines() as lines:
            for line in lines:
                if not (match := re.match(r"([VN])[\t,; ]\s*([^\t]+)", line, re.IGNORECASE)):
                    raise ValueError(f"{line[:MAX_QUOTED_LENGTH]!r} is not V or N, a tab and a question")
                visual = match[1].upper() == "V"
                untagged = match[2].split("|")[::2]
                rows.append(SourcedQuestion(" ".join(untagged), visual, "vqa" if visual else "ray2016"))
    return rows


def read_false_premise_replies(data: DataFolder) -> list[tuple[str, str]]:
    """HaloQuest's (question, reply) pairs."""
    rows = []
    for file in data.find("haloquest_false_premise.jsonl"):
        with file.lines() as lines:
            for row in map(json.loads, lines):
                rows += [(row["question"], reply.strip()) for reply in row["replies"].split(";") if reply.strip()]
    return rows
