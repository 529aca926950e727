"""The code in a Python file or a notebook, and an outline of what it defines.

This runs in the judge, so the code is only searched, with patterns that take linear time. It is never parsed.
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Mapping

from grader.archive import MB
from grader.errors import UnusableInput
from grader.worker import plain_name

MAX_CODE_BYTES = 1 * MB
MAX_NOTEBOOK_BYTES = 50 * MB
MAX_NOTEBOOK_VALUES = 8_000_000  # each becomes an object, many times the size of its text

_DEFINITION = re.compile(r"^([ \t]{0,40})(class|def)[ \t]+(\w+)", re.MULTILINE)
_ASSIGNMENT = re.compile(r"^[ \t]{0,40}(\w{1,80}) ?= ?(?:lambda\b|[\w.]{1,80}\()", re.MULTILINE)
_SIGNATURE_END = re.compile(r"\)[^:()\n]*:")
_PROSE = re.compile(r"""\"\"\".*?\"\"\"|'''.*?'''|#[^\n]*""", re.DOTALL)
_PLACEHOLDER = re.compile(r"pass|\.\.\.|return(?: None)?|raise NotImplemented.*")


def read_code(name: str, data: bytes) -> tuple[str, tuple[int, ...]]:
    """The code, and the line at which each code cell starts. The content says whether it is a notebook."""
    if data.startswith((b"\xff\xfe", b"\xfe\xff")):
        raise UnusableInput(f"{name} is saved as UTF-16, which Python cannot run; save it as UTF-8.")
    if b"\0" in data:
        raise UnusableInput(f"{name} is a binary file, not Python code or a notebook saved as UTF-8 text.")
    text = data.decode("utf-8-sig", errors="replace")
    code, cells = _notebook(name, text) if re.match(r"\s*\{", text) else (_whitespace(text), ())
    if len(code) > MAX_CODE_BYTES:
        raise UnusableInput(f"{name} holds more than the limit of {MAX_CODE_BYTES / MB:g} MB of code.")
    return code, cells


def outline(code: str, names: Iterable[str], aliases: Mapping[str, Iterable[str]]) -> dict[str, bool]:
    """Those of the dotted names that the code defines, each with whether its body is more than a stub.

    Case and underscores are ignored, an alias stands for its name, and the last definition counts.
    """
    wanted = {plain_name(name): name for name in names}
    usual = {plain_name(alias): plain_name(name) for name, others in aliases.items() for alias in others}
    classes: list[tuple[int, str]] = []
    found: dict[str, re.Match[str]] = {}
    for match in _DEFINITION.finditer(code):
        indent = len(match[1])
        owners = [owner for owner in classes if owner[0] < indent]
        key = plain_name(match[3])
        key = usual.get(key, key)
        if match[2] == "class":
            classes = [*owners, (indent, key)]
        elif owners:
            key = f"{owners[-1][1]}.{key}"
        if key in wanted:
            found[wanted[key]] = match
    # `area = lambda z: ...` or `Circle = make(...)` may define a name too, but is no sure sign of work on it.
    assigned = set(_ASSIGNMENT.findall(code))
    bodies = {name: False for name in wanted.values() if assigned.intersection(name.split("."))}
    return bodies | {name: _has_body(code, match) for name, match in found.items()}


def statements(code: str) -> list[str]:
    """The lines without comments, docstrings and blanks: equal for a notebook and its export as a script."""
    return [line.rstrip() for line in _PROSE.sub("", code).split("\n") if line.strip()]


def _notebook(name: str, text: str) -> tuple[str, tuple[int, ...]]:
    if len(text) > MAX_NOTEBOOK_VALUES and sum(map(text.count, ",[{")) > MAX_NOTEBOOK_VALUES:
        raise UnusableInput(f"{name} stores too much output; clear the notebook's outputs and save it again.")
    try:
        cells = json.loads(text, strict=False)["cells"]
        sources = [_whitespace("".join(cell["source"])) for cell in cells if cell["cell_type"] == "code"]
    except json.JSONDecodeError as error:
        raise UnusableInput(
            f"{name} is a damaged notebook: its JSON breaks at line {error.lineno}; save it again."
        ) from None
    except (KeyError, TypeError, ValueError, RecursionError):
        raise UnusableInput(f"{name} is JSON, but not a notebook in Jupyter's format 4.") from None
    sources = [source.removesuffix("\n") + "\n" for source in sources]
    starts, line = [], 1
    for source in sources:
        starts.append(line)
        line += source.count("\n")
    # JSON can spell half a surrogate pair, which no encoder would take later.
    return "".join(sources).encode("utf-8", errors="replace").decode("utf-8"), tuple(starts)


def _whitespace(text: str) -> str:
    """Unix line ends, and plain spaces for the no-break ones that come with code pasted from a web page."""
    return text.replace("\r\n", "\n").replace("\r", "\n").replace("\xa0", " ")


def _has_body(code: str, definition: re.Match[str]) -> bool:
    indent = len(definition[1])
    following = _DEFINITION.search(code, definition.end())
    if definition[2] == "class" or (following and len(following[1]) > indent):
        return True
    end = following.start() if following else len(code)
    signature = _SIGNATURE_END.search(code, definition.end(), end)
    if not signature:
        return True  # the student has been at work on it
    # The padding keeps a body on the `def` line from looking like the end of the function.
    for line in statements(" " * (indent + 1) + code[signature.end() : end]):
        if len(line) - len(line.lstrip()) <= indent:
            break
        if not _PLACEHOLDER.fullmatch(line.strip()):
            return True
    return False
