"""Repairs source that does not compile, so that a syntax error costs only the statement that holds it.

Repairs keep every line's number. A function whose header or shape is broken becomes one that raises.
"""

import re
from collections.abc import Iterator
from itertools import chain, groupby
from typing import NamedTuple

from .statements import confine_errors
from .syntax import Problem, block_end, first_problem, indent, is_code, last_code, margin, problem_within

MAX_REPAIRS = 200
BLOCK_START = re.compile(r"([ \t]*)(?:([Dd]ef+|class)[ \t]+(\w+)|@)")
MANGLED_HEADER = re.compile(r"\bdef (\w+)|(?<![.\w])(\w+) ?\((?:self|cls)[,)].*:\s*$")
MAGIC = re.compile(r"([ \t]*)(?:%time[ \t]+|[%!?].*|(?:pip|conda) install .*|[\w.]+\?+$|\w+ ?= ?[!%].*)")


class Repair(NamedTuple):
    start: int
    replacement: list[str]
    note: str  # completes "Line 12 ..."; empty for a notebook's command
    index: int | None = None  # type: ignore[assignment]  # of the line at fault, if it is known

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
        for repair in _repairs(lines, problem, thorough=len(notes) >= 10):
            remaining = first_problem(repair.applied_to(lines))
            if best is None or remaining is None or (best[1] and _further(remaining, best[1], problem)):
                best = repair, remaining
            if remaining is None:
                break
        assert best is not None
        repair, remaining = best
        index = repair.index or min(problem.index, repair.start + len(repair.replacement) - 1)
        notes += [(index + 1, repair.note)] if repair.note else []
        lines, problem = repair.applied_to(lines), remaining
    raise SyntaxError(f"more than {MAX_REPAIRS} syntax errors")


def _further(candidate: Problem, best: Problem, original: Problem) -> bool:
    """Repairs come mildest first, so a later one must do strictly better.

    Python reports errors in passes. One that lies before the original belongs to a later pass, or is new.
    """
    return candidate != original and (best == original or candidate.index > best.index >= original.index)


def _repairs(lines: list[str], problem: Problem, thorough: bool) -> Iterator[Repair]:
    line = lines[problem.index]
    magic = MAGIC.match(line)
    if magic:
        rest = line[magic.end() :] or "pass"
        yield Repair(problem.index, [magic[1] + rest], "")
        return
    header = re.match(r"\s*class\s+(\w+)\s*(\([\w., ]*\))?", line)
    if header:
        note = f"has a syntax error ({problem.message}); the class was graded all the same."
        yield Repair(problem.index, [f"class {header[1]}{header[2] or ''}:"], note)
    previous = last_code(lines, problem.index - 1)
    decorated = lines[previous].lstrip().startswith("@") and previous < problem.index
    mangled = re.search(r"(\w+) ?\(", line) if decorated else MANGLED_HEADER.search(line)
    if mangled and not BLOCK_START.match(line):
        restored = Repair(problem.index, [f"    def {mangled[1] or mangled[2]}():"], "").applied_to(lines)
        yield from chain(*_function_repairs(restored, problem))
    likely, last_resorts = _function_repairs(lines, problem)
    yield from likely or _top_level_repairs(lines, problem, thorough)
    yield from last_resorts
    if decorated:
        yield _skip(lines, problem._replace(index=previous))
    yield _skip(lines, problem)
    yield _skip(lines, problem, margin(line) + "pass")


def _skip(lines: list[str], problem: Problem, instead: str = "") -> Repair:
    blanks = [""] * (block_end(lines, problem.index) - problem.index - 1)
    note = f"has a syntax error ({problem.message}), so that statement was skipped."
    return Repair(problem.index, [instead, *blanks], note)


