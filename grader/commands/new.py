"""`grader new`."""

import os
import shlex
from argparse import ArgumentParser, Namespace
from pathlib import Path

from grader.errors import UnusableInput
from grader.settings import Settings

STARTER = Path(__file__).parents[1] / "authoring" / "starter"
NEXT = """Wrote {folder}, a small assignment that works. Make it yours:
  solution.py      the answers, between # BEGIN SOLUTION and # END SOLUTION
  checks.py        each function's inputs and points
  handout.md       what students read
  assignment.toml  the title, and the name of the students' file
  mistakes/        wrong work that must lose points, with hints
  variants/        correct work that must not
Then run:
  grader build --assignment {folder}
  grader verify --assignment {folder}
  grader kit --assignment {folder} --out kit.zip"""


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="NAME", help="the folder to make, whose name is its id")


def run(args: Namespace) -> int:
    import shutil

    from grader.authoring.build import generate
    from grader.judge.layout import bundled

    folder: Path = args.folder
    if folder.resolve().name in bundled():
        raise UnusableInput(f"{folder.resolve().name} is a bundled assignment's id; choose another name.")
    try:
        if os.path.lexists(folder) and not (folder.is_dir() and not any(folder.iterdir())):
            raise UnusableInput(f"{folder} already exists; choose another name.")
        # Contents only, since an installed package may be read-only.
        for source in STARTER.rglob("*"):
            if source.suffix in (".py", ".toml", ".md"):
                target = folder / source.relative_to(STARTER)
                target.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(source, target)
        # The only code that runs is our own, so a machine without a sandbox will do.
        for path, text in generate(Settings(str(folder), "none")).items():
            path.parent.mkdir(exist_ok=True)
            path.write_text(text, encoding="utf-8", newline="\n")
    except OSError as error:
        raise UnusableInput(f"{folder} cannot be written: {error.strerror}.") from None
    print(NEXT.format(folder=shlex.quote(folder.as_posix())))
    return 0
