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
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from grader.errors import AuthoringError
from grader.worker.loading.program import functions, is_stub

MARKER = re.compile(r"(\s*)#+\s*(BEGIN SOLUTION|TEMPLATE|END SOLUTION)\s*$")
NEAR_MARKER = re.compile(
    r"#\s*((begin|start|end)[ _-]*solu|solution[ _-]*(begin|start|end)\b|(begin )?template\W*$)",
    re.IGNORECASE,
)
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
        raise AuthoringError(f"{path}: {getattr(error, 'strerror', error)}") from None
    _parse(text, path)
    solution: list[str] = []
    template: list[str] = []
    origins: list[int] = []  # the file's line for each line of the template
    secret_lines = []
    state, opened = "END SOLUTION", 0
    lines = text.split("\n")
    for number, line in enumerate(lines, 1):
        if marker := MARKER.match(line):
            if marker[2] not in MAY_FOLLOW[state]:
                missing = "BEGIN SOLUTION above it" if state == "END SOLUTION" else "END SOLUTION"
                raise AuthoringError(
                    f"{path}, line {number if state == 'END SOLUTION' else opened}: this marker has no {missing}."
                )
            if (state, marker[2]) == ("BEGIN SOLUTION", "END SOLUTION"):
                # The code's own indent, since editors put comments where they like.
                code = re.search(r"^([ \t]*)[^#\s]", "\n".join(lines[opened:number]), re.MULTILINE)
                template.append((code or marker)[1] + "pass")
            state, opened = marker[2], number
        elif NEAR_MARKER.search(line):
            raise AuthoringError(
                f"{path}, line {number}: write exactly # BEGIN SOLUTION, # TEMPLATE or # END SOLUTION, "
                "on a line of its own."
            )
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
        origins += [number] * (len(template) - len(origins))
    if state != "END SOLUTION":
        raise AuthoringError(f"{path}, line {opened}: this marker has no END SOLUTION.")
    if not secret_lines:
        raise AuthoringError(f"{path}, line 1: nothing lies between # BEGIN SOLUTION and # END SOLUTION.")
    tree = _parse("\n".join(template), path, origins, "the template does not compile: ")
    defined = [pair for statement in tree.body for pair in functions(statement) if "__" not in pair[0]]
    stubs = [name for name, function in defined if is_stub(function)]
    return Split("\n".join(solution), "\n".join(template), secret_lines, [name for name, _ in defined], stubs)


def _parse(text: str, path: Path, origins: Sequence[int] = (), what: str = "") -> ast.Module:
    try:
        return ast.parse(text)
    except SyntaxError as error:
        line = origins[min(error.lineno or 1, len(origins)) - 1] if origins else error.lineno
        raise AuthoringError(
            f"{path}, line {line}: {what}{error.msg}: {(error.text or '').strip()}"
        ) from None
