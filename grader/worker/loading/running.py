"""Runs a program's steps in the submission's module."""

from types import ModuleType
from typing import Any

import numpy as np

from .program import Step

DATA = (int, float, str, list, tuple, dict, set, type(None), np.ndarray, np.generic)


def run(step: Step, names: dict[str, Any], unbound: dict[str, BaseException]) -> BaseException | None:
    """Returns what it raised, which `unbound` then gives as the reason for each name that it would have set."""
    before = {name: names.get(name, names["__builtins__"].get(name)) for name in step.guards}
    try:
        exec(step.code, names)
    except BaseException as error:
        cause = unbound.get(error.name or "") if isinstance(error, NameError) else None
        unbound.update(dict.fromkeys(step.binds, cause or error))
        return error
    finally:
        names.update({name: old for name, old in before.items() if not _may_replace(old, names.get(name))})
    return None


def _may_replace(old: Any, new: Any) -> bool:
    """Data, as in `sum = 0` or `Shape = Shape(3)`, does not replace a function, a class or a module."""
    if isinstance(old, type) and old.__module__ != "builtins" and not callable(new):
        return type(new) is not old and all(hasattr(new, name) for name in vars(old) if name[0] != "_")
    if isinstance(old, ModuleType):
        return not isinstance(new, DATA)
    return callable(new) or not callable(old)
