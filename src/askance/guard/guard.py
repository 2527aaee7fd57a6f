"""The guard: does this question apply to this photo, and if not, which premise is false?"""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import overload

from askance.guard import decision
from askance.guard.asking import answer_pairs
from askance.guard.calibration_file import load_calibration
from askance.guard.evidence import Evidence
from askance.guard.features import FeatureCache
from askance.guard.pairing import Pairs, Photos, Questions, one_or_many
from askance.guard.reading import read
from askance.guard.results import Answer, Check
from askance.guard.stages import choose_stages
from askance.guard.stages.second_look import SecondLook, SecondLookWeights
from askance.guard.verifier import Verifier
from askance.guard.weights import GuardWeights
from askance.inputs.conversations import Turns, turn_texts
from askance.inputs.photos import PhotoSource
from askance.learning.checkpoints import is_checkpoint
from askance.models.answerers import DEFAULT_MODEL, Model, ModelSource, load_answerer
from askance.models.blip import Blip
from askance.questions.premises import reader
from askance.runtime.threads import parallel

Earlier = Sequence[Sequence[str]]  # for each pair, the texts of the turns before its question


class Guard:
    """`path` is a file from `askance calibrate` or a relevance model from `askance train`.

    `budget` is the share of fair questions that may be stopped. `light` leaves out the second look. `careful` sends
    every premise to it; if it names an answerer, that then has the last word on those that are still unsure.
    """

    def __init__(
        self,
        path: str | Path | None = None,
        *,
        budget: float | None = None,
        light: bool = False,
        careful: bool | ModelSource | None = None,
        device: str | None = None,
        on_disk: bool = True,
    ) -> None:
        self.on_disk = on_disk
        self._device = device
        self._answerers: dict[str | Path, Model] = {}

        weights = GuardWeights()
        self.verifier = Verifier(weights)
        self.features = FeatureCache(weights, device, on_disk)
        self.version = f"{weights.version}-{reader().version}"
        self.calibration = weights.calibration
        second = None if light else SecondLookWeights()
        if second:
            self.version += f"-{second.version}"
            self.calibration = second.calibration

        checkpoint = Path(path) if path and is_checkpoint(Path(path)) else None
        if path and not checkpoint:
            self.calibration = load_calibration(Path(path), self.version, self.calibration)
        self.threshold = self.calibration.threshold(budget)

        self.second_look = None
        if second:
            self.second_look = SecondLook(
                second, self.features, self.verifier, self._blip(), device, on_disk, thorough=bool(careful)
            )
        self.stages = choose_stages(
            self.features, self.verifier, self.second_look, self.calibration, checkpoint, self._last_word(careful)
        )

    def _blip(self) -> Blip:
        """The one that `ask` uses, so that a photo is encoded once for both."""
        blip = self.answerer(DEFAULT_MODEL).answerer
        assert isinstance(blip, Blip)
        return blip

    def _last_word(self, careful: bool | ModelSource | None) -> Model | None:
        model = DEFAULT_MODEL if careful is True else careful
        already_asked = self.second_look and model == DEFAULT_MODEL
        return self.answerer(model) if model and not already_asked else None

    def examine(self, pairs: Pairs, earlier: Earlier = ()) -> list[Evidence]:
        """Reads each question, then takes those that have a photo through the stages."""
        turns = earlier or [()] * len(pairs)
        evidence = parallel(lambda n: read(pairs[n][1], tuple(turns[n]), bool(pairs[n][0])), range(len(pairs)))
        photos = {n: photo for n, (photo, _) in enumerate(pairs) if photo}
        for stage in self.stages:
            if wanted := [n for n in photos if stage.wants(evidence[n])]:
                for n, more in zip(wanted, stage.examine([(photos[n], evidence[n]) for n in wanted]), strict=True):
                    evidence[n] = more
        return evidence

    def decide(self, evidence: Evidence, budget: float | None = None) -> Check:
        return decision.decide(evidence, self.threshold if budget is None else self.calibration.threshold(budget))

    def decide_across(self, evidence: Sequence[Evidence]) -> Check:
        """For one question, from its evidence on each of several photos."""
        return decision.decide(decision.pooled(evidence), self.threshold, len(evidence))

    def check_pairs(self, pairs: Pairs, earlier: Earlier = ()) -> list[Check]:
        return [self.decide(evidence) for evidence in self.examine(pairs, earlier)]

    def _checking(self, earlier: Turns | None) -> Callable[[Pairs], list[Check]]:
        texts = turn_texts(earlier)
        return lambda pairs: self.check_pairs(pairs, [texts] * len(pairs))

    @overload
    def check(self, photo: PhotoSource | None, question: str, earlier: Turns | None = None) -> Check: ...  # type: ignore[overload-overlap]
    @overload
    def check(self, photo: Photos, question: Questions, earlier: Turns | None = None) -> list[Check]: ...
    def check(self, photo: Photos, question: Questions, earlier: Turns | None = None) -> Check | list[Check]:
        """A list on either side gives a list. With no photo, only the text is checked.

        `earlier` is the conversation so far, as chat messages with `role` and `content`.
        """
        return one_or_many(self._checking(earlier), photo, question)

    @overload
    def ask(  # type: ignore[overload-overlap]
        self, photo: PhotoSource, question: str, model: ModelSource | None = None, earlier: Turns | None = None
    ) -> Answer: ...
    @overload
    def ask(
        self, photo: Photos, question: Questions, model: ModelSource | None = None, earlier: Turns | None = None
    ) -> list[Answer]: ...
    def ask(
        self, photo: Photos, question: Questions, model: ModelSource | None = None, earlier: Turns | None = None
    ) -> Answer | list[Answer]:
        """Checks, then has `model` answer the questions that pass. Only the check sees `earlier`."""
        answerer = self.answerer(model)
        checks = self._checking(earlier)
        return one_or_many(lambda pairs: answer_pairs(answerer, pairs, checks(pairs)), photo, question)

    def answerer(self, model: ModelSource | None) -> Model:
        """A model given by name is loaded once."""
        model = model or DEFAULT_MODEL
        if not isinstance(model, str | Path):
            return load_answerer(model, self._device, self.on_disk)
        if model not in self._answerers:
            self._answerers[model] = load_answerer(model, self._device, self.on_disk)
        return self._answerers[model]
