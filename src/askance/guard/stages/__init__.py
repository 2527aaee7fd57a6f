"""The guard's stages, one to a file, and their order."""

from pathlib import Path

from askance.guard.budget import Calibration
from askance.guard.evidence import Stage
from askance.guard.features import FeatureCache
from askance.guard.stages import careful, first_look, trained
from askance.guard.verifier import Verifier
from askance.models.answerers import Model


def choose_stages(
    features: FeatureCache,
    verifier: Verifier,
    second_look: Stage | None,
    calibration: Calibration,
    checkpoint: Path | None,
    answerer: Model | None,
) -> list[Stage]:
    """A later stage may overrule an earlier one."""
    stages: list[Stage | None] = [
        first_look.FirstLook(features, verifier),
        second_look,
        trained.Trained(checkpoint, features, calibration) if checkpoint else None,
        careful.Careful(answerer) if answerer else None,
    ]
    return [stage for stage in stages if stage]
