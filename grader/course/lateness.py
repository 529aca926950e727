"""How many days late a submission is, where that can be known."""

from __future__ import annotations

from datetime import datetime, timedelta
from typing import NamedTuple

from grader.course.rules import Course, Decision
from grader.lms.worksheet import Terms


class Lateness(NamedTuple):
    percent: float | None = 0  # of the maximum; None if there may be a penalty but its size is unknown
    remark: str = ""


def own_deadlines(course: Course, terms: list[Terms]) -> list[datetime | None]:
    """The deadline that a worksheet gives each student, where that is not the course's."""
    if not course.deadline:
        return [None] * len(terms)
    usual = course.deadline.replace(tzinfo=None)
    # Unless someone is due at the course's deadline, the course file means to replace the LMS's common date.
    are_personal = any(each.due == usual for each in terms)
    dues = [each.due if each.due and (are_personal or each.due > usual) else usual for each in terms]
    ends = [max(due, each.extension or due) for due, each in zip(dues, terms, strict=True)]
    # A time that the clocks show twice is read as the later one.
    return [None if end == usual else end.replace(tzinfo=course.timezone, fold=1) for end in ends]


def lateness(
    course: Course,
    decision: Decision,
    time: datetime | None,
    marked_late: bool | None,
    own_deadline: datetime | None = None,
) -> Lateness:
    """`time` without a zone is read in the course's. `marked_late` is the LMS's verdict, if it gave one."""
    time, deadline = decision.submitted or time, decision.extension or own_deadline or course.deadline
    if decision.days_late is not None:
        return _charge(course, decision.days_late)
    if time and deadline:
        grace_s = 60 * course.late.grace_minutes if course.late else 0
        readings = (
            [time] if time.tzinfo else [time.replace(tzinfo=course.timezone, fold=fold) for fold in (0, 1)]
        )
        days = {_days(reading, deadline, grace_s) for reading in readings}
        if len(days) == 1:
            percent, remark = _charge(course, days.pop())
            own = f"The worksheet gives them until {deadline:%Y-%m-%d %H:%M}. " * (deadline is own_deadline)
            return Lateness(percent, (own + remark).strip())
        unknown = "It was handed in while the clocks changed, so it is unclear how late it was."
    elif marked_late:
        unknown = "The LMS marks it late, but the download does not say by how much."
    elif deadline and marked_late is None and course.late:
        unknown = "The download does not say when it was handed in."
    else:
        return Lateness()
    return Lateness(None if course.late else 0, unknown)


def _days(time: datetime, deadline: datetime, grace_s: float) -> int:
    """A day ends when the course's clocks next show the deadline's time, so one can last 23 or 25 hours."""
    # As in every LMS, 23:59:40 meets a deadline of 23:59.
    moment = time.replace(second=0, microsecond=0).timestamp() - grace_s
    if moment <= deadline.timestamp():
        return 0
    days = max(1, int((moment - deadline.timestamp()) // 86400))
    while moment > (deadline + timedelta(days=days)).timestamp():
        days += 1
    return days


def _charge(course: Course, days: int) -> Lateness:
    percent = min(days * course.late.percent_per_day, course.late.max_percent) if course.late else 0
    return Lateness(percent, f"{days} day{'s' * (days != 1)} late." if days else "")
