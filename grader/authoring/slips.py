"""Finds an author's slips that would otherwise grade wrongly, or break only once a student fails a check."""

import ast
import re
import sys
from collections.abc import Collection
from pathlib import Path

from grader.errors import AuthoringError
from grader.judge.assignment import Assignment, authoring_error, place_of_check, place_of_function
from grader.judge.checks import Calls, Case
from grader.worker import plain_name
from grader.worker.loading.program import functions

Signatures = dict[str, list[str]]


def refuse_bad_declarations(assignment: Assignment, allow: Collection[str]) -> None:
    """All that can be told before anything is run."""
    for path in assignment.layout.check_files:
        _refuse_lost_checks(path)
    for path in (assignment.folder / "solution.py", *assignment.folder.glob("probes.py")):
        _refuse_absent_packages(path, {name.partition(".")[0] for name in allow})
    solution = (assignment.folder / "solution.py").read_text(encoding="utf-8-sig")
    for calls in assignment.calls.values():
        place, name = place_of_function(calls.cases), calls.about
        if not isinstance(name, str):
            raise AuthoringError(f"{place}: give the name of the student's function as text, in quotes.")
        if calls.probe:
            if not _mentions(assignment.probes, str(calls.probe)):
                raise AuthoringError(f"{place}: probes.py has no function {calls.probe!r}.")
        elif not _mentions(solution, name):
            raise AuthoringError(
                f"{place}: solution.py has no {name!r}. It has {', '.join(assignment.names)}."
            )
        elif not _mentions(assignment.template, name):
            raise AuthoringError(
                f"{place}: the template lacks {name}; put its def line above # BEGIN SOLUTION."
            )
    for check in assignment.every_check.values():
        if not isinstance(check.id, str) or not re.fullmatch(r"[\w.-]+", check.id):
            raise AuthoringError(f"{place_of_check(check)}: an id has only letters, digits, _, - and dots.")


def signatures(solution: Path) -> Signatures:
    """The parameters of each function that takes a fixed list of them, as a call by its dotted name sees them."""
    found = {}
    for name, function in (pair for statement in _parse(solution).body for pair in functions(statement)):
        bound = "classmethod" in map(ast.unparse, function.decorator_list)
        if not function.args.vararg:
            found[name] = [each.arg for each in function.args.posonlyargs + function.args.args][bound:]
    return found


def refuse_bad_case(calls: Calls, case: Case, parameters: list[str] | None) -> None:
    place = place_of_function(calls.cases)
    try:
        calls.show.format_map(dict.fromkeys(case, ""))
    except (LookupError, ValueError, AttributeError, TypeError):
        fields = ", ".join(f"{{{name}}}" for name in case)
        raise AuthoringError(f"{place}: show={calls.show!r} may hold only the fields {fields}.") from None
    if calls.probe or parameters is None:
        return
    if parameters[:1] == ["self"]:
        raise AuthoringError(f"{place}: {calls.about} needs an object; call it from a probe in probes.py.")
    # Students may rename parameters, so arguments go by position, and a wrong order would go unnoticed.
    if [*map(plain_name, case)] != [*map(plain_name, parameters[: len(case)])]:
        raise AuthoringError(
            f"{place}: yields ({', '.join(case)}), but {calls.about} takes ({', '.join(parameters)}). "
            "Arguments are passed by position, so yield them in that order and skip none."
        )


def _mentions(code: str, dotted: str) -> bool:
    return all(re.search(rf"\b{re.escape(name)}\b", code) for name in dotted.split("."))


def _parse(path: Path) -> ast.Module:
    try:
        return ast.parse(path.read_bytes(), str(path))
    except SyntaxError as error:
        raise authoring_error(error, path.parent) from None


def _refuse_lost_checks(path: Path) -> None:
    """Checks are found by the names that hold them, so these two slips would drop one silently."""
    declared: dict[str, int] = {}
    for node in _parse(path).body:
        if not isinstance(node, ast.FunctionDef):
            continue
        place = f"{path}, line {node.lineno}"
        if node.name in declared:
            raise AuthoringError(
                f"{place}: this hides the {node.name} of line {declared[node.name]}; rename it."
            )
        for decorator in map(ast.unparse, node.decorator_list):
            if decorator == "calls":
                raise AuthoringError(
                    f'{place}: write @calls("name"), with the name of the student\'s function.'
                )
            declared[node.name] = node.lineno


def _refuse_absent_packages(path: Path, allowed: set[str]) -> None:
    for node in _parse(path).body:
        modules = [name.name for name in node.names] if isinstance(node, ast.Import) else []
        for module in [node.module or "."] if isinstance(node, ast.ImportFrom) else modules:
            if module.partition(".")[0] not in {"numpy", *allowed, *sys.stdlib_module_names}:
                raise AuthoringError(
                    f"{path}, line {node.lineno}: {module} is not available in grading. Use numpy and the "
                    "standard library, or pass --allow for an installed package."
                )
