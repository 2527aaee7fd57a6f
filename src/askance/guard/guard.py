"""The guard: does this question apply to this photo, and if not, which premise is false?"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Protocol, overload

import numpy as np

from askance.errors import AskanceError, PhotoError, needs_extra
from askance.guard import legibility, probing
from askance.guard.asking import answer_pairs
from askance.guard.budget import Calibration
from askance.guard.results import FINE, Answer, Check, Photos, Premise, Questions, Status, one_or_many
from askance.guard.verifier import NEVER, Finding, Verifier
from askance.inputs.copies import thumbnail
from askance.inputs.photos import Photo, PhotoSource
from askance.learning.checkpoints import is_checkpoint
from askance.learning.odds import log_odds, sigmoid
from askance.models.answerers import DEFAULT_MODEL, Model, ModelSource, load_answerer
from askance.models.encoders import DEFAULT_ENCODER, Gallery
from askance.models.siglip import SIDE, Siglip
from askance.questions.lexicon import with_article
from askance.questions.premises import Claim, read_question
from askance.questions.tagger import tagger
from askance.questions.visual import visual_probability
from askance.questions.words import check_question
from askance.runtime.cache import Arrays, Cache, cache_key
from askance.runtime.threads import one_blas_thread, parallel

HOLDS = 0.7
Pairs = Sequence[tuple[Photo | None, str]]


class RelevanceModel(Protocol):
    """What the guard and every published classifier have in common."""

    def relevance(self, pairs: Sequence[tuple[Photo, str]]) -> np.ndarray: ...


class TrainedModel(RelevanceModel, Protocol):
    calibration: Calibration

    def can_judge(self, claims: Sequence[Claim]) -> bool: ...


@dataclass(frozen=True)
class Evidence:
    """All that was measured about a question and a photo. `Guard.decide` cuts it at any budget, with no inference."""

    relevance: float
    findings: tuple[Finding, ...] = ()
    seen: Arrays | None = None
    settled: Check | None = None  # the result, where no budget could change it
    caveat: str = ""  # why the photo cannot be judged
    overruling: float | None = None  # a trained model's margin, which decides in place of the findings'

    @property
    def margin(self) -> float:
        if self.settled:
            return -NEVER if self.settled.verdict == "not_visual" else NEVER
        own = min((finding.margin for finding in self.findings), default=NEVER)
        return own if self.overruling is None else self.overruling


class Guard:
    """`path` is a file from `askance calibrate` or a relevance model from `askance train`.

    `budget` is the share of fair questions that may be stopped. `careful` is an answerer that settles unsure premises.
    """

    def __init__(
        self,
        path: str | Path | None = None,
        *,
        budget: float | None = None,
        careful: ModelSource | None = None,
        device: str | None = None,
        on_disk: bool = True,
        verifier: Verifier | None = None,
    ) -> None:
        self.verifier, self._encoder = verifier or Verifier(), Siglip(device)
        self._looks, self._device, self.on_disk = Cache("guard", 256, on_disk), device, on_disk
        self._models: dict[str | Path, Model] = {}
        self._careful = self.answerer(careful) if careful else None
        self._trained: TrainedModel | None = None
        fair = self.verifier.config["fair"]
        self.calibration = Calibration(fair["margins"], fair["count"])
        if path and is_checkpoint(Path(path)):
            with needs_extra("research", "A trained relevance model"):
                from askance.relevance.classifiers.stored import load_classifier
            self._trained = load_classifier(Path(path), self.gallery)
        elif path:
            self.calibration = Calibration.load(Path(path))
        self._budget, self._threshold = budget, self.calibration.threshold(budget)

    def _encode(self, photo: Photo) -> Arrays:
        pixels = photo.square(SIDE)
        sight = self._encoder.see(pixels)
        drawn = self.verifier.drawn_score(sight.vector) > self.verifier.config["drawn"]
        problem = legibility.PROBLEMS.index(legibility.find_problem(pixels, drawn))
        small = np.frombuffer(thumbnail(pixels), np.uint8)
        return self.verifier.look(sight) | {"problem": np.array([problem]), "thumbnail": small}

    def look(self, photo: Photo) -> Arrays | AskanceError:
        """The one encoder pass over a photo, cached by its content."""
        try:
            key = cache_key(self.verifier.version, self._encoder.version, photo.digest)
            return self._looks.fetch(key, lambda: self._encode(photo))
        except PhotoError as error:
            return error

    def gallery(self, photos: list[Photo]) -> Gallery:
        """Lends a trained model the guard's own pass over photos that it has read."""
        looks: list[Any] = parallel(self.look, photos)
        return Gallery(photos, {DEFAULT_ENCODER: np.stack([seen["vector"] for seen in looks])}, self.on_disk)

    def weigh(self, seen: Arrays | AskanceError | None, question: str) -> Evidence:
        try:
            check_question(question)
        except AskanceError as error:
            seen = error
        if isinstance(seen, AskanceError):
            return Evidence(0, settled=Check.failed(seen))
        if not tagger().is_english(question):
            whole = Premise(question.strip(), 1, 0.5, "unsure", (0, len(question)))
            return Evidence(0.5, settled=Check("ok", "I can only check questions in English.", 0.5, (whole,)))
        visual = visual_probability(question)
        if visual < 0.5:
            return Evidence(visual, settled=Check("not_visual", "This question doesn't need the photo.", visual))
        reading = read_question(question)
        if seen is None:
            return Evidence(visual, tuple(Finding(claim, 0) for claim in reading.claims))
        findings = self.verifier.weigh(seen, reading.claims)
        relevance = self.verifier.relevance(seen, question, reading, findings)
        if problem := legibility.PROBLEMS[seen["problem"][0]]:
            blunted = tuple(Finding(finding.claim, finding.logit / 4, reliable=False) for finding in findings)
            return Evidence(max(relevance, 0.5), blunted, caveat=legibility.HINTS[problem])
        return Evidence(relevance, tuple(findings), seen)

    def examine(self, pairs: Pairs) -> list[Evidence]:
        photos = list(dict.fromkeys(photo for photo, _ in pairs if photo))
        digests = dict(zip(photos, parallel(_identity, photos), strict=True))
        distinct = {digest: photo for photo, digest in digests.items()}
        looks = dict(zip(distinct, parallel(self.look, distinct.values()), strict=True))
        evidence = parallel(lambda pair: self.weigh(looks[digests[pair[0]]] if pair[0] else None, pair[1]), pairs)
        judged = {n: (photo, question) for n, (photo, question) in enumerate(pairs) if photo and evidence[n].seen}
        if (trained := self._trained) and (
            own := [n for n in judged if trained.can_judge([finding.claim for finding in evidence[n].findings])]
        ):
            for n, relevance in zip(own, trained.relevance([judged[n] for n in own]).tolist(), strict=True):
                evidence[n] = replace(evidence[n], relevance=relevance, overruling=log_odds(relevance))
        if self._careful:
            rows = [(photo, evidence[n].findings) for n, (photo, _) in judged.items()]
            for n, probed in zip(judged, probing.settle(self._careful, rows, self._is_unsure), strict=True):
                if isinstance(probed, AskanceError):
                    evidence[n] = Evidence(0, settled=Check.failed(probed))
                else:
                    evidence[n] = replace(evidence[n], findings=probed)
        return evidence

    def _is_unsure(self, finding: Finding) -> bool:
        return finding.margin >= self._threshold and _passing_status(finding) == "unsure"

    def _explain(self, seen: Arrays | None, false: list[Finding]) -> str:
        """Names the simplest false premise: the dog rather than its collar or its colour."""
        nouns = {finding.claim.noun for finding in false if finding.claim.order == 1}
        claim = min(false, key=lambda f: (f.claim.order, f.claim.owner in nouns, f.margin)).claim
        sentence = f"I don't see {with_article(claim.text, claim.noun)} in this photo"
        with one_blas_thread:
            instead = self.verifier.instead(seen, claim) if seen and claim.kind in ("object", "colour") else ""
        if not instead or instead in claim.modifier:
            return f"{sentence}."
        if claim.order == 1:
            return f"{sentence}, but I do see {with_article(instead, instead).removeprefix('any ')}."
        return f"{sentence}; the {claim.noun} looks {instead}."

    def decide(self, evidence: Evidence, budget: float | None = None) -> Check:
        if evidence.settled:
            return evidence.settled
        judge = self._trained if self._trained and evidence.overruling is not None else self
        threshold = judge.calibration.threshold(self._budget if budget is None else budget)
        stopped, false = evidence.margin < threshold, [f for f in evidence.findings if f.margin < threshold]
        if evidence.overruling is not None:
            # A trained model gives one score for the whole question; the heads only say which premise to blame.
            doubted = [finding for finding in evidence.findings if finding.logit < 0 or len(evidence.findings) == 1]
            false = sorted(doubted, key=lambda finding: (finding.claim.order, finding.logit))[: int(stopped)]
        absent = {finding.claim.noun for finding in false if finding.claim.order == 1}
        premises = tuple(
            Premise(
                f.claim.text,
                f.claim.order,
                round(sigmoid(f.logit), 6),
                "false" if f in false or absent & {f.claim.noun, f.claim.other} else _passing_status(f),
                f.claim.span,
            )
            for f in evidence.findings
        )
        relevance = round(evidence.relevance, 6)
        if not stopped:
            return Check("ok", evidence.caveat or FINE, relevance, premises)
        message = self._explain(evidence.seen, false) if false else "This question doesn't seem to fit this photo."
        return Check("false_premise", message, relevance, premises)

    def decide_across(self, evidence: Sequence[Evidence]) -> Check:
        """One question about several photos: a premise is false only if it is false in all of them."""
        if len(evidence) == 1 or any(one.settled or one.caveat for one in evidence):
            return self.decide(max(evidence, key=lambda one: (bool(one.settled), bool(one.caveat))))
        by_claim = zip(*(one.findings for one in evidence), strict=True)
        best = tuple(max(findings, key=lambda finding: (finding.margin, finding.logit)) for findings in by_claim)
        check = self.decide(replace(max(evidence, key=lambda one: one.relevance), findings=best, seen=None))
        return replace(check, message=check.message.replace("this photo", "these photos"))

    def check_pairs(self, pairs: Pairs) -> list[Check]:
        return [self.decide(evidence) for evidence in self.examine(pairs)]

    def relevance(self, pairs: Sequence[tuple[Photo, str]]) -> np.ndarray:
        return np.array([evidence.relevance for evidence in self.examine(pairs)])

    @overload
    def check(self, photo: PhotoSource | None, question: str) -> Check: ...  # type: ignore[overload-overlap]
    @overload
    def check(self, photo: Photos, question: Questions) -> list[Check]: ...
    def check(self, photo: Photos, question: Questions) -> Check | list[Check]:
        """A list on either side gives a list. With no photo, only the text is checked."""
        return one_or_many(self.check_pairs, photo, question)

    @overload
    def ask(self, photo: PhotoSource, question: str, model: ModelSource | None = None) -> Answer: ...  # type: ignore[overload-overlap]
    @overload
    def ask(self, photo: Photos, question: Questions, model: ModelSource | None = None) -> list[Answer]: ...
    def ask(self, photo: Photos, question: Questions, model: ModelSource | None = None) -> Answer | list[Answer]:
        """Checks, then has `model` answer the questions that pass."""
        answerer = self.answerer(model)
        return one_or_many(lambda pairs: answer_pairs(answerer, pairs, self.check_pairs(pairs)), photo, question)

    def answerer(self, model: ModelSource | None) -> Model:
        """A model given by name is loaded once."""
        model = model or DEFAULT_MODEL
        if not isinstance(model, str | Path):
            return load_answerer(model, self._device, self.on_disk)
        if model not in self._models:
            self._models[model] = load_answerer(model, self._device, self.on_disk)
        return self._models[model]


def _identity(photo: Photo) -> str | Photo:
    try:
        return photo.digest
    except AskanceError:
        return photo


def _passing_status(finding: Finding) -> Status:
    return "holds" if finding.reliable and sigmoid(finding.logit) >= HOLDS else "unsure"
