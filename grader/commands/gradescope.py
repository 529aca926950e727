"""`grader gradescope`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from grader.commands import add_assignment_option
from grader.errors import UnusableInput


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("--out", type=Path, required=True, metavar="FILE.zip", help="the zip to write")
    add_assignment_option(parser)
    parser.add_argument(
        "--allow", metavar="PACKAGE", action="append", default=[], help="install this package for students"
    )


def run(args: Namespace) -> int:
    from grader.authoring.gradescope import autograder_zip
    from grader.judge.assignment import load_assignment

    if args.out.suffix.lower() != ".zip":
        raise UnusableInput(f"--out takes a name that ends in .zip, not {args.out}.")
    assignment = load_assignment(args.assignment)
    content = autograder_zip(assignment, args.allow)
    try:
        args.out.parent.mkdir(parents=True, exist_ok=True)
        args.out.write_bytes(content)
    except OSError as error:
        raise UnusableInput(f"{args.out} cannot be written: {error.strerror}.") from None
    print(
        f"Wrote {args.out}. Upload it to Gradescope, and set the autograder's points to {assignment.max_score}."
    )
    print("It holds the solution, so keep it from students.")
    return 0
