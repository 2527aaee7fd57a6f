"""Exports tests as a Hugging Face image folder, with a task for lmms-eval."""

import json
from dataclasses import asdict
from pathlib import Path

from askance.inputs.files import replacing, write_text
from askance.inputs.photos import Photo
from askance.inputs.tables import write_rows
from askance.models.replies import CHAT_SIDE
from askance.reports.audit.cases import Test
from askance.reports.audit.running import BRIEFLY, prompt_for

JPEG_QUALITY = 92
_TASK = """task: askance
dataset_path: {folder}
test_split: test
output_type: generate_until
doc_to_visual: !function utils.visual
doc_to_text: !function utils.text
doc_to_target: expected
generation_kwargs:
  max_new_tokens: 64
  do_sample: false
process_results: !function utils.score
metric_list:
  - metric: right
    aggregation: mean
    higher_is_better: true
"""
_FUNCTIONS = '''"""Scores replies as `askance audit` does. Needs askance installed beside lmms-eval."""

from askance.reports.audit.scoring import mark


def visual(doc):
    return [doc["image"].convert("RGB")]


def text(doc, lmms_eval_specific_kwargs=None):
    return doc["prompt"]


def score(doc, results):
    return {"right": mark({**doc, "reply": results[0], "variant": "asked", "error": None}) or 0.0}
'''


def _copy_photo(image: str, folder: Path) -> str:
    """Gives the copy's file name. Tests that share a photo share the file."""
    photo = Photo(image)
    copy = folder / f"{photo.digest}.jpg"
    if not copy.exists():
        with replacing(copy) as scratch:
            scratch.write_bytes(photo.jpeg(CHAT_SIDE, quality=JPEG_QUALITY))
    return copy.name


def export_tests(folder: Path, tests: list[Test]) -> None:
    images = folder / "images"
    rows = []
    for test in tests:
        if test.section == "neighbour":
            continue
        cells = asdict(test)
        file_name = _copy_photo(cells.pop("image"), images / "test")
        rows.append({"file_name": file_name, "prompt": prompt_for(test, BRIEFLY), **cells})
    write_rows(images / "test" / "metadata.jsonl", rows, [])
    quoted_path = json.dumps(str(images.absolute()))  # a JSON string is valid YAML
    write_text(folder / "task" / "askance.yaml", _TASK.format(folder=quoted_path))
    write_text(folder / "task" / "utils.py", _FUNCTIONS)
