"""Plain text that every view shares: student text made harmless, and the words for a Result."""

from __future__ import annotations

import re
from functools import lru_cache
from itertools import groupby
from typing import TYPE_CHECKING

if TYPE_CHECKING:  # the command line needs `printable` for any error, and should not pay for more
    from grader.report import Location, Picture, Report, Result

STATUS_WORDS = {
    "passed": "passed",
    "failed": "failed",
    "not_implemented": "not implemented yet",
    "error": "raised an error",
    "timeout": "ran out of time",
    "blocked": "blocked",
}

# Controls but tab and newline, direction overrides, line separators and lone surrogates.
_UNPRINTABLE = re.compile(
    "[\0-\x08\x0b-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff]"
)


def printable(text: str) -> str:
    """The text with anything that could steer a terminal or reorder a page written out, as in `\\x1b`."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)


def one_line(text: str) -> str:
    """Like `printable`, for a name, which must not start a line of its own either."""
    return printable(text).replace("\n", "\\n").replace("\t", "\\t")


@lru_cache(maxsize=1024)
def number(points: float | None) -> str:
    """Points to at most four decimals, without trailing zeros. No score is no text."""
    return "" if points is None else f"{round(points, 4) + 0:.10g}"


def fraction(results: list[Result]) -> str:
    """Points earned over points possible, as in "12/15"."""
    return f"{number(sum(r.points for r in results))}/{number(sum(r.max_points for r in results))}"


def groups(report: Report) -> dict[str, list[Result]]:
    """The results under each group's name, in the rubric's order."""
    grouped: dict[str, list[Result]] = {}
    for result in report.checks:
        grouped.setdefault(result.group, []).append(result)
    return grouped


def folded(results: list[Result]) -> list[list[Result]]:
    """The results in runs. Neighbours blocked for the same reason share a run; any other result is alone."""
    runs = groupby(results, lambda r: (r.message, r.mistake) if r.status == "blocked" else r.id)
    return [list(run) for _, run in runs]


def tally(report: Report) -> str:
    """One sentence on how many checks passed."""
    passed = sum(result.status == "passed" for result in report.checks)
    if passed == len(report.checks):
        return f"All {passed} checks passed."
    return f"{passed} of {len(report.checks)} checks passed."


def notices(report: Report) -> list[tuple[str, str]]:
    """What to say of the submission as a whole, each after its tone: "bad", "warn" or none."""
    found = [("bad", "This code ran without a sandbox.")] if report.sandbox == "none" else []
    found += [("warn", f"For your instructor: {flag}") for flag in report.flags if flag not in report.notes]
    return found + [("warn" if note in report.flags else "", f"Note: {note}") for note in report.notes]


def details(result: Result) -> list[tuple[str, str]]:
    """The lines that explain a result, each after its kind: message, hint, label, marked or quote."""
    message = result.message or ("" if result.status == "passed" else STATUS_WORDS[result.status])
    location = result.location
    if location and result.status == "not_implemented":  # quoting a stub tells its author nothing
        message, location = f"{message.removesuffix('.')} ({location.label}).", None
    lines = [("message", line) for line in _lines(message)]
    if result.mistake:
        lines += [("hint", line) for line in _lines(f"Hint: {result.mistake}")]
    if location:
        lines += _code(location)
    if result.printed:
        lines += [
            ("label", "Your code printed:"),
            *(("quote", f"  | {line}") for line in _lines(result.printed)),
        ]
    if result.picture:
        lines += _picture(result.picture)
    return lines


def result_text(result: Result) -> str:
    """All that a student should read about one result, without its title or points."""
    return "\n".join(line for _, line in details(result))


def _lines(text: str) -> list[str]:
    return printable(text).splitlines()


def _code(location: Location) -> list[tuple[str, str]]:
    width = len(str(location.first_line + len(location.code)))
    lines = [("label", f"Your code, {one_line(location.label)}:")]
    for line, code in enumerate(location.code, location.first_line):
        kind, mark = ("marked", ">") if line == location.line else ("quote", " ")
        lines.append((kind, f"{mark} {line:>{width}} | {one_line(code.expandtabs(4))}".rstrip()))
    return lines


def _picture(picture: Picture) -> list[tuple[str, str]]:
    shades = str.maketrans("0123456789", ".:::+++###")
    labels = [one_line(label) for label in picture.labels] + [""] * len(picture.rows)
    width = max(map(len, labels), default=0)
    rows = zip(labels, picture.rows, strict=False)
    return [
        ("label", one_line(picture.caption)),
        *(("quote", f"  {label:<{width}}  {one_line(row).translate(shades)}") for label, row in rows),
    ]
