"""`grader verify`."""

from argparse import ArgumentParser, Namespace
from contextlib import ExitStack

from grader.commands import add_grading_options, settings_from

MAX_GRADERS = 4  # their judges share one interpreter, which more would only wait for


def configure(parser: ArgumentParser) -> None:
    add_grading_options(parser)
    parser.add_argument(
        "--seeds", type=int, default=0, metavar="N", help="also compare verdicts on N fresh seeds"
    )


def run(args: Namespace) -> int:
    from grader.authoring.verify import verify
    from grader.course.executors import usable_cores
    from grader.judge.grading import Grader

    holds = True
    with Grader(settings_from(args)) as grader, ExitStack() as stack:
        count = min(usable_cores(), MAX_GRADERS) - 1
        more = [stack.enter_context(Grader(grader.settings, grader.assignment)) for _ in range(count)]
        print(grader.assignment.title)
        for claim in verify(grader, args.seeds, more):
            print(f"  {'FAILED' if claim.objections else 'ok':<7} {claim.text}", flush=True)
            for objection in claim.objections:
                print(f"            {objection}")
            holds &= not claim.objections
    print("The rubric holds." if holds else "The rubric does not hold.")
    return 0 if holds else 1
