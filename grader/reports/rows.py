"""A Row for each student of a class, and those rows as a spreadsheet."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Literal, Protocol

from grader.report import Report
from grader.reports.text import number, one_line

RowStatus = Literal["graded", "nothing_to_grade", "needs_attention"]

# Also after a semicolon, at which Excel splits a line in much of the world.
_FORMULA = re.compile(r"""(^|;)(?=[\s"]*[-=+@\uff0d\uff1d\uff0b\uff20])""")


class RubricCheck(Protocol):
    @property
    def id(self) -> str: ...
    @property
    def title(self) -> str: ...
    @property
    def group(self) -> str: ...
    @property
    def points(self) -> float: ...


class Rubric(Protocol):
    """What the views of a class need to know of an assignment."""

    @property
    def title(self) -> str: ...
    @property
    def max_score(self) -> float: ...
    @property
    def checks(self) -> Sequence[RubricCheck]: ...


@dataclass(frozen=True, slots=True)
class Row:
    """What the instructor sees of one student. It is small, so that any class fits in memory."""

    student: str = ""
    name: str = ""
    status: RowStatus = "needs_attention"
    reason: str = ""  # why the status is not "graded"
    remedies: str = ""  # a block for the course file, with each way to settle it
    file: str = ""
    submitted: str = ""  # year first, so that it sorts
    raw_score: float | None = None
    penalty: float = 0  # in points
    override: float | None = None
    override_reason: str = ""
    score: float | None = None  # the one for the gradebook
    link: str = ""  # the URL of the student's report, relative to the class page
    flags: tuple[str, ...] = ()
    points: tuple[float, ...] = ()  # for each check, in the rubric's order
    mistakes: tuple[tuple[str, str, str], ...] = ()  # each mistake's id, once; its sentence; its check's id

    @classmethod
    def of(cls, report: Report | None, **fields: Any) -> Row:
        """Fields not given come from the report, and `score` is the override or else raw less penalty."""
        if report is not None:
            named = {r.mistake_id: r for r in reversed(report.checks) if r.mistake_id}
            fields = {
                "status": "graded",
                "file": report.submission,
                "raw_score": report.score,
                "flags": report.flags,
                "points": _shared(tuple(result.points for result in report.checks)),
                "mistakes": tuple(_shared((key, r.mistake or key, r.id)) for key, r in named.items()),
                **fields,
            }
        score = fields.get("override")
        if score is None and fields.get("status") == "graded" and fields.get("raw_score") is not None:
            score = max(0, fields["raw_score"] - (fields.get("penalty") or 0))
        return cls(**{"score": score, **fields, "flags": tuple(fields.get("flags", ()))})


def grades_csv(assignment: Rubric, rows: Iterable[Row]) -> str:
    """One line for each student. Where there is no score the cell is empty, never 0."""
    out = io.StringIO()
    writer = csv.writer(out, lineterminator="\n")
    ids = [check.id for check in assignment.checks]
    after = ["raw_score", "penalty", "override", "override_reason", "reason", "flags", "file", "submitted"]
    writer.writerow(["student", "name", "status", "score", "max_score", *map(spreadsheet_text, ids), *after])
    for row in rows:
        figures = [row.score, assignment.max_score, *(row.points or [None] * len(ids))]
        figures += [row.raw_score, None if row.raw_score is None else row.penalty, row.override]
        words = [row.override_reason, row.reason, " ".join(row.flags), row.file, row.submitted]
        writer.writerow(
            [
                *map(spreadsheet_text, (row.student, row.name, row.status)),
                *map(number, figures),
                *map(spreadsheet_text, words),
            ]
        )
    return out.getvalue()


def spreadsheet_text(text: str) -> str:
    """The text on one line, with an apostrophe before what a spreadsheet would take for a formula."""
    return _FORMULA.sub(r"\1'", one_line(text))


@lru_cache(maxsize=4096)
def _shared(values: tuple[object, ...]) -> tuple[object, ...]:
    """One copy of each mistake and each pattern of points: most of a class falls into a few."""
    return values
