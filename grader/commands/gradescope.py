"""`grader gradescope`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from grader.commands import add_assignment_option


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("--out", type=Path, required=True, metavar="FILE.zip", help="the zip to write")
    add_assignment_option(parser)
    parser.add_argument(
        "--allow", metavar="PACKAGE", action="append", default=[], help="install this package for students"
    )


def run(args: Namespace) -> int:
    from grader.authoring.gradescope import autograder_files
    from grader.authoring.packing import write_zip
    from grader.judge.assignment import load_assignment

    assignment = load_assignment(args.assignment)
    write_zip(args.out, autograder_files(assignment, args.allow))
    print(
        f"Wrote {args.out}. Upload it to Gradescope, and set the autograder's points to {assignment.max_score}."
    )
    print("It holds the solution, so keep it from students.")
    return 0
