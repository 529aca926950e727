"""Turns an exception from student code into plain data: a status, a clause and the student's line."""

import traceback

from . import FILENAME, MAX_MEMORY_BYTES, MAX_SLEEP_S, TOO_LARGE
from .old_numpy import version_cause
from .student import Missing, Student
from .surroundings import Overslept
from .wire import WireError


def describe(error: BaseException, student: Student) -> tuple[str, str, int, str]:
    """Status, a clause that follows the call's description, line, and any cause that is not the student's."""
    frames = traceback.walk_tb(error.__traceback__)
    lines = [line or 0 for frame, line in frames if frame.f_code.co_filename == FILENAME]
    if isinstance(error, NameError) and error.name in student.unbound:
        name, error = error.name, student.unbound[error.name]
        status, text, flag = _classify(error)
        if not flag:
            text = f"uses {name}, but the top-level code that sets it {text}"
    else:
        status, text, flag = _classify(error)
    return status, text, lines[-1] if lines else 0, flag


def _classify(error: BaseException) -> tuple[str, str, str]:
    if isinstance(error, Missing):
        return "not_implemented", f"needs {error}, which the file does not define", ""
    if isinstance(error, NotImplementedError):
        return "not_implemented", "", ""
    if isinstance(error, Overslept):
        return "timeout", f"sleeps for more than {MAX_SLEEP_S:g} seconds", ""
    if isinstance(error, ModuleNotFoundError):
        text = f"needs the package {error.name}, which is not available in grading"
        return "error", text, text
    try:
        detail, version = str(error).strip()[:300], version_cause(error)
    except BaseException:  # the student's own __str__
        detail, version = "", None
    if version:
        text = f"fails because of the numpy version: {version}"
        return "error", text, text
    texts: dict[type, str] = {
        SyntaxError: f"cannot run because of a syntax error ({detail})",
        SystemExit: "tried to exit the program",
        EOFError: "waits for keyboard input(), and grading has none to give",
        MemoryError: f"ran out of memory (the limit is {MAX_MEMORY_BYTES >> 20} MB)",
        RecursionError: "hit endless recursion (RecursionError)",
        WireError: TOO_LARGE,
        PermissionError: f"tried to use a file, process or network that grading does not allow ({detail})",
    }
    known = (text for kind, text in texts.items() if isinstance(error, kind))
    return "error", next(known, f"raised {type(error).__name__}: {detail}".removesuffix(": ")), ""
