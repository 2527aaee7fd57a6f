"""Lists the sentences for the teacher to tag: `python scripts/tagger/sentences.py DATA > sentences.jsonl`."""

import json
import random
import sys

from askance.inputs.coco import read_captions, read_objects
from askance.inputs.folder import DataFolder
from askance.inputs.relevance_sets import read_visual_or_not
from askance.inputs.vqa import read_all_questions
from askance.questions.words import split_words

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


def main(data: DataFolder) -> None:
    texts = {row.question for row in read_all_questions(data) if data.split.get(row.image_id, "train") == "train"}
    others = sorted({row.question for row in read_visual_or_not(data)})
    texts |= set(random.Random(0).sample(others, min(len(others), 45_000)))
    texts |= {text for id_, some in read_captions(data).items() if data.split[id_] == "train" for text in some}
    texts |= {frame.format(name) for frame in FRAMES for name in set().union(*read_objects(data).values())}
    for text in sorted(texts):
        words = split_words(text)
        if 0 < len(words) <= 30:
            # The teacher is at its best on well-written text, so it gets the case and commas back.
            cased = [w.text.title() if text[w.start].isupper() and not text.isupper() else w.text for w in words]
            cased = ["I" if word == "i" else "'s" if word == "'S" else word for word in cased]
            cased = [w.text if n and w.start == words[n - 1].start else cased[n] for n, w in enumerate(words)]
            cased[0] = cased[0].title()
            end = "." if text.rstrip().endswith(".") or cased[0] in ("A", "The") else "?"
            print(json.dumps({"words": cased, "pauses": [w.after_pause for w in words], "end": end}))


if __name__ == "__main__":
    main(DataFolder(sys.argv[1]))
