"""A data folder in the official layouts, made of crops of four public-domain photos."""

import json
import random
import zipfile

from PIL import Image

THINGS = {"cat": "cat.png", "cup": "coffee.png", "person": "astronaut.png", "motorcycle": "motorcycle.png"}
COLOURS = {"cat": "brown", "cup": "red", "person": "orange", "motorcycle": "black"}
SPLITS = {"train": range(100, 140), "val": range(200, 228), "test": range(300, 328)}


def thing_of(id_):
    return list(THINGS)[id_ % 4]


def name_of(id_):
    return f"COCO_val2014_{id_:012}.jpg"


def _questions(ids):
    questions, annotations, pairs = [], [], []

    def ask(id_, number, text, answer):
        common = {"question_id": id_ * 10 + number, "image_id": id_}
        kind = "yes/no" if answer in ("yes", "no") else "other"
        questions.append(common | {"question": text})
        about = {"question_type": text[:7].lower(), "answer_type": kind, "multiple_choice_answer": answer}
        annotations.append(common | about | {"answers": [{"answer": answer}] * 10})

    for id_ in ids:
        ask(id_, 0, f"What color is the {thing_of(id_)}?", COLOURS[thing_of(id_)])
        ask(id_, 1, "What is this?", thing_of(id_))
        ask(id_, 2, f"Is there a {thing_of(id_ - id_ % 2)}?", "no" if id_ % 2 else "yes")
        pairs += [[id_ * 10 - 8, id_ * 10 + 2]] if id_ % 2 else []
    return questions, annotations, pairs


def write_tiny_data(root, photos):
    ids = [id_ for some in SPLITS.values() for id_ in some]
    (root / "val2014").mkdir()
    for id_ in ids:
        image, generator = Image.open(photos / THINGS[thing_of(id_)]).convert("RGB"), random.Random(id_)
        left, top, right, bottom = (generator.randrange(70) for _ in range(4))
        image.resize((256, 256), box=(left, top, image.width - right, image.height - bottom)).save(
            root / "val2014" / name_of(id_)
        )
    questions, annotations, pairs = _questions([*ids, 998, 999])  # two photos that are not here
    with zipfile.ZipFile(root / "vqa.zip", "w") as archive:
        archive.writestr("v2_OpenEnded_mscoco_val2014_questions.json", json.dumps({"questions": questions}))
        archive.writestr("v2_mscoco_val2014_annotations.json", json.dumps({"annotations": annotations}))

    def where(id_):
        return f"Where is the {thing_of(id_)}?"

    documents = {
        "splits.json": {name: list(some) for name, some in SPLITS.items()},
        "v2_mscoco_val2014_complementary_pairs.json": pairs,
        "instances_val2014.json": {
            "images": [{"id": id_} for id_ in ids],
            "categories": [{"id": n, "name": name} for n, name in enumerate(THINGS)],
            "annotations": [{"image_id": id_, "category_id": id_ % 4} for id_ in ids],
        },
        "captions_val2014.json": {"annotations": [{"image_id": id_, "caption": f"seen {id_}"} for id_ in ids]},
        "applicabledatauniqueqi.json": {
            f"{id_}-{label}": {"image": f"a/{name_of(id_)}", "question": where(id_ + label - 1), "label": label}
            for id_ in ids
            for label in (1, 2)
        },
        "test_fpd.json": [
            {"q": where(n), "qid": n, "rel_imid": n, "irr_imid": n + 1, "rel_tuple": thing_of(n), "irr_tuple": ""}
            for n in ids
        ],
    }
    lines = {
        "coco_repope_adversarial.json": [
            {"image": name_of(id_), "text": f"Is there a {thing_of(id_ + shift)} in the image?", "label": label}
            for id_ in SPLITS["test"]
            for shift, label in ((0, "yes"), (1, "no"))
        ],
        "vl_checklist.jsonl": [
            {
                "image": name_of(id_),
                "kind": "attribute/color",
                "true": f"{COLOURS[thing]} {thing}",
                "false": f"green {thing}",
            }
            for id_ in ids
            for thing in [thing_of(id_)]
        ],
        "visual_or_not.jsonl": [
            {"question": text.format(n), "visual": visual, "source": "made"}
            for n in range(1900, 2000)
            for text, visual in (("Who won the world cup in {}?", False), ("Is this bus number {}?", True))
        ],
    }
    for name, content in documents.items():
        (root / name).write_text(json.dumps(content))
    for name, rows in lines.items():
        (root / name).write_text("\n".join(map(json.dumps, rows)))
    return root
