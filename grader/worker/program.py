"""Compiles a submission into steps, one per top-level statement, without running any of it."""

import __future__

import ast
import builtins
import dis
import inspect
import re
import textwrap
from collections.abc import Iterator
from types import CodeType
from typing import NamedTuple

from . import FILENAME, plain_name
from .salvage import salvage

DEFINITIONS = (ast.Import, ast.ImportFrom, ast.FunctionDef, ast.ClassDef)
DEFINITION_TEXT = re.compile(r"^((?:@.*\n)?(?:class|def) .*\n(?:(?:[ \t)#].*)?\n)*)", re.MULTILINE)
READS = ("LOAD_GLOBAL", "LOAD_NAME")
LONGEST_STUB = 12  # bytes of bytecode
# Annotations are never evaluated, so `data: pd.DataFrame` needs no pandas.
FLAGS = __future__.annotations.compiler_flag


class Step(NamedTuple):
    line: int
    role: str  # "definition"; "needed", if it sets something that a definition reads; or "stray"
    binds: list[str]
    code: CodeType
    # The functions and modules that it must not replace with data, as `sum = 0` would.
    guards: tuple[str, ...] = ()
    source: str = ""  # of a class, in case it must be built member by member


class Program(NamedTuple):
    steps: list[Step]
    notes: list[tuple[int, str]]
    lines: dict[str, int]  # where each function is defined, by plain dotted name


def prepare(text: str, cells: list[int], stubs: list[str]) -> Program:
    """Each notebook cell is compiled by itself, so that one cell's error stays in that cell."""
    program = Program([], [], {})
    plain_stubs = {plain_name(name) for name in stubs}
    lines = text.split("\n")
    starts = [line - 1 for line in cells] or [0]
    for start, end in zip(starts, [*starts[1:], len(lines)], strict=True):
        source = "\n".join(lines[start:end])
        try:
            steps = _compile_in_pieces(source, start, plain_stubs, program.lines)
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            source, notes = salvage(textwrap.dedent(source))  # as a notebook does with an indented cell
            program.notes.extend((start + line, note) for line, note in notes)
            steps = _compile(source, start, plain_stubs, program.lines)
        program.steps.extend(steps)
    defined: set[str] = set()
    for step in program.steps:
        if step.source and not defined.isdisjoint(step.binds):
            program.notes.append(
                (step.line, f"defines {step.binds[0]} again; the last definition is graded.")
            )
        defined.update(step.binds if step.source else ())
    if any(step.role == "stray" for step in program.steps):
        bound = {name for step in program.steps if step.role == "stray" for name in step.binds}
        read = {name for step in program.steps if step.role != "stray" for name in _globals(step.code, bound)}
        read.update(name.partition(".")[0] for name in stubs)
        tools = set(vars(builtins))
        for index, step in enumerate(program.steps):
            if step.role != "stray":
                tools.update(step.binds)
            elif needed := read.intersection(step.binds):
                guards = tuple(name for name in needed & tools if re.search(rf"(?<![.\w]){name}[(.]", text))
                program.steps[index] = step._replace(role="stray" if guards else "needed", guards=guards)
    return program


def _compile_in_pieces(source: str, offset: int, stubs: set[str], lines: dict[str, int]) -> list[Step]:
    """As `_compile`, in half the time: a class or function with no stub in it needs no syntax tree.

    A cut in the wrong place, such as inside a string, leaves a piece that does not compile.
    """
    steps = []
    pieces = DEFINITION_TEXT.split(source + "\n")
    for index, piece in enumerate(pieces):
        if index % 2:
            code = compile("\n" * offset + piece, FILENAME, "exec", FLAGS, dont_inherit=True)
            found = dict(_bodies(code))
            if all(
                len(body.co_code) > LONGEST_STUB for name, body in found.items() if plain_name(name) in stubs
            ):
                texts = piece.split("\n")
                for name, body in found.items():
                    below = texts[body.co_firstlineno - offset - 1 :]
                    decorators = next((n for n, text in enumerate(below) if text.lstrip()[:1] != "@"), 0)
                    lines[plain_name(name)] = body.co_firstlineno + decorators
                steps.append(Step(offset + 1, "definition", [code.co_names[-1]], code, source=piece))
                offset += len(texts) - 1
                continue
        steps += _compile(piece, offset, stubs, lines) if piece else []
        offset += piece.count("\n")
    return steps


