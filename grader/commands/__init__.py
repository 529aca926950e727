"""One module per subcommand, and the options that they share.

Heavy imports belong inside `run`, so that `--help` is quick and a sandbox can start before numpy loads.
"""

from argparse import ArgumentParser, Namespace

from grader.settings import Settings


def add_assignment_option(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--assignment",
        default=Settings().assignment,
        help="a bundled assignment's id, or the path of an assignment folder (default: %(default)s)",
    )


def add_grading_options(parser: ArgumentParser) -> None:
    add_assignment_option(parser)
    add_sandbox_options(parser)


def add_sandbox_options(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--sandbox",
        choices=["auto", "native", "docker", "none"],
        default="auto",
        help="where student code runs; auto takes native, then Docker; none runs it unconfined",
    )
    parser.add_argument("--python", metavar="PATH", help="run student code on this Python and its numpy")
    parser.add_argument(
        "--allow", metavar="PACKAGE", action="append", default=[], help="let students import this package too"
    )
    parser.add_argument("--image", help="the Docker sandbox's base image, which must have Python 3.10+")


def settings_from(args: Namespace) -> Settings:
    return Settings(args.assignment, args.sandbox, args.python, tuple(args.allow), args.image)
