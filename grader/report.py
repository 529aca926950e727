"""The Report: the outcome of grading one submission, and its versioned JSON form.

Any string in a report may hold text that a student wrote. Escape it on display.
"""

from __future__ import annotations

import json
from dataclasses import dataclass, field
from typing import Any, Literal

from grader.errors import UnusableInput

SCHEMA = 1

Status = Literal["passed", "failed", "not_implemented", "error", "timeout", "blocked"]


@dataclass(frozen=True)
class Location:
    """A line of the student's file, with the lines around it."""

    label: str  # "line 12", or "cell 3, line 4" in a notebook
    line: int  # the number shown in the label
    first_line: int  # the number of code[0]
    code: list[str]


@dataclass(frozen=True)
class Picture:
    """A small grid of shades. Each row is a string of "0" (empty) to "9" (full), with " " for a gap."""

    caption: str
    labels: list[str]
    rows: list[str]


@dataclass(frozen=True)
class Result:
    """The outcome of one check."""

    id: str
    title: str
    group: str
    status: Status
    points: float
    max_points: float
    message: str = ""  # what was called, what came back and what was expected; may have several lines
    mistake: str | None = None  # a sentence for the student, which may quote what was seen
    mistake_id: str | None = None  # the same for everyone who made this mistake
    location: Location | None = None
    printed: str = ""  # the start of what the student's code printed
    picture: Picture | None = None


@dataclass(frozen=True)
class Report:
    assignment: str
    title: str
    score: float
    max_score: float
    sandbox: str
    submission: str  # the name of the file that was graded
    submission_sha256: str
    rubric: str  # changes whenever the checks, points, cases or engine do
    python: str
    numpy: str
    notes: list[str]  # for the student; they cost nothing
    flags: list[str]  # reasons for the instructor to look at this submission
    checks: list[Result]
    provisional: bool = False  # some check never ran, or the code reached into the grader
    other_files: dict[str, float] = field(default_factory=dict)  # the score of each other version, by name

    @property
    def is_held(self) -> bool:
        """Whether a person must look before this score is recorded. What cost no points holds nothing."""
        return self.provisional or (bool(self.flags) and self.score < self.max_score)

    def to_json(self) -> str:
        return json.dumps({"schema": SCHEMA, **vars(self)}, default=vars, allow_nan=False)

    @classmethod
    def from_json(cls, text: str | bytes) -> Report:
        data = json.loads(text)
        if data.pop("schema", None) != SCHEMA:
            raise UnusableInput(f"This report is not in format {SCHEMA}; a newer grader may have written it.")
        return cls(**{**data, "checks": [_result(check) for check in data["checks"]]})


def _result(data: dict[str, Any]) -> Result:
    location = data["location"] and Location(**data["location"])
    picture = data["picture"] and Picture(**data["picture"])
    return Result(**{**data, "location": location, "picture": picture})
