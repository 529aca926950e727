"""Grades a class by its plan, and fills the output folder."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import count

from grader.course import feedback
from grader.course.choice import Candidate, Choice, candidates, choose
from grader.course.executors import Environment, Executor, Job, Outcome
from grader.course.output import Output, report_stems
from grader.course.plan import Plan
from grader.course.progress import Progress
from grader.course.settle import settle, worth
from grader.errors import UnusableInput
from grader.judge.assignment import Assignment
from grader.lms.entries import Attempt
from grader.report import Report
from grader.reports.classroom import class_page
from grader.reports.page import escape
from grader.reports.rows import Row, grades_csv, spreadsheet_text
from grader.reports.student import report_page
from grader.settings import Settings
from grader.submission import Submission

UPLOAD, FEEDBACK, STALE = "upload.csv", "feedback.zip", ".stale"
LATE_TWICE = (
    "These grades hold late penalties. If Canvas's own late policy is on, it will deduct again: switch it off "
    "in the gradebook's settings first."
)
NOT_ENGLISH = (
    "The worksheet is not in English, so drafts, locked grades, groups and times were not read from it."
)
ORDER = "In Moodle, upload the worksheet first and the feedback files second, or it will skip the grades."


@dataclass
class _Work:
    """One student's attempts while they are being graded. A key stands for the code and the terms."""

    index: int
    tried: list[Candidate] = field(default_factory=list)
    keys: list[bytes] = field(default_factory=list)  # one for each of those
    waiting: dict[bytes, Submission] = field(default_factory=dict)
    outcomes: dict[bytes, Outcome] = field(default_factory=dict)
    reports: dict[bytes, Report] = field(default_factory=dict)
    others: dict[bytes, bytes] = field(default_factory=dict)  # as the ledger has them


