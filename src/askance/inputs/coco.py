"""Readers for COCO's object labels and captions."""

from collections import defaultdict

from askance.inputs.folder import DataFolder


def read_objects(data: DataFolder) -> dict[int, set[str]]:
    """The category names in each labelled photo that is here."""
    objects: dict[int, set[str]] = {}
    for file in data.find("instances_*2014.json"):
        with file.json() as content:
            names = {category["id"]: category["name"] for category in content["categories"]}
            objects |= {image["id"]: set() for image in content["images"] if image["id"] in data.split}
            for row in content["annotations"]:
                if row["image_id"] in objects:
                    objects[row["image_id"]].add(names[row["category_id"]])
    return objects


def read_captions(data: DataFolder) -> dict[int, list[str]]:
    captions = defaultdict(list)
    for file in data.find("captions_*2014.json"):
        with file.json() as content:
            for row in content["annotations"]:
                if row["image_id"] in data.split:
                    captions[row["image_id"]].append(row["caption"])
    return dict(captions)
