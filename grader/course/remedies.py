"""What an instructor can put in the course file to settle a held student."""

from __future__ import annotations

import json
import re
from typing import NamedTuple

from grader.course.choice import Choice
from grader.course.roster import Person
from grader.course.rules import Decision
from grader.report import Report
from grader.reports.text import number, one_line

OVERRIDE = ("# override = POINTS  # with the next line", '# reason = "WHY"')
LATENESS = ("# days_late = 1", '# submitted = "YYYY-MM-DD HH:MM"')
IGNORE = ("# ignore = true  # leaves this out of the upload",)
ACCEPT = ("# accept = true  # uploads the score as it is",)
ACCEPT_OR_IGNORE = ACCEPT + IGNORE


class Hold(NamedTuple):
    why: str
    remedies: tuple[str, ...]  # lines of TOML, commented out


def block(person: Person, holds: list[Hold]) -> str:
    """With its heading, so that wherever it is pasted it changes nobody else's grade."""
    lines = dict.fromkeys(line for hold in holds for line in hold.remedies)
    heading = f"[students.{_quoted(person.student)}]  # {one_line(person.name)}".removesuffix("  # ")
    known = ["## If the course file has this heading already, put your choice there"] * (
        person.decision != Decision()
    )
    return "\n".join([heading, *known, *lines]) if lines else ""


def for_flags(report: Report, choice: Choice) -> tuple[str, ...]:
    attempts = choice.options if choice.doubts else ()
    files = {report.submission: report.score, **report.other_files} if report.other_files else {}
    flags = " ".join([*report.flags, *choice.doubts])
    packages = sorted(set(re.findall(r"needs the package ([A-Za-z_]\w*)", flags)))
    return (
        *(f"# attempt = {_quoted(label)}  # gives {number(points)}" for label, points in attempts),
        *(f"# file = {_quoted(name)}  # scores {number(score)}" for name, score in files.items()),
        *ACCEPT,
        *OVERRIDE,
        *(f"## Or install {name}, and run again with --allow {name}" for name in packages),
    )


def for_owner(person: Person) -> tuple[str, ...]:
    known = [f"# gradebook = {_quoted(each.id)}  # {one_line(each.name)}" for each in person.might_be[:6]]
    return (*(known or ['# gradebook = "ID"  # or a list of ids, for a group']), *IGNORE)


def _quoted(text: str) -> str:
    """As a TOML string that a terminal shows as it is."""
    escaped = json.dumps(text, ensure_ascii=False)
    return "".join(each if each.isprintable() else f"\\U{ord(each):08X}" for each in escaped)
