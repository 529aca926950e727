"""Turns a student's report, lateness and the instructor's decisions into their Row."""

from __future__ import annotations

from datetime import datetime

from grader.course.choice import Choice
from grader.course.lateness import lateness
from grader.course.roster import Person
from grader.course.rules import Course
from grader.report import Report
from grader.reports.rows import Row
from grader.reports.text import number


def settle(person: Person, choice: Choice, report: Report | None, course: Course, link: str = "") -> Row:
    """Only a row whose status is "graded" may go to the gradebook."""
    decision, attempt = person.decision, choice.attempt
    time = (
        decision.submitted
        or (attempt and (attempt.time or (person.listed and person.listed.submitted)))
        or None
    )
    flags = [*(report.flags if report else ()), *filter(None, [choice.flag])]
    overridden = decision.override is not None
    remarks, problems = [choice.remark], []
    score, penalty = None, None

    if report:
        late = lateness(course, decision, time, attempt.late if attempt else None)
        remarks.append(late.remark)
        if late.percent is not None:
            penalty = min(report.score, round(report.max_score * late.percent / 100, 4))
            score = round(report.score - penalty, 4)
        elif not overridden:
            problems.append("In the course file, give days_late or the time it was submitted.")
        is_held = report.is_held or (choice.flag and report.score < report.max_score)
        if is_held and not (overridden or decision.accept):
            problems.append(
                "Flagged, so the score is held: in the course file, put accept = true or an override."
            )
    elif choice.unusable and not overridden:
        problems.append(remarks.pop())

    scored = bool(report) or overridden
    if person.entry and not person.entry.recognised and scored and not decision.gradebook:
        problems.append(
            "This is not named like the LMS's files, so it is unclear whose it is. In the course file, under "
            f'[students."{person.student}"], put gradebook = "ID" or ignore = true.'
        )
    elif person.doubt and not decision.ignore:
        problems.append(person.doubt)
    if (
        scored
        and person.listed
        and person.listed.grade.upper() == "EX"
        and not (overridden or decision.accept)
    ):
        problems.append(
            "Excused in the gradebook. To give this score instead, put accept = true in the course file."
        )

    return Row.of(
        report,
        student=person.student,
        name=person.name,
        status="needs_attention" if problems else "graded" if scored else "nothing_to_grade",
        reason=" ".join(filter(None, [*remarks, *problems, "" if overridden else decision.reason])),
        submitted=_shown(time, course),
        penalty=penalty,
        override=decision.override,
        override_reason=decision.reason if overridden else "",
        score=decision.override if overridden else score,
        link=link if report else "",
        flags=flags,
    )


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
