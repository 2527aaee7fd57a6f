"""Tags sentences with spaCy's en_core_web_md: `python scripts/tagger/teach.py < sentences.jsonl > tagged.jsonl`.

Needs spaCy and that model, and nothing of askance.
"""

import json
import sys

import spacy
from spacy.tokens import Doc


def document(nlp, row):
    words = []
    for word, pause in zip(row["words"], row["pauses"], strict=True):
        words += [",", word] if pause and words else [word]
    return Doc(nlp.vocab, words=[*words, row["end"]])


def main() -> None:
    nlp = spacy.load("en_core_web_md", exclude=["parser", "ner", "lemmatizer", "attribute_ruler", "senter"])
    for doc in nlp.pipe((document(nlp, json.loads(line)) for line in sys.stdin), batch_size=256):
        print(json.dumps([(token.lower_, token.tag_) for token in doc[:-1] if token.text != ","]))


if __name__ == "__main__":
    main()
