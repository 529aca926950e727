"""`grader check`."""

import os
import sys
from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING

from grader.commands import add_grading_options, settings_from

if TYPE_CHECKING:
    from grader.report import Report


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("path", metavar="PATH", help="a .py file, notebook, folder or zip")
    parser.add_argument("--json", action="store_true", help="print the report as JSON")
    add_grading_options(parser)


def run(args: Namespace) -> int:
    from grader.judge.grading import Grader

    with Grader(settings_from(args)) as grader:
        from pathlib import Path

        from grader.submission import read_submission

        report = grader.grade(read_submission(Path(args.path), grader.assignment))
    return show(report, args.json)


def show(report: "Report", as_json: bool) -> int:
    """Prints the report, and returns the exit code."""
    if as_json:
        print(report.to_json())
    else:
        from grader.reports.terminal import render

        colour = sys.stdout.isatty() and not os.environ.get("NO_COLOR")
        if colour and os.name == "nt":
            os.system("")  # leaves the console ready for escape codes
        print(render(report, colour))
    return 0 if report.score == report.max_score else 1
