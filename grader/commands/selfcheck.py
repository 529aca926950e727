"""What a kit's check.py runs: `grader check` on the student's own machine, with the kit's public cases."""

from __future__ import annotations

import json
import sys
from argparse import SUPPRESS, ArgumentParser, Namespace
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

from grader.cli import briefly, guarded
from grader.commands.check import show
from grader.errors import NothingToGrade
from grader.settings import Settings

if TYPE_CHECKING:
    from grader.judge.assignment import Assignment
    from grader.report import Report
    from grader.submission import Submission

ASSIGNMENT = Path(__file__).parents[2] / "assignment"
OWN_FILES = {"check.py", "conftest.py", "test_checks.py", "pytest.ini", "README.md", "handout.md", "_kit"}
NOTE = "This self-check ran on your computer. Grading runs the same checks with other random numbers."


def main(folder: str) -> NoReturn:
    parser = ArgumentParser(prog="check.py", description="Check your work, as grading will.")
    parser.add_argument(
        "path",
        nargs="?",
        type=Path,
        default=Path(folder),
        metavar="FILE",
        help="a .py file, notebook, folder or zip (default: your work in the folder of check.py)",
    )
    parser.add_argument("--json", action="store_true", help="print the report as JSON")
    parser.add_argument("--views", action="store_true", help=SUPPRESS)  # for the kit's client.py
    args = parser.parse_args()
    briefly(lambda: guarded(lambda: _run(args, Path(folder))))


def _run(args: Namespace, folder: Path) -> int:
    from grader.judge.grading import Grader

    allowed = json.loads((ASSIGNMENT / "fixtures" / "manifest.json").read_bytes())["allow"]
    installed = tuple(name for name in allowed if find_spec(name.partition(".")[0]))
    cells = json.load(sys.stdin) if args.views else []
    with Grader(Settings(str(ASSIGNMENT), "none", allow=installed)) as grader:
        work = _in_cells(cells, grader.assignment) or _at(args.path, folder, grader.assignment)
        report = grader.grade(work)
    if args.views:
        print(json.dumps(_views(report)))
        return 0
    return show(report if args.json else _for_reading(report), args.json)


def _in_cells(cells: list[str], assignment: Assignment) -> Submission | None:
    from grader.archive import File
    from grader.submission import choose_submission

    notebook = {"cells": [{"cell_type": "code", "source": source} for source in cells]}
    try:
        return choose_submission([File.of("this notebook", json.dumps(notebook).encode())], assignment)
    except NothingToGrade:
        return None


def _at(path: Path, folder: Path, assignment: Assignment) -> Submission:
    from grader.archive import folder_files
    from grader.submission import choose_submission, is_clutter, read_submission

    def is_no_work(name: str) -> bool:
        # A zip here is the kit itself or an earlier hand-in, and would hide the edits made since.
        is_copy = name.lower().endswith((".zip", ".gz", ".tar", ".tgz", ".7z", ".rar"))
        return name in OWN_FILES or name.startswith(".") or is_copy or is_clutter(name)

    if path.resolve() != folder:
        return read_submission(path, assignment)
    return choose_submission(folder_files(folder, is_no_work), assignment)


def _for_reading(report: Report) -> Report:
    """One's own code needs no warning that it had no sandbox, and there is no instructor to flag it for."""
    from dataclasses import replace

    notes = list(dict.fromkeys([*report.notes, *report.flags, NOTE]))
    return replace(report, sandbox="none (self-check)", notes=notes, flags=[])


def _views(report: Report) -> dict[str, object]:
    from grader.reports.student import report_fragment
    from grader.reports.terminal import render
    from grader.reports.text import one_line, result_text

    readable = _for_reading(report)
    return {
        "report": json.loads(report.to_json()),
        "html": report_fragment(readable),
        "text": render(readable),
        "notes": [one_line(note) for note in readable.notes if note != NOTE],
        "messages": {result.id: result_text(result) for result in report.checks},
    }
