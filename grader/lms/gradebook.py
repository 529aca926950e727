"""Reads an LMS's gradebook export, and writes scores for one of its columns as that LMS imports them."""

from __future__ import annotations

import csv
import io
import re
import unicodedata
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from decimal import ROUND_HALF_UP, Decimal
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from charset_normalizer import from_bytes

from grader.archive import MB, File
from grader.errors import UnusableInput
from grader.lms.dialects import Cells, Column, Dialect, fold, recognise
from grader.lms.worksheet import NO_TERMS, Terms, read_terms

MAX_GRADEBOOK_BYTES = 100 * MB
_HEADER_WITHIN_ROWS = 20
_NO_POINTS = {"complete", "incomplete", "pass", "fail"}


class Student(NamedTuple):
    """One row of a gradebook."""

    id: str
    name: str
    keys: tuple[str, ...]  # the id, and any username, student number or email
    grade: str  # what the column holds now
    terms: Terms
    cells: Cells  # those that the upload repeats


@dataclass(frozen=True)
class Gradebook:
    dialect: Dialect
    column: Column
    out_of: float
    header: Cells
    students: list[Student]

    @property
    def system(self) -> str:
        return self.dialect.system

    def scaled(self, share: float) -> str:
        """A share of full marks in the column's points, to the two decimals that every LMS keeps."""
        points = Decimal(f"{min(share, 1) * self.out_of:.9f}").quantize(Decimal("0.01"), ROUND_HALF_UP)
        return f"{points.normalize():f}"

    def changes(self, student: Student, share: float) -> bool:
        """Whether the student has another number in the column already."""
        held = student.grade.replace(",", ".")
        return bool(re.fullmatch(r"\d+(\.\d+)?", held)) and Decimal(held) != Decimal(self.scaled(share))

    def upload(self, shares: Iterable[tuple[Student, float]], as_text: Callable[[str], str]) -> bytes:
        """Only these students, as an empty cell can erase a grade. `as_text` disarms a spreadsheet formula."""
        dialect, grade = self.dialect, self.column.position
        order = dialect.kept if grade in dialect.kept else [*dialect.kept, grade]
        exact = {*dialect.keys, dialect.comments}  # the LMS reads these back
        out = io.StringIO()
        writer = csv.writer(out, quoting=csv.QUOTE_ALL if self.system == "Blackboard" else csv.QUOTE_MINIMAL)

        def write(kept: Iterable[str], value: str, end: str = "#") -> None:
            cells = {**dict(zip(dialect.kept, kept, strict=True)), grade: value}
            writer.writerow([cells[position] for position in order] + [end] * (self.system == "D2L"))

        write(
            (self.header[position] for position in dialect.kept),
            self.column.upload_title,
            "End-of-Line Indicator",
        )
        if dialect.points_row:
            write((dialect.points_row[position] for position in dialect.kept), self.scaled(1))
        for student, share in shares:
            kept = zip(dialect.kept, student.cells, strict=True)
            write(
                (cell if at in exact or cell == "-" else as_text(cell) for at, cell in kept),
                self.scaled(share),
            )
        return out.getvalue().encode("utf-8-sig" if self.system == "Blackboard" else "utf-8")


def read_gradebook(path: Path, title: str | None, out_of: float | None = None) -> Gradebook:
    """`title` may be left out if there is one column of points, and `out_of` if the export states it."""
    text = _text(path)
    try:
        dialect, header, delimiter, skipped = _find_header(path, text)
        column = _choose_column(path, dialect, title)
        reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, strict=True)
        rows = islice(filter(_is_filled, reader), skipped + dialect.preamble, None)
        students: dict[str, Student] = {}
        for row in rows:
            where = f"{path.name}, line {reader.line_num}"
            if _is_filled(row[len(header) :]):
                raise UnusableInput(f"{where} has more cells than the header; is a comma not in quotes?")
            if [cell.strip() for cell in _padded(row, header)] == header:
                continue
            student = _student(where, _padded(row, header), dialect, column)
            if students.setdefault(student.id, student) is not student:
                raise UnusableInput(f"{where} repeats the id {student.id}; export the gradebook again.")
    except csv.Error as error:
        raise UnusableInput(f"{path.name} is not valid CSV ({error}); export the gradebook again.") from None
    if not students:
        raise UnusableInput(f"{path.name} lists no students.")
    marks = {student.grade.casefold() for student in students.values()}
    if not column.takes_points or marks & _NO_POINTS or re.fullmatch(r"0([.,]0+)?", column.out_of.strip()):
        raise UnusableInput(
            f'"{column.titles[0]}" in {path.name} takes no points, so {dialect.system} would not keep a score in '
            "it. Set it to be graded in points, and export the gradebook again."
        )
    return Gradebook(dialect, column, _maximum(path, column, out_of), header, list(students.values()))


