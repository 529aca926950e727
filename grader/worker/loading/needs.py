"""Chooses the top-level statements that graded code depends on. The others are never run.

An *experiment* is a statement that runs graded code, uses what another experiment made, or lies under
`if __name__ == "__main__"`. It is needed only for a value that nothing else sets.
"""

import ast
import builtins
from collections import defaultdict
from collections.abc import Callable, Collection
from functools import cached_property, partial
from types import CodeType
from typing import NamedTuple

from .. import plain_name
from . import mentions
from .effects import ANY, SOMEHOW, Target, Tracer

DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
IMPORTS = (ast.Import, ast.ImportFrom)
END = 10**9  # the position at which graded code runs
# Code that uses one of these can reach an attribute, or a global, without spelling its name.
ANY_ATTRIBUTE = {"getattr", "vars", "dir", "attrgetter", "methodcaller", "getmembers", "__dict__"}
ANY_GLOBAL = {"globals", "eval", "exec", "modules", "__subclasses__", "get_type_hints"}


class Interface(NamedTuple):
    """What an assignment asks of a submission."""

    roots: Collection[str]  # the top-level names that checks may look up
    words: Collection[str]  # the attributes that they may ask for
    graded: Collection[str]  # the plain, dotted names of the functions and classes that they call
    stubs: Collection[str]  # of those, the ones that the template leaves empty


class Statement:
    def __init__(self, node: ast.stmt, code: CodeType, is_main: bool = False) -> None:
        self.node, self.code = node, code
        self.is_main = self.is_experiment = is_main
        self.position = 0
        self.targets: set[Target] = set()

    @cached_property
    def binds(self) -> list[str]:
        return sorted(name for name, part in self.targets if not part)

    @cached_property
    def is_sure(self) -> bool:
        """Whether it gives its names a value at once, and can hardly fail."""
        if isinstance(self.node, DEFINITIONS):
            bases = [getattr(base, "id", "") for base in getattr(self.node, "bases", [])]
            return not self.node.decorator_list and bases in ([], ["object"])
        return isinstance(self.node, ast.Assign) and not mentions.reads(self.code)

    def sets(self, target: Target) -> bool:
        """Whether it gives the name, or that part of it, a value. None is only a placeholder."""
        name, part = target
        if not part:
            value = getattr(self.node, "value", None)
            return name in self.binds and not (isinstance(value, ast.Constant) and value.value is None)
        bodies = [
            self.code,
            *(code for code in mentions.children(self.code) if not mentions.is_function(code)),
        ]
        return any(part[1:] in mentions.words(code) for code in bodies)


class Want(NamedTuple):
    name: str
    position: int  # it is wanted as it stands before this statement
    is_firm: bool = True  # whether an experiment may be run for it


