"""Ends a worker whose student code reaches into the worker itself, so that the judge holds the grade.

The wires lie where Python hands something out, not in the source, so spelling does not matter. Frames may be
walked, as logging and tracebacks do; it is the variables of our frames and functions that are closed. A library
that asks for our globals in passing gets an empty dict.

Code that shares an address space with a probe can never be kept from it altogether. That is why probes return
raw results, which the judge checks.
"""

import builtins
import faulthandler
import os
import sys
from collections.abc import Callable, Iterable
from types import FrameType, FunctionType, ModuleType
from typing import Any

from . import TRESPASS_EXIT_CODE, builtin_types

FOREIGN_MEMORY = ("ctypes", "_ctypes")
# Each of these hands out any object, or shows every frame as it runs.
REVEALING = """
    gc.get_objects gc.get_referrers gc.get_referents sys.settrace sys.setprofile sys.monitoring.register_callback
    ctypes.dlopen ctypes.dlsym ctypes.dlsym/handle ctypes.cdata ctypes.cdata/buffer ctypes.call_function
    ctypes.PyObj_FromPtr ctypes.string_at ctypes.wstring_at ctypes.memoryview_at
"""
BYTECODE = ("code.__new__", "marshal.loads", "marshal.load")  # imports and decorators need these

_exit, _getframe, _dump, _id = os._exit, sys._getframe, faulthandler.dump_traceback, id
_frame_globals, _function_globals = vars(FrameType)["f_globals"], vars(FunctionType)["__globals__"]
_ours: set[int] = set()  # the ids of our namespaces; none until student code is about to run
_closed: dict[int, dict[str, Any]] = {}  # by the id of each Closed module, the namespace that it hides
_stacks = 2
_builtins: dict[str, Any] = {}


def _trip() -> None:
    _dump(_stacks, all_threads=False)
    _exit(TRESPASS_EXIT_CODE)


def _library(depth: int) -> str:
    """The file of the library that is asking, or "" if student code is. A lie gains only a silent refusal."""
    path = _getframe(depth + 1).f_code.co_filename
    return path if path.endswith(".py") or path.startswith("<frozen ") else ""


def _guard(kind: type, name: str, namespace: Any, blank: Callable[[], Any]) -> None:
    real = vars(kind)[name]

    def get(owner: Any) -> Any:
        if _id(namespace.__get__(owner)) not in _ours:
            return real.__get__(owner)
        library = _library(1)
        if not (library and "globals" in name) and not library.endswith("traceback.py"):
            _trip()
        return blank()

    builtin_types.set_attribute(kind, name, property(get))


class Closed(ModuleType):
    """Stands in `sys.modules` for a module that student code has no business with."""

    def __getattribute__(self, name: str) -> Any:
        is_secret = name == "__dict__" or (name[:2] != "__" and name in _closed[_id(self)])
        if is_secret and not _library(1):  # pickle looks for its functions in every module
            _trip()
        return super().__getattribute__(name)


def lay() -> None:
    """Once per interpreter. The wires do nothing until `arm`."""
    _guard(FrameType, "f_globals", _frame_globals, dict)
    _guard(FrameType, "f_locals", _frame_globals, dict)
    _guard(FunctionType, "__globals__", _function_globals, dict)
    _guard(FunctionType, "__closure__", _function_globals, tuple)
    real = vars(type)["__subclasses__"]

    def subclasses(kind: type) -> list[type]:
        found: list[type] = real(kind)
        if _ours and any(map(_is_ours, found)) and not _library(1):
            _trip()
        return [each for each in found if not (_ours and _is_ours(each))]

    builtin_types.set_attribute(type, "__subclasses__", subclasses)


def _is_ours(kind: type) -> bool:
    return str(kind.__module__).partition(".")[0] in (__package__, "probes")


def arm(stacks: int, namespaces: Iterable[dict[str, Any]], handlers: dict[str, Callable[..., None]]) -> None:
    """`namespaces` are closed like the worker's own. `handlers` are called for other audit events."""
    global _stacks
    _stacks = stacks
    _builtins.update(
        (name, value) for name, value in vars(builtins).items() if name not in ("print", "input")
    )
    _ours.update(map(id, namespaces))
    for name, module in list(sys.modules.items()):
        if name.startswith((__package__, "__main__")):
            _ours.add(id(vars(module)))
            sys.modules[name] = stand_in = Closed(name)
            _closed[id(stand_in)] = vars(module)
        elif name in FOREIGN_MEMORY:  # numpy holds these too
            _closed[id(module)] = vars(module)
            module.__class__ = Closed

    def reveal(*arguments: Any) -> None:
        if not _library(2):
            _trip()
        raise PermissionError("a debugger or profiler cannot run here")

    def forge(*arguments: Any) -> None:
        if not _library(2):
            _trip()

    def rewrite(owner: Any, *arguments: Any) -> None:
        if type(owner) is FunctionType and _id(_function_globals.__get__(owner)) in _ours:
            _trip()

    handlers = {**handlers, **dict.fromkeys(REVEALING.split(), reveal), **dict.fromkeys(BYTECODE, forge)}
    handlers["object.__setattr__"] = rewrite

    def hook(event: str, arguments: tuple[Any, ...]) -> None:
        if event in handlers:
            handlers[event](*arguments)

    sys.addaudithook(hook)


def check_builtins() -> None:
    """A replaced builtin would be handed the worker's own objects."""
    if not _builtins.items() <= builtins.__dict__.items():
        _trip()
