"""Reads and checks everything that the instructor gave, before anything is graded or written."""

from __future__ import annotations

import os
from pathlib import Path
from typing import NamedTuple

from grader.course.choice import pinned_attempts
from grader.course.lateness import own_deadlines
from grader.course.output import STATE, is_output, open_output
from grader.course.roster import Person, roster
from grader.course.rules import Course, read_course
from grader.errors import UnusableInput
from grader.judge.assignment import Assignment
from grader.lms.download import read_download
from grader.lms.gradebook import Gradebook, read_gradebook
from grader.lms.worksheet import NO_TERMS


class Paths(NamedTuple):
    source: Path
    out: Path
    gradebook: Path | None = None
    course: Path | None = None


class Plan(NamedTuple):
    system: str
    people: list[Person]
    course: Course
    course_file: Path | None
    gradebook: Gradebook | None
    inputs: set[str]  # the real paths of the files that were read


def make_plan(paths: Paths, column: str | None, assignment: Assignment) -> Plan:
    if column is not None and not paths.gradebook:
        raise UnusableInput("--column names a column of the gradebook, so it needs --gradebook.")
    source, out = Path(os.path.realpath(paths.source)), Path(os.path.realpath(paths.out))
    occupied = source in out.parents and out.is_dir() and not is_output(out) and any(out.iterdir())
    if occupied or source in (out, out / "reports"):
        raise UnusableInput(
            "The results would be mixed with the submissions; give --out a folder of its own."
        )
    paths = paths._replace(course=paths.course or _remembered_course(paths.out))
    course = read_course(paths.course, assignment.max_score) if paths.course else Course()
    gradebook = read_gradebook(paths.gradebook, column, course.out_of) if paths.gradebook else None
    inputs = {os.path.realpath(path) for path in (paths.source, paths.gradebook, paths.course) if path}

    def is_ours(path: Path) -> bool:
        return path == out or str(path) in inputs or is_output(path)

    known = {student.id for student in gradebook.students} if gradebook else set()
    download = read_download(source if source.is_dir() else paths.source, known, is_ours)
    times = [attempt.time for entry in download.entries for attempt in entry.attempts]
    times += [student.terms.submitted for student in gradebook.students] if gradebook else []
    if course.late and not course.deadline and any(times):
        raise UnusableInput("The course file has a [late] penalty but no deadline; add one at the top.")
    people = roster(download, gradebook, course)
    terms = [person.listed.terms if person.listed else NO_TERMS for person in people]
    for person, deadline in zip(people, own_deadlines(course, terms), strict=True):
        person.deadline = deadline
        if person.entry:
            pinned_attempts(person.entry, person.decision, assignment)
    people.sort(key=lambda person: (person.student.casefold(), person.student))
    return Plan(download.system, people, course, paths.course, gradebook, inputs)


def _remembered_course(out: Path) -> Path | None:
    """The course file of the last run, so that leaving out --course drops no penalty and no decision."""
    if not os.path.isdir(out / STATE):
        return None
    with open_output(out) as output:
        course = output.course
    if course is not None and not os.path.isfile(course):
        which = "a course file" if os.path.isdir(course) else f"the course file {course}, which is gone"
        raise UnusableInput(
            f"The grades in {out} were made with {which}. Give --course; an empty file means no rules."
        )
    return course
