"""The data, sizes and training recipes of the counterexample research, for `train`, `eval` and `reproduce`."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import Literal

import numpy as np
import torch

from askance.counterexamples import examples as building
from askance.counterexamples.examples import MINED_KINDS, Example, Examples, HumanExamples, NeighbourLists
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
from askance.models.minilm import WIDTH
from askance.relevance.corpus import Corpus

Condition = Literal["untrained", "pretrained", "trainable", "scratch"]
CONDITIONS: tuple[Condition, ...] = ("untrained", "pretrained", "trainable", "scratch")
HUMAN_VALIDATION_EXAMPLES = 10_000  # as published
MINED_TRAINING_PER_VALIDATION = 4  # mined training examples for each one that validates

# The two-headed model's d, M and λ were never published, so each combination of these is tried.
COMMON_WIDTH_DIVISORS = (8, 2)  # d is the model's width over one of these
MARGINS_AND_WEIGHTS = ((0.2, 1.0), (1.0, 0.1))  # M and λ
SMALL_TWO_HEADED_RATE = 5e-3


@dataclass(frozen=True)
class Sizes:
    answers: int = 2000
    answer_width: int = 2400
    fusion_width: int = 360
    rank: int = 10
    hidden: int = 512
    two_headed_width: int = 1024
    vqa: Schedule = Schedule(epochs=100, batch=512, rate=1e-4, patience=10)
    scorer: Schedule = Schedule(epochs=20, batch=64, rate=1e-4)
    mined: int = 0  # mined training examples of each kind
    human_repeats: int = 1  # times that an epoch visits each human example
    mined_tests: int = 2000
    seeds: int = 3  # runs with Z and without


SMALL = Sizes(
    answers=300,
    answer_width=WIDTH,
    fusion_width=128,
    rank=4,
    hidden=64,
    two_headed_width=128,
    vqa=Schedule(epochs=8, batch=256, rate=1e-3),
    scorer=Schedule(epochs=4, batch=64, rate=5e-4),
    mined=1200,
    human_repeats=2,
    mined_tests=80,
    seeds=5,
)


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
        self.data = data
        self.corpus = corpus
        self.encoder = encoder
        self.published = published
        self.limit = limit
        sizes = Sizes() if published else SMALL
        if epochs:
            sizes = replace(sizes, vqa=replace(sizes.vqa, epochs=epochs), scorer=replace(sizes.scorer, epochs=epochs))
        self.sizes = sizes
        self.answers = building.commonest_answers(corpus, sizes.answers)
        self.photo_width = corpus.gallery.features(encoder).shape[1]

    @cached_property
    def neighbours(self) -> NeighbourLists:
        return building.find_neighbours(self.data, self.corpus, self.encoder)

    @cached_property
    def human(self) -> HumanExamples:
        return building.human_examples(self.data, self.corpus, self.neighbours.rows, self.answers)

    @cached_property
    def mined(self) -> list[Example]:
        return building.mined_examples(self.corpus, self.neighbours.rows)

    def _sample(self, kind: str, split: str, count: int | None) -> list[Example]:
        pool = self.human.examples if kind == "human" else self.mined
        return fixed_sample((example for example in pool if example.kind == kind and example.split == split), count)

    def _sample_mined(self, split: str, count_of_each_kind: int) -> list[Example]:
        return [example for kind in MINED_KINDS for example in self._sample(kind, split, count_of_each_kind)]

    def _as_arrays(self, examples: list[Example]) -> Examples:
        return Examples.of(self.corpus.gallery, self.neighbours.rows, examples)

    @cached_property
    def train(self) -> Examples:
        human = self._sample("human", "train", count=None)
        mined = self._sample_mined("train", self.sizes.mined)
        return self._as_arrays(human * self.sizes.human_repeats + mined)

    @cached_property
    def validations(self) -> list[Examples]:
        human = self._sample("human", "val", HUMAN_VALIDATION_EXAMPLES)
        mined = self._sample_mined("val", self.sizes.mined // MINED_TRAINING_PER_VALIDATION)
        return [self._as_arrays(human), self._as_arrays(mined)]

    @cached_property
    def tests(self) -> dict[str, Examples]:
        found = {
            "human": self._sample("human", "test", self.limit),
            "mined": self._sample("same-question", "test", self.sizes.mined_tests)[: self.limit],
        }
        return {name: self._as_arrays(examples) for name, examples in found.items() if examples}

    def _training_words(self) -> list[str]:
        texts = [asked.question for asked in self.corpus.questions if self.corpus.splits[asked.photo] == "train"]
        return Vocabulary.of(map(vqa_tokens, texts)).words

    def new_mutan(self, seed: int = 0) -> Mutan:
        config = MutanConfig(
            encoder=self.encoder,
            photo_width=self.photo_width,
            answers=self.answers,
            words=self._training_words() if self.published else [],
            fusion_width=self.sizes.fusion_width,
            rank=self.sizes.rank,
        )
        torch.manual_seed(seed)
        model = Mutan(config)
        training_photos = np.flatnonzero(self.corpus.splits == "train")
        model.standardise.fit(self.corpus.gallery.features(self.encoder), training_photos)
        return model

    def trained_mutan(self, state: Path | None = None, seed: int = 0) -> Mutan:
        model = self.new_mutan(seed)
        train_mutan(model, self.corpus, replace(self.sizes.vqa, seed=seed), state)
        return model

    def vqa_side(self, condition: Condition, pretrained: str | Path, seed: int = 0) -> MutanSide | AnswererSide:
        """`pretrained` is a MUTAN checkpoint, or the name of any answerer."""
        if condition in ("untrained", "scratch"):
            return MutanSide(self.new_mutan(seed), trainable=condition == "scratch")
        if Path(pretrained).is_file() or condition == "trainable":
            return MutanSide(Mutan.load(Path(pretrained)), trainable=condition == "trainable")
        model = load_answerer(pretrained)
        # Only a reply shows how wide an answerer's fused vector is.
        fused = model.answer(self.corpus.gallery.photos[0], "What is this?").fused
        return AnswererSide(model, self.answers, fused_width=1 if fused is None else len(fused))

    def neuralcx(
        self,
        vqa: MutanSide | AnswererSide,
        ablated: tuple[str, ...] = (),
        layers: int = 2,
        hidden: int | None = None,
        seed: int = 0,
        state: Path | None = None,
    ) -> NeuralCx:
        config = NeuralCxConfig(
            encoder=self.encoder,
            photo_width=self.photo_width,
            answer_width=self.sizes.answer_width,
            hidden=hidden or self.sizes.hidden,
            layers=layers,
            ablated=ablated,
            rank_prior=not self.published,
        )
        torch.manual_seed(seed)
        model = NeuralCx(config, vqa)
        model.learn(self.train, self.validations, replace(self.sizes.scorer, seed=seed), state)
        return model

    def _two_headed_configs(self) -> list[TwoHeadedConfig]:
        base = TwoHeadedConfig(
            encoder=self.encoder,
            photo_width=self.photo_width,
            words=self._training_words(),
            answers=self.answers,
            width=self.sizes.two_headed_width,
        )
        return [
            replace(base, common=base.width // divisor, margin=margin, weight=weight)
            for divisor, (margin, weight) in product(COMMON_WIDTH_DIVISORS, MARGINS_AND_WEIGHTS)
        ]

    def two_headed(self, state: Path | None = None, seed: int = 0) -> TwoHeaded:
        """The best on the validation examples of several d, M and λ; the later of two that tie."""
        schedule = replace(self.sizes.scorer, seed=seed)
        if not self.published:
            schedule = replace(schedule, rate=SMALL_TWO_HEADED_RATE)
        by_score = {}
        for n, config in enumerate(self._two_headed_configs()):
            torch.manual_seed(seed)
            model = TwoHeaded(config)
            own_state = state.with_suffix(f".{n}") if state else None
            history = model.learn(self.train, self.validations, schedule, own_state)
            score = max(epoch["score"] for epoch in history)
            by_score[score] = model
        return by_score[max(by_score)]
