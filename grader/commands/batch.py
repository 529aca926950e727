"""`grader batch`: an LMS download in, a gradebook upload out."""

from __future__ import annotations

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections import Counter
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

from grader.commands import add_grading_options, settings_from
from grader.errors import GraderFault

if TYPE_CHECKING:
    from grader.course.batch import Batch
    from grader.reports.rows import Row

LISTED = 10


def configure(parser: ArgumentParser) -> None:
    parser.add_argument(
        "source",
        type=Path,
        help="an LMS download, zipped or not, or a folder with a file or folder per student",
    )
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="where the results go")
    parser.add_argument(
        "--gradebook", type=Path, metavar="FILE", help="the LMS's gradebook export, for upload.csv"
    )
    parser.add_argument("--column", metavar="NAME", help="the gradebook's column for this assignment")
    parser.add_argument(
        "--course",
        type=Path,
        metavar="FILE",
        help="deadline, penalty and decisions (TOML); --out remembers it",
    )
    parser.add_argument(
        "--jobs", type=_count, metavar="N", help="how many to grade at once (default: one per core)"
    )
    parser.add_argument("--scheduler", metavar="ADDRESS", help="grade on the Dask cluster at this address")
    add_grading_options(parser)


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise ArgumentTypeError("must be a whole number from 1 up")
    return int(text)


def run(args: Namespace) -> int:
    from grader.course.batch import Batch
    from grader.course.executors import Executor, Inline, Pool, usable_cores
    from grader.course.output import open_output
    from grader.course.plan import Paths, make_plan
    from grader.course.progress import Progress
    from grader.judge.assignment import load_assignment

    settings, progress = settings_from(args), Progress()
    assignment = load_assignment(settings.assignment)
    paths = Paths(args.source, args.out, args.gradebook, args.course)
    executor: Executor
    if args.scheduler:
        from grader.course.cluster import Cluster

        executor = Cluster(args.scheduler, settings, assignment.rubric, args.jobs, progress.tell)
    else:
        jobs = args.jobs or usable_cores()
        executor = Pool(settings, assignment, jobs) if jobs > 1 else Inline(settings, assignment)
    with closing(executor), closing(progress):
        plan = make_plan(paths, args.column, assignment)
        if plan.course_file and not args.course:
            progress.tell(f"Using the course file {plan.course_file}, as the last run did.")
        entries = sum(person.entry is not None for person in plan.people)
        progress.tell(f"Found {entries:,} submission{'s' * (entries != 1)} ({plan.system} layout).")
        with open_output(args.out) as output:
            batch = Batch(plan, assignment, settings, output)
            rows = batch.run(executor, progress)
    waiting = [row for row in rows if row.status == "needs_attention"]
    print(_summary(batch, rows, waiting, args.out))
    return GraderFault.exit_code if batch.faults else 1 if waiting else 0


def _summary(batch: Batch, rows: list[Row], waiting: list[Row], out: Path) -> str:
    from grader.course.batch import UPLOAD
    from grader.reports.text import one_line

    counts = Counter(row.status for row in rows)
    lines = [
        f"{counts['graded']:,} graded, {counts['nothing_to_grade']:,} with nothing to grade, "
        f"{len(waiting):,} needing attention."
        + (f" {batch.reused:,} unchanged since the last run." if batch.reused else "")
    ]
    for row in waiting[:LISTED]:
        lines.append(f"  {' '.join([row.student, row.name]).strip()}: {' '.join([*row.flags, row.reason])}")
        lines += [f"      {line}" for line in row.remedies.split("\n") if line]
    if len(waiting) > LISTED:
        lines.append(f"  and {len(waiting) - LISTED:,} more")
    if any(row.remedies for row in waiting):
        lines.append("To settle a student, paste their block at the end of the course file (--course), take")
        lines.append("the # off what you choose, and run again.")
    lines.append(f"Look over {out / 'index.html'}")
    for name in batch.uploads:
        lines.append(f"Upload {out / name}" + (f" ({batch.summary})" if name == UPLOAD else ""))
    return "\n".join(map(one_line, lines + batch.warnings))
