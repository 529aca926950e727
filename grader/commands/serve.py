"""`grader serve`: the web service."""

import os
from argparse import ArgumentParser, Namespace
from pathlib import Path

from grader.commands import add_sandbox_options, settings_from
from grader.errors import UnusableInput
from grader.server import require_extra
from grader.settings import Settings


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("--data", type=Path, required=True, metavar="DIR", help="where the database is kept")
    parser.add_argument("--port", type=int, default=8000, help="0 takes any free one (default: %(default)s)")
    parser.add_argument(
        "--host",
        default="127.0.0.1",
        help="the address to listen on; only loopback until an LMS is registered",
    )
    parser.add_argument(
        "--jobs",
        type=int,
        # More than there are cores, so that a few students' endless loops leave graders for the rest.
        default=min(16, max(6, 2 * (os.cpu_count() or 1))),
        help="how many uploads are graded at once (default: %(default)s)",
    )
    parser.add_argument(
        "--assignment",
        action="append",
        dest="assignments",
        metavar="ASSIGNMENT",
        help="a bundled assignment's id, or a folder to offer too; may be repeated, and the first is the default",
    )
    add_sandbox_options(parser)


def run(args: Namespace) -> int:
    require_extra()
    if args.jobs < 2:
        raise UnusableInput("--jobs must be at least 2, so that one student cannot hold up the others.")
    if not 0 <= args.port <= 65535:
        raise UnusableInput("--port must be between 0 and 65535.")
    from grader.server.app import serve

    def announce(address: str) -> None:
        print(f"Serving on {address} (Ctrl+C stops it)", flush=True)

    names = args.assignments or [Settings().assignment]
    args.assignment = names[0]
    serve(args.data, args.host, args.port, settings_from(args), names, args.jobs, announce)
    return 0
