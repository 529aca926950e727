"""Which of a student's attempts is graded."""

from __future__ import annotations

from dataclasses import replace
from datetime import datetime
from typing import NamedTuple

from grader.course.rules import Decision
from grader.errors import NothingToGrade, UnusableInput
from grader.lms.entries import Attempt, Entry
from grader.source import outline
from grader.submission import Submission, Wanted, choose_submission

OR_OVERRIDE = "or give an override in the course file."


class Choice(NamedTuple):
    attempt: Attempt | None = None
    submission: Submission | None = None
    remark: str = ""
    unusable: bool = False  # there may be work here, but it cannot be graded
    flag: str = ""


def choose(entry: Entry | None, decision: Decision, assignment: Wanted) -> Choice:
    """The latest attempt that holds work. A later one may hold only a report, or the untouched starter."""
    if entry is None:
        return Choice(remark="No submission.")
    if decision.ignore:
        return Choice(remark="Ignored, as the course file asks.")
    attempts = pinned_attempts(entry, decision)
    if len(attempts) > 1 and not all(attempt.time for attempt in attempts):
        remark = f"It is unclear which attempt is the latest. In the course file, set attempt to {_labels(attempts)}."
        return Choice(remark=remark, unusable=True)
    attempts.sort(key=lambda attempt: attempt.time or datetime.min, reverse=True)
    choices = [_read(attempt, assignment) for attempt in attempts or [Attempt()]]
    if len(choices) == 1:
        return choices[0]
    work = [_work(choice, assignment) for choice in choices]
    holds_work = [at for at, choice in enumerate(choices) if work[at] or choice.unusable]
    best = [*holds_work, *(at for at, choice in enumerate(choices) if choice.submission), 0][0]
    choice, earlier = choices[best], attempts[best + 1 :]
    if choice.unusable and earlier:
        advice = f"To grade an earlier attempt, set attempt to {_labels(earlier)} in the course file."
        return choice._replace(remark=f"{choice.remark} {advice}")
    if not choice.submission:
        return choice
    remark = f"The latest of {len(attempts)} attempts."
    if best:
        remark = (
            f'Graded the attempt of "{attempts[best].label}", as no later one holds work on this assignment.'
        )
    fuller = [attempts[at] for at in range(best + 1, len(choices)) if work[at] > work[best]]
    flag = f"More of the assignment is written in the earlier attempt {_labels(fuller)}." if fuller else ""
    return choice._replace(remark=remark, flag=flag)


def pinned_attempts(entry: Entry, decision: Decision) -> list[Attempt]:
    """The attempts and files that the course file leaves to choose from."""
    attempts = list(entry.attempts)
    if decision.attempt is not None:
        attempts = [attempt for attempt in attempts if attempt.label.split() == decision.attempt.split()]
        if not attempts:
            raise UnusableInput(
                f'The course file asks for the attempt "{decision.attempt}" of {entry.student}, '
                f"who has {_labels(entry.attempts, 'and') or 'no dated attempts'}."
            )
    if decision.file is not None:
        names = sorted({file.name for attempt in attempts for file in attempt.files})
        attempts = [
            replace(attempt, files=files)
            for attempt in attempts
            if (files := [file for file in attempt.files if file.name == decision.file])
        ]
        if not attempts:
            raise UnusableInput(
                f'The course file asks for the file "{decision.file}" of {entry.student}, '
                f"who has {', '.join(names[:10]) or 'none'}."
            )
    return attempts


def _read(attempt: Attempt, assignment: Wanted) -> Choice:
    try:
        return Choice(attempt, choose_submission(attempt.files, assignment))
    except NothingToGrade as error:
        return Choice(attempt, remark=str(error))
    except UnusableInput as error:
        return Choice(attempt, remark=f"{error} Get another copy, {OR_OVERRIDE}", unusable=True)


def _work(choice: Choice, assignment: Wanted) -> int:
    """How many of the template's stubs have been filled in."""
    return (
        sum(outline(choice.submission.text, assignment.stubs, assignment.aliases).values())
        if choice.submission
        else 0
    )


def _labels(attempts: list[Attempt], word: str = "or") -> str:
    return f" {word} ".join(f'"{attempt.label}"' for attempt in attempts if attempt.label)
