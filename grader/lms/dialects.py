"""Where each LMS's gradebook export keeps ids, names and grades, and which columns its import wants back."""

from __future__ import annotations

import re
from typing import NamedTuple

from grader.lms.worksheet import TITLES

Cells = list[str]


class Column(NamedTuple):
    """A column of grades."""

    position: int
    titles: tuple[str, ...]  # what the instructor may call it, shortest first
    out_of: str  # as written; empty if the export does not say
    upload_title: str
    takes_points: bool = True  # as far as the header tells


class Dialect(NamedTuple):
    system: str
    keys: list[int]  # columns of ids. The first one that is filled identifies the student
    names: list[int]  # given name first
    columns: list[Column]
    kept: list[int]  # columns that the upload repeats, besides the grade
    preamble: int = 0  # how many rows under the header are not students
    points_row: Cells | None = None  # the one of those that the upload repeats
    terms: tuple[tuple[str, int], ...] = ()  # the title and position of each such column of a worksheet
    comments: int | None = None


def recognise(header: Cells, below: list[Cells]) -> Dialect | None:
    """The dialect that has this header. `below` holds the next few rows, each as long as the header."""
    return _d2l(header) or _canvas(header, below) or _blackboard(header) or _moodle(header, below)


def fold(title: str) -> str:
    return " ".join(title.casefold().split())


def _find(header: Cells, *titles: str) -> list[int]:
    """The positions of those titles that the header has, in the order asked for."""
    squashed = [re.sub(r"[\s_]", "", title.casefold()) for title in header]
    return [squashed.index(key) for title in titles if (key := title.replace(" ", "")) in squashed]


def _d2l(header: Cells) -> Dialect | None:
    keys = _find(header, "orgdefinedid", "username")
    pattern = re.compile(r"((.+?)\s+Points\s+Grade)(?:\s*<(?:.*?MaxPoints:\s*([\d.,]+))?.*>)?", re.IGNORECASE)
    columns = [
        Column(
            position,
            (match[2], match[1], title),
            match[3] or "",
            f"{match[2]} Points Grade",
            not re.search(r"<\s*(Pass\W?Fail|SelectBox|Calculated|Formula)", title, re.IGNORECASE),
        )
        for position, title in enumerate(header)
        if (match := pattern.fullmatch(title))
    ]
    if not keys or not (columns or _find(header, "end-of-line indicator")):
        return None
    return Dialect(
        "D2L", keys + _find(header, "email"), _find(header, "first name", "last name"), columns, keys
    )


def _canvas(header: Cells, below: list[Cells]) -> Dialect | None:
    names = _find(header, "student") or _find(header, "lastname", "firstname")
    if not names or len(_find(header, "id", "section")) < 2:
        return None
    keys = _find(header, "id", "sis user id", "sis login id", "integration id")
    identity = names + keys + _find(header, "root account", "section")  # the import wants this order
    preamble = next((count for count, row in enumerate(below) if row[keys[0]].strip()), len(below))
    points = next((row for row in below[:preamble] if "points possible" in map(fold, row)), None)
    if points is None:  # in another language, it is the row that has a label
        points = next((row for row in below[:preamble] if row[min(names)].strip()), None)
    columns = []
    for position, title in enumerate(header):
        out_of = points[position].strip() if points else ""
        total = re.search(r"(Current|Final) (Score|Points|Grade)$", title) or out_of.startswith("(")
        if title and position not in identity and not total:
            columns.append(Column(position, (re.sub(r"\s*\(\d+\)$", "", title), title), out_of, title))
    return Dialect("Canvas", keys, names[::-1], columns, identity, preamble, points)


def _blackboard(header: Cells) -> Dialect | None:
    pattern = re.compile(r"(.+?)\s*(?:\[[^][:]*:\D*([\d.,]+)?\s*([^][]*)\])?\s*\|\s*(\d+)")
    matches = [
        (position, match) for position, title in enumerate(header) if (match := pattern.fullmatch(title))
    ]
    if not matches or not _find(header, "username"):
        return None
    columns = [
        Column(position, (match[1], match[4], match[0]), match[2] or "", match[0])
        for position, match in matches
        if not re.match("percentage|letter|text|complete", fold(match[3] or ""))
    ]
    keys = _find(header, "username", "student id")
    return Dialect("Blackboard", keys, _find(header, "first name", "last name"), columns, keys[:1])


def _moodle(header: Cells, below: list[Cells]) -> Dialect | None:
    everything = list(range(len(header)))
    if len(english := _find(header, "identifier", "grade")) == 2:
        key, grade = english
        out_of = [row[position] for row in below[:1] for position in _find(header, "maximum grade")]
        column = Column(grade, (header[grade],), "".join(out_of), header[grade], not _find(header, "scale"))
        terms = tuple((title, position) for title in TITLES for position in _find(header, title))
        comments = next(iter(_find(header, "feedback comments")), None)
        return Dialect(
            "Moodle",
            [key],
            _find(header, "full name"),
            [column],
            everything,
            terms=terms,
            comments=comments,
        )
    # The worksheet is in its user's language. Its ids read "Participant 9041", and the maximum follows the grade.
    words = {re.sub(r"\d+$", "#", row[0]) for row in below}
    if (
        len(header) < 6
        or len(words) != 1
        or not re.fullmatch(r"\D{3,}#", words.pop())
        or header[0][-1:].isdigit()
    ):
        return None
    columns = [
        Column(position - 1, (header[position - 1],), below[0][position], header[position - 1])
        for position in everything[2:]
        if re.fullmatch(r"\d+[.,]\d+", below[0][position]) and len({row[position] for row in below}) == 1
    ]
    return Dialect("Moodle", [0], [], columns[-1:], everything, comments=everything[-1]) if columns else None
