"""Grades random mixes of catalogued mistakes, and lists those that do not lose exactly the sum of their parts.

python benchmarks/mixes.py ID [--mixes N] [--seed N] [--pairs WORD ...]
"""

import argparse
import itertools
import random

from grader.authoring.catalogue import apply_edits, load_catalogue
from grader.errors import AuthoringError
from grader.judge.grading import Grader
from grader.settings import Settings
from grader.submission import Submission


def mixed(solution, parts):
    """The source with all of the mistakes, or None unless their edits give the same text in either order."""
    try:
        orders = (parts, parts[::-1])
        texts = {apply_edits(solution, [edit for part in order for edit in part.edits]) for order in orders}
    except AuthoringError:
        return None
    return texts.pop() if len(texts) == 1 else None


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("assignment")
    parser.add_argument("--mixes", type=int, default=500)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--pairs", nargs="+", help="instead, every pair whose checks' ids hold one of these")
    args = parser.parse_args()
    with Grader(Settings(args.assignment)) as grader:
        catalogue, rng = load_catalogue(grader.assignment), random.Random(args.seed)
        singles = [
            each for each in catalogue.mistakes if "several.toml" not in each.place and len(each.fails) < 5
        ]
        if args.pairs:
            chosen = [each for each in singles if any(word in id for word in args.pairs for id in each.fails)]
            mixes = itertools.combinations(chosen, 2)
        else:
            mixes = (rng.sample(singles, rng.randint(2, 6)) for _ in itertools.count())
        graded = differing = held = 0
        for parts in mixes:
            expected = [id for part in parts for id in part.fails]
            # Two mistakes under one check may cancel out, or replace one another.
            text = len(set(expected)) == len(expected) and mixed(catalogue.solution, parts)
            if not text:
                continue
            report = grader.grade(Submission("mix.py", text))
            lost = {result.id for result in report.checks if result.status != "passed"}
            if lost != set(expected):
                differing, held = differing + 1, held + report.is_held
                changes = [f"+{id}" for id in lost - {*expected}] + [f"-{id}" for id in {*expected} - lost]
                print("+".join(part.id for part in parts), *sorted(changes), "(held)" * report.is_held)
            graded += 1
            if graded == args.mixes and not args.pairs:
                break
    print(f"{differing} of {graded} mixes differ from the sum of their parts; {held} of those are held.")


if __name__ == "__main__":
    main()
