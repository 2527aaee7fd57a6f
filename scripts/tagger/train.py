"""Distils the teacher's tags into the shipped tagger: `python scripts/tagger/train.py tagged.jsonl`."""

import json
import random
import sys
from collections import Counter, defaultdict
from pathlib import Path

import torch
from torch import nn
from torch.nn import functional

from askance.inputs.files import WEIGHTS
from askance.learning.checkpoints import save_checkpoint
from askance.questions.tagger import AFFIX_BUCKETS, BARE_POSSESSIVE, LAYERS, affix_ids

EPOCHS, EMBEDDING, WIDTH = 3, 32, 80


class Student(nn.Module):
    def __init__(self, words, tags):
        super().__init__()
        self.words, self.affixes = nn.Embedding(words, EMBEDDING), nn.Embedding(AFFIX_BUCKETS, EMBEDDING)
        for table in (self.words, self.affixes):
            nn.init.normal_(table.weight, std=0.1)
        self.widen, self.out = nn.Linear(EMBEDDING, WIDTH), nn.Linear(WIDTH, tags)
        self.layers = nn.ModuleList(nn.Linear(3 * WIDTH, WIDTH) for _ in range(LAYERS))

    def forward(self, rows):  # (batch, length, word id + four affix ids)
        words = rows[..., 0] * (torch.rand(rows.shape[:2]) > 0.04) if self.training else rows[..., 0]
        x = self.widen(self.words(words) + self.affixes(rows[..., 1:5]).sum(2))
        for layer in self.layers:
            padded = functional.pad(x, (0, 0, 1, 1))
            x = x + layer(torch.cat([padded[:, :-2], x, padded[:, 2:]], 2)).relu()
        return self.out(x)


def without_apostrophes(sentence):
    spoken = []
    for word, tag in sentence:
        if word == "'s" and spoken:
            spoken[-1] = (spoken[-1][0].removesuffix("s") + "s", BARE_POSSESSIVE)
        else:
            spoken.append((word, tag))
    return spoken


def main(tagged: Path) -> None:
    random.seed(0)
    torch.manual_seed(0)
    sentences = [json.loads(line) for line in tagged.read_text().splitlines()]
    random.shuffle(sentences)
    held_out, sentences = sentences[:3000], sentences[3000:]
    sentences += [without_apostrophes(s) for s in sentences if any(word == "'s" for word, _ in s)]
    counts = Counter(word for sentence in sentences for word, _ in sentence)
    words = ["", *sorted(word for word, count in counts.items() if count >= 2)]
    tags = sorted({tag for sentence in sentences + held_out for _, tag in sentence})
    word_ids, tag_ids = ({item: n for n, item in enumerate(items)} for items in (words, tags))

    def batches(some):
        by_length = defaultdict(list)
        for sentence in some:
            by_length[len(sentence)].append([[word_ids.get(w, 0), *affix_ids(w), tag_ids[t]] for w, t in sentence])
        return [batch for length, rows in by_length.items() for batch in torch.tensor(rows).split(1200 // length)]

    train, model = batches(sentences), Student(len(words), len(tags))
    optimiser = torch.optim.AdamW(model.parameters(), fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 8e-3, total_steps=EPOCHS * len(train), pct_start=0.1)
    for _ in range(EPOCHS):
        for batch in random.sample(train, len(train)):
            optimiser.zero_grad()
            functional.cross_entropy(model(batch).flatten(0, 1), batch[..., -1].flatten()).backward()
            optimiser.step()
            schedule.step()
    model.eval()
    right = torch.cat([(model(batch).argmax(2) == batch[..., -1]).flatten() for batch in batches(held_out)])
    print(f"Agreement with the teacher on held-out sentences: {right.float().mean():.2%}")
    tensors = {name: value.half().numpy() for name, value in model.state_dict().items()}
    save_checkpoint(WEIGHTS / "tagger.safetensors", "tagger", tensors, {"words": words, "tags": tags})


if __name__ == "__main__":
    main(Path(sys.argv[1]))
