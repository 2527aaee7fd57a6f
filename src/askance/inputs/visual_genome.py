"""Readers for Visual Genome. Its ids collide with COCO's, so everything is keyed by COCO id on the way in."""

from collections import defaultdict
from typing import Any

from askance.inputs.folder import DataFolder


def read_coco_ids(data: DataFolder) -> dict[int, int]:
    for file in data.find("image_data.json"):
        with file.json() as content:
            return {row["image_id"]: row["coco_id"] for row in content if row.get("coco_id")}
    return {}


def _name(thing: dict[str, Any]) -> str:
    # Releases differ: some objects have `name`, others `names`.
    return str(thing.get("name") or thing["names"][0]).strip().lower()


def _facts(field: str, row: dict[str, Any]) -> list[tuple[str, ...]]:
    if field == "relationships":
        return [(_name(row["subject"]), row["predicate"].strip().lower(), _name(row["object"]))]
    name = _name(row)
    attributes = [(name, word.strip().lower()) for word in row.get("attributes", [])]
    return [(name,), *attributes]


def read_scene_facts(data: DataFolder) -> dict[int, set[tuple[str, ...]]]:
    """For each photo that is here: (object,), (object, attribute) and (subject, relation, object)."""
    coco = read_coco_ids(data)
    facts: dict[int, set[tuple[str, ...]]] = defaultdict(set)
    for field in ("objects", "attributes", "relationships"):
        for file in data.find(f"{field}.json"):
            with file.json() as content:
                for image in content:
                    if coco.get(image["image_id"]) not in data.split:
                        continue
                    found = facts[coco[image["image_id"]]]
                    for row in image[field]:
                        found.update(_facts(field, row))
    return dict(facts)
