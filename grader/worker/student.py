"""The loaded submission, as an assignment's probes see it."""

import inspect
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import CodeType, ModuleType
from typing import Any

from . import environment, plain_name


class Missing(Exception):
    """The submission does not define a name."""


def _parameter_names(function: Any) -> list[str]:
    """As `inspect.signature` would give them, which in a fresh fork costs more than most calls do."""
    inner = getattr(function, "__init__" if isinstance(function, type) else "__func__", function)
    if not inspect.isfunction(inner) or hasattr(inner, "__wrapped__"):
        return list(inspect.signature(function).parameters)
    code = inner.__code__
    return list(code.co_varnames[inner is not function : code.co_argcount + code.co_kwonlyargcount])


class Student:
    """Finds the submission's names whatever their case or underscores, and calls them."""

    def __init__(self, template: CodeType, aliases: dict[str, list[str]], allowed: list[str]) -> None:
        self.given = sys.modules["template"] = ModuleType("template")
        exec(template, vars(self.given))
        # The template's definitions stand behind the student's, so that a deleted class does not
        # break the default arguments and comparisons that mention it.
        behind = {k: v for k, v in vars(self.given).items() if getattr(v, "__module__", "") == "template"}
        self.builtins = {**behind, **environment.student_builtins(allowed)}
        self.module = sys.modules["submission"] = ModuleType("submission")
        vars(self.module).update(__builtins__=self.builtins, __file__="submission.py")
        self.aliases = aliases
        self.unbound: dict[str, BaseException] = {}  # names whose top-level statement failed, and why
        self.spellings: dict[tuple[Any, str], str | None] = {}
        self._parameters: dict[Any, list[tuple[str, str]]] = {}

    def spelling(self, owner: Any, name: str) -> str | None:
        """The attribute of `owner` that stands for `name`, if there is one."""
        if name in vars(owner) if owner is self.module else hasattr(owner, name):
            return name
        key = owner if isinstance(owner, type | ModuleType) else type(owner), name
        if key not in self.spellings:
            wanted = {plain_name(other) for other in [name, *self.aliases.get(name, [])]}
            found = [other for other in dir(owner) if other[:2] != "__" and plain_name(other) in wanted]
            if owner is self.module:  # `from numpy import *` brings no class of the student's
                kind = isinstance(getattr(self.given, name, None), type)
                found = [other for other in found if isinstance(getattr(owner, other), type) == kind]
            self.spellings[key] = min(found, key=lambda other: other.startswith("_"), default=None)
        return self.spellings[key]

    def find(self, path: str, owner: Any = None) -> Any:
        """What a dotted name means in the submission, or on `owner`."""
        value = self.module if owner is None else owner
        for name in path.split("."):
            spelling = self.spelling(value, name)
            if spelling is None:
                raise self.unbound.get(name) or Missing(path)
            value = getattr(value, spelling)
        return value

    def part(self, name: str) -> Any:
        """The submission's class or function of this name or, if it has none, the template's."""
        spelling = self.spelling(self.module, name)
        return getattr(self.module, spelling) if spelling else getattr(self.given, name)

    def call(self, function: Callable[..., Any], /, *args: Any, **offered: Any) -> Any:
        """Calls with `args`, and with those of `offered` that the function's signature names."""
        key = getattr(function, "__func__", function), len(args), *offered
        if key not in self._parameters:
            plain = {plain_name(name): name for name in offered}
            named = [(name, plain.get(plain_name(name))) for name in _parameter_names(function)[len(args) :]]
            self._parameters[key] = [(theirs, ours) for theirs, ours in named if ours]
        return function(*args, **{theirs: offered[ours] for theirs, ours in self._parameters[key]})

    @contextmanager
    def patched(self, owner: Any, name: str, value: Any) -> Iterator[None]:
        """Replaces an attribute of a class, object or module for the length of a `with` block."""
        name = self.spelling(owner, name) or name
        before = vars(owner).get(name, self)
        setattr(owner, name, value)
        try:
            yield
        finally:
            if before is self:
                delattr(owner, name)
            else:
                setattr(owner, name, before)

    reseed = staticmethod(environment.reseed)