def _text(path: Path) -> str:
    data = File.at(path).read(MAX_GRADEBOOK_BYTES)
    if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise UnusableInput(
            f"{path.name} is an Excel workbook or a zip; export or save the gradebook as CSV."
        )
    encodings = ["ascii", "utf_8", "utf_16", "cp1252"]
    matches = from_bytes(data, cp_isolation=encodings, threshold=10, preemptive_behaviour=False)
    # The strictest that fits. The library's own ranking can take UTF-8 Chinese for Windows-1252.
    match = min(matches, key=lambda match: encodings.index(match.encoding), default=None)
    if match is None or "\0" in str(match):
        raise UnusableInput(f"{path.name} is not in an encoding that the grader reads; save it as CSV UTF-8.")
    return str(match)


def _find_header(path: Path, text: str) -> tuple[Dialect, Cells, str, int]:
    """Also gives the delimiter, and the number of filled rows down to the header."""
    for delimiter in ",;\t":
        reader = csv.reader(io.StringIO(text[:MB], newline=""), delimiter=delimiter)
        try:
            rows = list(islice(filter(_is_filled, reader), 2 * _HEADER_WITHIN_ROWS))
        except csv.Error:
            continue
        for count, row in enumerate(rows[:_HEADER_WITHIN_ROWS], 1):
            header = [cell.strip() for cell in row]
            while not header[-1]:
                header.pop()
            if dialect := recognise(header, [_padded(below, header) for below in rows[count:]]):
                return dialect, header, delimiter, count
    raise UnusableInput(
        f"{path.name} has no header that the grader knows. It reads the grade export of D2L (OrgDefinedId or "
        "Username), Canvas (Student, ID, Section) or Blackboard (Username), or Moodle's grading worksheet "
        "(Identifier, Grade), separated by commas, semicolons or tabs. Moodle's ordinary gradebook export will "
        "not do: switch on Offline grading worksheet among the assignment's feedback types."
    )


def _is_filled(row: Cells) -> bool:
    return any(cell.strip() for cell in row)


def _padded(row: Cells, header: Cells) -> Cells:
    return (row + [""] * len(header))[: len(header)]


def _choose_column(path: Path, dialect: Dialect, title: str | None) -> Column:
    def key(text: str) -> str:
        return fold(unicodedata.normalize("NFC", text))

    found = [column for column in dialect.columns if title is None or key(title) in map(key, column.titles)]
    if len(found) == 1:
        return found[0]
    if not dialect.columns:
        raise UnusableInput(
            f"{path.name} has no column of points; create it in {dialect.system} and export again."
        )
    if found and title is not None:
        options = ", ".join(f'"{column.titles[-1]}"' for column in found)
        raise UnusableInput(
            f'{path.name} has several columns called "{title}"; give --column one of {options}.'
        )
    options = ", ".join(f'"{column.titles[0]}"' for column in dialect.columns)
    problem = (
        "has several columns of points" if title is None else f'has no column of points called "{title}"'
    )
    raise UnusableInput(f"{path.name} {problem}; give --column one of {options}.")


def _maximum(path: Path, column: Column, given: float | None) -> float:
    # Three digits after the mark could be thousands or thousandths.
    plain = re.fullmatch(r"\d+(?:[.,](?:\d{1,2}|\d{4,}))?", column.out_of.strip())
    stated = float(plain[0].replace(",", ".")) if plain else None
    what = f'"{column.titles[0]}" in {path.name}'
    if stated and given and stated != given:
        raise UnusableInput(f"{what} is out of {stated:g}, but the course file has out_of = {given:g}.")
    if maximum := stated or given:
        return maximum
    problem = f'has the maximum "{column.out_of}", which is unclear' if column.out_of else "has no maximum"
    raise UnusableInput(f"{what} {problem}; give it in the course file, as in out_of = 20.")


def _student(where: str, row: Cells, dialect: Dialect, column: Column) -> Student:
    for position in dialect.keys:
        row[position] = row[position].strip()
    keys = [key for position in dialect.keys if (key := row[position].removeprefix("#"))]
    needed = [
        row[position].removeprefix("#") for position in dialect.keys[: 2 if dialect.system == "D2L" else 1]
    ]
    if not any(needed) or (dialect.system == "Moodle" and not needed[0][-1].isdigit()):
        raise UnusableInput(f"{where} has no student id; remove that row, or export the gradebook again.")
    if rounded := next((key for key in needed if re.fullmatch(r"\d[.,]\d+E\+\d+", key, re.IGNORECASE)), None):
        raise UnusableInput(
            f"{where} has the id {rounded}, which a spreadsheet rounded; export the gradebook again."
        )
    if dialect.system == "Moodle":
        keys[0] = re.sub(r"^\D+(?=\d+$)", "", keys[0])
    return Student(
        keys[0],
        unicodedata.normalize("NFC", " ".join(" ".join(row[position] for position in dialect.names).split())),
        tuple(keys),
        row[column.position].strip(),
        read_terms({title: row[position] for title, position in dialect.terms})
        if dialect.terms
        else NO_TERMS,
        [row[position] for position in dialect.kept],
    )
