"""Refuses what the sandboxes refuse, so that code fails in the same way with no sandbox, as in a students' kit.

This is no defence; `confine` is.
"""

import _thread
import errno
import os
import sys
import threading
from collections.abc import Callable
from typing import Any

from .scratch_files import WRITING

REFUSED = """
    socket.__new__ subprocess.Popen os.fork os.forkpty os.exec os.spawn os.posix_spawn os.startfile
    _winapi.CreateProcess
    os.chdir os.link os.symlink os.truncate os.mkdir os.remove os.rmdir os.rename os.chmod os.chown os.utime
"""


def refuse(*arguments: Any) -> None:
    raise PermissionError(errno.EPERM, os.strerror(errno.EPERM))


def replace_functions() -> None:
    """Not every Python has an audit event for threads, and `os.system("clear")` fails without raising."""
    os.system = lambda command: 1
    threading.Thread.start = _thread.start_new_thread = refuse  # type: ignore[method-assign, assignment]


def handlers(allowed: list[str]) -> dict[str, Callable[..., None]]:
    """What to do at each of Python's audit events."""
    folders = [*sys.path, *(path for name in allowed for path in getattr(sys.modules[name], "__path__", []))]
    library = (
        *(os.path.join(os.path.abspath(folder), "") for folder in folders),
        "/dev/null/",
        "/dev/urandom/",
    )

    def look(path: Any, mode: Any = None, flags: int = 0) -> None:
        if isinstance(path, int):
            return
        if flags & WRITING:
            refuse()
        if not os.path.join(os.path.abspath(os.fsdecode(path or ".")), "").startswith(library):
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), path)

    return {
        **dict.fromkeys(REFUSED.split(), refuse),
        **dict.fromkeys(["open", "os.listdir", "os.scandir"], look),
        "sqlite3.connect": lambda database: None if database == ":memory:" else refuse(),
    }
