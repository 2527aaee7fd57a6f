"""The first look: every premise against one SigLIP pass over the photo."""

from dataclasses import replace

from askance.errors import PhotoError
from askance.guard.evidence import Evidence, Finding, Rows, discounted
from askance.guard.features import FeatureCache, PhotoFeatures
from askance.guard.relevance import relevance
from askance.guard.verifier import Verifier
from askance.learning.odds import EVEN
from askance.runtime.threads import parallel

ILLEGIBLE_TRUST = 0.25  # the share of its log odds that a premise keeps in a photo that cannot be judged


def weigh(verifier: Verifier, features: PhotoFeatures | PhotoError, evidence: Evidence) -> Evidence:
    if isinstance(features, PhotoError):
        return evidence.failed(features)
    if evidence.text_problem:
        return evidence
    findings = verifier.weigh(features, evidence.claims)
    findings = tuple(replace(one, margin=discounted(one.margin, one.claim)) for one in findings)
    evidence = replace(evidence, findings=findings)
    applies = relevance(verifier, features, evidence)
    if not features.problem:
        return replace(evidence, relevance=applies, features=features)
    unsure = tuple(Finding(one.claim, one.logit * ILLEGIBLE_TRUST, reliable=False) for one in evidence.findings)
    return replace(evidence, relevance=max(applies, EVEN), findings=unsure, photo_problem=features.problem)


class FirstLook:
    def __init__(self, features: FeatureCache, verifier: Verifier) -> None:
        self._features = features
        self._verifier = verifier

    def wants(self, evidence: Evidence) -> bool:
        """A photo that cannot be read is an error, even beside a question that needs none."""
        return not evidence.error

    def examine(self, rows: Rows) -> list[Evidence]:
        features = self._features.of_each([photo for photo, _ in rows])
        return parallel(lambda n: weigh(self._verifier, features[n], rows[n][1]), range(len(rows)))
