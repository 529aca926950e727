"""Asks check.py for a report, on behalf of pytest and notebooks.

It runs in a process of its own, so that nothing they have imported can change the result, nor it them.
"""

import ast
import json
import os
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

FOLDER = Path(__file__).parent.parent
RUNS_ITS_BODY = re.compile(r"\A(\s*)%%(?:time|capture|prun)\b.*")
ASKS_FOR_A_CHECK = re.compile(
    r"^(?:(?:from|import) (?:\w+\.)*check\b.*|(?:\w+\.)*check\(.*\);?)$", re.MULTILINE
)


def views(path: str | os.PathLike[str] | None, cells: list[str] | None = None) -> dict[str, Any]:
    """The "report" with its "html", "text", "notes" and "messages"; or an "error" and its "exit_code"."""
    named = ["--", os.path.expanduser(path)] if path else []
    done = subprocess.run(
        [sys.executable, "-X", "utf8", FOLDER / "check.py", "--views", *named],
        input=json.dumps(cells or []),
        capture_output=True,
        encoding="utf-8",
        errors="replace",
    )
    if done.returncode or not done.stdout:
        error = done.stderr.strip().removeprefix("grader: ") or "The check was ended before it finished."
        return {"error": error, "exit_code": 2 if done.returncode == 2 else 3}
    return dict(json.loads(done.stdout.splitlines()[-1]))


def show(path: str | os.PathLike[str] | None) -> None:
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    found = views(path, live_cells(shell) if shell and not path else [])
    if "error" in found:
        print(found["error"], file=sys.stderr)
    elif shell:
        display = sys.modules["IPython.display"].display
        display({"text/html": found["html"], "text/plain": found["text"]}, raw=True)
    else:
        print(found["text"])


def live_cells(shell: Any) -> list[str]:
    """Every cell that was run, in order, so that "cell 7" is In[7]. Those that no longer count are empty."""
    cells = []
    replaced: set[str] = set()  # names that a later cell sets before anything reads them
    for raw in reversed(shell.history_manager.input_hist_raw[1:]):
        source = ASKS_FOR_A_CHECK.sub("", RUNS_ITS_BODY.sub(r"\1", raw))
        has_magics = re.search(
            r"(?:^|=)[ \t]*[%!]|\A\s|\?$", source, re.MULTILINE
        )  # translating them is slow
        try:
            statements = ast.parse(shell.transform_cell(source) if has_magics else source).body
        except (SyntaxError, ValueError):  # so it never ran
            statements = []
        uses = [list(_uses(statement)) for statement in statements]
        counts = any(use != "read" and name not in replaced for each in uses for name, use in each)
        for each in reversed(uses if counts else []):
            replaced |= {name for name, use in each if use == "set"}
            replaced -= {name for name, use in each if use != "set"}
        cells.append(source if counts else "")
    return cells[::-1]


def _uses(node: ast.AST, in_class: bool = False) -> Iterator[tuple[str, str]]:
    """The global names that a statement uses as it runs, each with "set", "change" or "read"."""
    children = list(ast.iter_child_nodes(node))
    store = "read" if in_class else "set"
    if isinstance(node, ast.FunctionDef | ast.ClassDef):
        yield node.name, store
        in_class = True
        if isinstance(node, ast.FunctionDef):
            children = [node.args, *node.decorator_list]
    elif isinstance(node, ast.alias):
        yield node.asname or node.name, "change" if node.name == "*" else store
    elif isinstance(node, ast.Name):
        yield node.id, store if isinstance(node.ctx, ast.Store) else "read"
    elif isinstance(node, ast.AugAssign):
        yield from ((name, "change") for name, _ in _uses(node.target))
    elif isinstance(node, ast.Attribute | ast.Subscript) and isinstance(node.ctx, ast.Store):
        yield from ((name, "change") for name, _ in _uses(node.value))
    elif isinstance(node, ast.Call) and ast.unparse(node.func) == "setattr" and node.args:
        yield from ((name, "change") for name, _ in _uses(node.args[0]))
    for child in children:
        yield from _uses(child, in_class)
