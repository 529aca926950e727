"""Changes types that are written in C, which Python itself does not allow. This is specific to CPython."""

import ctypes
import gc
from typing import Any

# The word of a type that points at its number methods; then each method's slot id, and its word there.
NUMBER_METHODS = 12
SLOTS = {"__int__": (26, 16), "__float__": (11, 18), "__index__": (13, 33)}


def set_attribute(kind: type, name: str, value: Any) -> None:
    gc.get_referents(vars(kind))[0][name] = value
    ctypes.pythonapi.PyType_Modified(ctypes.py_object(kind))


def set_conversion(kind: type, name: str, method: Any) -> None:
    """C code converts through a slot, not an attribute. It is written only if it is found where expected."""
    get_slot = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_int)(
        ("PyType_GetSlot", ctypes.pythonapi)
    )
    words, (slot, word) = ctypes.c_void_p * 34, SLOTS[name]
    table = words.from_address(id(kind))[NUMBER_METHODS]
    if table and words.from_address(table)[word] == get_slot(kind, slot):
        set_attribute(kind, name, method)
        words.from_address(table)[word] = get_slot(type("Donor", (), {name: method}), slot)
