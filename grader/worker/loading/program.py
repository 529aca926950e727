"""Compiles a submission into the steps that graded code needs, without running any of it."""

import __future__

import ast
import re
import textwrap
from collections import defaultdict
from collections.abc import Iterator, Sequence
from copy import copy
from itertools import takewhile
from types import CodeType
from typing import NamedTuple

from .. import FILENAME, plain_name
from .loops import add_clocks
from .needs import DEFINITIONS, IMPORTS, Interface, Statement, needs_by_file
from .parts import parts
from .salvage import salvage

# Annotations are never evaluated, so `data: pd.DataFrame` needs no pandas.
FLAGS = __future__.annotations.compiler_flag
UNUSABLE = "__unusable__"
ADOPT = "__adopt__"  # imports a module, and gives the main file those graded names that only it has
IS_MAIN = ("__name__ == '__main__'", "'__main__' == __name__")
# What a line that does not compile seems meant to define, set or import.
SUBJECT = re.compile(r"\s*(?:(?:def|class)\s+(\w+)|(\w+)[^=(]*=|(?:from|import)\b.*?(\w+)\W*$)")
LOOKED_UP = re.compile(r"""(?:\.(?:find|part)\(f?["']|\.module(?:\.|, ["']))(\w+)""")

Remark = tuple[int, str]  # a line, and words that complete "Line 12 ..."


class Step(NamedTuple):
    line: int
    is_quick: bool  # whether it only defines, imports or sets a constant
    binds: list[str]
    guards: list[str]  # of those, the names that are used as functions, classes or modules
    code: CodeType


class Program(NamedTuple):
    steps: list[Step]
    modules: dict[str, list[Step]]  # run when they are imported
    skipped: list[str]  # the names that only statements which are not run would have set
    notes: list[Remark]
    doubts: list[Remark]  # what may cost points through no mistake in graded code
    lines: dict[str, int]  # where each function is defined, by plain dotted name
    loops: dict[int, int]  # the line of the loop in which each hang was, by its index


def interface(template: str, probes: str, called: list[str], aliases: dict[str, list[str]]) -> Interface:
    """`called` has the dotted names that checks call, or that their probes exercise."""
    statements = ast.parse(template).body
    defined = {name: node for statement in statements for name, node in functions(statement)}
    stubs = [name for name, node in defined.items() if is_stub(node)]
    roots = {name.partition(".")[0] for name in called} | set(LOOKED_UP.findall(probes))
    for statement in statements:
        targets = getattr(statement, "targets", [getattr(statement, "target", statement)])
        roots.update(getattr(target, "name", getattr(target, "id", "")) for target in targets)
    driven = {*re.findall(r"\w+", probes), *(word for name in called for word in name.split("."))}
    graded = {*called, *stubs, *(name for name in defined if name.rpartition(".")[2] in driven)}
    graded |= {name.partition(".")[0] for name in graded if name.partition(".")[0] + ".__init__" in defined}
    words = driven | {name.rpartition(".")[2] for name in defined}
    for name, others in aliases.items():
        (roots if name in roots else words).update(others)
    return Interface(roots - {""}, words, set(map(plain_name, graded)), set(map(plain_name, stubs)))


