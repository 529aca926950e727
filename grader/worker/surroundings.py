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
from typing import Any

import numpy as np

from . import MAX_PRINTED_CHARS, MAX_SLEEP_S

_entropy = random.Random()


class AbsentPackage(ModuleNotFoundError):
    """An import of a package that grading does not offer."""


class Overslept(BaseException):
    """The call asked to sleep for longer than it may."""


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

    def close(self) -> None:
        """Stays open: one function's `sys.stdout.close()` must not break another's print."""

    def reconfigure(self, **options: Any) -> None:
        """Accepts what a real stream would."""


class Sleep:
    """Stands in for `time.sleep`: counts the time without waiting for it."""

    total_s = 0.0

    def __call__(self, seconds: float) -> None:
        self.total_s += seconds
        if self.total_s > MAX_SLEEP_S:
            raise Overslept


_sleep = Sleep()


def install() -> None:
    """Once per interpreter, before any student code."""
    sys.dont_write_bytecode = True
    np.set_printoptions(threshold=60)  # formatting whole weight matrices would eat a call's time
    time.sleep = _sleep  # type: ignore[assignment]
    os._exit = sys.exit  # type: ignore[assignment]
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
    _sleep.total_s = 0
    sys.stdout = sys.stderr = printed = Printed()
    return printed


def student_builtins(allowed: list[str]) -> dict[str, Any]:
    """Imports are limited here as well as by the sandbox, so that a student's own machine agrees with it."""

    def guarded_import(name: str, *args: Any, **kwargs: Any) -> Any:
        package = name.partition(".")[0]
        if package not in sys.stdlib_module_names and package != "numpy" and package not in allowed:
            raise AbsentPackage(f"No module named {package!r}", name=package)
        return __import__(name, *args, **kwargs)

    def unusable(error: BaseException) -> Any:
        def method(*args: Any, **kwargs: Any) -> None:
            raise error

        return staticmethod(method)

    notebook = {"display": print, "exit": sys.exit, "quit": sys.exit}
    return {**vars(builtins), **notebook, "__import__": guarded_import, "__unusable__": unusable}
