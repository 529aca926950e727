"""The `grader` command: picks a subcommand and turns errors into a sentence and an exit code.

Only the chosen module of `grader.commands` is imported. Each has `configure(parser)` and `run(args)`.
"""

import argparse
import gc
import importlib
import io
import os
import sys
from collections.abc import Callable
from typing import NoReturn

from grader.errors import GraderError, GraderFault

COMMANDS = {
    "check": "Grade one .py file, notebook, folder or zip.",
    "batch": "Grade a class from a folder or an LMS download.",
    "kit": "Write the zip that students download.",
    "gradescope": "Write the Gradescope autograder zip.",
    "serve": "Run the web service.",
    "register": "Connect the web service to an LMS.",
    "new": "Start a new assignment folder.",
    "build": "Generate an assignment's fixtures and template from its solution.",
    "verify": "Prove that an assignment's rubric is fair.",
    "doctor": "Try this machine's sandboxes and say what each enforces.",
}


class Once(argparse.Action):
    """Stores an option's value, and refuses another, which would silently replace it."""

    def __call__(
        self,
        parser: argparse.ArgumentParser,
        namespace: argparse.Namespace,
        values: object,
        option_string: str | None = None,
    ) -> None:
        if vars(self).setdefault("given", values) != values:
            parser.error(f"{option_string} is given twice, with different values; give it once")
        setattr(namespace, self.dest, values)


def main(argv: list[str] | None = None) -> int:
    argv = sys.argv[1:] if argv is None else argv
    parser = argparse.ArgumentParser(prog="grader", description="Grade numpy assignments in a sandbox.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        subparser = commands.add_parser(name, help=summary, description=summary)
        if argv[:1] == [name]:
            subparser.register("action", None, Once)
            module = importlib.import_module(f"grader.commands.{name}")
            module.configure(subparser)
    args = parser.parse_args(argv)
    return guarded(lambda: int(module.run(args)))


def console() -> int:
    """The command as a process of its own."""
    return briefly(main) if sys.argv[1:2] == ["check"] else main()


def briefly(run: Callable[[], int]) -> NoReturn:
    """Runs a short command as the whole process. Collecting garbage, and taking numpy's modules apart at the
    end, would each add a tenth to the wait."""
    gc.disable()
    os._exit(run())


def guarded(run: Callable[[], int]) -> int:
    """Runs a command, here or in a students' kit."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # the judge's arrays are tiny; threads only cost time
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        code = run()
        sys.stdout.flush()
        return code
    except BrokenPipeError:  # as with `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except GraderError as error:
        from grader.reports.text import printable

        print(f"grader: {printable(str(error))}", file=sys.stderr)
        return error.exit_code
    except KeyboardInterrupt:
        return 130
    except Exception:
        import traceback

        traceback.print_exc()
        print("grader: This is a fault of the grader, not of any submission.", file=sys.stderr)
        return GraderFault.exit_code
