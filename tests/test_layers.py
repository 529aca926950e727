"""Imports go downward only, the worker stands alone, and the engine knows no assignment."""

import ast
import re
import sys
from pathlib import Path

PACKAGE = Path(__file__).parents[1] / "grader"
LAYERS = [
    {"worker"},
    {"errors", "report", "settings", "submission", "source", "archive"},
    {"sandbox"},
    {"judge"},
    {"lms", "reports"},
    {"course", "authoring", "doctor"},
    {"server"},
    {"commands", "cli", "__main__", "__init__"},
]
RANK = {name: rank for rank, names in enumerate(LAYERS) for name in names}


def imports(path):
    tree = ast.parse(path.read_text(encoding="utf-8"))
    typing_only = [
        node for node in tree.body if isinstance(node, ast.If) and "TYPE_CHECKING" in ast.dump(node.test)
    ]
    for node in ast.walk(ast.Module([node for node in tree.body if node not in typing_only], [])):
        if isinstance(node, ast.Import):
            yield from (name.name for name in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield from (f"{node.module}.{name.name}" for name in node.names)


def test_imports_go_downward():
    for path in PACKAGE.rglob("*.py"):
        own = RANK[Path(path.relative_to(PACKAGE).parts[0]).stem]
        for name in imports(path):
            assert not name.startswith("grader.") or RANK[name.split(".")[1]] <= own, f"{path} imports {name}"


def test_the_worker_needs_only_the_standard_library_and_numpy():
    packages = {name.split(".")[0] for path in (PACKAGE / "worker").rglob("*.py") for name in imports(path)}
    assert packages - sys.stdlib_module_names == {"numpy"}


def test_the_engine_knows_no_assignment():
    words = re.compile(r"softmax|sigmoid|dropout|lmbda|backprop|\brbm\b|\bdbn\b|CD1|NN578", re.IGNORECASE)
    found = {path.name for path in PACKAGE.rglob("*.py") if words.search(path.read_text(encoding="utf-8"))}
    assert found == {"settings.py"}  # which names the default