def prepare(
    text: str,
    cells: list[int],
    wanted: Interface | None,
    hangs: Sequence[Sequence[int]] = (),
    modules: Sequence[tuple[str, int]] = (),
) -> Program:
    """Without `wanted`, every statement is needed. `hangs` are the stacks at which calls ran out of time.

    `modules` has the name and first line of each of the student's modules, which follow the main file in
    `text`. Each module and notebook cell is compiled by itself, so that its errors stay in it.
    """
    program = Program([], {}, [], [], [], {}, {})
    lines = text.split("\n")
    files: dict[str, list[Statement]] = {name: [] for name in ["", *dict(modules)]}
    repairs: list[Remark] = []

    def compiled(source: str, offset: int) -> list[Statement]:
        tree = ast.parse("\n" * offset + source, FILENAME)
        program.loops.update(add_clocks(tree, hangs) if hangs else {})
        body = list(takewhile(lambda node: not (cells and _stops_its_cell(node)), tree.body))
        return [_compile(node, is_main, wanted, program.lines) for node, is_main in _top_level(body)]

    for name, start, source in parts(lines, cells, modules):
        try:
            files[name] += compiled(source, start)
        except (SyntaxError, ValueError):
            source, notes = salvage(textwrap.dedent(source))  # as a notebook does with an indented cell
            repairs += [(start + line, note) for line, note in notes]
            files[name] += compiled(source, start)
    if wanted is None:
        program.steps.extend(Step(each.node.lineno, True, [], [], each.code) for each in files[""])
        return program
    needed: list[Statement] = []
    names = set(wanted.roots)
    for name, needs in needs_by_file(files, wanted).items():
        own = [statement for statement in files[name] if statement in needs.needed]
        steps = [_step(statement, text, wanted) for statement in own]
        (program.modules.setdefault(name, []) if name else program.steps).extend(steps)
        needed += own
        names |= needs.names
        for statement, changed in needs.doubts.items():
            doubt = f"is an experiment that changes {changed}, which graded code reads. It was not run."
            program.doubts.append((statement.node.lineno, doubt))
    for name, line in modules:
        if program.modules[name]:
            graded = _graded_names(program.modules[name], wanted)
            code = compile("\n" * (line - 1) + f"{ADOPT}({name!r}, {graded})", FILENAME, "exec")
            program.steps.append(Step(line, False, [], [], code))
    unneeded = set(files[""]).difference(needed)
    program.skipped.extend(sorted({name for statement in unneeded for name in statement.binds} - names))
    program.doubts.extend(_unfollowed(unneeded, wanted))
    program.notes.extend(_redefinitions(files[""], wanted))
    for line, note in repairs:
        subject = SUBJECT.match(lines[line - 1][:200])
        is_inside = any(each.node.lineno <= line <= (each.node.end_lineno or 0) for each in needed)
        if is_inside or (subject and names.intersection(subject.groups())):
            program.notes.append((line, note))
    program.doubts.extend(_lost_functions(lines, program.lines, wanted) if repairs else ())
    return program


def _step(statement: Statement, text: str, wanted: Interface) -> Step:
    is_tool = isinstance(statement.node, DEFINITIONS + IMPORTS)
    guards = [
        name
        for name in ([] if is_tool else statement.binds)
        if name in wanted.roots or re.search(rf"(?<![.\w]){re.escape(name)}[(.]", text)
    ]
    return Step(statement.node.lineno, is_tool or statement.is_sure, statement.binds, guards, statement.code)


def _graded_names(steps: list[Step], wanted: Interface) -> list[str]:
    roots = set(map(plain_name, wanted.roots))
    return sorted({name for step in steps for name in step.binds if plain_name(name) in roots})


def _stops_its_cell(node: ast.stmt) -> bool:
    """As `assert False` does. A `raise NotImplementedError` is only a template's leftover."""
    if isinstance(node, ast.Assert):
        return isinstance(node.test, ast.Constant) and not node.test.value
    return isinstance(node, ast.Raise) and "NotImplemented" not in ast.unparse(node)


def _top_level(body: list[ast.stmt], is_main: bool = False) -> Iterator[tuple[ast.stmt, bool]]:
    for node in body:
        if isinstance(node, IMPORTS):  # one absent name must not take the others with it
            for name in node.names:
                (single := copy(node)).names = [name]
                yield single, is_main
        elif (
            isinstance(node, ast.If)
            and isinstance(node.test, ast.Compare)
            and ast.unparse(node.test) in IS_MAIN
        ):
            yield from _top_level(node.body, is_main=True)
            yield from _top_level(node.orelse, is_main)
        elif isinstance(node, ast.Return) or not _does_nothing(node):
            yield node, is_main


