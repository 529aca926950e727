"""Repairs source that does not compile, so that a syntax error costs only the function that holds it.

Repairs keep every line's number. A broken function becomes one that raises its own SyntaxError.
"""

import re
from collections.abc import Iterator
from itertools import chain, groupby
from typing import NamedTuple

from . import FILENAME

MAX_REPAIRS = 200
BLOCK_START = re.compile(r"([ \t]*)(?:([Dd]ef+|class)[ \t]+(\w+)|@)")
MANGLED_HEADER = re.compile(r"\bdef (\w+)|(?<![.\w])(\w+) ?\((?:self|cls)[,)].*:\s*$")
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
        for repair in _repairs(lines, problem, thorough=len(notes) >= 10):
            remaining = first_problem(repair.applied_to(lines))
            if best is None or remaining is None or (best[1] and _further(remaining, best[1], problem)):
                best = repair, remaining
            if remaining is None:
                break
        assert best is not None
        repair, remaining = best
        notes.append((min(problem.index, repair.start + len(repair.replacement) - 1) + 1, repair.note))
        lines, problem = repair.applied_to(lines), remaining
    raise SyntaxError(f"more than {MAX_REPAIRS} syntax errors")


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
        empty_block = re.match(r"expected an indented block .* on line (\d+)", error.msg)
        has_member = "class" in error.msg and re.search(r"\bdef |@", error.text or "")  # which slid left
        line = int(empty_block[1]) if empty_block and not has_member else error.lineno or 1
        return Problem(_last_code(lines, min(line, len(lines)) - 1), message)
    except (ValueError, RecursionError, MemoryError) as error:
        return Problem(0, str(error) or "nested too deeply")
    return None


def _indent(line: str) -> int:
    line = line.expandtabs()
    return len(line) - len(line.lstrip())


def _is_code(line: str) -> bool:
    return line.lstrip()[:1] not in ("", "#")


def _last_code(lines: list[str], index: int) -> int:
    return next((above for above in range(index, 0, -1) if _is_code(lines[above])), 0)


def _block_end(lines: list[str], start: int) -> int:
    """The next line that is indented no deeper than `start`, and does not just close a bracket."""
    for index in range(start + 1, len(lines)):
        line = lines[index]
        if _is_code(line) and line.lstrip()[0] not in ")]}" and _indent(line) <= _indent(lines[start]):
            return index
    return len(lines)


def _alone(lines: list[str], start: int, end: int) -> Problem | None:
    """The problem that these lines have when compiled by themselves."""
    indent = lines[start].removesuffix(lines[start].lstrip())
    problem = first_problem([indent and "if 1:", *lines[start:end], f"{indent}pass"])
    return problem and Problem(max(start, start + problem.index - 1), problem.message)


def _repairs(lines: list[str], problem: Problem, thorough: bool) -> Iterator[Repair]:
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
    previous = _last_code(lines, problem.index - 1)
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
    yield _skip(lines, problem, line.removesuffix(line.lstrip()) + "pass")


def _skip(lines: list[str], problem: Problem, instead: str = "") -> Repair:
    blanks = [""] * (_block_end(lines, problem.index) - problem.index - 1)
    note = f"has a syntax error ({problem.message}), so that statement was skipped."
    return Repair(problem.index, [instead, *blanks], note)


def _top_level_repairs(lines: list[str], problem: Problem, thorough: bool) -> Iterator[Repair]:
    """For a stretch of code between definitions that is broken by itself, wherever that was noticed."""
    margin = [index for index, line in enumerate(lines) if _is_code(line) and not _indent(line)]
    for is_definition, group in groupby(margin, key=lambda index: bool(BLOCK_START.match(lines[index]))):
        starts = list(group)
        end = _block_end(lines, starts[-1])
        if not is_definition and starts[0] <= problem.index and (own := _alone(lines, starts[0], end)):
            skip = _skip(lines, own._replace(index=_last_code(lines, min(own.index, end - 1))))
            if thorough:  # prose, most likely: only whole one-line statements are kept
                kept = [
                    line * (not _indent(line) and not first_problem([line]))
                    for line in lines[own.index : end]
                ]
                skip = (
                    Repair(own.index, kept, "starts text that is not Python, which was skipped.")
                    if kept
                    else skip
                )
            yield skip


def _function_repairs(lines: list[str], problem: Problem) -> tuple[list[Repair], list[Repair]]:
    """Stubs for the functions that may hold the problem: those that are broken by themselves, and others.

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
        own = _alone(lines, start, end)
        if not own and problem.index >= end:
            continue
        place = own if own and problem.index >= end else problem._replace(index=max(start, problem.index))
        neighbours = [indent for _, indent, _ in starts[max(0, position - 1) : position + 2]]
        stubs = likely if own else last_resorts
        for indent in dict.fromkeys([own_indent, *neighbours, "    "]):  # the header may be what is misplaced
            stub = _stub(name, indent, start, end, place)
            above = [indent + decorator for decorator in decorators]
            stubs.append(Repair(start - len(above), above + stub.replacement, stub.note))
    return likely, last_resorts


def _function_end(lines: list[str], start: int) -> int:
    """Where a function ends, counting lines of it that slid left, but not stray code that follows it."""
    body = max(_indent(lines[start]) + 1, _indent(next(filter(_is_code, lines[start + 1 :]), "")))
    headers = (
        i for i in range(start + 1, len(lines)) if BLOCK_START.match(lines[i]) and _indent(lines[i]) < body
    )
    limit = next(headers, len(lines))
    if limit < len(lines) and _indent(lines[limit]):
        return limit  # the next method
    end = min(limit, _block_end(lines, start))
    while end < limit:
        following = next(filter(_is_code, lines[end + 1 : limit]), "")
        sticks_out = _indent(following) > _indent(lines[end]) and not lines[end].rstrip().endswith(
            tuple(":,([{\\")
        )
        if not (_indent(lines[end]) or sticks_out or lines[end].startswith("return")):
            break
        end = next((i for i in range(end + 1, limit) if _is_code(lines[i]) and not _indent(lines[i])), limit)
    return end


def _stub(name: str, indent: str, start: int, end: int, problem: Problem) -> Repair:
    """A function of the same name that raises the error, on the error's own line."""
    replacement = [f"{indent}def {name}(*args, **kwargs):", *[""] * (end - start - 1)]
    replacement[min(problem.index, end - 1) - start] += f"{indent} raise SyntaxError({problem.message!r})"
    return Repair(start, replacement, f"has a syntax error ({problem.message}), so {name} cannot run.")
