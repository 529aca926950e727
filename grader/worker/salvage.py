"""Repairs source that does not compile, so that a syntax error costs only the function that holds it.

Repairs keep every line's number. A broken function becomes one that raises its own SyntaxError.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from . import FILENAME

MAX_REPAIRS = 60
BLOCK_START = re.compile(r"([ \t]*)(?:(def|class)[ \t]+(\w+)|@)")
MAGIC = re.compile(r"([ \t]*)(?:%time[ \t]+|[%!?].*|(?:pip|conda) install .*|[\w.]+\?+$|\w+ ?= ?[!%].*)")


class Problem(NamedTuple):
    index: int  # type: ignore[assignment]
    message: str


class Repair(NamedTuple):
    start: int
    replacement: list[str]
    note: str  # completes "Line 12 ..."

    def applied_to(self, lines: list[str]) -> list[str]:
        return lines[: self.start] + self.replacement + lines[self.start + len(self.replacement) :]


def salvage(text: str) -> tuple[str, list[tuple[int, str]]]:
    """Source that compiles, and a (line, note) for each repair."""
    lines = text.replace("\0", " ").split("\n")
    notes: list[tuple[int, str]] = []
    problem = first_problem(lines)
    for _ in range(MAX_REPAIRS):
        if problem is None:
            return "\n".join(lines), notes
        best: tuple[Repair, Problem | None] | None = None
        for repair in _repairs(lines, problem):
            remaining = first_problem(repair.applied_to(lines))
            if best is None or remaining is None or (best[1] and _further(remaining, best[1], problem)):
                best = repair, remaining
            if remaining is None:
                break
        assert best is not None
        repair, remaining = best
        notes.append((min(problem.index, repair.start + len(repair.replacement) - 1) + 1, repair.note))
        lines, problem = repair.applied_to(lines), remaining
    return "", [(1, f"starts code with more than {MAX_REPAIRS} syntax errors, which was skipped.")]


def _further(candidate: Problem, best: Problem, original: Problem) -> bool:
    """Repairs come mildest first, so a later one must do strictly better.

    Python reports errors in passes. One that lies before the original belongs to a later pass, or is new.
    """
    return candidate != original and (best == original or candidate.index > best.index >= original.index)


def first_problem(lines: list[str]) -> Problem | None:
    try:
        compile("\n".join(lines), FILENAME, "exec", dont_inherit=True)
    except SyntaxError as error:
        message = re.sub(r" (\(detected at|on) line \d+\)?", "", error.msg)
        return Problem(min(max(error.lineno or 1, 1), len(lines)) - 1, message)
    except (ValueError, RecursionError, MemoryError) as error:
        return Problem(0, str(error) or "nested too deeply")
    return None


def _indent(line: str) -> int:
    line = line.expandtabs()
    return len(line) - len(line.lstrip())


def _is_code(line: str) -> bool:
    return line.lstrip()[:1] not in ("", "#")


def _block_end(lines: list[str], start: int, only_definitions: bool = False) -> int:
    """The next line that is indented no deeper than `start`; optionally, the next such def or class."""
    for index in range(start + 1, len(lines)):
        line = lines[index]
        ends = (
            BLOCK_START.match(line) if only_definitions else _is_code(line) and line.lstrip()[0] not in ")]}"
        )
        if ends and _indent(line) <= _indent(lines[start]):
            return index
    return len(lines)


def _alone(lines: list[str], start: int, end: int) -> Problem | None:
    """The problem that these lines have when compiled by themselves."""
    problem = first_problem(["if 1:" if _indent(lines[start]) else "", *lines[start:end]])
    return problem and Problem(max(start, start + problem.index - 1), problem.message)


def _repairs(lines: list[str], problem: Problem) -> Iterator[Repair]:
    line = lines[problem.index]
    magic = MAGIC.match(line)
    if magic:
        rest = line[magic.end() :] or "pass"
        yield Repair(problem.index, [magic[1] + rest], "is a notebook command, which was skipped.")
        return
    header = re.match(r"\s*class\s+(\w+)\s*(\([\w., ]*\))?", line)
    if header:
        note = f"has a syntax error ({problem.message}); the class was graded all the same."
        yield Repair(problem.index, [f"class {header[1]}{header[2] or ''}:"], note)
    yield from _function_repairs(lines, problem)
    note = f"has a syntax error ({problem.message}), so that statement was skipped."
    end = _block_end(lines, problem.index)
    blanks = [""] * (end - problem.index - 1)
    yield Repair(problem.index, ["", *blanks], note) if line.strip() else Repair(0, [""] * len(lines), note)
    yield Repair(problem.index, [line[: len(line) - len(line.lstrip())] + "pass", *blanks], note)
    if line.rstrip().endswith(":"):  # a class with no body, say
        yield Repair(problem.index, [line + " pass"], note)


def _function_repairs(lines: list[str], problem: Problem) -> Iterator[Repair]:
    """Stubs for the function that holds the problem, and for earlier ones that are broken by themselves.

    An unclosed quote or bracket is often reported in a later function, which has done nothing wrong.
    """
    starts = [
        (index, match[1], match[3])
        for index, line in enumerate(lines[: problem.index + 2])
        if (match := BLOCK_START.match(line)) and match[2] == "def"
    ]
    for position in reversed(range(len(starts))):
        start, indent, name = starts[position]
        decorated = start > 0 and lines[start - 1].lstrip().startswith("@")
        if start > problem.index and not decorated:
            continue
        tight, wide = _block_end(lines, start), _block_end(lines, start, only_definitions=True)
        if problem.index in (start, start - 1):  # perhaps the header is indented wrongly
            first = start - decorated
            neighbours = [other for _, other, _ in starts[max(0, position - 1) : position]]
            for other in dict.fromkeys([indent, *neighbours, "    ", ""]):
                stub = _stub(name, other, start, tight, problem._replace(index=start))
                decorator = [other + lines[first].lstrip()] * decorated
                yield Repair(first, decorator + stub.replacement, stub.note)
            continue
        own = _alone(lines, start, tight)
        if own and (problem.index < wide or _alone(lines, start, wide)):
            yield _stub(name, indent, start, tight, problem if problem.index < tight else own)
        if tight <= problem.index < wide and (own or _continues(lines, start, tight, problem)):
            yield _stub(name, indent, start, _last_indented(lines, problem.index, wide), problem)
        if start < problem.index < tight and not own:  # such as tabs here and spaces elsewhere
            yield _stub(name, indent, start, tight, problem)


def _continues(lines: list[str], start: int, end: int, problem: Problem) -> bool:
    """Whether the problem is a part of the function at `start` that slid left, and not stray code after it."""
    slid = problem.message.startswith(("'return'", "'yield'", "unexpected indent", "unindent"))
    between = [line for line in lines[end : problem.index] if _is_code(line)]
    at_margin = _indent(lines[problem.index]) < _indent(next(filter(_is_code, lines[start + 1 :]), ""))
    return slid and len(between) <= 1 and not (between and at_margin)


def _last_indented(lines: list[str], start: int, limit: int) -> int:
    margin = (
        index for index in range(start + 1, limit) if _is_code(lines[index]) and not _indent(lines[index])
    )
    return next(margin, limit)


def _stub(name: str, indent: str, start: int, end: int, problem: Problem) -> Repair:
    """A function of the same name that raises the error, on the error's own line."""
    replacement = [f"{indent}def {name}(*args, **kwargs):", *[""] * (end - start - 1)]
    replacement[min(problem.index, end - 1) - start] += f"{indent} raise SyntaxError({problem.message!r})"
    return Repair(start, replacement, f"has a syntax error ({problem.message}), so {name} cannot run.")
