"""Confines a function's syntax errors to the statements that hold them, each of which raises when reached."""

import re
import tokenize
from collections.abc import Iterator
from contextlib import suppress

from .syntax import Problem, indent, is_code, margin, problem_within

RAISE = "__syntax_error__"
MAX_ERRORS = 6  # past these, it is not a function with typos
MAX_STATEMENT_LINES = 8


def confine_errors(function: list[str]) -> list[str] | None:
    """The function's lines as they compile, or None if its header or its whole shape is at fault."""
    for _ in range(MAX_ERRORS):
        problem = problem_within(function, 0, len(function))
        if problem is None:
            return function
        best, furthest = None, -1
        for mended, end in _attempts(function, problem):
            remaining = problem_within(mended, 0, len(mended))
            if remaining is None:
                return mended
            # Python reports errors in passes, so the next may lie above this one.
            is_new = remaining != problem and mended[remaining.index] == function[remaining.index]
            reach = remaining.index if remaining.index >= end else end
            if is_new and reach > furthest:
                best, furthest = mended, reach
        if best is None:
            return None
        function = best
    return None


def _attempts(lines: list[str], problem: Problem) -> Iterator[tuple[list[str], int]]:
    """Ways to replace the broken statement, the mildest first, each with the line after the replacement."""
    starts = _statement_starts(lines)
    is_layout = "indent" in problem.message
    # A line that slid left is often noticed only at the next one.
    for start in [each for each in starts[1:] if each <= problem.index][: -2 - is_layout : -1]:
        before = lines[starts[starts.index(start) - 1]]
        after = next(filter(is_code, lines[start + 1 :]), before)
        margins = [
            margin(lines[start]),
            *[margin(before), margin(after), margin(before) + "    "] * is_layout,
        ]
        for end in range(start + 1, min(start + MAX_STATEMENT_LINES, len(lines)) + 1):
            blanks = [""] * (end - start - 1)
            for space in dict.fromkeys(each for each in margins if indent(each) > indent(lines[0])):
                for form in _forms(lines[start].strip(), f"{RAISE}({problem.message!r})"):
                    yield [*lines[:start], space + form, *blanks, *lines[end:]], end
            if end < len(lines) and is_code(lines[end]) and not _continues(lines[start], lines[end]):
                break


def _continues(first: str, line: str) -> bool:
    """Whether a line may belong to the statement that starts with `first`."""
    return indent(line) > indent(first) or not re.match(r"\s*(\w+ [^-+*/,]|[\w.\[\]]+ ?[-+*/]?=)", line)


def _forms(statement: str, error: str) -> Iterator[str]:
    """A broken branch stays a branch, so that the ones before it are still taken."""
    if re.match(r"(if|elif|else|for|while)\b", statement):
        yield from (f"{statement[: colon.end()]} {error}" for colon in re.finditer(":", statement[:200]))
    if statement[:1] in "eE":
        yield from (f"elif {error}:", f"except {error}:")
    if re.match(r"(elif|else)\b", statement):
        yield f"elif {error}: pass"
    yield from (error, f"if {error}:", f"while {error}:", f"if {error}: pass", f"case _ if {error}:")


def _statement_starts(lines: list[str]) -> list[int]:
    """As far as they can be told: none is found after a bracket or a string that is never closed."""
    ends = [0]
    with suppress(tokenize.TokenError, SyntaxError):
        for token in tokenize.generate_tokens((line.lstrip() + "\n" for line in lines).__next__):
            if token.type == tokenize.NEWLINE:
                ends.append(token.end[0])
    following = (next((i for i in range(end, len(lines)) if is_code(lines[i])), None) for end in ends)
    return sorted({index for index in following if index is not None})