def _compile(node: ast.stmt, is_main: bool, wanted: Interface | None, lines: dict[str, int]) -> Statement:
    for name, function in functions(node):
        lines[plain_name(name)] = function.lineno
        if wanted and plain_name(name) in wanted.stubs and is_stub(function):
            function.body = ast.parse("\n" * (function.lineno - 1) + "raise NotImplementedError").body
    members = node.body if isinstance(node, ast.ClassDef) else None
    if members:
        node.body = list(map(_guarded, members))  # type: ignore[attr-defined]
    code = compile(ast.Module([node], []), FILENAME, "exec", FLAGS, dont_inherit=True)
    if members:
        node.body = members  # type: ignore[attr-defined]
    return Statement(node, code, is_main)


def _guarded(member: ast.stmt) -> ast.stmt:
    """A member of a class that raises as it is defined, as with a bad default or decorator, costs only itself."""
    if _does_nothing(member):
        return member
    name = member.name if isinstance(member, ast.FunctionDef) else "__skipped__"
    place: dict[str, int] = {"lineno": member.lineno, "col_offset": 0}
    stand_in = ast.Call(ast.Name(UNUSABLE, ast.Load(), **place), [], [], **place)
    rescue = ast.Assign([ast.Name(name, ast.Store(), **place)], stand_in, **place)  # type: ignore[arg-type]
    return ast.Try([member], [ast.ExceptHandler(None, None, [rescue], **place)], [], [], **place)


def _redefinitions(statements: list[Statement], wanted: Interface) -> Iterator[Remark]:
    """`class Shape(Shape)` extends what came before, and so replaces nothing."""
    lines: dict[str, list[int]] = defaultdict(list)
    for node in (statement.node for statement in statements):
        if isinstance(node, ast.ClassDef) and node.name in wanted.roots:
            lines[node.name] += [node.lineno] * (node.name not in map(ast.unparse, node.bases))
    for name, found in lines.items():
        if len(found) > 1:
            yield found[-1], f"defines {name} again; the last definition is graded."


def _unfollowed(unneeded: set[Statement], wanted: Interface) -> Iterator[Remark]:
    """A decorator may attach a function to its class in a way that only running it would show."""
    methods = {name.rpartition(".")[2] for name in wanted.graded if "." in name}
    for node in (statement.node for statement in unneeded):
        if isinstance(node, ast.FunctionDef) and node.decorator_list and plain_name(node.name) in methods:
            yield (
                node.lineno,
                f"defines {node.name} under a decorator that could not be followed. It was not run.",
            )


def _lost_functions(source: list[str], defined: dict[str, int], wanted: Interface) -> Iterator[Remark]:
    """Graded functions that stand in the text, but that a syntax error took out of their class or the file."""
    missing = {name.rpartition(".")[2] for name in wanted.graded if name not in defined}
    kept = {line for name, line in defined.items() if name in wanted.graded}
    for number, line in enumerate(source, 1):
        header = re.match(r"\s*def\s+(\w+)", line)
        if header and plain_name(header[1]) in missing and number not in kept:
            yield number, f"defines {header[1]}, which a syntax error elsewhere kept from being graded."
            return


def functions(statement: ast.stmt, prefix: str = "") -> Iterator[tuple[str, ast.FunctionDef]]:
    if isinstance(statement, ast.FunctionDef):
        yield prefix + statement.name, statement
    elif isinstance(statement, ast.ClassDef):
        for member in statement.body:
            yield from functions(member, f"{prefix}{statement.name}.")


def is_stub(function: ast.FunctionDef) -> bool:
    return all(map(_does_nothing, function.body))


def _does_nothing(statement: ast.stmt) -> bool:
    if isinstance(statement, ast.Return):
        return statement.value is None or getattr(statement.value, "value", 0) is None
    if isinstance(statement, ast.Expr):
        return isinstance(statement.value, ast.Constant)
    return isinstance(statement, ast.Pass)
