"""The feedback archive: each student's report, under the name by which their LMS returns it to them."""

from __future__ import annotations

import io
import json
import re
import tarfile
import zipfile
from collections.abc import Iterable
from typing import IO

from grader.course.output import Output
from grader.course.roster import Person
from grader.course.settle import adjustment
from grader.lms.entries import Attempt
from grader.report import Report
from grader.reports.page import escape
from grader.reports.rows import Row
from grader.reports.student import report_page
from grader.reports.terminal import render

SYSTEMS = ("D2L", "Canvas", "Moodle")  # those that take feedback files in bulk
PAGE = "grader-report.html"


def write_feedback(
    stream: IO[bytes], system: str, graded: Iterable[tuple[Person, Row, Attempt]], output: Output
) -> None:
    written = set()
    with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for person, row, attempt in graded:
            own = next(file.name for file in attempt.files if f"{row.file}/".startswith(f"{file.name}/"))
            stamp = attempt.stamps.get(own)
            if system == "Moodle" and person.listed:  # a group's id would be taken for some student's
                stamp = re.sub(r"[_/\\]", " ", person.name) + f"_{person.listed.id}_assignsubmission_file/"
            if not stamp or stamp in written:  # a stray file has none, and a group shares one
                continue
            written.add(stamp)
            if system == "Canvas":
                archive.writestr(stamp + own, _like(own.lower(), row, output))
            else:
                archive.writestr(stamp + PAGE, _page(row, output))


def _report(row: Row, output: Output) -> Report:
    return Report.from_json(output.read(row.link.removesuffix(".html") + ".json"))


def _page(row: Row, output: Output) -> bytes:
    if words := adjustment(row):
        return report_page(_report(row, output), f'<p class="notice warn">{escape(words)}</p>').encode()
    return output.read(row.link)


def _like(name: str, row: Row, output: Output) -> bytes:
    """Canvas offers a returned file under the name of the student's own, so it must open as that type."""
    if name.endswith(".zip"):
        packed = io.BytesIO()
        with zipfile.ZipFile(packed, "w") as archive:
            archive.writestr(PAGE, _page(row, output))
        return packed.getvalue()
    if tar := re.search(r"\.t(?:ar\.?)?(gz|bz2|xz|)$", name):
        packed, page, entry = io.BytesIO(), _page(row, output), tarfile.TarInfo(PAGE)
        entry.size = len(page)
        with tarfile.open(fileobj=packed, mode=f"w:{tar[1]}") as bundle:  # type: ignore[call-overload]
            bundle.addfile(entry, io.BytesIO(page))
        return packed.getvalue()
    text = f"{adjustment(row)}\n{render(_report(row, output))}".strip()
    if name.endswith(".ipynb"):
        cell = {"cell_type": "raw", "metadata": {}, "source": text}
        return json.dumps({"nbformat": 4, "nbformat_minor": 4, "metadata": {}, "cells": [cell]}).encode()
    return "".join(f"# {line}".rstrip() + "\n" for line in text.splitlines()).encode()