class Needs:
    def __init__(self, statements: list[Statement], interface: Interface, elsewhere: list[Statement]) -> None:
        """`elsewhere` are the statements of the student's other files."""
        self.needed: set[Statement] = set()
        self.doubts: dict[Statement, str] = {}  # experiments that would have replaced a value that is needed
        self._writers: dict[str, list[Statement]] = defaultdict(list)
        self._tools = {ANY}  # the names of functions, classes and modules
        tracer = Tracer(interface.graded)
        tracer.learn([each.node for each in elsewhere])
        self._trace(statements, tracer)

        self._roots = {plain_name(name) for name in interface.roots}
        self.words = {"environ", *interface.words}  # and those that needed code mentions
        self._wants: set[Want] = set()
        self._taken: set[tuple[Statement, int, bool]] = set()
        self._tasks: list[Callable[[], None]] = []
        self._waiting: list[tuple[str, Callable[[], None]]] = []  # until that attribute is mentioned
        unspelt = self._roots - {plain_name(name) for name in interface.roots if name in self._writers}
        for name in self._writers:
            # `network = Network(...)` is no other spelling of Network.
            if name in interface.roots or name == ANY or plain_name(name) in unspelt:
                self._want(Want(name, END, is_firm=name in interface.roots))
        self._resolve(interface)

    @property
    def names(self) -> set[str]:
        """The globals that graded code may read."""
        return {want.name for want in self._wants}

    def _trace(self, statements: list[Statement], tracer: Tracer) -> None:
        results: set[str] = set()  # the names that hold what an experiment made
        data: set[str] = set()
        for position, statement in enumerate(statements):
            effects = tracer.effects(statement.node)
            statement.position, statement.targets = position, effects.targets
            if isinstance(statement.node, DEFINITIONS + IMPORTS):
                self._tools.update(statement.binds)
            elif effects.runs_graded_code or not results.isdisjoint(mentions.reads(statement.code)):
                statement.is_experiment = True
            # A mere guess at a change is no reason to run an experiment, or to call a library.
            guesses = {(name, part) for name, part in effects.targets if part == SOMEHOW}
            statement.targets -= {each for each in guesses if statement.is_experiment or each[0] not in data}
            data.update(set(statement.binds) - self._tools)
            for name in {name for name, _ in statement.targets}:
                self._writers[name].append(statement)
            if statement.is_experiment:
                results.update(set(statement.binds) - self._tools)
            else:
                results.difference_update(statement.binds)

    def _resolve(self, interface: Interface) -> None:
        while self._tasks:
            while self._tasks:
                self._tasks.pop()()
            own = self.words.difference(interface.words)
            known = set(map(plain_name, self.words))
            waiting, self._waiting = self._waiting, []
            for word, task in waiting:
                if plain_name(word) in known or word.startswith("__") or own & ANY_ATTRIBUTE:
                    self._tasks.append(task)
                else:
                    self._waiting.append((word, task))
            for name, writers in self._writers.items() if own & ANY_GLOBAL else ():
                if name in own or name in self._tools or all(each.is_sure for each in writers):
                    self._want(Want(name, END, is_firm=False))

    def _want(self, want: Want) -> None:
        if want not in self._wants:
            self._wants.add(want)
            if want.name in self._writers:
                self._tasks.append(partial(self._supply, want))

    def _supply(self, want: Want) -> None:
        name = want.name
        writers = self._writers[name]
        # A later change counts too, since whatever read the name may have kept the object.
        end = next((s.position for s in writers if s.position >= want.position and name in s.binds), END)
        writers = [each for each in reversed(writers) if each.position < end]
        plain = self._latest(name, [each for each in writers if not each.is_experiment])
        for statement in plain:
            self._take_if_it_matters(statement, want)
        last_set = max((each.position for each in plain if name in each.binds), default=-1)
        for statement in writers if want.is_firm else ():
            if statement.is_experiment and last_set < statement.position < want.position:
                is_binding = name in statement.binds
                own = [(name, "")] if is_binding else [each for each in statement.targets if each[0] == name]
                if not any(each.sets(target) for each in plain for target in own):
                    if not (is_binding and hasattr(builtins, name)):
                        self._take_if_it_matters(statement, want)
                    if is_binding:
                        break
                elif not statement.is_main and not (is_binding and name in self._tools):
                    self.doubts[statement] = name

    def _latest(self, name: str, writers: list[Statement]) -> list[Statement]:
        """Of a name's writers, latest first, those whose work may last."""
        lasting: list[Statement] = []
        is_replaced = False
        for statement in writers:
            if not is_replaced or statement.is_sure:  # what replaced it may yet fail
                lasting.append(statement)
            if name in statement.binds:
                if isinstance(statement.node, DEFINITIONS) and statement.is_sure:
                    break
                is_replaced |= isinstance(statement.node, ast.Assign) and name not in self._tools
        return lasting

    def _take_if_it_matters(self, statement: Statement, want: Want) -> None:
        """An attribute that is stored on a class or a module matters only if something mentions it."""
        task = partial(self._take, statement, want)
        for name, part in statement.targets:
            if name == want.name and name in self._tools and part.startswith("."):
                self._waiting.append((part[1:], task))
            elif name == want.name:
                self._tasks.append(task)

    def _take(self, statement: Statement, want: Want) -> None:
        if (statement, *want[1:]) in self._taken:
            return
        self._taken.add((statement, want.position, want.is_firm))
        self.needed.add(statement)
        node = statement.node
        is_definition = isinstance(node, DEFINITIONS)
        loops = [] if is_definition else [each.target for each in ast.walk(node) if isinstance(each, ast.For)]
        counters = {each.id for loop in loops for each in ast.walk(loop) if isinstance(each, ast.Name)}
        is_simple = not hasattr(node, "body")
        times = {want.position, END} | (set() if is_definition else {statement.position})
        # Only the template's classes are known to have no method that a library calls.
        is_known = isinstance(node, ast.ClassDef) and plain_name(node.name) in self._roots
        bodies = [statement.code]
        for body in bodies:
            inner = mentions.children(body)
            read = mentions.reads(body)
            self.words |= mentions.words(body) - {code.co_name for code in inner} | read
            for name in read - counters:
                is_own = not is_simple and name in statement.binds
                self._want(Want(name, statement.position, want.is_firm and not is_own))
            for code in inner:
                if not mentions.is_function(code):
                    bodies.append(code)
                elif not code.co_name.isidentifier():  # a comprehension or a lambda, which may run at once
                    self._read(code, times | {statement.position}, want.is_firm)
                elif is_known:
                    self._waiting.append((code.co_name, partial(self._read, code, times, want.is_firm)))
                else:
                    self._read(code, times, want.is_firm)

    def _read(self, function: CodeType, times: set[int], is_firm: bool) -> None:
        """Wants a function's globals as they stand whenever it may be called."""
        for code in mentions.descendants(function):
            self.words |= mentions.words(code)
            for name in mentions.reads(code):
                for position in times:
                    self._want(Want(name, position, is_firm))


def needs_by_file(files: dict[str, list[Statement]], interface: Interface) -> dict[str, Needs]:
    """The main file has the name "". Each file supplies what the others take from modules or mention."""
    roots: dict[str, set[str]] = {name: set() for name in files}
    words = set(interface.words)
    while True:
        needs = {
            name: Needs(
                [each for each in statements if not (name and each.is_main)],
                interface._replace(roots={*interface.roots, *roots[name]}, words=words),
                [each for other in files if other != name for each in files[other]],
            )
            for name, statements in files.items()
        }
        before = len(words) + sum(map(len, roots.values()))
        for name, statements in files.items():
            for other in (needs[each] for each in files if each != name):
                words |= other.words - ANY_ATTRIBUTE - ANY_GLOBAL
                # An attribute that happens to share a name with an experiment's result is no use of it.
                for each in statements:
                    roots[name].update(
                        {target for target, _ in each.targets}
                        & (other.names if each.is_experiment else other.words)
                    )
        if before == len(words) + sum(map(len, roots.values())):
            return needs
