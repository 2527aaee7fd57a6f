"""Counts a log of any length, and chooses the questions to review."""

import hashlib
import json
from collections import Counter
from dataclasses import dataclass
from datetime import datetime

from askance.errors import AskanceError
from askance.reports.decision_log import JOURNAL_NAME, Decision, LogFolder

MAX_OTHERS = 100  # of each kind, doubted or not, among the questions that cannot go in the table
KEY_BYTES = 8
# A question that needs no photo has no bearing on the threshold.
WEIGHED = ("ok", "false_premise")
CHECKED = (*WEIGHED, "not_visual")


@dataclass(slots=True)
class Asked:
    """One question about one set of photos, however often it was sent."""

    decision: Decision  # its latest doubt, or else its latest decision
    times: int = 1


def _key(decision: Decision) -> bytes:
    identity = json.dumps([decision.question, sorted(decision.photos)])
    return hashlib.blake2b(identity.encode(), digest_size=KEY_BYTES).digest()


class Sample:
    """Keeps the questions with the lowest hashes: a uniform draw, which neither a verdict nor a repeat can sway."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._kept: dict[bytes, Asked] = {}
        self._keys: set[bytes] = set()

    @property
    def population(self) -> int:
        return len(self._keys)

    def add(self, decision: Decision) -> None:
        key = _key(decision)
        if key not in self._keys:
            self._keys.add(key)
            self._kept[key] = Asked(decision)
            if len(self._kept) > 2 * self._size:
                self._kept = self._lowest()
        elif asked := self._kept.get(key):
            asked.times += 1
            if decision.doubted or not asked.decision.doubted:
                asked.decision = decision

    def _lowest(self) -> dict[bytes, Asked]:
        return {key: self._kept[key] for key in sorted(self._kept)[: self._size]}

    def drawn(self) -> list[Asked]:
        """Doubts come first, and then the passes that are likeliest to be wrong."""
        return sorted(self._lowest().values(), key=_priority)


def _priority(asked: Asked) -> tuple[bool, float]:
    weakest = min((premise.probability for premise in asked.decision.premises), default=1.0)
    return not asked.decision.doubted, weakest


@dataclass
class Survey:
    outcomes: Counter[tuple[str, str]]  # by verdict and reason, over the whole log
    first: datetime
    last: datetime
    damaged_lines: int
    rows: list[Asked]  # for the table
    population: int  # the different questions that `rows` was drawn from
    others: list[Asked]  # to be seen, but not marked
    other_population: int
    without_photos: int  # the decisions that would have been in the draw, had their photos been kept

    def count(self, *verdicts: str) -> int:
        return sum(count for (verdict, _), count in self.outcomes.items() if verdict in verdicts)

    @property
    def doubts(self) -> int:
        return sum(asked.decision.doubted for asked in self.rows)


def survey(log: LogFolder, max_rows: int) -> Survey:
    if not log.journal.path.is_file():
        raise AskanceError(f"{log.folder} holds no {JOURNAL_NAME}. Give the folder of `askance serve --log FOLDER`.")
    lines = log.line_count()  # first, since a running server may add more
    stored = log.stored_photos()
    outcomes: Counter[tuple[str, str]] = Counter()
    rows = Sample(max_rows)
    other_doubts = Sample(MAX_OTHERS)
    others = Sample(MAX_OTHERS)
    without_photos = 0
    first = last = None
    for decision in log.decisions():
        first = first or decision.time
        last = decision.time
        outcomes[decision.verdict, decision.reason] += 1
        if decision.verdict not in WEIGHED:
            others.add(decision)
        elif decision.photos and stored.issuperset(decision.photos):
            rows.add(decision)
        else:
            without_photos += 1
            (other_doubts if decision.doubted else others).add(decision)
    if not first or not last:
        if lines:
            raise AskanceError(f"No line of {log.journal.path} is a decision as `askance serve --log` writes it.")
        raise AskanceError(f"{log.journal.path} is empty. It gains a line for each chat with a photo.")
    return Survey(
        outcomes=outcomes,
        first=first,
        last=last,
        damaged_lines=max(0, lines - outcomes.total()),
        rows=rows.drawn(),
        population=rows.population,
        others=other_doubts.drawn() + others.drawn(),
        other_population=other_doubts.population + others.population,
        without_photos=without_photos,
    )
