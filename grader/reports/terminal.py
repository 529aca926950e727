"""One student's report as text for a terminal."""

import shutil
import sys
import textwrap

from grader.report import Report, Result
from grader.reports.text import (
    STATUS_WORDS,
    details,
    folded,
    fraction,
    groups,
    notices,
    number,
    one_line,
    printable,
    tally,
)

_BOLD, _DIM, _RED, _GREEN, _YELLOW = "1", "2", "31", "32", "33"
_MARKS = {"passed": ("✓", _GREEN), "not_implemented": ("○", _YELLOW), "blocked": ("-", _DIM)}
_DETAIL_STYLES = {"hint": _YELLOW, "label": _DIM, "marked": _BOLD}
_TONES = {"bad": _RED, "warn": _YELLOW}
_ASCII = str.maketrans("✓✗○█░", "+xo#.")
_BAR_WIDTH = 25

_Line = list[tuple[str, str]]  # pieces of text, each after its style


def render(report: Report, colour: bool = False, *, width: int = 0, encoding: str = "") -> str:
    """The report, with prose wrapped to `width`, and with plain marks if `encoding` has no ticks.

    Both default to standard output's. Without colour the reader may be a program, so nothing is wrapped.
    """
    width = width or (min(shutil.get_terminal_size().columns, 110) if colour else sys.maxsize)
    encoding = encoding or getattr(sys.stdout, "encoding", None) or "utf-8"
    lines: list[_Line] = [[(_BOLD, one_line(report.title)), (_DIM, f"  {one_line(report.submission)}")]]
    for name, results in groups(report).items():
        lines += [[], [(_BOLD, f"{one_line(name)}  {fraction(results)}")]]
        previous: list[_Line] = []
        for run in folded(results):
            current = _check(run, width)
            if len(previous) > 1:
                lines.append([])
            lines += current
            previous = current
    if remarks := notices(report):
        lines.append([])
    for tone, notice in remarks:
        lines += [[(_TONES.get(tone, ""), line)] for line in _wrap(one_line(notice), width, "", "  ")]
    lines += [[], _score(report)]  # last, where it is still on the screen
    text = "\n".join(
        "".join(f"\x1b[{style}m{piece}\x1b[0m" if colour and style else piece for style, piece in line)
        for line in lines
    )
    return text if "✓".encode(encoding, errors="ignore") else text.translate(_ASCII)


def _check(run: list[Result], width: int) -> list[_Line]:
    lines = [_heading(result) for result in run]
    for kind, text in details(run[0]):
        prose = kind in ("message", "hint", "label") and not text.startswith(" ")
        pieces = _wrap(text, width, " " * 6, " " * 6) if prose else [" " * 6 + text]
        lines += [[(_DETAIL_STYLES.get(kind, ""), piece)] for piece in pieces]
    return lines


def _heading(result: Result) -> _Line:
    mark, style = _MARKS.get(result.status, ("✗", _RED))
    title = printable(result.title)
    line = [(style, f"  {mark} "), (_BOLD if style == _RED else "", title), (_DIM, f"  {fraction([result])}")]
    if result.status != "passed":  # other checks' messages refer to it by its id
        line.append((_DIM, f"  [{printable(result.id)}]"))
    words = STATUS_WORDS[result.status]
    if result.status in ("not_implemented", "timeout") and result.message and words not in result.message:
        line.append((style, f"  {words}"))
    return line


def _score(report: Report) -> _Line:
    filled = int(_BAR_WIDTH * report.score / report.max_score) if report.max_score else 0
    return [
        (_BOLD, f"Score: {number(report.score)}/{number(report.max_score)}  "),
        (_GREEN, "█" * filled),
        (_DIM, "░" * (_BAR_WIDTH - filled)),
        ("", f"  {tally(report)}"),
    ]


def _wrap(text: str, width: int, first: str, rest: str) -> list[str]:
    return textwrap.wrap(
        text,
        width,
        initial_indent=first,
        subsequent_indent=rest,
        break_long_words=False,
        break_on_hyphens=False,
    )
