"""Cuts a submission's text into its modules and notebook cells, in the order in which they take effect."""

import re
from collections.abc import Sequence
from typing import NamedTuple

CELL_MAGIC = re.compile(r"\s*%%(\w+)(?:[^\n]*?(\w+)\.py\b)?")
WRITING = ("writefile", "file")
# Under these, a cell defines nothing. Any other, such as an extension's profiler, is taken to run its cell.
NOT_RUNNING = """
    script bash sh shell cmd python python2 python3 pypy perl ruby R sql markdown html latex javascript js svg timeit
""".split()


class Part(NamedTuple):
    module: str  # "" for the main file
    offset: int  # the number of lines before it
    source: str


def parts(lines: list[str], cells: list[int], modules: Sequence[tuple[str, int]]) -> list[Part]:
    """The main file comes last, since its definitions are the ones that count."""
    starts = [*(("", line) for line in cells or [1]), *modules]
    ends = [*(line - 1 for _, line in starts[1:]), len(lines)]
    earlier, main = [], []
    for (module, first), end in zip(starts, ends, strict=True):
        part = Part(module, first - 1, "\n".join(lines[first - 1 : end]))
        magic = CELL_MAGIC.match(part.source) if cells and not module else None
        if module:
            earlier.append(part)
        elif not magic or magic[1] not in (*NOT_RUNNING, *WRITING):
            main.append(part)
        elif magic[1] in WRITING and magic[2]:
            # A file that is written but never imported counts only where the notebook has nothing else.
            importing = re.compile(rf"\s*(from|import)\s.*\b{magic[2]}\b")
            (main if any(map(importing.match, lines)) else earlier).append(part)
    return earlier + main
