"""Asks Python's compiler what is wrong with lines of source, and reads their layout."""

import re
from typing import NamedTuple

from .. import FILENAME


class Problem(NamedTuple):
    index: int  # type: ignore[assignment]
    message: str


def first_problem(lines: list[str]) -> Problem | None:
    try:
        compile("\n".join(lines), FILENAME, "exec", dont_inherit=True)
    except SyntaxError as error:
        message = re.sub(r" (\(detected at|on) line \d+\)?", "", error.msg)
        empty_block = re.match(r"expected an indented block .* on line (\d+)", error.msg)
        has_member = "class" in error.msg and re.search(r"\bdef |@", error.text or "")  # which slid left
        line = int(empty_block[1]) if empty_block and not has_member else error.lineno or 1
        return Problem(last_code(lines, min(line, len(lines)) - 1), message)
    except (ValueError, RecursionError, MemoryError) as error:
        return Problem(0, str(error) or "nested too deeply")
    return None


def problem_within(lines: list[str], start: int, end: int) -> Problem | None:
    """The problem that these lines have when compiled by themselves."""
    own = margin(lines[start])
    problem = first_problem([own and "if 1:", *lines[start:end], f"{own}pass"])
    return problem and Problem(min(max(start, start + problem.index - 1), end - 1), problem.message)


def margin(line: str) -> str:
    return line.removesuffix(line.lstrip())


def indent(line: str) -> int:
    return len(margin(line).expandtabs())


def is_code(line: str) -> bool:
    return line.lstrip()[:1] not in ("", "#")


def last_code(lines: list[str], index: int) -> int:
    return next((above for above in range(index, 0, -1) if is_code(lines[above])), 0)


def block_end(lines: list[str], start: int) -> int:
    """The next line that is indented no deeper than `start`, and does not just close a bracket."""
    for index in range(start + 1, len(lines)):
        line = lines[index]
        if is_code(line) and line.lstrip()[0] not in ")]}" and indent(line) <= indent(lines[start]):
            return index
    return len(lines)
