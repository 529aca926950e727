"""Recognises, and where it can excuses, code that fails only because of numpy's version."""

import ctypes
import gc
import re
from typing import Any

import numpy as np

# Names in numpy's top level that some versions in use have and others lack.
VERSIONED = re.compile(
    r"float|int|bool|object|str|complex|long|float_|complex_|string_|unicode_|Inf|Infinity|infty|NINF|PINF|"
    r"NaN|NAN|product|cumproduct|alltrue|sometrue|round_|asfarray|asscalar|mat|math|in1d|trapz|row_stack|"
    r"pow|concat|astype|permute_dims|matrix_transpose|vecdot|matvec|vecmat|trapezoid|unstack|a(sin|cos|tan)h?"
)
# In CPython: the word of a type that points at its number methods; each method's slot id and word there.
NUMBER_METHODS = 12
SLOTS = {"__int__": (26, 16), "__float__": (11, 18)}


def version_cause(error: BaseException) -> str | None:
    if "only 0-dimensional arrays can be converted" in f"{error}{error.__cause__}":
        return (
            f"numpy {np.__version__} no longer treats a one-element array as a number, as older versions do"
        )
    missing = re.match(r"(?:module 'numpy' has no attribute '|`np\.|cannot import name ')(\w+)", str(error))
    if missing and "numpy" in str(error).lower() and VERSIONED.fullmatch(missing[1]):
        return f"numpy {np.__version__} has no np.{missing[1]}, though other versions do"
    return None


class OneElement:
    """Methods for ndarray that treat a one-element array as a number, as numpy did before 2.4."""

    was_used = False

    def __int__(self) -> int:
        return int(_item(self))

    def __float__(self) -> float:
        return float(_item(self))


def _item(array: Any) -> Any:
    if array.size != 1:
        raise TypeError("only length-1 arrays can be converted to Python scalars")
    OneElement.was_used |= array.ndim > 0
    return array.item()


def allow_one_element_numbers() -> None:
    """Makes float(a[i]), math.exp(a[i]) and b[i, 0] = a[i] work on every numpy.

    The conversion happens inside C code, so the only place to restore it is ndarray's own slots. They are
    written only if they are found where expected; otherwise such code is flagged by `version_cause`.
    """
    if np.lib.NumpyVersion(np.__version__) < "2.4.0":
        return
    get_slot = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_int)(
        ("PyType_GetSlot", ctypes.pythonapi)
    )
    words = ctypes.c_void_p * 20
    table = words.from_address(id(np.ndarray))[NUMBER_METHODS]
    for name, (slot, word) in SLOTS.items():
        if table and words.from_address(table)[word] == get_slot(np.ndarray, slot):
            gc.get_referents(vars(np.ndarray))[0][name] = getattr(OneElement, name)
            words.from_address(table)[word] = get_slot(OneElement, slot)
    ctypes.pythonapi.PyType_Modified(ctypes.py_object(np.ndarray))
