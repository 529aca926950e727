"""How each LMS names the files in its download. Each function tries one layout on a list of files."""

from __future__ import annotations

import os
import re
from collections.abc import Container
from contextlib import suppress
from datetime import datetime

from grader.archive import MB, File
from grader.errors import UnusableInput
from grader.lms.entries import Attempt, Collector, Entry, renamed, written_time

# A name may hold " - ", so the date is found by its year.
_D2L = re.compile(
    r"(?P<id>\d+)-\d+ - (?:(?P<key>[^\s/]*\d[^\s/]*) - )?(?P<name>[^/]+?) ?- "
    r"(?P<date>(?:(?!- )[^/])*?\b20\d\d\b(?:(?! - )[^/])+)(?: - |/)(?P<file>.+)",
    re.DOTALL,
)
_D2L_UNDERSCORES = re.compile(
    r"(?P<id>\d+)-\d+ - (?:(?P<key>[^\s/_]*\d[^\s/_]*)_)?(?P<name>(?:(?! - )[^/])+?)_"
    r"(?P<date>[^\W\d_]+\.? \d\d?, 20\d\d \d\d?[:_]?\d\d(?:\s?[AP]M)?)[_/](?P<file>.+)",
    re.DOTALL,
)
# Canvas keeps combining marks in a name, which \w does not match.
_CANVAS = re.compile(
    r"(?P<name>[\w\x80-\U0010ffff-]*?)(?P<late>_LATE|_late)?_(?P<id>\d+)_(?:\d+_(?P<file>[^/]+)|(?:text|link)\.html)"
)
_CANVAS_ANONYMOUS = re.compile(
    r"(?P<late>LATE_)?(?P<name>anon)_(?P<id>[A-Za-z0-9]{5})_(?:\d+_(?P<file>[^/]+)|(?:text|link)\.html)"
)
_MOODLE = re.compile(
    r"(?P<stamp>(?P<name>[^/]*?)(?:_(?P<id>\d+))?_assignsubmission_)[a-z]+(?:_?/|_)(?P<file>.+)", re.DOTALL
)
# The word before the time is "attempt" in English.
_BLACKBOARD = re.compile(
    r"(?P<head>[^/]+?_[^/]+?)_[^\W\d_]+_(?P<date>\d{4}(?:-\d\d){5})(?:\.txt|_(?P<file>.+))", re.DOTALL
)
_RECEIPT = re.compile(r"[^:]*: *(?P<name>.*?) *\((?P<username>[^()]+)\)\s*")


def d2l(files: list[File]) -> Collector:
    """`51234-77001 - Ada Quill - Oct 3, 2026 915 PM`, then ` - ` or `/`, then the file.

    Or `51234-77001 - A00123456_Ada_Quill_Oct 3, 2026 915 PM_`, then the file.
    """
    found = Collector()
    for file in files:
        if match := _D2L_UNDERSCORES.fullmatch(file.name) or _D2L.fullmatch(file.name):
            found.add(
                Entry(match["id"], match["name"].replace("_", " "), (match["key"],) if match["key"] else ()),
                Attempt(match["date"], written_time(match["date"])),
                renamed(file, match["file"]),
                stamp=file.name[: match.start("file")],
            )
        elif file.name != "index.html":
            found.strays.append(file)
    return found


def canvas(files: list[File], known: Container[str]) -> Collector:
    """`quillada[_LATE]_4021_88310_hw1.py`. `known` holds the gradebook's ids, if there is a gradebook."""
    found = Collector()
    for file in files:
        if match := _CANVAS_ANONYMOUS.fullmatch(file.name) or _canvas_match(file.name, known):
            name = file.name[: match.end("name")].removeprefix("LATE_")
            cut = match.start("file") if match["file"] else 0
            found.add(
                Entry(match["id"], name, (match["id"],)),
                Attempt(late=bool(match["late"])),
                renamed(file, file.name[cut:]),
                stamp=file.name[:cut],
            )
        else:
            found.strays.append(file)
    entries = found.entries
    # Names such as quill_2026_10_hw1.py fit the pattern too, but give everyone the same id.
    return found if 2 * len({entry.student for entry in entries}) > len(entries) else Collector()


def _canvas_match(name: str, known: Container[str]) -> re.Match[str] | None:
    """A group's name may end in a number, as in team_3_4021_88310_hw1.py; the gradebook tells which is the id."""
    first = match = _CANVAS.fullmatch(name)
    while match and match["id"] not in known:
        match = _CANVAS.fullmatch(name, match.start("id"))
    return match or first


def moodle(files: list[File]) -> Collector:
    """`Ada Quill_9041_assignsubmission_file`, then `/`, `_/` or `_`, then the file."""
    found = Collector()
    for file in files:
        if match := _MOODLE.fullmatch(file.name):
            found.add(
                Entry(match["id"] or match["name"], match["name"], (match["id"],) if match["id"] else ()),
                Attempt(),
                renamed(file, match["file"]),
                stamp=match["stamp"] + "file/",
            )
        else:
            found.strays.append(file)
    return found


def blackboard(files: list[File]) -> Collector:
    """`HW1_aquill_attempt_2026-10-03-21-15-07_hw1.py`, beside a receipt of that name which ends in `.txt`."""
    found = Collector()
    matches = [(file, _BLACKBOARD.fullmatch(file.name)) for file in files]
    people: dict[str, tuple[str, str]] = {}
    for file, match in matches:
        if match and not match["file"] and (person := _receipt(file, match["head"])):
            people[match["head"]] = person
    # The title and the username may both hold underscores. A receipt shows where one ends.
    titles = [head.removesuffix(username) for head, (username, _) in people.items()]
    common = os.path.commonprefix(titles or [match["head"] for _, match in matches if match])  # noqa: RUF071
    title_length = common.rfind("_") + 1
    for file, match in matches:
        if not match:
            found.strays.append(file)
            continue
        username, name = people.get(match["head"], (match["head"][title_length:], ""))
        attempt = Attempt(match["date"])
        with suppress(ValueError):
            attempt.time = datetime.strptime(match["date"], "%Y-%m-%d-%H-%M-%S")
        handed_in = [renamed(file, match["file"])] if match["file"] else []
        found.add(Entry(username, name, (username,)), attempt, *handed_in)
    return found


def _receipt(file: File, head: str) -> tuple[str, str] | None:
    """The username and name in a receipt's first line, "Name: Ada Quill (aquill)"."""
    try:
        line = file.read(MB).decode("utf-8-sig", errors="replace").lstrip().partition("\n")[0]
    except UnusableInput:
        return None
    match = _RECEIPT.fullmatch(line[:500])
    return (match["username"], match["name"]) if match and head.endswith("_" + match["username"]) else None


def plain(files: list[File]) -> Collector:
    """A file or a folder for each student. Files with the same stem are one student's."""
    found = Collector()
    for file in files:
        folder, _, rest = file.name.partition("/")
        student = folder if rest else os.path.splitext(folder)[0].removesuffix(".tar")
        found.add(Entry(student, keys=(student,)), Attempt(), renamed(file, rest or folder))
    return found