class Batch:
    """One run. Of each student it keeps only a Row, and the code of none but those being graded."""

    def __init__(self, plan: Plan, assignment: Assignment, settings: Settings, output: Output) -> None:
        self._plan, self._assignment, self._output = plan, assignment, output
        self._terms = ascii((assignment.rubric, sorted(set(settings.allow)), settings.python, settings.image))
        self._stems = list(report_stems(person.student for person in plan.people))
        self._rows: dict[int, Row] = {}
        self._attempts: dict[int, Attempt] = {}
        self.uploads = [UPLOAD] * bool(plan.gradebook) + [FEEDBACK] * (plan.system in feedback.SYSTEMS)
        self.reused = self.faults = 0
        self.summary = ""  # of what the upload holds
        self.warnings: list[str] = []  # to be read before uploading

    def run(self, executor: Executor, progress: Progress) -> list[Row]:
        self._claim()
        environments = executor.environments() if self._output.has_reports else []
        tickets = count()
        in_flight: dict[int, tuple[_Work, bytes]] = {}

        def finish(work: _Work) -> None:
            self._finish(work)
            progress.update(len(self._rows), len(self._stems))

        def jobs() -> Iterator[Job]:
            for index in range(len(self._stems)):
                work = self._begin(index, environments)
                self.reused += bool(work.reports) and not work.waiting
                if not work.waiting:
                    finish(work)
                for key, submission in list(work.waiting.items()):
                    in_flight[ticket := next(tickets)] = work, key
                    yield Job(ticket, submission)

        for outcome in executor.run(jobs()):
            work, key = in_flight.pop(outcome.ticket)
            work.outcomes[key] = outcome
            del work.waiting[key]
            if not work.waiting:
                finish(work)
        rows = [self._rows[index] for index in range(len(self._stems))]
        self._publish(rows)
        return rows

    def _begin(self, index: int, environments: list[Environment]) -> _Work:
        """Reads a student's attempts, and finds those that an earlier run has graded under the same terms."""
        person, stem, work = self._plan.people[index], self._stems[index], _Work(index)
        if person.entry and not person.decision.ignore:
            work.tried = candidates(person.entry, person.decision, self._assignment)
        work.keys = [
            hashlib.sha256(f"{self._terms}{each.submission!r}".encode()).digest() for each in work.tried
        ]
        work.others = self._output.other_attempts(stem)
        for key, candidate in zip(work.keys, work.tried, strict=True):
            if not candidate.submission:
                continue
            stored = work.others.get(key) or self._output.stored(stem, key)
            report = Report.from_json(stored) if stored else None
            if report and any(all(getattr(report, k) == v for k, v in env.items()) for env in environments):
                work.reports[key] = report
            else:
                work.waiting[key] = candidate.submission
        return work

    def _finish(self, work: _Work) -> None:
        person, stem, course = self._plan.people[work.index], self._stems[work.index], self._plan.course
        work.reports |= {key: Report.from_json(each.json) for key, each in work.outcomes.items() if each.json}
        for key, candidate in zip(work.keys, work.tried, strict=True):
            candidate.report = work.reports.get(key)
            if key in work.outcomes and not candidate.report:
                outcome, candidate.is_unread = work.outcomes[key], True
                candidate.remark = outcome.refusal or f"The grader failed on it. {outcome.fault} Run again."
        if work.tried:
            choice = choose(work.tried, course.attempts, partial(worth, person, course))
        else:
            choice = Choice(remark="Ignored, as the course file asks." if person.entry else "No submission.")
        row = settle(person, choice, course, stem + ".html")
        self.faults += row.status == "needs_attention" and any(each.fault for each in work.outcomes.values())
        self._store(work, choice.counted)
        if choice.counted and row.status == "graded":
            self._attempts[work.index] = choice.counted.attempt
        share, gradebook = self._share(row), self._plan.gradebook
        if gradebook and person.listed and share is not None and gradebook.changes(person.listed, share):
            row = replace(
                row, reason=f"{row.reason} Replaces {person.listed.grade} in the gradebook.".strip()
            )
        self._rows[work.index] = row

    def _store(self, work: _Work, counted: Candidate | None) -> None:
        stem = self._stems[work.index]
        if counted is None:
            self._output.discard(stem + ".json", stem + ".html")
            return
        key = work.keys[work.tried.index(counted)]
        if outcome := work.outcomes.get(key):
            self._output.store(stem, key, outcome.json, outcome.html)
        elif key in work.others:
            self._output.store(stem, key, work.others[key], report_page(work.reports[key]).encode())
        others = {each: report.to_json().encode() for each, report in work.reports.items() if each != key}
        if others != work.others:
            self._output.store_other_attempts(stem, others)

    def _claim(self) -> None:
        """Sets the last run's uploads aside first, so that no run, however it ends, leaves them looking current."""
        earlier = [
            name for name in (UPLOAD, FEEDBACK) if self._output.owns(name) or self._output.owns(name + STALE)
        ]
        current = [name for name in earlier if self._output.owns(name)]
        names = {"grades.csv", "index.html", *self.uploads, *current, *(name + STALE for name in earlier)}
        for name in names:
            if os.path.realpath(self._output.folder / name) in self._plan.inputs:
                raise UnusableInput(
                    f"{self._output.folder / name} is an input, and would be overwritten; move it."
                )
        self._output.claim(names | {stem + suffix for stem in self._stems for suffix in (".json", ".html")})
        for name in current:
            self._output.rename(name, name + STALE)
        self._output.discard(*(name for name in current if name not in self.uploads))
        if self._plan.course_file:
            self._output.course = self._plan.course_file

    def _share(self, row: Row) -> float | None:
        """Of full marks, if the row may go to the gradebook."""
        return (
            row.score / self._assignment.max_score
            if row.status == "graded" and row.score is not None
            else None
        )

    def _publish(self, rows: list[Row]) -> None:
        plan, output = self._plan, self._output
        shares = [
            (person.listed, share)
            for person, row in zip(plan.people, rows, strict=True)
            if person.listed and (share := self._share(row)) is not None
        ]
        if book := plan.gradebook:
            self.summary = (
                f"{len(shares):,} of the gradebook's {len(book.students):,} students, "
                f'for "{book.column.titles[0]}" out of {book.out_of:g} in {book.system}'
            )
            has_penalty = any(row.penalty and row.override is None and row.status == "graded" for row in rows)
            self.warnings += [LATE_TWICE] * (book.system == "Canvas" and has_penalty)
            self.warnings += [NOT_ENGLISH] * (book.system == "Moodle" and not book.dialect.terms)
            self.warnings += [ORDER] * (book.system == "Moodle" and FEEDBACK in self.uploads)
        notice = f'<p class="notice">{UPLOAD} holds {escape(self.summary)}.</p>' if book else ""
        notice += "".join(f'<p class="notice warn">{escape(words)}</p>' for words in self.warnings)
        output.write("grades.csv", grades_csv(self._assignment, rows).encode())
        output.write("index.html", class_page(self._assignment, rows, notice).encode())
        if FEEDBACK in self.uploads:
            with output.writing(FEEDBACK) as stream:
                graded = (
                    (plan.people[at], rows[at], attempt) for at, attempt in sorted(self._attempts.items())
                )
                feedback.write_feedback(stream, plan.system, graded, output)
        if book:
            output.write(UPLOAD, book.upload(shares, spreadsheet_text))
        output.discard(*(name + STALE for name in self.uploads if output.owns(name + STALE)))
