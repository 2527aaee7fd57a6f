"""The second look: a detector and BLIP, at the photo's own resolution, for what the first look cannot settle."""

from collections import Counter
from dataclasses import replace
from pathlib import Path

from askance.guard.budget import NEVER, Calibration
from askance.guard.evidence import Evidence, Finding, Rows, discounted
from askance.guard.features import FeatureCache
from askance.guard.relevance import relevance
from askance.guard.second import sure
from askance.guard.second.cascade import Coefficients, Inquiry, route_of, settle
from askance.guard.second.view import Models, View
from askance.guard.second.words import Words
from askance.guard.verifier import SUBKIND_FLOOR, Verifier, described_logit
from askance.inputs.files import WEIGHTS
from askance.learning.checkpoints import checkpoint_version, load_checkpoint
from askance.models.blip import Blip
from askance.models.owlvit import OwlVit
from askance.models.siglip import SIGLIP
from askance.questions.names import sought
from askance.questions.premises import Claim
from askance.runtime.network import Network
from askance.runtime.threads import parallel

SETTLED_FROM = 3.0  # the first look's log odds of a thing that needs no second
MAX_PREMISES = 12  # of one message. Any others are left unsure, or a long list could take minutes
ROWS_AT_ONCE = 64  # each photo's boxes and pixels are held meanwhile
# Added to a detail's margin. The kinds that are caught most easily leave more of the budget to the others.
OFFSETS = {"colour": 1.0, "number": 0.5, "action": -0.3, "relation": -0.3}
LABELLED_OFFSET = -0.6  # a doubt about one of COCO's categories is less often wrong than its log odds say
DETAIL_POWER = 1  # a detail that the reader is unsure of is mostly assumed all the same, unlike a thing

Inquiries = dict[tuple[View, Claim], Inquiry]


class SecondLookWeights:
    def __init__(self, path: Path = WEIGHTS / "second_look.safetensors") -> None:
        tensors, self.config = load_checkpoint(path, "second look")
        self.common_names = tensors["common_names"]
        self.version = checkpoint_version(path)

    @property
    def coefficients(self) -> Coefficients:
        return self.config["coefficients"]

    @property
    def calibration(self) -> Calibration:
        """Of both looks together."""
        return Calibration(self.config["fair"]["margins"], self.config["fair"]["count"])


def is_settled(finding: Finding) -> bool:
    """It does not depend on the budget, so that evidence can be cut again at any."""
    return finding.claim.order == 1 and finding.reliable and finding.logit >= SETTLED_FROM


def _with_thing(finding: Finding, inquiry: Inquiry) -> Finding:
    claim = finding.claim
    logit = inquiry.logit
    margin = discounted(logit + LABELLED_OFFSET * inquiry.signals["labelled"], claim)
    if sought(claim.noun) != claim.noun:  # to find a person is not to find a woman
        logit = min(logit, max(finding.logit, SUBKIND_FLOOR))
    return replace(finding, logit=logit, margin=margin, reliable=True)


def _with_detail(finding: Finding, fit: float | None, things: dict[str, Finding]) -> Finding:
    """`fit` is None where the second look did not judge it."""
    if fit is None:
        return Finding(finding.claim, described_logit(finding.claim, 0.0, things), reliable=False)
    claim = finding.claim
    margin = discounted(fit + OFFSETS.get(claim.kind, 0), claim, DETAIL_POWER)
    return replace(finding, logit=described_logit(claim, fit, things), margin=margin, reliable=True)


class SecondLook:
    """A `thorough` one takes every premise through every step."""

    def __init__(
        self,
        weights: SecondLookWeights,
        features: FeatureCache,
        verifier: Verifier,
        blip: Blip,
        device: str | None,
        on_disk: bool,
        thorough: bool = False,
    ) -> None:
        words = Words(verifier.weights, device, on_disk)
        self.models = Models(features, verifier, words, OwlVit(device, on_disk), weights.common_names, blip)
        self._coefficients = weights.coefficients
        self._thorough = thorough
        # All in the first run, so that no later one needs a connection.
        self.models.detector.tokenizer_files()
        SIGLIP.file("tokenizer.json")
        for network in self.networks:
            network.download()

    @property
    def networks(self) -> list[Network]:
        models = self.models
        return [models.words.encoder.text, models.detector.vision, models.detector.text, *models.blip.networks]

    def _open(self, evidence: Evidence) -> list[Finding]:
        return [one for one in evidence.findings if self._thorough or not is_settled(one)]

    def wants(self, evidence: Evidence) -> bool:
        return evidence.features is not None and not evidence.exempt and bool(self._open(evidence))

    def _routes(self, evidence: Evidence) -> dict[Claim, str]:
        """The most doubtful first."""
        colours = Counter(claim.noun for claim in evidence.claims if claim.kind == "colour")
        findings = sorted(self._open(evidence), key=lambda finding: finding.logit)
        # BLIP names one colour, so it would dispute the other of a black and white shirt.
        findings = [one for one in findings if one.claim.kind != "colour" or colours[one.claim.noun] == 1]
        routed = [(finding.claim, route) for finding in findings if (route := route_of(finding.claim))]
        return dict(routed[:MAX_PREMISES])

    def _concluded(self, view: View, evidence: Evidence, inquiries: Inquiries) -> Evidence:
        asked = {claim: inquiries[view, claim] for claim in self._routes(evidence)}
        things = {one.claim.noun: one for one in evidence.findings if one.claim.order == 1}
        for noun, finding in things.items():
            if finding.claim in asked:
                things[noun] = _with_thing(finding, asked[finding.claim])
            elif not is_settled(finding):
                things[noun] = replace(finding, margin=NEVER)
        findings = [
            things[one.claim.noun]
            if one.claim.order == 1
            else _with_detail(one, asked[one.claim].logit if one.claim in asked else None, things)
            for one in evidence.findings
        ]
        said = [sure.with_remarks(one, list(asked.values()), asked.get(one.claim)) for one in findings]
        evidence = replace(evidence, findings=tuple(said))
        return replace(evidence, relevance=relevance(self.models.verifier, view.features, evidence))

    def _examine(self, rows: Rows) -> list[Evidence]:
        views = {photo.digest: View(self.models, photo, one.features) for photo, one in rows if one.features}
        seen = [(views[photo.digest], evidence) for photo, evidence in rows]
        inquiries = {
            (view, claim): Inquiry(view, claim, route)
            for view, evidence in seen
            for claim, route in self._routes(evidence).items()
        }
        settle(list(inquiries.values()), self._coefficients, self._thorough)
        return parallel(lambda row: self._concluded(*row, inquiries), seen)

    def examine(self, rows: Rows) -> list[Evidence]:
        starts = range(0, len(rows), ROWS_AT_ONCE)
        return [evidence for start in starts for evidence in self._examine(rows[start : start + ROWS_AT_ONCE])]
