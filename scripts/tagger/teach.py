"""Tags sentences with spaCy's en_core_web_md: `python -m scripts.tagger.teach < sentences.jsonl > tagged.jsonl`.

Needs spaCy and that model, and nothing of askance.
"""

import json
import sys
from typing import Any

import spacy
from spacy.tokens import Doc

BATCH = 256


def with_punctuation(sentence: dict[str, Any]) -> list[str]:
    words: list[str] = []
    for word, after_pause in zip(sentence["words"], sentence["pauses"], strict=True):
        words += [",", word] if after_pause and words else [word]
    return [*words, sentence["end"]]


def main() -> None:
    nlp = spacy.load("en_core_web_md", exclude=["parser", "ner", "lemmatizer", "attribute_ruler", "senter"])
    documents = (Doc(nlp.vocab, words=with_punctuation(json.loads(line))) for line in sys.stdin)
    for document in nlp.pipe(documents, batch_size=BATCH):
        # The student gets neither case nor punctuation.
        print(json.dumps([(token.lower_, token.tag_) for token in document[:-1] if token.text != ","]))


if __name__ == "__main__":
    main()
