"""Exports tests as a Hugging Face image folder, with a task for lmms-eval."""

import json
from dataclasses import asdict
from pathlib import Path

from askance.inputs.files import replacing, write_text
from askance.inputs.photos import Photo
from askance.inputs.tables import write_rows
from askance.models.replies import CHAT_SIDE
from askance.reports.audit.cases import Test
from askance.reports.audit.running import BRIEFLY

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


def export_tests(folder: Path, tests: list[Test]) -> None:
    rows = []
    for test in (test for test in tests if test.section != "neighbour"):
        name = f"{(photo := Photo(test.image)).digest}.jpg"
        if not (target := folder / "images" / "test" / name).exists():
            with replacing(target) as scratch:
                scratch.write_bytes(photo.jpeg(CHAT_SIDE, quality=92))
        about = {field: value for field, value in asdict(test).items() if field != "image"}
        rows.append({"file_name": name, "prompt": test.question + BRIEFLY * (test.section != "premise"), **about})
    write_rows(folder / "images" / "test" / "metadata.jsonl", rows, [])
    write_text(folder / "task" / "askance.yaml", _TASK.format(folder=json.dumps(str((folder / "images").absolute()))))
    write_text(folder / "task" / "utils.py", _FUNCTIONS)
