"""`grader kit`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from grader.commands import add_assignment_option


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("--out", type=Path, required=True, metavar="FILE.zip", help="the zip to write")
    add_assignment_option(parser)
    parser.add_argument(
        "--allow", metavar="PACKAGE", action="append", default=[], help="a package that grading allows too"
    )


def run(args: Namespace) -> int:
    from grader.authoring.kit import kit_files, repeated_solution
    from grader.authoring.packing import write_zip
    from grader.judge.assignment import load_assignment
    from grader.sandbox.packages import requirements

    requirements(args.allow)  # refuses what is not an import name
    assignment = load_assignment(args.assignment)
    write_zip(args.out, kit_files(assignment, args.allow).items())
    print(f"Wrote {args.out}: {assignment.title}, {assignment.max_score} points. Post it for your students.")
    for place in repeated_solution(assignment):
        print(f"Before you do: {place} repeats a line of the solution, and is in the kit.")
    return 0
