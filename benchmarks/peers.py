"""Our cost per submission beside three other autograders and the floor, and the time of one cold check.

The other graders are installed under build/peers on first use.
"""

import argparse
import json
import sys
import tempfile
from functools import partial
from itertools import count, islice
from pathlib import Path

import floor
from measure import Cost, duration, hardware, medians, run, table
from other_graders import GradescopeUtils, Otter, Pytest, function_checks
from workloads import (
    GRADER,
    NATIVE,
    batch,
    correct_class,
    folder_of,
    new_folder,
    sample_class,
    unzipped_kit,
    write,
)

from grader.authoring.catalogue import load_catalogue
from grader.judge.assignment import load_assignment

ONE_JOB, TWO_JOBS, FLOOR = "`grader batch --jobs 1`", "`grader batch --jobs 2`", "Floor"
ONE_TEST = "import numpy as np\n\n\ndef test_tanh():\n    assert np.tanh(0) == 0\n"


def prove(peer, assignment):
    """Shows that a peer really grades, and fills its caches."""
    checks = len(function_checks(assignment))
    for text, passes in [(load_catalogue(assignment).solution, True), (assignment.template, False)]:
        if (verdicts := peer.grade(text)[1]) != [passes] * checks:
            sys.exit(f"{peer.name} gives the {'solution' if passes else 'template'} {verdicts}.")
    return peer


class Sample:
    """A peer working through the class. Each call grades the next few students, and gives their mean Cost."""

    def __init__(self, peer, texts, **env):
        self.peer, self.texts, self.env = peer, texts, env
        self.upcoming, self.verdicts = (number % len(texts) for number in count()), {}

    def __call__(self):
        costs = []
        for number in islice(self.upcoming, self.peer.sample):
            cost, self.verdicts[number] = self.peer.grade(self.texts[number], **self.env)
            costs.append(cost)
        return Cost(*map(sum, zip(*costs, strict=True))).per(len(costs))

    def agreement(self, ours):
        return f"{sum(theirs == ours[number] for number, theirs in self.verdicts.items())} of {len(self.verdicts)}"


def compare(title, assignment, texts, peers, rounds, scratch):
    """Prints the table for one class, and returns the files that lost points."""
    students, source, out, tape = (
        len(texts),
        folder_of(scratch, texts),
        scratch / "out",
        scratch / "floor.pickle",
    )
    floor.record(assignment, texts, tape)
    samples = {peer.name: Sample(peer, texts) for peer in peers}
    # We keep BLAS to one thread. No peer does by default, so this row is shown but is not the yardstick.
    tuned = {f"{peers[0].name}, `OPENBLAS_NUM_THREADS=1`": Sample(peers[0], texts, OPENBLAS_NUM_THREADS="1")}
    own = {
        ONE_JOB: lambda: batch([source, "--jobs", 1], students, out).per(students),
        TWO_JOBS: lambda: batch([source, "--jobs", 2], students, out).per(students),
        FLOOR: lambda: floor.replay(tape).per(students),
    }
    costs = medians(own | samples | tuned, rounds)
    fastest = min(samples, key=lambda name: costs[name].cpu_s)

    reports = [json.loads(path.read_bytes()) for path in sorted(out.glob("reports/*.json"))]
    flawed = [report["submission"] for report in reports if report["score"] < report["max_score"]]
    ids = [check.id for check in function_checks(assignment)]
    ours = [
        [each["status"] == "passed" for each in report["checks"] if each["id"] in ids] for report in reports
    ]
    scope = dict.fromkeys(own, (len(assignment.checks), students, "")) | {
        name: (len(ids), len(sample.verdicts), sample.agreement(ours))
        for name, sample in (samples | tuned).items()
    }
    table(
        f"{title}: {students} students, {students - len(flawed)} with full marks",
        [
            "Grader",
            "CPU each",
            "Wall each",
            "CPU / fastest peer's",
            "Checks",
            "Graded",
            "Same verdicts as ours",
        ],
        (
            [
                name,
                duration(cost.cpu_s),
                duration(cost.wall_s),
                f"{cost.cpu_s / costs[fastest].cpu_s:.3f}",
                *scope[name],
            ]
            for name, cost in costs.items()
        ),
    )
    print(
        f"\nMedians of {rounds} rounds. The fastest peer is {fastest}. "
        f"Two jobs are {costs[ONE_JOB].wall_s / costs[TWO_JOBS].wall_s:.2f} times as fast as one. "
        f"One job takes {costs[ONE_JOB].cpu_s / costs[FLOOR].cpu_s:.2f} times the floor's CPU."
    )
    return flawed


def cold(assignment, pytest, rounds, scratch):
    catalogue, yardstick = load_catalogue(assignment), "`pytest --json-report`, one test"
    test = write(new_folder(scratch) / "test_one.py", ONE_TEST)
    contenders = {yardstick: partial(run, [pytest, "--json-report"], test.parent, says="1 passed")}
    for label, text, code in [
        ("correct", catalogue.solution, 0),
        ("one mistake", catalogue.mistakes[0].source, 1),
    ]:
        kit = unzipped_kit(scratch, assignment, text)
        for name, command in [
            ("`grader check`", [GRADER, "check", assignment.filename, *NATIVE]),
            ("The kit's `python check.py`", [sys.executable, "check.py"]),
        ]:
            contenders[f"{name}, {label}"] = partial(run, command, kit, codes=[code], says=assignment.title)
    medians(contenders, 1)  # so that each finds its bytecode, as on every run but a user's first
    costs = medians(contenders, rounds)
    wall_s, cpu_s = costs[yardstick]
    table(
        f"One submission in a new process: medians of {rounds} runs",
        ["Command", "Wall", "CPU", "Wall / pytest's", "CPU / pytest's"],
        (
            [name, *map(duration, cost), f"{cost.wall_s / wall_s:.2f}", f"{cost.cpu_s / cpu_s:.2f}"]
            for name, cost in costs.items()
        ),
    )


def main():
    parts = ["realistic", "correct", "cold"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    parser.add_argument("--students", type=int, default=300, metavar="N")
    parser.add_argument(
        "--rounds", type=int, default=3, metavar="N", help="the cold commands get five times as many"
    )
    args = parser.parse_args()
    assignment = load_assignment("backprop")
    print(hardware())
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        classes = {
            "realistic": ("A realistic class", list(sample_class.sources(assignment, args.students))),
            "correct": ("An all-correct class", correct_class(assignment, args.students)),
        }
        if chosen := [part for part in args.only if part in classes]:
            peers = [
                prove(kind(assignment, scratch), assignment) for kind in (GradescopeUtils, Pytest, Otter)
            ]
            for part in chosen:
                title, texts = classes[part]
                flawed = compare(title, assignment, texts, peers, args.rounds, scratch)
                if flawed and part == "correct":
                    sys.exit(f"Correct work lost points: {', '.join(flawed)}.")
        if "cold" in args.only:
            cold(assignment, Pytest(assignment, scratch).bin / "pytest", 5 * args.rounds, scratch)


if __name__ == "__main__":
    main()
