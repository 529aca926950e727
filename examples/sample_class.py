"""Writes an invented class: a D2L download, its gradebook and a course file.

python examples/sample_class.py class
grader batch class/download.zip --gradebook class/gradebook.csv --course class/course.toml --out class/results
"""

from __future__ import annotations

import argparse
import ast
import csv
import json
import random
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime, timedelta
from itertools import count
from pathlib import Path
from typing import NamedTuple

from grader.authoring.catalogue import apply_edits, load_catalogue
from grader.errors import AuthoringError
from grader.judge.assignment import Assignment, load_assignment

COLUMN = "Homework 3"
DEADLINE = datetime(2026, 10, 3, 23, 59)
PDF = b"%PDF-1.4\n% The written report.\n%%EOF\n"
GIVEN = """Ada Amara Andrés Anh Björn Chloé Dmitri Elif Farid Grace Hana Ibrahim Jun Kavya Leila Mateo Mei-Ling
Nadia Omar Priya Quentin Rosa Sven Tomás Uma Viktor Wen Ximena Yusuf Zoë"""
FAMILY = """Abara Brandvold Castellane D'Arcy Eskildsen Fairweather Gündüz Halloran Iwasaki Jovanić Kettleby
Lindqvist Marchetti Nwosu O'Vale Pellerin Quill Raghavan Sandoval Thistlewood Umarov Vega-Núñez Wrenfield Xiang
Yarrow Zielińska"""


class Files(NamedTuple):
    download: Path
    gradebook: Path
    course: Path


def sources(assignment: Assignment, students: int, hanging: int = 0, seed: int = 0) -> Iterator[str]:
    """Each student's code, no two alike. About half are correct, and the rest make one to three mistakes."""
    rng = random.Random(seed)
    catalogue = load_catalogue(assignment)
    correct = [
        catalogue.solution,
        *(variant.source for variant in catalogue.variants if not variant.submission.cells),
    ]
    # Hangs are slow to grade, so a class has only as many as were asked for.
    mistakes = [m for m in catalogue.mistakes if not any("while " in edit[-1] for edit in m.edits)]
    rng.shuffle(mistakes)
    popularity = [1 / rank for rank in range(2, len(mistakes) + 2)]
    hangs = set(rng.sample(range(students), hanging))
    for number in range(students):
        text = rng.choice(correct)
        if number in hangs:
            text = _hanging(catalogue.solution, rng.choice(assignment.stubs))
        elif mistakes and rng.random() < 0.55:
            text = catalogue.solution
            for mistake in dict.fromkeys(
                rng.choices(range(len(mistakes)), popularity, k=rng.choice([1, 1, 2, 3]))
            ):
                with suppress(AuthoringError):  # two mistakes may want the same line
                    text = apply_edits(text, mistakes[mistake].edits)
        yield f"{text}\n# Saved as copy {number + 1} of class {seed}.\n"


