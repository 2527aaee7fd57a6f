"""The data, sizes and training recipes of the counterexample research, for `train`, `eval` and `reproduce`."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import Literal

import torch

from askance.counterexamples import examples as building
from askance.counterexamples.examples import Example, Examples
from askance.counterexamples.mutan import Mutan, MutanConfig, vqa_tokens
from askance.counterexamples.neuralcx import NeuralCx, NeuralCxConfig
from askance.counterexamples.two_headed import TwoHeaded, TwoHeadedConfig
from askance.counterexamples.vqa_sides import AnswererSide, MutanSide
from askance.counterexamples.vqa_training import train_mutan
from askance.inputs.folder import DataFolder
from askance.learning.layers import Vocabulary
from askance.learning.loop import Schedule
from askance.learning.sampling import fixed_sample
from askance.models.answerers import load_answerer
from askance.relevance.corpus import Corpus

Condition = Literal["untrained", "pretrained", "trainable", "scratch"]
CONDITIONS: tuple[Condition, ...] = ("untrained", "pretrained", "trainable", "scratch")


@dataclass(frozen=True)
class Sizes:
    answers: int = 2000
    answer_width: int = 2400
    fusion_width: int = 360
    rank: int = 10
    hidden: int = 512
    two_headed_width: int = 1024
    vqa: Schedule = Schedule(100, 512, 1e-4, patience=10)
    scorer: Schedule = Schedule(20, 64, 1e-4)
    mined: int = 0  # mined training examples of each kind
    human_repeats: int = 1
    mined_tests: int = 2000
    seeds: int = 3


SMALL = Sizes(300, 384, 128, 4, 64, 128, Schedule(8, 256, 1e-3), Schedule(4, 64, 5e-4), 1200, 2, 80, 5)


class Study:
    def __init__(
        self,
        data: DataFolder,
        corpus: Corpus,
        encoder: str,
        published: bool,
        epochs: int | None = None,
        limit: int | None = None,
    ) -> None:
        self.data, self.corpus, self.encoder, self.published, self.limit = data, corpus, encoder, published, limit
        self.sizes = sizes = Sizes() if published else SMALL
        if epochs:
            self.sizes = replace(
                sizes, vqa=replace(sizes.vqa, epochs=epochs), scorer=replace(sizes.scorer, epochs=epochs)
            )
        self.answers = building.commonest_answers(corpus, sizes.answers)
        self.photo_width = corpus.gallery.features(encoder).shape[1]

    @cached_property
    def neighbours(self) -> tuple:
        return building.find_neighbours(self.data, self.corpus, self.encoder)

    @cached_property
    def human(self) -> tuple[list[Example], dict[str, Counter[str]]]:
        return building.human_examples(self.data, self.corpus, self.neighbours[0], self.answers)

    @cached_property
    def mined(self) -> list[Example]:
        return building.mined_examples(self.corpus, self.neighbours[0])

    def _chosen(self, kind: str, split: str, count: int | None) -> list[Example]:
        pool = self.human[0] if kind == "human" else self.mined
        return fixed_sample((e for e in pool if e.kind == kind and e.split == split), count)

    def _set(self, examples: list[Example]) -> Examples:
        return Examples.of(self.corpus.gallery, self.neighbours[0], examples)

    @cached_property
    def train(self) -> Examples:
        mined = [e for kind in ("same-question", "existence") for e in self._chosen(kind, "train", self.sizes.mined)]
        return self._set(self._chosen("human", "train", None) * self.sizes.human_repeats + mined)

    @cached_property
    def validations(self) -> list[Examples]:
        mined = [e for kind in ("same-question", "existence") for e in self._chosen(kind, "val", self.sizes.mined // 4)]
        return [self._set(self._chosen("human", "val", 10_000)), self._set(mined)]

    @cached_property
    def tests(self) -> dict[str, Examples]:
        mined = self._chosen("same-question", "test", self.sizes.mined_tests)[: self.limit]
        found = {"human": self._chosen("human", "test", self.limit), "mined": mined}
        return {name: self._set(examples) for name, examples in found.items() if examples}

    def _training_words(self) -> list[str]:
        texts = [q.question for q in self.corpus.questions if self.corpus.splits[q.photo] == "train"]
        return Vocabulary.of(map(vqa_tokens, texts)).words

    def new_mutan(self, seed: int = 0) -> Mutan:
        torch.manual_seed(seed)
        words, sizes = self._training_words() if self.published else [], self.sizes
        config = MutanConfig(
            self.encoder, self.photo_width, self.answers, words, fusion_width=sizes.fusion_width, rank=sizes.rank
        )
        model = Mutan(config)
        model.standardise.fit(self.corpus.gallery.features(self.encoder), (self.corpus.splits == "train").nonzero()[0])
        return model

    def trained_mutan(self, state: Path | None = None, seed: int = 0) -> Mutan:
        model = self.new_mutan(seed)
        train_mutan(model, self.corpus, replace(self.sizes.vqa, seed=seed), state)
        return model

    def vqa_side(self, condition: Condition, pretrained: str | Path, seed: int = 0) -> MutanSide | AnswererSide:
        """`pretrained` is a MUTAN checkpoint, or the name of any answerer."""
        if condition in ("untrained", "scratch"):
            return MutanSide(self.new_mutan(seed), condition == "scratch")
        if Path(pretrained).is_file() or condition == "trainable":
            return MutanSide(Mutan.load(Path(pretrained)), condition == "trainable")
        model = load_answerer(pretrained)
        fused = model.answer(self.corpus.gallery.photos[0], "What is this?").fused
        return AnswererSide(model, self.answers, 1 if fused is None else len(fused))

    def neuralcx(
        self,
        vqa: MutanSide | AnswererSide,
        ablated: tuple[str, ...] = (),
        layers: int = 2,
        hidden: int | None = None,
        seed: int = 0,
        state: Path | None = None,
    ) -> NeuralCx:
        torch.manual_seed(seed)
        widths = self.photo_width, self.sizes.answer_width, hidden or self.sizes.hidden
        model = NeuralCx(
            NeuralCxConfig(self.encoder, *widths, layers, ablated=ablated, rank_prior=not self.published), vqa
        )
        model.learn(self.train, self.validations, replace(self.sizes.scorer, seed=seed), state)
        return model

    def two_headed(self, state: Path | None = None, seed: int = 0) -> TwoHeaded:
        """d, M and λ were never published, so they are chosen on the validation examples."""
        width, words, best = self.sizes.two_headed_width, self._training_words(), []
        schedule = self.sizes.scorer if self.published else replace(self.sizes.scorer, rate=5e-3)
        schedule = replace(schedule, seed=seed)
        for n, (common, (margin, weight)) in enumerate(product((width // 8, width // 2), ((0.2, 1.0), (1.0, 0.1)))):
            torch.manual_seed(seed)
            config = TwoHeadedConfig(self.encoder, self.photo_width, words, self.answers, width, common, margin, weight)
            model = TwoHeaded(config)
            history = model.learn(self.train, self.validations, schedule, state and state.with_suffix(f".{n}"))
            best.append((max(epoch["score"] for epoch in history), n, model))
        return max(best)[2]
