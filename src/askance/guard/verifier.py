"""Weighs a question's premises against a photo, with the heads that ship in the package."""

import zlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from pathlib import Path

import numpy as np

from askance.guard import heads
from askance.inputs.files import WEIGHTS
from askance.learning.checkpoints import load_checkpoint
from askance.learning.odds import sigmoid
from askance.models.minilm import minilm
from askance.models.siglip import Sight
from askance.questions import categories, lexicon
from askance.questions.premises import Claim, Reading
from askance.questions.words import plain
from askance.runtime.cache import Arrays

NEVER = 50.0  # the margin of a premise that no budget may call false
COMPANY = 0.7
_PEOPLE = frozenset("he she his her him who someone anyone somebody anybody everyone photographer".split())
_PLAIN_COLOURS = "red orange yellow green blue purple pink brown black white gray".split()


@dataclass(frozen=True, slots=True)
class Finding:
    claim: Claim
    logit: float  # log odds that it holds, from even odds
    margin: float = NEVER  # it is called false when this is below the budget's threshold
    reliable: bool = True  # whether it may be said to hold


class Verifier:
    def __init__(self, path: Path = WEIGHTS / "guard.safetensors") -> None:
        self.w, self.config = load_checkpoint(path, "guard")
        self.version = f"{zlib.crc32(path.read_bytes()):08x}"
        things, modifiers = self.config["things"], self.config["modifiers"]
        self._things = {word: row for row, word in enumerate(things)}
        self._rivals = cache(self._modifiers_of)
        self._drawn = self._words(list(range(len(things) + len(modifiers), len(self.w["text"]))))
        self._thing = lru_cache(4096)(self._describe_thing)

    def _words(self, rows: list[int]) -> Arrays:
        table = {
            name: self.w[name][rows]
            for name in ("cosine_mean", "cosine_deviation", "region_level", "region_spread", "prior")
        }
        return table | {"text": self.w["text"][rows] * self.w["text_scales"][rows]}

    def _modifiers_of(self, kind: str) -> tuple[dict[str, int], Arrays]:
        listed = self.config["kinds"].get(kind, [])
        index = {self.config["modifiers"][n]: place for place, n in enumerate(listed)}
        return index, self._words([len(self._things) + n for n in listed])

    def _find_row(self, noun: str) -> int | None:
        """A compound that is not known is judged by its ending: no collar, no dog collar."""
        words = noun.split()
        if len(words) > 1 and lexicon.IMITATIONS.intersection(words[:-1]) and noun not in self._things:
            return None
        endings = (" ".join(words[start:]) for start in range(len(words)))
        known = (self._things.get(categories.SYNONYMS.get(ending, ending)) for ending in endings)
        return next((row for row in known if row is not None), None)

    def _describe_thing(self, noun: str) -> tuple[str, Arrays, np.ndarray]:
        row = self._find_row(noun)
        if row is None:
            text = minilm().vector(noun) @ self.w["distil"] + self.w["text_mean"]
            text = (text / np.linalg.norm(text))[None]
            words = {
                name: self.w[name].mean(keepdims=True) for name in ("cosine_deviation", "region_level", "region_spread")
            }
            words |= {"text": text, "cosine_mean": text @ self.w["photo_mean"]}
            group, own = "unknown", 0
        else:
            words, own = self._words([row]), self.w["own_row"][row]
            group = "labelled" if row < len(categories.CATEGORIES) else "frequent" if own else "rare"
        return group, words, heads.queries(self.w, words | {"own": self.w["own"][[own]]})

    def look(self, sight: Sight) -> Arrays:
        return heads.look(self.w, sight.vector, sight.tokens) | {"regions": sight.regions}

    def drawn_score(self, vector: np.ndarray) -> float:
        return float(np.sort(heads.zero_shot(self._drawn, vector))[-3:].mean())

    def raw_object(self, seen: Arrays, noun: str) -> tuple[str, list[float]]:
        """The noun's group, and the scores that are calibrated for that group."""
        group, words, query = self._thing(noun)
        best = heads.best_region(np, heads.region_scores(self.w, words, seen["regions"]))
        region = (best - words["region_level"]) / words["region_spread"]
        scores = heads.object_logits(np, seen, words, query, region), heads.zero_shot(words, seen["vector"]), region
        return group, [*(float(score[0]) for score in scores), 1.0]

    def _object(self, seen: Arrays, claim: Claim) -> Finding:
        group, scores = self.raw_object(seen, claim.noun)
        logit = float(np.dot(scores, self.config["calibration"][group]))
        if wider := categories.wider_category(claim.noun):
            # Whether a person is a man, or a dog a puppy, is not the guard's to dispute.
            ceiling = self.presence(seen, wider)
            return Finding(claim, min(max(logit, 0.4), ceiling), ceiling + self.config["handicaps"]["labelled"])
        handicap = self.config["handicaps"].get(group)
        return Finding(claim, logit, NEVER if handicap is None else logit + handicap, group != "unknown")

    def presence(self, seen: Arrays, noun: str) -> float:
        return self._object(seen, Claim(noun)).logit

    def _attended(self, seen: Arrays, noun: str) -> np.ndarray:
        if not noun:
            return np.zeros_like(seen["vector"])
        _, words, query = self._thing(noun)
        return (
            heads.attention(np, seen, query, heads.region_scores(self.w, words, seen["regions"]))[:, 0]
            @ seen["regions"]
        )

    def raw_modifiers(self, seen: Arrays, claim: Claim, modifiers: list[str]) -> np.ndarray | None:
        """Each of `modifiers` in the claim's place, as a log share of its kind. None if one is not known."""
        index, words = self._rivals(claim.kind)
        if not all(word in index for word in modifiers):
            return None
        subject, other = self._attended(seen, claim.noun), self._attended(seen, claim.other)
        noun = heads.meaning(self.w, self._thing(claim.noun)[1])[0]
        logits = heads.modifier_logits(self.w, subject, other, seen["vector"], noun, words)
        return logits[[index[word] for word in modifiers]] - np.logaddexp.reduce(logits)

    def _described(self, seen: Arrays, claim: Claim, things: dict[str, Finding], alone: bool) -> Finding:
        raw = self.raw_modifiers(seen, claim, [claim.modifier])
        fit = 0.0 if raw is None else float(np.dot([raw[0], 1], self.config["calibration"][claim.kind]))
        # It fails if a thing is missing or, half as often to begin with, if only the description is wrong.
        doubts = [-things[noun].logit for noun in (claim.noun, claim.other) if noun]
        logit = -float(np.logaddexp.reduce([*doubts, np.log(0.5) - fit]))
        handicap = self.config["handicaps"].get(claim.kind)
        if handicap is None or raw is None or not things[claim.noun].reliable:
            return Finding(claim, logit, reliable=False)
        # The head picks one colour, so it cannot dispute the second of a black and white shirt.
        return Finding(claim, logit, fit + handicap if alone else NEVER)

    def weigh(self, seen: Arrays, claims: Sequence[Claim]) -> list[Finding]:
        things = {claim.noun: self._object(seen, claim) for claim in claims if claim.order == 1}
        for noun, finding in list(things.items()):
            # Things come together: once the bus is seen, its stripe is likelier than on its own evidence.
            if not categories.category_of(noun) and any(f.logit > 1 for other, f in things.items() if other != noun):
                things[noun] = replace(
                    finding, logit=finding.logit + COMPANY, margin=min(finding.margin + COMPANY, NEVER)
                )
        alike = Counter((claim.noun, claim.kind) for claim in claims)
        return [
            things[c.noun] if c.order == 1 else self._described(seen, c, things, alike[c.noun, c.kind] == 1)
            for c in claims
        ]

    def relevance_features(self, seen: Arrays, question: str, reading: Reading, findings: list[Finding]) -> list[float]:
        text = plain(question)
        words, meaning = text.split(), minilm().vector(text)[None]
        match, typical = heads.match_logits(self.w, np.stack([seen["vector"], self.w["photo_mean"]]), meaning)[:, 0]
        person = min(self.presence(seen, "person"), 1) if _PEOPLE.intersection(words) else 1
        features = [match, typical, person, "there" in words[:2], len(words) ** 0.5]
        for logits in ([f.logit for f in findings], [self.presence(seen, noun) for noun in reading.asked]):
            features += [bool(logits), np.clip(min(logits, default=0), -6, 3), sum(np.clip(logits, -4, 0))]
        return [*map(float, features), *(2 * meaning[0]).tolist(), 1.0]

    def relevance(self, seen: Arrays, question: str, reading: Reading, findings: list[Finding]) -> float:
        return sigmoid(np.dot(self.relevance_features(seen, question, reading, findings), self.config["relevance"]))

    def instead(self, seen: Arrays, claim: Claim) -> str:
        """What is clearly there in place of a false premise: a thing of its group, or another colour."""
        if claim.kind == "colour":
            scores = self.raw_modifiers(seen, claim, _PLAIN_COLOURS)
            assert scores is not None
            second, best = np.argsort(scores)[-2:]
            return _PLAIN_COLOURS[best] if scores[best] - scores[second] > 1.5 else ""
        group = categories.GROUP_OF.get(categories.category_of(claim.noun) or "", "other")
        rivals = [noun for noun, its in categories.GROUP_OF.items() if its == group != "other"]
        logit, noun = max(((self.presence(seen, noun), noun) for noun in rivals), default=(0.0, ""))
        return noun if logit > 3 and noun != categories.category_of(claim.noun) else ""