def write_class(
    folder: Path, students: int = 40, hanging: int = 0, seed: int = 0, assignment: str = "backprop"
) -> Files:
    """`students` hand in code. Besides them, one hands in only a PDF, and one nothing."""
    rubric, rng = load_assignment(assignment), random.Random(seed)
    files = Files(folder / "download.zip", folder / "gradebook.csv", folder / "course.toml")
    folder.mkdir(parents=True, exist_ok=True)
    people = list(zip(range(students + 2), _names(rng), strict=False))
    late = []
    with zipfile.ZipFile(files.download, "w", zipfile.ZIP_DEFLATED) as archive:

        def hand_in(number: int, time: datetime, name: str, data: str | bytes) -> None:
            given, family = people[number][1]
            stamp = f"{time:%b} {time.day}, {time.year} {(time.hour - 1) % 12 + 1}{time:%M %p}"
            entry = zipfile.ZipInfo(f"{510000 + number}-77001 - {given} {family} - {stamp} - {name}")
            archive.writestr(entry, data, zipfile.ZIP_DEFLATED)

        for number, text in enumerate(sources(rubric, students, hanging, seed)):
            time = DEADLINE - timedelta(minutes=int(rng.expovariate(1 / 900)))
            if number % 10 == 3:
                time = DEADLINE + timedelta(minutes=rng.randrange(20, 3000))
                late.append(number)
            if number % 8 == 5:
                hand_in(number, time, "homework3.ipynb", _notebook(text))
            else:
                hand_in(number, time, rng.choice([rubric.filename] * 4 + ["hw3_final.py"]), text)
            if number % 12 == 7:
                hand_in(number, time + timedelta(minutes=9), "report.pdf", PDF)
        hand_in(students, DEADLINE, "report.pdf", PDF)
        archive.writestr(zipfile.ZipInfo("index.html"), "<html><body></body></html>")

    with files.gradebook.open("w", encoding="utf-8-sig", newline="") as stream:
        writer = csv.writer(stream)
        grade = f"{COLUMN} Points Grade <Numeric MaxPoints:20>"
        writer.writerow(
            ["OrgDefinedId", "Username", "Last Name", "First Name", grade, "End-of-Line Indicator"]
        )
        writer.writerows(
            [f"#{120000 + n:08}", f"#s{n:05}", family, given, "", "#"] for n, (given, family) in people
        )

    extensions = (
        f'\n[students."{510000 + number}"]\nextension = "{DEADLINE + timedelta(days=3):%Y-%m-%d %H:%M}"\n'
        for number in late[:1]
    )
    files.course.write_text(
        f'format = 1\ndeadline = "{DEADLINE:%Y-%m-%d %H:%M}"\ntimezone = "America/Chicago"\n\n'
        f"[late]\npercent_per_day = 10\ngrace_minutes = 10\nmax_percent = 50\n{''.join(extensions)}",
        encoding="utf-8",
    )
    return files


def _names(rng: random.Random) -> Iterator[tuple[str, str]]:
    """No two alike, since a D2L download is matched to its gradebook by name."""
    pairs = [(given, family) for given in GIVEN.split() for family in FAMILY.split()]
    rng.shuffle(pairs)
    for lap in count():
        middle = "".join(chr(ord("A") + int(digit)) for digit in str(lap)) + "." if lap else ""
        yield from ((f"{given} {middle}".strip(), family) for given, family in pairs)


def _hanging(text: str, name: str) -> str:
    """The code with an endless loop at the start of the function that has this dotted name."""
    body = ast.parse(text).body
    for part in name.split("."):
        body = next(n for n in body if isinstance(n, ast.ClassDef | ast.FunctionDef) and n.name == part).body
    lines, indent = text.splitlines(keepends=True), " " * body[0].col_offset
    lines.insert(body[0].lineno - 1, f"{indent}while True:\n{indent}    pass\n")
    return "".join(lines)


def _notebook(text: str) -> str:
    code: dict[str, object] = {"cell_type": "code", "metadata": {}, "execution_count": None, "outputs": []}
    first, *classes = text.split("\n\n\nclass ")
    cells = [{**code, "source": source} for source in [first, *("class " + rest for rest in classes)]]
    title = {"cell_type": "markdown", "metadata": {}, "source": f"# {COLUMN}"}
    return json.dumps({"nbformat": 4, "nbformat_minor": 4, "metadata": {}, "cells": [title, *cells]})


def main() -> None:
    parser = argparse.ArgumentParser(description="Write an invented class to try `grader batch` on.")
    parser.add_argument("folder", type=Path, metavar="DIR")
    parser.add_argument("--students", type=int, default=40, metavar="N", help="how many hand in code")
    parser.add_argument("--hanging", type=int, default=0, metavar="K", help="how many of them loop for ever")
    parser.add_argument("--seed", type=int, default=0, metavar="S")
    parser.add_argument("--assignment", default="backprop")
    args = parser.parse_args()
    if not 0 <= args.hanging <= args.students:
        parser.error("--hanging must be from 0 to the number of students")
    files = write_class(args.folder, args.students, args.hanging, args.seed, args.assignment)
    print(
        f"grader batch {files.download} --gradebook {files.gradebook} --column '{COLUMN}' "
        f"--course {files.course} --assignment {args.assignment} --out {args.folder / 'results'}"
    )


if __name__ == "__main__":
    main()
