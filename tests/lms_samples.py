"""One invented class in every LMS's formats, and ways to run `grader batch` on it."""

import csv
import io
import subprocess
import sys
import time
import zipfile
from datetime import datetime
from typing import NamedTuple

import psutil

from grader.cli import main


class Pupil(NamedTuple):
    given: str
    family: str
    username: str
    sid: str
    lms_id: int

    @property
    def name(self):
        return f"{self.given} {self.family}"


ZOE = Pupil("Zoë", "O'Vale-Núñez", "z_ovale", "00123456", 4021)
ADA = Pupil("Ada", "Quill - Smith", "aquill", "00123457", 4022)
SAM = Pupil("Sam", "Lee", "slee1", "00123458", 4023)
OTHER_SAM = Pupil("Sam", "Lee", "slee2", "00123459", 4024)
MISSING = Pupil("Björn", "Away", "baway", "00123460", 4025)
CLASS = [ZOE, ADA, SAM, OTHER_SAM, MISSING]
EARLY, LATER = datetime(2026, 10, 3, 9, 5), datetime(2026, 10, 3, 13, 12)


def download(system, handed_in):
    """The entries of a zip. `handed_in` holds (pupil, time, file name, text), oldest first."""
    entries = {"index.html": "<table></table>"} if system == "D2L" else {}
    if system in ("Canvas", "Moodle", "Gradescope"):  # they give only the current attempt
        latest = {pupil: when for pupil, when, _, _ in handed_in}
        handed_in = [item for item in handed_in if item[1] == latest[item[0]]]
    index = {}
    for number, (pupil, when, name, text) in enumerate(handed_in):
        if system == "D2L":
            stamp = f"{when:%b} {when.day}, {when.year} {int(f'{when:%I}')}{when:%M %p}"
            entries[f"{pupil.lms_id}-77001 - {pupil.name} - {stamp} - {name}"] = text
        elif system == "Canvas":
            squashed = "".join(filter(str.isalnum, pupil.family + pupil.given)).lower()
            entries[f"{squashed}_{pupil.lms_id}_{88310 + number}_{name}"] = text
        elif system == "Moodle":
            cleaned = pupil.name.replace("'", "")
            entries[f"{cleaned}_{pupil.lms_id}_assignsubmission_file/{name}"] = text
        elif system == "Blackboard":
            stem = f"HW_1_{pupil.username}_attempt_{when:%Y-%m-%d-%H-%M-%S}"
            entries[f"{stem}.txt"] = f"Name: {pupil.name} ({pupil.username})\r\nAssignment: HW_1\r\n"
            entries[f"{stem}_{name}"] = text
        else:
            entries[f"assignment_9_export/submission_{pupil.lms_id}/{name}"] = text
            index[pupil] = (
                f"submission_{pupil.lms_id}:\n  :submitters:\n  - :name: {pupil.name}\n    :sid: {pupil.sid}\n"
                f"    :email: {pupil.username}@example.edu\n  :created_at: {when}.000000000 Z\n"
            )
    if index:
        entries["assignment_9_export/submission_metadata.yml"] = "---\n" + "".join(index.values())
    return entries


def gradebook(system, pupils=CLASS):
    """The export's rows. The column is out of 20, and the missing student already has 11 in it."""
    held = {pupil: "11" if pupil == MISSING else "" for pupil in pupils}
    if system == "D2L":
        items = [
            f"{item} Points Grade <Numeric MaxPoints:{most} Weight:5>"
            for item, most in (("HW1", 20), ("HW10", 5))
        ]
        return [["OrgDefinedId", "Username", "Last Name", "First Name", *items, "End-of-Line Indicator"]] + [
            [f"#{p.sid}", f"#{p.username}", p.family, p.given, held[p], "4", "#"] for p in pupils
        ]
    if system == "Canvas":
        return [
            [
                "Student",
                "ID",
                "SIS User ID",
                "SIS Login ID",
                "Section",
                "HW1 (5512)",
                "HW10 (5513)",
                "Final Score",
            ],
            ["", "", "", "", "", "Manual Posting", "", ""],
            ["    Points Possible", "", "", "", "", "20.00", "5.00", "(read only)"],
        ] + [
            [f"{p.family}, {p.given}", str(p.lms_id), p.sid, p.username, "Lab A", held[p], "4", "80"]
            for p in pupils
        ]
    if system == "Moodle":
        header = ["Identifier", "Full name", "Status", "Grade", "Maximum Grade", "Last modified (submission)"]
        when = "Saturday, 3 October 2026, 1:12 PM"
        return [[*header, "Last modified (grade)", "Feedback comments"]] + [
            [f"Participant {p.lms_id}", p.name, "Submitted", held[p], "20.00", when, "-", "- see me,\nplease"]
            for p in pupils
        ]
    items = ["HW1 [Total Pts: 20 Score] |409001", "HW10 [Total Pts: 5 Score] |409002"]
    return [["Last Name", "First Name", "Username", "Student ID", *items]] + [
        [p.family, p.given, p.username, p.sid, held[p] or "Needs Grading", "4"] for p in pupils
    ]


def write_table(path, rows, encoding="utf-8-sig", delimiter=","):
    with path.open("w", encoding=encoding, newline="") as stream:
        csv.writer(stream, delimiter=delimiter).writerows(rows)
    return path


def read_table(path):
    return list(csv.reader(io.StringIO(path.read_bytes().decode("utf-8-sig"), newline="")))


def write_zip(path, entries):
    with zipfile.ZipFile(path, "w") as archive:
        for name, text in entries.items():
            archive.writestr(name, text)
    return path


def write_folder(path, entries):
    for name, text in entries.items():
        (path / name).parent.mkdir(parents=True, exist_ok=True)
        (path / name).write_text(text, encoding="utf-8")
    return path


def flawed(solution):
    """The solution with one function that gives nothing useful, which costs some points but not all."""
    return solution + "\nTanh.derivative = staticmethod(lambda z: z)\n"


def arguments(source, out, **options):
    options = options if "scheduler" in options else {"jobs": 1, **options}
    return ["batch", str(source), f"--out={out}", *(f"--{name}={value}" for name, value in options.items())]


def batch(source, out, **options):
    return main(arguments(source, out, **options))


class Running(subprocess.Popen):
    def communicate(self):
        try:
            return super().communicate(timeout=60)
        finally:
            self.kill()


def start_batch(source, out, cwd=None, **options):
    command = [sys.executable, "-m", "grader", *arguments(source, out, **options)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return Running(command, cwd=cwd, start_new_session=True, **pipes)


def grades(out):
    header, *rows = read_table(out / "grades.csv")
    assert len({row[0] for row in rows}) == len(rows)
    return {row[0]: dict(zip(header, row, strict=True)) for row in rows}


def wait_until(condition, timeout_s=60):
    deadline = time.monotonic() + timeout_s
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.01)
    return result


def is_gone(process):
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
