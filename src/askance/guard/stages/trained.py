"""A relevance model from `askance train`, which overrules the first look on the things that it learnt to doubt."""

import warnings
from dataclasses import replace
from pathlib import Path

from askance.errors import ModelError, needs_extra
from askance.guard.budget import ALWAYS, DEFAULT_BUDGET, NEVER, Calibration
from askance.guard.evidence import Evidence, Finding, Rows, discounted
from askance.guard.features import FeatureCache
from askance.learning.odds import log_odds


def _to_blame(findings: tuple[Finding, ...]) -> Finding | None:
    """The model gives one score for the whole question, so the first look says which premise it would be."""
    doubted = [finding for finding in findings if finding.logit < 0 or len(findings) == 1]
    return min(doubted, key=lambda finding: (finding.claim.order, finding.logit), default=None)


class Trained:
    def __init__(self, checkpoint: Path, features: FeatureCache, calibration: Calibration) -> None:
        with needs_extra("research", "A trained relevance model"):
            from askance.relevance.classifiers.stored import load_classifier
        self._model = load_classifier(checkpoint)
        if not self._model.doubted:
            raise ModelError(
                f"{checkpoint} does not record which things it learnt to doubt, so as a guard it would stop fair "
                "questions far over its budget. Train it again."
            )
        if (count := self._model.calibration.count) + 1 < 1 / DEFAULT_BUDGET:
            advice = f"It stops nothing at a --budget under 1/{count + 1}."
            warnings.warn(f"{checkpoint} had too few validation rows for the default budget. {advice}", stacklevel=4)
        self._features = features
        self._calibration = calibration

    def wants(self, evidence: Evidence) -> bool:
        return evidence.features is not None and self._model.can_judge(evidence.claims)

    def _overruled(self, evidence: Evidence, relevance: float) -> Evidence:
        # Its score goes onto the guard's scale at the same share of fair questions.
        budget = self._model.calibration.least_budget(log_odds(relevance))
        margin = self._calibration.margin_stopped_from(budget)
        blamed = _to_blame(evidence.findings)
        if blamed:  # it is no surer of a false premise than the reader is of a premise
            margin = max(margin, discounted(ALWAYS, blamed.claim))
        findings = tuple(replace(one, margin=margin if one is blamed else NEVER) for one in evidence.findings)
        return replace(evidence, relevance=relevance, findings=findings, question_margin=margin)

    def examine(self, rows: Rows) -> list[Evidence]:
        pairs = [(photo, evidence.question) for photo, evidence in rows]
        scores = self._model.relevance(pairs, self._features.gallery).tolist()
        return [self._overruled(evidence, score) for (_, evidence), score in zip(rows, scores, strict=True)]
