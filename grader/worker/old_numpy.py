"""Recognises, and where it can excuses, code that fails only because of numpy's version."""

import math
import re
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np

from .student import Student

# Names in numpy's top level that some versions in use have and others lack.
VERSIONED = re.compile(
    r"float|int|bool|object|str|complex|long|float_|complex_|string_|unicode_|Inf|Infinity|infty|NINF|PINF|"
    r"NaN|NAN|product|cumproduct|alltrue|sometrue|round_|asfarray|asscalar|mat|math|in1d|trapz|row_stack|"
    r"pow|concat|astype|permute_dims|matrix_transpose|vecdot|matvec|vecmat|trapezoid|unstack|a(sin|cos|tan)h?"
)


def is_scalar_conversion(error: BaseException | None) -> bool:
    """Whether numpy refused to treat an array as a number. Before 2.4 it did so for any one-element array."""
    if isinstance(error, ValueError):  # an assignment to one element
        error = error.__cause__ or error.__context__
    return isinstance(error, TypeError) and "only 0-dimensional arrays can be converted" in str(error)


def version_cause(error: BaseException) -> str | None:
    if is_scalar_conversion(error):
        return (
            f"numpy {np.__version__} no longer treats a one-element array as a number, as older versions do"
        )
    missing = re.match(r"(?:module 'numpy' has no attribute '|`np\.|cannot import name ')(\w+)", str(error))
    if missing and "numpy" in str(error).lower() and VERSIONED.fullmatch(missing[1]):
        return f"numpy {np.__version__} has no np.{missing[1]}, though other versions do"
    return None


def _lenient(function: Callable[..., Any]) -> Callable[..., Any]:
    def call(*args: Any, **kwargs: Any) -> Any:
        if (
            any(isinstance(arg, np.ndarray) and arg.size > 1 for arg in args)
            and function not in _OF_SEQUENCES
        ):
            raise TypeError("only an array of one element can be used as a number")
        return function(*(_item(arg) if function not in _OF_SEQUENCES else arg for arg in args), **kwargs)

    return call


_OF_SEQUENCES = (math.prod, math.dist, math.fsum)


def _item(value: Any) -> Any:
    return value.item() if isinstance(value, np.ndarray) else value


def _lenient_type(real: type) -> type:
    class Lenient(type):
        dtype: Any = np.dtype(real)

        def __call__(cls, *args: Any) -> Any:
            return _lenient(real)(*args)

        def __instancecheck__(cls, instance: Any) -> bool:
            return isinstance(instance, real)

    return Lenient(real.__name__, (), {})


@contextmanager
def scalar_conversion(student: Student) -> Iterator[None]:
    """Lets `float`, `int` and `math` take one-element arrays, as they do on older numpy."""
    with ExitStack() as stack:
        for module in (student.module, math):
            for name, value in list(vars(module).items()):
                if getattr(value, "__module__", None) == "math":
                    stack.enter_context(student.patched(module, name, _lenient(value)))
        student.builtins.update(float=_lenient_type(float), int=_lenient_type(int))
        stack.callback(student.builtins.update, float=float, int=int)
        yield
