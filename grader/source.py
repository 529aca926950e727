"""The code in a Python file or a notebook, and an outline of what it defines.

This runs in the judge, so the code is only searched, with patterns that take linear time. It is never parsed.
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Mapping

from grader.archive import MB
from grader.errors import UnusableInput
from grader.worker import may_be_own, plain_name

MAX_CODE_BYTES = 1 * MB
MAX_NOTEBOOK_BYTES = 50 * MB
MAX_NOTEBOOK_VALUES = 8_000_000  # each becomes an object, many times the size of its text

_DEFINITION = re.compile(r"^([ \t]{0,40})(class|def)[ \t]+(\w+)", re.MULTILINE)
_ASSIGNMENT = re.compile(r"^[ \t]{0,40}(\w{1,80}) ?= ?(?:lambda\b|[\w.]{1,80}\()", re.MULTILINE)
_IMPORT = re.compile(r"^[ \t]{0,40}(?:from[ \t]+([\w.]+)[ \t]+)?import[ \t(]+([^#\n]{1,300})", re.MULTILINE)
_PROSE = re.compile(r"""\"\"\".*?\"\"\"|'''.*?'''|#[^\n]*""", re.DOTALL)


def read_code(name: str, data: bytes) -> tuple[str, tuple[int, ...]]:
    """The code, and the line at which each code cell starts. The content says whether it is a notebook."""
    text = data.decode(json.detect_encoding(data), errors="replace")  # UTF-8, UTF-16 or UTF-32
    if "\0" in text:
        raise UnusableInput(f"{name} is a binary file, not Python code or a notebook.")
    code, cells = _notebook(name, text) if re.match(r"\s*\{", text) else (_whitespace(text), ())
    if len(code) > MAX_CODE_BYTES:
        raise UnusableInput(f"{name} holds more than the limit of {MAX_CODE_BYTES / MB:g} MB of code.")
    return code, cells


def defined_names(code: str, names: Iterable[str], aliases: Mapping[str, Iterable[str]]) -> set[str]:
    """Those of the dotted names that the code seems to define, whatever their case, underscores or alias."""
    wanted = {plain_name(name): name for name in names}
    usual = {plain_name(alias): plain_name(name) for name, others in aliases.items() for alias in others}
    classes: list[tuple[int, str]] = []
    assigned = set(_ASSIGNMENT.findall(code))  # as in `area = lambda z: ...` or `Circle = make(...)`
    found = {name for name in wanted.values() if assigned.intersection(name.split("."))}
    for margin, kind, name in _DEFINITION.findall(code):
        owners = [owner for owner in classes if owner[0] < len(margin)]
        key = usual.get(plain_name(name), plain_name(name))
        if kind == "class":
            classes = [*owners, (len(margin), key)]
        elif owners:
            key = f"{owners[-1][1]}.{key}"
        if key in wanted:
            found.add(wanted[key])
    return found


def imported_names(code: str) -> list[str]:
    """The last name of each module that the code may import from among the student's own."""
    paths = []
    for package, listed in _IMPORT.findall(code):
        names = [name.split()[0] for name in re.split("[,;)]", listed) if name.strip()]
        paths += [package, *(f"{package}.{name}" for name in names)] if package else names
    return list(dict.fromkeys(path.rpartition(".")[2] for path in paths if may_be_own(path)))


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
