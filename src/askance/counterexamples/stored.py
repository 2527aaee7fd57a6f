"""Saves and loads the trained scorers."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

from askance.counterexamples.mutan import Mutan, MutanConfig
from askance.counterexamples.neuralcx import NeuralCx, NeuralCxConfig
from askance.counterexamples.two_headed import TwoHeaded, TwoHeadedConfig
from askance.counterexamples.vqa_sides import AnswererSide, MutanSide
from askance.learning.checkpoints import load_checkpoint, save_checkpoint
from askance.learning.loop import arrays_of, load_arrays
from askance.models.answerers import load_answerer


def save_scorer(scorer: NeuralCx | TwoHeaded, path: Path) -> None:
    """NeuralCX carries its MUTAN with it, or names its answerer."""
    config: dict[str, Any] = {"scorer": asdict(scorer.config)}
    if isinstance(scorer, NeuralCx):
        vqa = scorer.vqa
        if isinstance(vqa, MutanSide):
            config["mutan"] = asdict(vqa.mutan.config)
        else:
            config["answerer"] = {"name": vqa.model.name, "answers": vqa.answers, "fused_width": vqa.fused_width}
    save_checkpoint(path, "scorer", arrays_of(scorer), config)


def _build_scorer(config: dict[str, Any], on_disk: bool) -> NeuralCx | TwoHeaded:
    if "mutan" in config:
        mutan = Mutan(MutanConfig(**config["mutan"]))
        return NeuralCx(NeuralCxConfig(**config["scorer"]), MutanSide(mutan))
    if answerer := config.get("answerer"):
        model = load_answerer(answerer["name"], on_disk=on_disk)
        vqa = AnswererSide(model, answerer["answers"], answerer["fused_width"])
        return NeuralCx(NeuralCxConfig(**config["scorer"]), vqa)
    return TwoHeaded(TwoHeadedConfig(**config["scorer"]))


def load_scorer(path: Path, on_disk: bool = True) -> NeuralCx | TwoHeaded:
    arrays, config = load_checkpoint(path, "scorer")
    scorer = _build_scorer(config, on_disk)
    load_arrays(scorer, arrays)
    return scorer.eval()
