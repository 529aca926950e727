"""Each system's download and gradebook go in, and what that system imports comes out."""

import json
import re
import zipfile

import pytest
from lms_samples import (
    ADA,
    CLASS,
    EARLY,
    LATER,
    MISSING,
    OTHER_SAM,
    SAM,
    ZOE,
    batch,
    download,
    flawed,
    gradebook,
    grades,
    read_table,
    write_folder,
    write_table,
    write_zip,
)

from grader.submission import Submission


@pytest.fixture(scope="module")
def handed_in(solution, grader):
    return [
        (ZOE, EARLY, "hw.py", flawed(solution)),
        (ZOE, LATER, "hw - final_2.py", solution),
        (ZOE, LATER, "report.pdf", "%PDF-1.4"),
        (ADA, EARLY, "hw.py", flawed(solution).replace("0.3 * z", "z")),
        (ADA, LATER, "hw.py", flawed(solution)),
        (SAM, EARLY, "hw.py", solution),
        (OTHER_SAM, EARLY, "hw.py", grader.assignment.template),
    ]


@pytest.fixture(scope="module")
def expected(solution, grader):
    partial = grader.grade(Submission("hw.py", flawed(solution))).score
    assert 50 < partial < 100
    return {ZOE: 20, ADA: partial / 5, SAM: 20, OTHER_SAM: 0}


def imported(system, path):
    """The grades that the system would take from the file, by its documented rules."""
    header, *rows = read_table(path)
    if system == "D2L":
        assert header == ["OrgDefinedId", "Username", "HW1 Points Grade", "End-of-Line Indicator"]
        keys = {(f"#{p.sid}", f"#{p.username}", "#"): p for p in CLASS}
        return {keys[row[0], row[1], row[3]]: float(row[2]) for row in rows}
    if system == "Canvas":
        assert header == ["Student", "ID", "SIS User ID", "SIS Login ID", "Section", "HW1 (5512)"]
        assert rows.pop(0) == ["    Points Possible", "", "", "", "", "20"]
        return {next(p for p in CLASS if str(p.lms_id) == row[1]): float(row[5]) for row in rows}
    if system == "Moodle":
        original = {row[0]: row for row in gradebook(system)}
        assert header == original["Identifier"]
        assert all(row[:3] + row[4:] == original[row[0]][:3] + original[row[0]][4:] for row in rows)
        return {next(p for p in CLASS if f"Participant {p.lms_id}" == row[0]): float(row[3]) for row in rows}
    assert path.read_bytes().startswith('\ufeff"Username","HW1 [Total Pts: 20 Score] |409001"\r\n'.encode())
    return {next(p for p in CLASS if p.username == row[0]): float(row[1]) for row in rows}


@pytest.mark.parametrize(
    ("source_system", "system", "write"),
    [
        ("Canvas", "Canvas", write_zip),
        ("Moodle", "Moodle", write_zip),
        ("Moodle", "Moodle", write_folder),
        ("Blackboard", "Blackboard", write_zip),
        ("Gradescope", "Canvas", write_zip),
        ("Gradescope", "D2L", write_folder),
    ],
)
def test_ids_tell_namesakes_apart(tmp_path, handed_in, expected, source_system, system, write):
    source = write(tmp_path / "download", download(source_system, handed_in))
    book = write_table(tmp_path / "book.csv", gradebook(system))
    assert (
        batch(source, tmp_path / "out", gradebook=book, column="Grade" if system == "Moodle" else "HW1") == 0
    )
    assert imported(system, tmp_path / "out/upload.csv") == expected
    rows = grades(tmp_path / "out").values()
    assert sorted(row["status"] for row in rows) == ["graded"] * 4 + ["nothing_to_grade"]
    assert [row["file"] for row in rows if "Zoë" in row["name"]] == ["hw - final_2.py"]
    assert [row["reason"] for row in rows if MISSING.given in row["name"]] == ["No submission."]


@pytest.mark.parametrize("write", [write_zip, write_folder])
def test_d2l_namesakes_wait_for_the_course_file(tmp_path, handed_in, expected, write):
    source, out = write(tmp_path / "download", download("D2L", handed_in)), tmp_path / "out"
    options = {"gradebook": write_table(tmp_path / "book.csv", gradebook("D2L")), "column": "HW1"}
    assert batch(source, out, **options) == 1
    assert imported("D2L", out / "upload.csv") == {pupil: expected[pupil] for pupil in (ZOE, ADA)}
    for student in ("4023", "4024"):
        row = grades(out)[student]
        assert row["status"] == "needs_attention"
        assert SAM.sid in row["reason"] and OTHER_SAM.sid in row["reason"]

    course = tmp_path / "course.toml"
    course.write_text(f'[students.4023]\ngradebook = "{SAM.sid}"\n[students.4024]\ngradebook = "slee2"\n')
    assert batch(source, out, course=course, **options) == 0
    assert imported("D2L", out / "upload.csv") == expected
    assert list(grades(out)) == [MISSING.sid, "4021", "4022", "4023", "4024"]


@pytest.mark.parametrize(
    ("system", "name"),
    [
        ("D2L", "4021-77001 - Zoë O'Vale-Núñez - Oct 3, 2026 112 PM - grader-report.html"),
        ("Moodle", "Zoë OVale-Núñez_4021_assignsubmission_file/grader-report.html"),
        ("Canvas", "ovalenúñezzoë_4021_88310_hw - final_2.py"),
    ],
)
def test_feedback_goes_back_under_the_downloads_names(tmp_path, handed_in, system, name):
    course = tmp_path / "course.toml"
    course.write_text('[students.4021]\noverride = 77\nreason = "private"\n')
    assert (
        batch(write_zip(tmp_path / "d.zip", download(system, handed_in)), tmp_path / "out", course=course)
        == 0
    )
    with zipfile.ZipFile(tmp_path / "out/feedback.zip") as archive:
        assert len(archive.namelist()) == 4
        text = archive.read(name).decode()
    assert "All 31 checks passed" in text and "set your grade to 77" in text and "private" not in text
    if system == "Canvas":
        assert all(re.match("#", line) for line in text.splitlines())


def test_canvas_feedback_opens_as_the_type_that_was_handed_in(tmp_path, solution):
    notebook = json.dumps({"nbformat": 4, "cells": [{"cell_type": "code", "source": solution}]})
    packed = write_zip(tmp_path / "own.zip", {"hw/hw.py": solution}).read_bytes()
    source = write_zip(
        tmp_path / "d.zip", {"a_1_10_hw.ipynb": notebook, "b_2_20_a.pdf": "%PDF", "b_2_21_hw.zip": packed}
    )
    assert batch(source, tmp_path / "out") == 0
    with zipfile.ZipFile(tmp_path / "out/feedback.zip") as archive:
        assert "100/100" in json.loads(archive.read("a_1_10_hw.ipynb"))["cells"][0]["source"]
        assert zipfile.ZipFile(archive.open("b_2_21_hw.zip")).namelist() == ["grader-report.html"]