def _top_level_repairs(lines: list[str], problem: Problem, thorough: bool) -> Iterator[Repair]:
    """For a stretch of code between definitions that is broken by itself, wherever that was noticed."""
    margin = [index for index, line in enumerate(lines) if is_code(line) and not indent(line)]
    for is_definition, group in groupby(margin, key=lambda index: bool(BLOCK_START.match(lines[index]))):
        starts = list(group)
        end = block_end(lines, starts[-1])
        if (
            not is_definition
            and starts[0] <= problem.index
            and (own := problem_within(lines, starts[0], end))
        ):
            skip = _skip(lines, own._replace(index=last_code(lines, min(own.index, end - 1))))
            if thorough:  # prose, most likely: only whole one-line statements are kept
                kept = [
                    line * (not indent(line) and not first_problem([line])) for line in lines[own.index : end]
                ]
                skip = (
                    Repair(own.index, kept, "starts text that is not Python, which was skipped.")
                    if kept
                    else skip
                )
            yield skip


def _function_repairs(lines: list[str], problem: Problem) -> tuple[list[Repair], list[Repair]]:
    """Repairs of the functions that may hold the problem: those that are broken by themselves, and others.

    An unclosed quote or a line that slid left is often reported in a later function, which did nothing wrong.
    """
    headers = [
        (i, found)
        for i, line in enumerate(lines)
        if (found := BLOCK_START.match(line)) and found[2] != "class"
    ]
    starts = [(index, found[1], found[3]) for index, found in headers if found[3]]
    likely: list[Repair] = []
    last_resorts: list[Repair] = []
    for position in reversed(range(len(starts))):
        start, own_indent, name = starts[position]
        decorators = [line.lstrip() for line in lines[max(0, start - 1) : start] if line.lstrip()[:1] == "@"]
        if start - len(decorators) > problem.index:
            continue
        end = _function_end(lines, start)
        own = problem_within(lines, start, end)
        if not own and problem.index >= end:
            continue
        place = own if own and problem.index >= end else problem._replace(index=max(start, problem.index))
        neighbours = [space for _, space, _ in starts[max(0, position - 1) : position + 2]]
        if own and (mended := confine_errors(lines[start:end])):
            index = next(i for i, line in enumerate(mended, start) if line != lines[i])
            note = f"has a syntax error ({own.message}), so {name} fails whenever it gets there."
            likely.append(Repair(start, mended, note, index))
        stubs = likely if own else last_resorts
        for space in dict.fromkeys([own_indent, *neighbours, "    "]):  # the header may be what is misplaced
            stub = _stub(name, space, start, end, place)
            above = [space + decorator for decorator in decorators]
            stubs.append(Repair(start - len(above), above + stub.replacement, stub.note))
    return likely, last_resorts


def _function_end(lines: list[str], start: int) -> int:
    """Where a function ends, counting lines of it that slid left, but not stray code that follows it."""
    body = max(indent(lines[start]) + 1, indent(next(filter(is_code, lines[start + 1 :]), "")))
    headers = (
        i for i in range(start + 1, len(lines)) if BLOCK_START.match(lines[i]) and indent(lines[i]) < body
    )
    limit = next(headers, len(lines))
    if limit < len(lines) and indent(lines[limit]):
        return limit  # the next method
    end = min(limit, block_end(lines, start))
    while end < limit:
        following = next(filter(is_code, lines[end + 1 : limit]), "")
        sticks_out = indent(following) > indent(lines[end]) and not lines[end].rstrip().endswith(
            tuple(":,([{\\")
        )
        if not (indent(lines[end]) or sticks_out or lines[end].startswith("return")):
            break
        end = next((i for i in range(end + 1, limit) if is_code(lines[i]) and not indent(lines[i])), limit)
    return end


def _stub(name: str, space: str, start: int, end: int, problem: Problem) -> Repair:
    """A function of the same name that raises the error, on the error's own line."""
    replacement = [f"{space}def {name}(*args, **kwargs):", *[""] * (end - start - 1)]
    replacement[min(problem.index, end - 1) - start] += f"{space} raise SyntaxError({problem.message!r})"
    return Repair(start, replacement, f"has a syntax error ({problem.message}), so {name} cannot run.")
