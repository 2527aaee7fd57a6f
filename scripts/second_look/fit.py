"""Fits the regressions that join the second look's signals: `python -m scripts.second_look.fit ROOT`.

The models' outputs are cached, so a second run takes little time. Follow it with `thresholds`.
"""

import zlib
from collections import Counter
from collections.abc import Sequence
from itertools import groupby
from pathlib import Path

import numpy as np
import typer
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import PredefinedSplit, cross_val_predict

from askance.guard.guard import Guard
from askance.guard.second.cascade import INTERCEPT, STEPS, Inquiry, gather, route_of
from askance.guard.second.step import Signals
from askance.guard.second.view import Models, View
from askance.guard.second.words import Words
from askance.guard.stages.second_look import is_settled
from askance.inputs.files import WEIGHTS
from askance.inputs.photos import Photo
from askance.inputs.progress import in_batches
from askance.learning.checkpoints import save_checkpoint
from askance.models.blip import Blip
from askance.models.owlvit import OwlVit
from askance.questions.names import plain_name, sought
from scripts.second_look.examples import Example, examples
from scripts.second_look.sources import Sources

PENALTY = 5  # on standardised signals
MAX_ITERATIONS = 1000
DECIMALS = 4
FOLDS = 4
BATCH = 256


def _models(guard: Guard) -> Models:
    weights = guard.verifier.weights
    detector = OwlVit()
    common = [noun for noun in weights.config["things"] if weights.thing(noun).familiarity != "rare"]
    names = np.stack([detector.name_vector(plain_name(noun)) for noun in common]).astype(np.float16)
    return Models(guard.features, guard.verifier, Words(weights, None, True), detector, names, Blip())


def _balancing(models: Models, some: Sequence[Example]) -> dict[Example, float]:
    """True and false premises weigh the same, however well the word is known. The result is then at even odds."""
    familiarity = [one.claim.order == 1 and models.words.of(sought(one.claim.noun)).thing.familiarity for one in some]
    counts = Counter((known, one.holds) for known, one in zip(familiarity, some, strict=True))
    return {one: counts[known, True] / counts[known, one.holds] for known, one in zip(familiarity, some, strict=True)}


def _regression(signals: list[Signals], labels: list[bool], weights: list[float]) -> Signals:
    names = [name for name in signals[0] if name != INTERCEPT]
    inputs = np.array([[one[name] for name in names] for one in signals])
    centre = inputs.mean(0)
    spread = np.where(inputs.std(0) > 0, inputs.std(0), 1)
    model = LogisticRegression(alpha=PENALTY, max_iter=MAX_ITERATIONS)
    model.fit((inputs - centre) / spread, labels, weights)
    slopes = model.coef_[0] / spread
    values = np.append(slopes, model.intercept_[0] - slopes @ centre).round(DECIMALS).tolist()
    return dict(zip([*names, INTERCEPT], values, strict=True))


def _words_alone(some: Sequence[Example]) -> float:
    """The area under the curve that the premises' words reach with no photo, on other photos' premises."""
    counts = CountVectorizer(ngram_range=(1, 2)).fit_transform(one.claim.text for one in some)
    labels = [one.holds for one in some]
    folds = PredefinedSplit([zlib.crc32(one.photo.name.encode()) % FOLDS for one in some])
    model = LogisticRegression(max_iter=MAX_ITERATIONS)
    return roc_auc_score(labels, cross_val_predict(model, counts, labels, cv=folds, method="decision_function"))


def _gather(models: Models, inquiries: dict[Example, Inquiry]) -> None:
    """With new views for each batch, so that only a few photos' boxes are held at once."""
    for batch in in_batches("Looking", list(inquiries), BATCH):
        for path, of_photo in groupby(batch, lambda example: example.photo):
            view = View(models, Photo(path), models.features.of(Photo(path)))
            for example in of_photo:
                inquiries[example].view = view
        gather([inquiries[example] for example in batch])
        for example in batch:
            del inquiries[example].view


def _is_open(models: Models, example: Example) -> bool:
    features = models.features.of(Photo(example.photo))
    if features.problem:
        return False
    return example.claim.order > 1 or not is_settled(models.verifier.weigh(features, [example.claim])[0])


def fit_route(models: Models, route: str, some: Sequence[Example]) -> dict[str, Signals]:
    """Each step learns from the premises that reach it."""
    weights = _balancing(models, some)
    inquiries = {one: Inquiry(None, one.claim, route) for one in some if _is_open(models, one)}  # type: ignore[arg-type]
    everyone = dict(inquiries)
    fitted = {}
    for step in STEPS[route]:
        _gather(models, inquiries)
        labels = [example.holds for example in inquiries]
        signals = [inquiry.signals for inquiry in inquiries.values()]
        fitted[step.name] = _regression(signals, labels, [weights[example] for example in inquiries])
        print(f"{route}, {step.name}: {sum(labels)} true and {labels.count(False)} false; {fitted[step.name]}")
        for inquiry in inquiries.values():
            inquiry.join({route: fitted})
        inquiries = {example: inquiry for example, inquiry in inquiries.items() if not inquiry.is_sure}
    area = roc_auc_score([example.holds for example in everyone], [one.logit for one in everyone.values()])
    print(
        f"{route}: area under the curve {area:.3f}; by the words alone {_words_alone(list(everyone)):.3f}", flush=True
    )
    return fitted


def main(root: Path, output: Path = WEIGHTS) -> None:
    guard = Guard(light=True)
    models = _models(guard)
    found = examples(guard, Sources(root))
    print(dict(Counter(example.source for example in found)), len({example.photo for example in found}), "photos")
    by_route = {route: [one for one in found if route_of(one.claim) == route] for route in STEPS}
    config = {"coefficients": {route: fit_route(models, route, some) for route, some in by_route.items()}}
    save_checkpoint(output / "second_look.safetensors", "second look", {"common_names": models.common_names}, config)


if __name__ == "__main__":
    typer.run(main)
