"""Splits a marked solution into the plain solution and the students' template.

    # BEGIN SOLUTION
    return the_answer
    # TEMPLATE
    # return something_incomplete
    # END SOLUTION

A block without a TEMPLATE part becomes `pass`.
"""

import ast
import re
from pathlib import Path
from typing import NamedTuple

from grader.errors import AuthoringError
from grader.worker.program import functions, is_stub

MARKER = re.compile(r"(\s*)#+\s*(BEGIN SOLUTION|TEMPLATE|END SOLUTION)\s*$")
MAY_FOLLOW = {
    "END SOLUTION": ["BEGIN SOLUTION"],
    "BEGIN SOLUTION": ["TEMPLATE", "END SOLUTION"],
    "TEMPLATE": ["END SOLUTION"],
}


class Split(NamedTuple):
    solution: str  # without markers or template lines
    template: str
    secret_lines: list[int]  # the lines of `solution` that students write
    names: list[str]  # the template's functions and methods
    stubs: list[str]


def split(path: Path) -> Split:
    try:
        text = path.read_text(encoding="utf-8-sig")
    except (OSError, ValueError) as error:
        raise AuthoringError(f"{path}: {error}") from None
    _parse(text, f"{path}")
    solution: list[str] = []
    template: list[str] = []
    secret_lines = []
    state, opened = "END SOLUTION", 0
    for number, line in enumerate(text.split("\n"), 1):
        if marker := MARKER.match(line):
            if marker[2] not in MAY_FOLLOW[state]:
                raise AuthoringError(
                    f"{path}, line {number}: expected {' or '.join(MAY_FOLLOW[state])} first."
                )
            if (state, marker[2]) == ("BEGIN SOLUTION", "END SOLUTION"):
                template.append(marker[1] + "pass")
            state, opened = marker[2], number
        elif re.match(r"\s*#+\s*(begin|end)[ _-]*solution", line, re.IGNORECASE):
            raise AuthoringError(f"{path}, line {number}: write exactly # BEGIN SOLUTION or # END SOLUTION.")
        elif state == "TEMPLATE":
            if line.strip()[:1] not in ("", "#"):
                raise AuthoringError(f"{path}, line {number}: lines after TEMPLATE must be comments.")
            template.append(re.sub(r"# ?", "", line, count=1).rstrip())
        else:
            solution.append(line)
            if state == "BEGIN SOLUTION":
                secret_lines.append(len(solution))
            else:
                template.append(line)
    if state != "END SOLUTION":
        raise AuthoringError(f"{path}, line {opened}: this block has no END SOLUTION.")
    if not secret_lines:
        raise AuthoringError(f"{path}, line 1: nothing lies between # BEGIN SOLUTION and # END SOLUTION.")
    tree = _parse("\n".join(template), f"The template made from {path}")
    defined = [pair for statement in tree.body for pair in functions(statement) if "__" not in pair[0]]
    stubs = [name for name, function in defined if is_stub(function)]
    return Split("\n".join(solution), "\n".join(template), secret_lines, [name for name, _ in defined], stubs)


def _parse(text: str, where: str) -> ast.Module:
    try:
        return ast.parse(text)
    except SyntaxError as error:
        raise AuthoringError(
            f"{where}, line {error.lineno}: {error.msg}: {(error.text or '').strip()}"
        ) from None
