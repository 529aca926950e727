"""Turns an exception from a call into plain data: a status, a clause, the student's line, and any doubt."""

import re
import traceback

from . import ENDLESS, FILENAME, MAX_MEMORY_BYTES, PROBES_FILENAME, TEMPLATE_FILENAME, TOO_LARGE
from .loading.effects import ANY
from .loading.loops import Endless
from .numpy_versions import version_cause
from .student import Missing, Student
from .wire import WireError

# What Python says when a probe meets a signature or a result that the handout does not describe.
BROKEN_INTERFACE = re.compile(
    r"\(\) (takes|missing|got) |unpack|NoneType|object is not (callable|iterable|subscr)"
)


class NotRun(Exception):
    """Stands for a statement that nothing seemed to need."""


def describe(error: BaseException, student: Student) -> tuple[str, str, int, str]:
    """Status, a clause that follows the call's description, line, and any cause that may not be the student's."""
    frames = [(frame.f_code.co_filename, line or 0) for frame, line in traceback.walk_tb(error.__traceback__)]
    lines = [line for path, line in frames if path == FILENAME]
    name = error.name if isinstance(error, NameError) else None
    if name in student.unbound:
        status, text, flag = _classify(student.unbound[name])
        text = text if flag else f"uses {name}, but the top-level code that sets it {text}"
    else:
        status, text, flag = _classify(error)
        is_absent = name or isinstance(error, Missing)  # and so might have come from a failed `import *`
        if is_absent and ANY in student.unbound and (flag := _classify(student.unbound[ANY])[2]):
            text = f"{text}. It may be that it {flag}"
        elif text.startswith("raised") and _is_ours(error, [path for path, _ in frames]):
            text = flag = f"could not be judged, because the assignment's own code {text}"
    return status, text, lines[-1] if lines else 0, flag


def _is_ours(error: BaseException, paths: list[str]) -> bool:
    """Whether a probe or a stand-in broke for a reason other than what student code gave it."""
    owner = type(getattr(error, "obj", None)).__module__
    if owner.startswith(str(__package__)):  # such as what stands in for standard output
        return True
    paths = [path for path in paths if path in (FILENAME, PROBES_FILENAME, TEMPLATE_FILENAME)]
    if not paths or paths[-1] == FILENAME:
        return False
    is_students = owner == "submission"
    if FILENAME in paths:  # student code called ours, most likely with something wrong
        return isinstance(error, NameError) or is_students
    return not is_students and not BROKEN_INTERFACE.search(str(error))


def _classify(error: BaseException) -> tuple[str, str, str]:
    if isinstance(error, Missing):
        return "not_implemented", f"needs {error}, which the file does not define", ""
    if isinstance(error, NotRun):
        text = "needs top-level code that was taken for an experiment, and not run"
        return "error", text, text
    if isinstance(error, NotImplementedError):
        return "not_implemented", "", ""
    if isinstance(error, Endless):
        return "timeout", ENDLESS, ""
    if isinstance(error, ModuleNotFoundError | FileNotFoundError):
        lacking = f"package {error.name}" if isinstance(error, ImportError) else f"file {_file_name(error)}"
        text = f"needs the {lacking}, which is not available in grading"
        return "error", text, text
    try:
        detail, version = str(error).strip()[:300], version_cause(error)
    except BaseException:  # the student's own __str__
        detail, version = "", None
    if version:
        text = f"fails because of the numpy version: {version}"
        return "error", text, text
    if isinstance(error, PermissionError):
        text = f"tried to use a file, thread, process or network that grading does not allow ({detail})"
        return "error", text, text
    texts: dict[type, str] = {
        SyntaxError: f"cannot run because of a syntax error ({detail})",
        SystemExit: "tried to exit the program",
        EOFError: "waits for keyboard input(), and grading has none to give",
        MemoryError: f"ran out of memory (the limit is {MAX_MEMORY_BYTES >> 20} MB)",
        RecursionError: "hit endless recursion (RecursionError)",
        WireError: TOO_LARGE,
    }
    known = (text for kind, text in texts.items() if isinstance(error, kind))
    return "error", next(known, f"raised {type(error).__name__}: {detail}".removesuffix(": ")), ""


def _file_name(error: FileNotFoundError) -> str:
    return re.split(r"[/\\]", str(error.filename or error).removesuffix(" not found."))[-1]
