"""The loaded submission, as an assignment's probes see it."""

import inspect
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import CodeType, ModuleType
from typing import Any

from . import plain_name, surroundings


class Missing(Exception):
    """The submission does not define a name."""


class Student:
    """Finds the submission's names whatever their case or underscores, and calls them."""

    def __init__(self, template: CodeType, aliases: dict[str, list[str]], allowed: list[str]) -> None:
        self.given = ModuleType("template")
        exec(template, vars(self.given))
        # The template's definitions stand behind the student's, so that a deleted class does not
        # break the default arguments and comparisons that mention it.
        behind = {k: v for k, v in vars(self.given).items() if getattr(v, "__module__", "") == "template"}
        self.builtins = {**behind, **surroundings.student_builtins(allowed)}
        self.module = sys.modules["submission"] = ModuleType("submission")
        vars(self.module).update(__builtins__=self.builtins, __file__="submission.py")
        self.aliases = aliases
        self.unbound: dict[str, BaseException] = {}  # names whose top-level statement failed, and why
        self._parameters: dict[Any, list[str]] = {}

    def spelling(self, owner: Any, name: str) -> str | None:
        """The attribute of `owner` that stands for `name`, if there is one."""
        if name in vars(owner) if owner is self.module else hasattr(owner, name):
            return name
        wanted = {plain_name(other) for other in [name, *self.aliases.get(name, [])]}
        found = [other for other in dir(owner) if plain_name(other) in wanted and other[:2] != "__"]
        if owner is self.module:  # `from numpy import *` brings no class of the student's
            kind = isinstance(getattr(self.given, name, None), type)
            found = [other for other in found if isinstance(getattr(owner, other), type) == kind]
        return min(found, key=lambda other: other.startswith("_"), default=None)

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
        key = getattr(function, "__func__", function)
        if key not in self._parameters:
            self._parameters[key] = list(inspect.signature(function).parameters)
        plain = {plain_name(name): value for name, value in offered.items()}
        names = self._parameters[key][len(args) :]
        return function(
            *args, **{name: plain[plain_name(name)] for name in names if plain_name(name) in plain}
        )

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

    reseed = staticmethod(surroundings.reseed)
