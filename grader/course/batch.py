"""Grades a class by its plan, and fills the output folder."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Iterator
from dataclasses import replace

from grader.course import feedback
from grader.course.choice import OR_OVERRIDE, Choice, choose
from grader.course.executors import Executor, Job
from grader.course.output import Output, report_stems
from grader.course.plan import Plan
from grader.course.progress import Progress
from grader.course.settle import settle
from grader.errors import UnusableInput
from grader.judge.assignment import Assignment
from grader.lms.entries import Attempt
from grader.report import Report
from grader.reports.classroom import class_page
from grader.reports.page import escape
from grader.reports.rows import Row, grades_csv, spreadsheet_text
from grader.settings import Settings

UPLOAD, FEEDBACK, STALE = "upload.csv", "feedback.zip", ".stale"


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

    def run(self, executor: Executor, progress: Progress) -> list[Row]:
        self._claim()
        environments = executor.environments() if self._output.has_reports else []
        in_flight: dict[int, tuple[Choice, bytes]] = {}

        def record(ticket: int, choice: Choice, report: Report | None = None) -> None:
            self._record(ticket, choice, report)
            progress.update(len(self._rows), len(self._stems))

        def jobs() -> Iterator[Job]:
            for ticket, person in enumerate(self._plan.people):
                choice = choose(person.entry, person.decision, self._assignment)
                if not choice.submission:
                    record(ticket, choice)
                    continue
                key = hashlib.sha256(f"{self._terms}{choice.submission!r}".encode()).digest()
                stored = self._output.stored(self._stems[ticket], key)
                report = Report.from_json(stored) if stored else None
                if report and any(
                    all(getattr(report, k) == v for k, v in env.items()) for env in environments
                ):
                    self.reused += 1
                    record(ticket, choice, report)
                else:
                    in_flight[ticket] = choice, key
                    yield Job(ticket, choice.submission)

        for ticket, json, html, fault in executor.run(jobs()):
            choice, key = in_flight.pop(ticket)
            if fault:
                remark = f"The grader failed, so there is no score. {fault} Run again, {OR_OVERRIDE}"
                record(ticket, choice._replace(remark=remark, unusable=True))
                self.faults += self._rows[ticket].override is None
            else:
                self._output.store(self._stems[ticket], key, json, html)
                record(ticket, choice, Report.from_json(json))
        rows = [self._rows[ticket] for ticket in range(len(self._stems))]
        self._publish(rows)
        return rows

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

    def _record(self, ticket: int, choice: Choice, report: Report | None) -> None:
        person, stem, gradebook = self._plan.people[ticket], self._stems[ticket], self._plan.gradebook
        row = settle(person, choice, report, self._plan.course, stem + ".html")
        if report is None:
            self._output.discard(stem + ".json", stem + ".html")
        elif choice.attempt and row.status == "graded":
            self._attempts[ticket] = choice.attempt
        share = self._share(row)
        if gradebook and person.listed and share is not None and gradebook.changes(person.listed, share):
            row = replace(
                row, reason=f"{row.reason} Replaces {person.listed.grade} in the gradebook.".strip()
            )
        self._rows[ticket] = row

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
        notice = f'<p class="notice">{UPLOAD} holds {escape(self.summary)}.</p>' if book else ""
        output.write("grades.csv", grades_csv(self._assignment, rows).encode())
        output.write("index.html", class_page(self._assignment, rows, notice).encode())
        if FEEDBACK in self.uploads:
            with output.writing(FEEDBACK) as stream:
                graded = ((rows[ticket], attempt) for ticket, attempt in sorted(self._attempts.items()))
                feedback.write_feedback(stream, plan.system, graded, output)
        if book:
            output.write(UPLOAD, book.upload(shares, spreadsheet_text))
        output.discard(*(name + STALE for name in self.uploads if output.owns(name + STALE)))
