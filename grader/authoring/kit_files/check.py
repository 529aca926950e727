"""Checks your work: run `python check.py`, or in a notebook `from check import check; check()`."""

# Nothing else is imported up here: a random.py or json.py of yours would be taken for Python's own.
import os
import sys

FOLDER = os.path.dirname(os.path.realpath(__file__))
LIBRARY = os.path.join(FOLDER, "_kit", "site-packages")


def check(path: "str | os.PathLike[str] | None" = None) -> None:
    """Shows the report on a file. Without one: on this notebook's cells, or else on the work in this folder."""
    import runpy

    runpy.run_path(os.path.join(FOLDER, "_kit", "client.py"))["show"](path)


def _main() -> None:
    sys.path[:] = [LIBRARY, *(entry for entry in sys.path if os.path.realpath(entry) != FOLDER)]
    from importlib import import_module, util

    if sys.version_info < (3, 10):  # noqa: UP036
        problem = f"This is Python {sys.version.split()[0]}; the check needs 3.10 or later."
    elif not os.path.isdir(LIBRARY):
        problem = "The folder _kit is missing; unzip the whole kit, and keep check.py beside it."
    elif not util.find_spec("numpy"):
        problem = f"numpy is not installed; run: {sys.executable} -m pip install numpy"
    else:
        sys.exit(import_module("grader.commands.selfcheck").main(FOLDER))
    print(problem, file=sys.stderr)
    sys.exit(2)


if __name__ == "__main__":
    _main()