def _bodies(code: CodeType, prefix: str = "") -> Iterator[tuple[str, CodeType]]:
    for constant in code.co_consts:
        if isinstance(constant, CodeType) and constant.co_flags & inspect.CO_OPTIMIZED:  # a function's
            yield prefix + constant.co_name, constant
        elif isinstance(constant, CodeType):
            yield from _bodies(constant, f"{prefix}{constant.co_name}.")


def _compile(source: str, offset: int, stubs: set[str], lines: dict[str, int]) -> list[Step]:
    steps = []
    for statement in _statements(ast.parse("\n" * offset + source, FILENAME)):
        for name, function in functions(statement):
            lines[plain_name(name)] = function.lineno
            if plain_name(name) in stubs and is_stub(function):
                function.body = ast.parse("\n" * (function.lineno - 1) + "raise NotImplementedError").body
        code = compile(ast.Module([statement], []), FILENAME, "exec", FLAGS, dont_inherit=True)
        nodes = [statement] if isinstance(statement, DEFINITIONS) else list(ast.walk(statement))
        defines = any(isinstance(node, DEFINITIONS) for node in nodes)
        role = "definition" if isinstance(statement, DEFINITIONS) else "needed" if defines else "stray"
        step = Step(statement.lineno, role, [name for node in nodes for name in _binds(node)], code)
        if isinstance(statement, ast.ClassDef) and not statement.decorator_list:
            own = source.split("\n")[statement.lineno - offset - 1 : (statement.end_lineno or 0) - offset]
            step = step._replace(source="\n".join(own))
        steps.append(step)
    return steps


def member_by_member(step: Step) -> CodeType:
    """A class in which a statement that raises, such as a bad default or decorator, costs only itself."""
    module = ast.parse("\n" * (step.line - 1) + step.source)
    owner = module.body[0]
    if not isinstance(owner, ast.ClassDef):
        return step.code
    for index, member in enumerate(owner.body):
        name = member.name if isinstance(member, ast.FunctionDef) else "__skipped__"
        rescue = f"try: pass\nexcept BaseException as __error__: {name} = __unusable__(__error__)"
        guard = ast.parse("\n" * (member.lineno - 1) + rescue).body[0]
        assert isinstance(guard, ast.Try)
        guard.body = [member]
        owner.body[index] = guard
    code: CodeType = compile(module, FILENAME, "exec", FLAGS, dont_inherit=True)
    return code


def _statements(module: ast.Module) -> Iterator[ast.stmt]:
    for statement in module.body:
        if isinstance(statement, ast.Import):  # one absent package must not take the others with it
            yield from (ast.copy_location(ast.Import([name]), statement) for name in statement.names)
        elif not _does_nothing(statement):
            yield statement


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


def _binds(node: ast.AST) -> list[str]:
    if isinstance(node, ast.Import | ast.ImportFrom):
        return [name.asname or name.name.partition(".")[0] for name in node.names]
    if isinstance(node, ast.FunctionDef | ast.ClassDef):
        return [node.name]
    if isinstance(getattr(node, "ctx", None), ast.Store):
        while isinstance(node, ast.Attribute | ast.Subscript):
            node = node.value
        return [node.id] if isinstance(node, ast.Name) else []
    return []


def _globals(code: CodeType, among: set[str]) -> Iterator[str]:
    """The global names that code reads. `self.cost` is no reason to wait for `cost = train_for_hours()`."""
    if not among.isdisjoint(code.co_names):
        yield from (step.argval for step in dis.get_instructions(code) if step.opname in READS)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _globals(constant, among)
