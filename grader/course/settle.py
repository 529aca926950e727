"""Turns a student's attempts, lateness and the instructor's decisions into their Row."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime

from grader.course import remedies
from grader.course.choice import Choice
from grader.course.lateness import Lateness, lateness
from grader.course.remedies import Hold
from grader.course.roster import Person
from grader.course.rules import Course
from grader.lms.entries import Attempt
from grader.report import Report
from grader.reports.rows import Row
from grader.reports.text import number


def settle(person: Person, choice: Choice, course: Course, link: str = "") -> Row:
    """Only a row whose status is "graded" may go to the gradebook."""
    decision, counted = person.decision, choice.counted
    report = counted.report if counted else None
    late = _lateness(person, counted.attempt, course) if counted else Lateness()
    penalty = _penalty(report, late) if report and late.percent is not None else None
    score = round(report.score - penalty, 4) if report and penalty is not None else None
    overridden = decision.override is not None
    scored = bool(report) or overridden
    holds = [] if overridden else list(_doubts_about_the_score(person, choice, report, late))
    holds += [] if decision.ignore else _doubts_about_the_row(person, scored)
    remarks = [
        choice.remark,
        late.remark,
        *(hold.why for hold in holds),
        "" if overridden else decision.reason,
    ]
    return Row.of(
        report,
        student=person.student,
        name=person.name,
        status="needs_attention" if holds else "graded" if scored else "nothing_to_grade",
        reason=" ".join(filter(None, remarks)),
        remedies=remedies.block(person, holds),
        submitted=_shown(_time(person, counted.attempt) if counted else decision.submitted, course),
        penalty=penalty,
        override=decision.override,
        override_reason=decision.reason if overridden else "",
        score=decision.override if overridden else score,
        link=link if report else "",
        flags=[*(report.flags if report else ()), *(choice.doubts if counted else ())],
    )


def worth(person: Person, course: Course, attempt: Attempt, report: Report) -> float:
    """The points that an attempt would give. A penalty of unknown size counts as none."""
    return round(report.score - _penalty(report, _lateness(person, attempt, course)), 4)


def _time(person: Person, attempt: Attempt) -> datetime | None:
    return (
        person.decision.submitted
        or attempt.time
        or (person.listed.terms.submitted if person.listed else None)
    )


def _lateness(person: Person, attempt: Attempt, course: Course) -> Lateness:
    decision = person.decision
    late = lateness(course, decision, _time(person, attempt), attempt.late, person.deadline)
    # What the course file says of lateness is meant for the last attempt, and makes no earlier one later.
    times = [each.time for each in person.entry.attempts if each.time] if person.entry else []
    if attempt.time and attempt.time < max(times) and decision.attempt is None:
        own = lateness(course, replace(decision, days_late=None, submitted=None), attempt.time, attempt.late)
        late = own if own.percent is not None and own.percent < (late.percent or 0) else late
    is_settled = decision.extension or decision.days_late is not None
    if late.percent and not is_settled and person.listed and (text := person.listed.terms.unread_date):
        return Lateness(None, f'The worksheet gives them until "{text}", which cannot be read as a date.')
    return late


def _penalty(report: Report, late: Lateness) -> float:
    return min(report.score, round(report.max_score * (late.percent or 0) / 100, 4))


def _doubts_about_the_score(
    person: Person, choice: Choice, report: Report | None, late: Lateness
) -> Iterator[Hold]:
    """An override answers all of these."""
    if not report:
        yield from (Hold(why, remedies.OVERRIDE) for why in choice.doubts)
        if (
            not person.entry
            and person.listed
            and person.listed.terms.is_submitted
            and not person.decision.ignore
        ):
            why = "But the worksheet says that they submitted; download the submissions again."
            yield Hold(why, remedies.OVERRIDE + remedies.IGNORE)
        return
    if late.percent is None:
        yield Hold("", remedies.LATENESS)
    if person.decision.accept:
        return
    if report.is_held or choice.doubts:
        yield Hold("Flagged, so the score is held.", remedies.for_flags(report, choice))
    if person.listed and person.listed.terms.is_draft:
        yield Hold("This is a draft, which the student never submitted.", remedies.ACCEPT_OR_IGNORE)
    if person.listed and person.listed.grade.upper() == "EX":
        yield Hold("Excused in the gradebook.", remedies.ACCEPT_OR_IGNORE)


def _doubts_about_the_row(person: Person, scored: bool) -> Iterator[Hold]:
    if person.entry and not person.entry.recognised and scored and not person.decision.gradebook:
        why = "This is not named like the LMS's files, so it is unclear whose it is."
        yield Hold(why, remedies.for_owner(person))
    elif person.doubt:
        yield Hold(person.doubt, remedies.for_owner(person) if person.entry else ())
    if scored and person.listed and person.listed.terms.is_locked:
        why = (
            "The grade is locked in Moodle, which would skip it. Unlock it, and download the worksheet again."
        )
        yield Hold(why, remedies.IGNORE)


def adjustment(row: Row) -> str:
    """Tells a student why their grade differs from their report's score. An override's reason stays private."""
    if row.override is not None:
        return f"Your instructor set your grade to {number(row.override)}."
    if row.penalty:
        return f"After a late penalty of {number(row.penalty)} points, your grade is {number(row.score)}."
    return ""


def _shown(time: datetime | None, course: Course) -> str:
    if time and time.tzinfo and course.timezone:
        time = time.astimezone(course.timezone).replace(tzinfo=None)
    return time.isoformat(" ", "minutes") if time else ""
