"""What both the page and the command say about a log."""

import shlex
from pathlib import Path

from askance.guard.budget import DEFAULT_BUDGET
from askance.guard.calibrating import questions_needed
from askance.reports.review.sampling import CHECKED, Survey

_VERDICTS = {
    "false_premise": "Doubted",
    "ok": "Passed",
    "not_visual": "Needed no photo",
    "unchecked": "Not checked",
    "error": "Could not be checked",
}


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def outcome(verdict: str, reason: str) -> str:
    return _VERDICTS.get(verdict, verdict) + (f" ({reason})" if reason else "")


def headline(survey: Survey) -> str:
    total = f"The log holds {counted(survey.outcomes.total(), 'decision')}."
    checked = survey.count(*CHECKED)
    doubted = survey.count("false_premise")
    if not checked:
        return f"{total} None was checked."
    return f"{total} Of the {checked:,} checked, the guard doubted {doubted:,} ({doubted / checked:.1%})."


def notes(survey: Survey) -> list[str]:
    said = []
    if survey.damaged_lines:
        said.append(f"Skipped {counted(survey.damaged_lines, 'damaged line')}.")
    if survey.without_photos:
        said.append(
            f"The photos of {counted(survey.without_photos, 'decision')} are missing or damaged, and calibration needs "
            "them. To keep photos, run `askance serve` with --log-photos as well as --log."
        )
    if not survey.rows:
        return [*said, "There is nothing to calibrate on yet, so there is no table."]
    if survey.population > len(survey.rows):
        said.append(
            f"The table is a random sample of {len(survey.rows):,} of the {survey.population:,} different questions, "
            "drawn without regard to the verdict. --rows sets its size."
        )
    needed = questions_needed(DEFAULT_BUDGET)
    if len(survey.rows) < needed:
        said.append(
            f"The table has only {counted(len(survey.rows), 'question')}. At the default budget, calibration needs "
            f"{needed} fair ones with a premise, and a few hundred to be steady."
        )
    return said


def calibrate_command(quoted_table: str, log: Path) -> str:
    return f"askance calibrate --input {quoted_table} --photos {quoted(log)} --output mine.json"


def quoted(path: Path) -> str:
    """For a shell in any folder."""
    return shlex.quote(str(path.absolute()))
