"""`grader doctor`."""

from argparse import ArgumentParser, Namespace

from grader.commands import add_grading_options, settings_from


def configure(parser: ArgumentParser) -> None:
    add_grading_options(parser)


def run(args: Namespace) -> int:
    from grader.doctor import trials
    from grader.reports.text import printable
    from grader.sandbox import Unavailable

    settings = settings_from(args)
    control = trials.unconfined(settings.assignment)
    outcomes: dict[str, dict[str, bool]] = {}
    remarks = []
    for name in ["native", "docker"] if settings.sandbox == "auto" else [settings.sandbox]:
        try:
            outcomes[name] = trials.confined(settings._replace(sandbox=name))
        except Unavailable as error:
            remarks.append(f"{name} is not available: {printable(str(error.__cause__ or error))}")
    if not outcomes:
        print(*remarks, sep="\n")
        raise Unavailable(
            "Nothing can be graded here. Use Linux 5.13 or later with libseccomp, or start Docker."
        )
    print(_table(trials.PROMISES, control, outcomes), *remarks, sep="\n")
    chosen, succeeded = next(iter(outcomes.items()))
    broken = sum(succeeded.values())
    verdict = f"breaks {broken} of these promises. Do not run others' code in it" if broken else "broke none"
    print(f"Grading would use the sandbox {chosen}, which {verdict}.")
    return 1 if broken else 0


def _table(promises: dict[str, str], control: dict[str, bool], outcomes: dict[str, dict[str, bool]]) -> str:
    rows = [["Student code...", "unconfined", *outcomes]]
    for name, promise in promises.items():
        failed = "holds" if control[name] else "not shown"
        cells = ["BROKEN" if succeeded[name] else failed for succeeded in outcomes.values()]
        rows.append([promise, "succeeds" if control[name] else "fails too", *cells])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "".join("  ".join(map(str.ljust, row, widths)).rstrip() + "\n" for row in rows)
