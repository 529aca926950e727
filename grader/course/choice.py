"""Which of a student's attempts counts. All are graded first."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from grader.course.rules import Decision
from grader.errors import NothingToGrade, UnusableInput
from grader.lms.entries import Attempt, Entry
from grader.report import Report
from grader.reports.text import number
from grader.submission import Submission, Wanted, choose_submission, file_names, is_starter


@dataclass(eq=False)
class Candidate:
    """One attempt, and what became of it."""

    attempt: Attempt
    submission: Submission | None = None
    is_starter: bool = False
    report: Report | None = None
    remark: str = ""  # why there is no report
    is_unread: bool = False  # there may be work here, but it could not be graded


class Choice(NamedTuple):
    counted: Candidate | None = None
    remark: str = ""
    doubts: tuple[str, ...] = ()  # each holds the grade
    options: tuple[tuple[str, float], ...] = ()  # the label and points of each of several graded attempts


def candidates(entry: Entry, decision: Decision, assignment: Wanted) -> list[Candidate]:
    """The latest comes first."""
    attempts = pinned_attempts(entry, decision, assignment) or [Attempt()]
    attempts.sort(key=lambda attempt: attempt.time or datetime.min, reverse=True)
    return [_read(attempt, decision.file, assignment) for attempt in attempts]


def choose(tried: list[Candidate], policy: str | None, worth: Callable[[Attempt, Report], float]) -> Choice:
    """`worth` gives the points after any late penalty.

    With no policy, the latest attempt that holds work counts, unless another may be worth more.
    """
    graded = [(each, each.report, worth(each.attempt, each.report)) for each in tried if each.report]
    worked_on = [entry for entry in graded if not entry[0].is_starter]
    unread = [each for each in tried if each.is_unread]
    if not worked_on and (unread or not graded):
        return Choice(doubts=(unread[0].remark,)) if unread else Choice(remark=tried[0].remark)
    counted, report, points = max(worked_on or graded, key=lambda entry: entry[2] * (policy == "best"))
    if len(tried) == 1:
        return Choice(counted)
    later = tried[: tried.index(counted)]
    label = f'"{counted.attempt.label}"'
    if policy == "best":
        remarks = [f"The attempt {label} is the best of {len(tried)}."]
    elif not all(each.attempt.time for each in tried):
        remarks = [f"Graded the attempt of {label}."]
    elif later:
        remarks = [f"Graded the attempt of {label}, as no later one holds work that could be graded."]
    else:
        remarks = [f"The latest of {len(tried)} attempts."]
    may_gain = policy != "latest" and points < report.max_score
    doubts = [
        f'The attempt "{each.attempt.label}" was not graded. {each.remark}'
        for each in unread
        if may_gain or (policy != "best" and each in later)
    ]
    for other, its_report, its_points in worked_on:
        scores = f'The attempt "{other.attempt.label}" gets {number(its_points)} points'
        if its_points > points:
            (remarks if policy == "latest" else doubts).append(f"{scores}, and {label} {number(points)}.")
        elif other is not counted and may_gain and its_report.is_held:
            doubts.append(f"{scores}, but may deserve more: {its_report.flags[-1]}")
    is_ordered = policy == "best" or all(each.attempt.time for each in tried)
    if not is_ordered and len({entry[2] for entry in worked_on}) > 1:
        doubts.insert(0, "It is unclear which attempt is the latest.")
    options = tuple((each.attempt.label, its_points) for each, _, its_points in worked_on)
    return Choice(counted, " ".join(remarks), tuple(doubts), options)


def pinned_attempts(entry: Entry, decision: Decision, assignment: Wanted) -> list[Attempt]:
    """The attempts that the course file leaves to choose from."""
    attempts = list(entry.attempts)
    if decision.attempt is not None:
        attempts = [attempt for attempt in attempts if attempt.label.split() == decision.attempt.split()]
        if not attempts:
            labels = " and ".join(f'"{attempt.label}"' for attempt in entry.attempts if attempt.label)
            raise UnusableInput(
                f'The course file asks for the attempt "{decision.attempt}" of {entry.student}, '
                f"who has {labels or 'no dated attempts'}."
            )
    if decision.file is not None:
        names = [file_names(attempt.files, assignment) for attempt in attempts]
        attempts = [attempt for attempt, own in zip(attempts, names, strict=True) if decision.file in own]
        if not attempts:
            listed = ", ".join(list(dict.fromkeys(name for own in names for name in own))[:10])
            raise UnusableInput(
                f'The course file asks for the file "{decision.file}" of {entry.student}, who has {listed or "none"}.'
            )
    return attempts


def _read(attempt: Attempt, only: str | None, assignment: Wanted) -> Candidate:
    try:
        submission = choose_submission(attempt.files, assignment, only)
    except UnusableInput as error:
        return Candidate(attempt, remark=str(error), is_unread=not isinstance(error, NothingToGrade))
    return Candidate(attempt, submission, is_starter(submission, assignment))
