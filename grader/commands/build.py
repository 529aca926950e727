"""`grader build`."""

from argparse import ArgumentParser, Namespace

from grader.commands import add_grading_options, settings_from
from grader.errors import UnusableInput


def configure(parser: ArgumentParser) -> None:
    add_grading_options(parser)
    parser.add_argument("--seed", type=int, help="draw a hidden set of your own; later builds keep this seed")
    parser.add_argument("--check", action="store_true", help="write nothing; exit 1 if a file is out of date")


def run(args: Namespace) -> int:
    from grader.authoring.build import generate, is_current

    files = generate(settings_from(args), args.seed)
    stale = {path: text for path, text in files.items() if not is_current(path, text)}
    for path, text in stale.items():
        if not args.check:
            try:
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_text(text, encoding="utf-8", newline="\n")
            except OSError as error:
                raise UnusableInput(f"{path} cannot be written: {error.strerror}.") from None
        print(f"{'Out of date:' if args.check else 'Wrote'} {path}")
    if not stale:
        print("The fixtures and the template are up to date.")
    return 1 if stale and args.check else 0
