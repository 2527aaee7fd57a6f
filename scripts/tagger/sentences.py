"""Lists the sentences for the teacher to tag: `python -m scripts.tagger.sentences DATA > sentences.jsonl`."""

import json
import random
from itertools import pairwise
from pathlib import Path

import typer

from askance.inputs.coco import read_captions, read_objects
from askance.inputs.folder import DataFolder
from askance.inputs.relevance_sets import read_visual_or_not
from askance.inputs.vqa import read_all_questions
from askance.questions.words import Word, split_words

MAX_OTHER_QUESTIONS = 45_000  # from the visual-or-not sets
MAX_WORDS = 30
# The data sets hold few commands and polite questions, and speech is full of them.
FRAMES = [
    *(f"{verb} the {{}}." for verb in ("Describe", "Find", "Count", "Read", "Name", "Identify", "Show me", "Point to")),
    "Please tell me where the {} is.",
    "Can you tell me what color the {} is?",
    "Could you tell me what the {} looks like?",
    "Do you know if the {} is clean?",
    "If there is a {}, what color is it?",
    "Where is the {}?",
]


def gather(data: DataFolder) -> set[str]:
    """Nothing that was said of a validation or test photo."""
    texts = {row.question for row in read_all_questions(data) if data.split.get(row.image_id, "train") == "train"}
    others = sorted({row.question for row in read_visual_or_not(data)})
    texts |= set(random.Random(0).sample(others, min(len(others), MAX_OTHER_QUESTIONS)))
    texts |= {text for id_, some in read_captions(data).items() if data.split[id_] == "train" for text in some}
    categories = {name for names in read_objects(data).values() for name in names}
    return texts | {frame.format(name) for frame in FRAMES for name in categories}


def with_case(text: str, words: list[Word]) -> list[str]:
    cased = [words[0].text.title()]
    for previous, word in pairwise(words):
        capital = word.text == "i" or (text[word.start].isupper() and not text.isupper())
        contracted = word.text == "'s" or word.start == previous.start
        cased.append(word.text.title() if capital and not contracted else word.text)
    return cased


def main(data: Path) -> None:
    for text in sorted(gather(DataFolder(data))):
        words = split_words(text)
        if 0 < len(words) <= MAX_WORDS:
            # The teacher is at its best on well-written text, so it gets the case and punctuation back.
            cased = with_case(text, words)
            end = "." if text.rstrip().endswith(".") or cased[0] in ("A", "The") else "?"
            print(json.dumps({"words": cased, "pauses": [word.after_pause for word in words], "end": end}))


if __name__ == "__main__":
    typer.run(main)
