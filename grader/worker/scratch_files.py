"""Files that student code writes stay in memory. It can read them back until its call ends.

This is installed before numpy or pathlib is imported, since they keep their own references to these functions.
"""

import builtins
import errno
import io
import os
import stat
from collections.abc import Callable
from typing import Any

NOWHERE = 1  # the descriptor of standard output, which in a worker is the null device
WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC


class File(io.BytesIO):
    name = ""

    def close(self) -> None:
        """Keeps the contents."""

    def fileno(self) -> int:
        return NOWHERE


_entries: dict[str, File | None] = {}  # None is a folder
_lasting: dict[str, File | None] | None = None  # what loading made; None while files are real


def keep() -> None:
    """Makes writes go nowhere from now on, and what has been written so far outlast `forget`."""
    global _lasting
    _lasting = dict(_entries)


def forget() -> None:
    _entries.clear()
    _entries.update(_lasting or {})


def _open(real: Any, path: str, mode: str = "r", buffering: int = -1, *text: Any, **options: Any) -> Any:
    old, is_new = _entries.get(path), bool({"w", "a", "x"} & set(mode))
    if options.get("opener") or not (old or is_new):
        return real(path, mode, buffering, *text, **options)
    file = File(old.getvalue() if old and "w" not in mode else b"")
    file.name = path
    file.seek(0, os.SEEK_END if "a" in mode else os.SEEK_SET)
    if is_new or "+" in mode:
        _entries[path] = file
    options["write_through"] = True
    return file if "b" in mode else io.TextIOWrapper(file, *text, **options)


def _open_descriptor(real: Any, path: str, flags: int, *args: Any, **options: Any) -> Any:
    if not flags & WRITING:
        return real(path, flags, *args, **options)
    _entries[path] = File()
    return os.dup(NOWHERE)


def _stat(real: Any, path: str, **options: Any) -> Any:
    if path not in _entries:
        return real(path, **options)
    file = _entries[path]
    kind, size = (stat.S_IFREG, len(file.getvalue())) if file else (stat.S_IFDIR, 0)
    return os.stat_result((kind | 0o700, hash(path), 0, 1, 0, 0, size, 0, 0, 0))


def _list(real: Any, path: str) -> Any:
    names = [os.path.basename(each) for each in _entries if os.path.dirname(each) == path]
    return names if path in _entries or path == os.getcwd() else real(path)


def _remove(real: Any, path: str, **options: Any) -> File | None:
    if path not in _entries:
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), path)
    return _entries.pop(path)


def _move(real: Any, path: str, target: Any, **options: Any) -> None:
    _entries[os.path.abspath(target)] = _remove(real, path)


def _make_folder(real: Any, path: str, *args: Any, **options: Any) -> None:
    _entries[path] = None


def _replacing(real: Any, substitute: Callable[..., Any]) -> Any:
    def call(*args: Any, **options: Any) -> Any:
        if "file" in options:
            args = (options.pop("file"), *args)
        if _lasting is None or not args or isinstance(args[0], int):
            return real(*args, **options)
        return substitute(real, os.path.abspath(os.fsdecode(args[0])), *args[1:], **options)

    return staticmethod(call)  # which, like the real one, does not become a method in a class


def install() -> None:
    builtins.open = io.open = _replacing(io.open, _open)
    substitutes: dict[str, Callable[..., Any]] = {
        "open": _open_descriptor,
        "stat": _stat,
        "listdir": _list,
        "mkdir": _make_folder,
        **dict.fromkeys(["remove", "unlink", "rmdir"], _remove),
        **dict.fromkeys(["rename", "replace"], _move),
        **dict.fromkeys(["chmod", "utime"], lambda *_, **__: None),
    }
    for name, substitute in substitutes.items():
        setattr(os, name, _replacing(getattr(os, name), substitute))
    os.fsync = staticmethod(lambda descriptor: None)  # type: ignore[assignment]
