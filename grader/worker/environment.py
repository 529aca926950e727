"""What student code finds around it: its builtins, streams, clock and random generators.

These make runs repeatable and messages clear. None of them is a defence; `confine` is.
"""

import builtins
import io
import os
import random
import sys
import time
import warnings
from collections.abc import Callable
from types import ModuleType
from typing import Any, NoReturn

import numpy as np

from . import MAX_PRINTED_CHARS, numpy_versions, scratch_files
from .loading import loops, program, statements

OWN_MODULES = ("__main__", "submission", "template")  # pickle imports the module of each class

_entropy = random.Random()
_numpy: list[ModuleType] = []
_slept_s = 0.0


class Printed(io.TextIOBase):
    """Keeps the start of what is printed and drops the rest."""

    encoding = "utf-8"

    def __init__(self) -> None:
        self.text = ""
        self.buffer = self

    def write(self, text: Any) -> int:
        if len(self.text) < MAX_PRINTED_CHARS:
            self.text += str(text[: MAX_PRINTED_CHARS - len(self.text)])
        return len(text)

    def writable(self) -> bool:
        return True

    def close(self) -> None:
        """Stays open: one function's `sys.stdout.close()` must not break another's print."""

    def reconfigure(self, **options: Any) -> None:
        """Accepts what a real stream would."""


def _sleep(seconds: float) -> None:
    """Moves the clocks on without waiting."""
    global _slept_s
    _slept_s += seconds


def _after_sleep(clock: Callable[[], Any], unit: float) -> Any:
    return staticmethod(lambda: (now := clock()) + type(now)(_slept_s * unit))


def install() -> None:
    """Once per interpreter, before any student code."""
    sys.dont_write_bytecode = True
    np.set_printoptions(threshold=60)  # formatting whole weight matrices would eat a call's time
    _numpy.extend(numpy_versions.restore_other_versions())
    time.sleep = _sleep  # type: ignore[assignment]
    for name in ("time", "monotonic", "perf_counter"):
        for suffix, unit in [("", 1), ("_ns", 1e9)]:
            setattr(time, name + suffix, _after_sleep(getattr(time, name + suffix), unit))
    os._exit = sys.exit  # type: ignore[assignment]
    sys.breakpointhook = lambda *_, **__: input()
    # Generators made without a seed (random.Random(), SystemRandom, default_rng()) draw it from _entropy.
    random._urandom = _entropy.randbytes  # type: ignore[attr-defined]
    seed = random.Random.seed

    def seed_repeatably(self: random.Random, a: Any = None, version: int = 2) -> None:
        seed(self, _entropy.getrandbits(64) if a is None else a, version)

    random.Random.seed = seed_repeatably  # type: ignore[method-assign]
    random.seed = random._inst.seed


def reseed(seed: int) -> None:
    random.seed(seed)
    np.random.seed(seed)
    _entropy.seed(seed + 1)


def reset(seed: int) -> None:
    """Before each request: undoes what earlier student code may have set."""
    reseed(seed)
    np.seterr(all="ignore")
    warnings.simplefilter("ignore")
    sys.setrecursionlimit(1000)
    sys.stdin = io.StringIO()


def start_call() -> Printed:
    scratch_files.forget()
    sys.stdout = sys.stderr = printed = Printed()
    return printed


def student_builtins(allowed: list[str]) -> dict[str, Any]:
    """Imports are limited here as well as by the sandbox, so that a student's own machine agrees with it."""

    def guarded_import(
        name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
    ) -> Any:
        package = name.partition(".")[0]
        if package not in sys.stdlib_module_names and package not in ("numpy", *OWN_MODULES, *allowed):
            raise ModuleNotFoundError(f"No module named {package!r}", name=package)
        module = __import__(name, globals, locals, fromlist, level)
        return _numpy["*" in (fromlist or ())] if module is np else module

    def unusable() -> Any:
        error = sys.exc_info()[1] or RuntimeError()

        def method(*args: Any, **kwargs: Any) -> None:
            raise error

        return staticmethod(method)

    def syntax_error(message: str) -> NoReturn:
        raise SyntaxError(message)

    notebook = {"display": print, "exit": sys.exit, "quit": sys.exit}
    compiled_in = {program.UNUSABLE: unusable, statements.RAISE: syntax_error, loops.CLOCK: loops.clock}
    return {**vars(builtins), **notebook, **compiled_in, "__import__": guarded_import}
