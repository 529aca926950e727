"""What `grader batch` decides about each student, and what it leaves in the output folder."""

import io
import json
import os
import re
import runpy
import shlex
import shutil
import sqlite3
import zipfile
from contextlib import closing
from datetime import datetime
from pathlib import Path

import pytest
from lms_samples import (
    ADA,
    EARLY,
    LATER,
    MISSING,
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

from grader.authoring.catalogue import apply_edits
from grader.cli import main
from grader.course.output import Output, open_output
from grader.errors import GraderFault
from grader.judge.grading import Grader

ROOT = Path(__file__).parent.parent
TEMPLATE = "NN578_network2.py"
POLICY = 'timezone = "UTC"\ndeadline = "2026-10-03 12:00"\n[late]\npercent_per_day = 10\n'


@pytest.fixture
def run(tmp_path):
    """Grades a download against a gradebook. Gives the exit code, the rows and the uploaded grades."""

    def run(entries, course="", system="D2L", rows=None):
        (tmp_path / "course.toml").write_text(course, encoding="utf-8")
        entries = entries if isinstance(entries, dict) else download(system, entries)
        code = batch(
            write_zip(tmp_path / "download.zip", entries),
            tmp_path / "out",
            gradebook=write_table(tmp_path / "book.csv", rows or gradebook(system, [ZOE, ADA, SAM, MISSING])),
            column="Grade" if system == "Moodle" else "HW1",
            course=tmp_path / "course.toml",
        )
        if code == 2:
            return code, None, None
        key, grade = {"D2L": (1, 2), "Canvas": (3, 5), "Moodle": (1, 3)}[system]
        uploaded = {
            row[key].strip("#"): row[grade] for row in read_table(tmp_path / "out/upload.csv")[1:] if row[key]
        }
        return code, grades(tmp_path / "out"), uploaded

    return run


@pytest.fixture
def graded(monkeypatch):
    """The names of the files that really reach the grader. One called cursed.py meets a fault."""
    names, grade = [], Grader.grade

    def spy(self, submission):
        names.append(submission.name)
        if submission.name == "cursed.py":
            raise GraderFault("The sandbox went away.")
        return grade(self, submission)

    monkeypatch.setattr(Grader, "grade", spy)
    return names


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_raw_score_penalty_and_override_are_separate(run, solution):
    course = (
        POLICY
        + '[students.aquill]\noverride = 95\nreason = "=ill"\n[students.baway]\noverride = 0\nreason = "absent"'
    )
    code, rows, uploaded = run([(pupil, LATER, "hw.py", solution) for pupil in (ZOE, ADA)], course)
    columns = ["raw_score", "penalty", "override", "score", "override_reason"]
    assert [rows["4021"][column] for column in columns] == ["100", "10", "", "90", ""]
    assert [rows["4022"][column] for column in columns] == ["100", "10", "95", "95", "'=ill"]
    assert (code, uploaded) == (0, {"z_ovale": "18", "aquill": "19", "baway": "0"})
    assert "Replaces 11" in rows[MISSING.sid]["reason"]


@pytest.mark.parametrize("later", ["report", "starter"])
def test_an_earlier_attempt_is_graded_when_the_latest_holds_no_work(run, solution, grader, later):
    name, text = ("report.pdf", "%PDF") if later == "report" else ("hw.py", grader.assignment.template)
    code, rows, uploaded = run([(ADA, EARLY, "hw.py", solution), (ADA, LATER, name, text)], POLICY)
    assert (code, uploaded) == (0, {"aquill": "20"})
    assert "Oct 3, 2026 905 AM" in rows["4022"]["reason"]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("hw.ipynb", '{"cells": [{"cell_type": "code", "source": ["def f'),
        ("try.py", "class LeakyReLU:\n    def fn(z):\n        return z\n"),
    ],
)
def test_a_damaged_or_partial_last_attempt_waits_for_the_instructor(run, solution, name, text):
    handed_in = [(ADA, EARLY, "hw.py", solution), (ADA, LATER, name, text)]
    code, rows, uploaded = run(handed_in)
    assert (code, uploaded) == (1, {})
    assert '"Oct 3, 2026 905 AM"' in rows["4022"]["reason"] + rows["4022"]["flags"]
    assert run(handed_in, '[students.4022]\nattempt = "Oct 3, 2026 905 AM"')[::2] == (0, {"aquill": "20"})
    assert run(handed_in, '[students.4022]\nattempt = "Oct 4"')[0] == 2


def test_attempts_with_unreadable_dates_are_not_ordered_by_guess(run, solution):
    texts = {"03": solution, "04": flawed(solution)}
    code, rows, _ = run({f"5-7 - Sam Lee - {day}-10-2026 0915 - hw.py": text for day, text in texts.items()})
    assert code == 1 and "unclear which attempt" in rows["5"]["flags"]


def test_a_better_attempt_holds_the_grade_unless_the_course_file_chooses(run, solution, graded):
    handed_in = [(ADA, EARLY, "first.py", solution), (ADA, LATER, "second.py", flawed(solution))]
    code, rows, uploaded = run(handed_in)
    assert (code, uploaded) == (1, {})
    assert '"Oct 3, 2026 905 AM" gets 100 points, and "Oct 3, 2026 112 PM" 97' in rows["4022"]["flags"]
    assert run(handed_in, 'attempts = "best"')[::2] == (0, {"aquill": "20"})
    code, rows, uploaded = run(handed_in, 'attempts = "latest"')
    assert (code, uploaded) == (0, {"aquill": "19.4"}) and "gets 100 points" in rows["4022"]["reason"]
    assert graded == ["second.py", "first.py"]  # each once, over the three runs


def test_attempts_are_compared_after_their_penalties(run, solution, tmp_path):
    handed_in = [(ADA, EARLY, "hw.py", flawed(solution)), (ADA, LATER, "hw.py", solution)]
    assert run(handed_in, POLICY)[::2] == (1, {})
    assert run(handed_in, 'attempts = "best"\n' + POLICY)[::2] == (0, {"aquill": "19.4"})
    assert json.loads((tmp_path / "out/reports/4022.json").read_bytes())["score"] == 97
    course = f'attempts = "best"\n{POLICY}[students.4022]\ndays_late = 3'  # which is about the last attempt
    assert run(handed_in, course)[2] == {"aquill": "19.4"}


def test_each_remedy_that_is_printed_settles_that_student_alone(run, solution, capsys):
    files = {TEMPLATE: flawed(flawed(solution).replace("0.3 * z", "z")), "old/b.py": flawed(solution)}
    packed = io.BytesIO()
    write_zip(packed, files)
    handed_in = [(ADA, LATER, "hw.zip", packed.getvalue()), (ZOE, EARLY, "hw.py", solution)]
    course = '[students.z_ovale]\nreason = "Seen"\n'
    assert run(handed_in, course)[::2] == (1, {"z_ovale": "20"})
    block = re.search(r"(?m)^ +\[students.*\n( +#.*\n)+", capsys.readouterr().out)[0]
    for edits, grade in [
        ({'# file = "hw.zip/old/b.py"': 'file = "hw.zip/old/b.py"'}, "19.4"),
        ({"# accept": "accept"}, "18.6"),
        ({"# override = POINTS": "override = 50", "# reason": "reason"}, "10"),
    ]:
        chosen = apply_edits(block, edits.items())
        assert run(handed_in, course + chosen)[::2] == (0, {"aquill": grade, "z_ovale": "20"})


def test_a_missing_package_is_offered_as_a_remedy(run, solution, capsys):
    assert run([(ADA, EARLY, "hw.py", solution.replace("np.tanh(z)", "__import__('scipy')", 1))])[0] == 1
    assert "--allow scipy" in capsys.readouterr().out


def test_a_file_that_cannot_be_compiled_is_the_files_fault(run, solution):
    code, rows, uploaded = run([(ADA, EARLY, "hw.py", solution + "x = 1" + " + 1" * 25000)])
    assert (code, uploaded) == (1, {}) and "to compile" in rows["4022"]["reason"]


def test_a_name_that_is_not_utf8_is_graded_and_gets_its_feedback(tmp_path, solution):
    (tmp_path / "class").mkdir()
    for name in (b"j\xf6rg_4021_1_caf\xe9.py", b"j\xe4rg_4022_2_hw.py"):
        (tmp_path / "class" / os.fsdecode(name)).write_text(solution)
    assert batch(tmp_path / "class", tmp_path / "out") == 0
    with zipfile.ZipFile(tmp_path / "out/feedback.zip") as feedback:
        assert feedback.namelist() == ["jörg_4021_1_café.py", "järg_4022_2_hw.py"]


def test_canvas_feedback_for_a_tar_opens_as_one(run, solution, tmp_path):
    shutil.make_archive(tmp_path / "hw", "gztar", write_folder(tmp_path / "work", {"hw.py": solution}))
    assert run([(ADA, EARLY, "hw.tar.gz", (tmp_path / "hw.tar.gz").read_bytes())], "", "Canvas")[0] == 0
    shutil.unpack_archive(tmp_path / "out/feedback.zip", tmp_path / "back")
    shutil.unpack_archive(next((tmp_path / "back").iterdir()), tmp_path / "opened")
    assert "100" in (tmp_path / "opened/grader-report.html").read_text()


def test_the_folder_remembers_its_course_file(run, solution, tmp_path, capsys):
    run([(ADA, LATER, "hw.py", solution)], POLICY)
    moved = shutil.copytree(tmp_path, tmp_path.with_name(tmp_path.name + " moved"))
    assert batch(moved / "download.zip", moved / "out") == 0
    assert grades(moved / "out")["4022"]["score"] == "90"
    assert f"Using the course file {moved / 'course.toml'}" in capsys.readouterr().err
    (moved / "course.toml").unlink()
    assert batch(moved / "download.zip", moved / "out") == 2
    assert grades(moved / "out")["4022"]["score"] == "90"


@pytest.mark.parametrize(("course", "code"), [(POLICY, 2), ("", 0)])
def test_a_folder_of_version_1_opens_and_loses_no_penalty(run, solution, tmp_path, course, code):
    handed_in = [(ADA, LATER, "hw.py", solution)]
    before = run(handed_in, course)
    with closing(sqlite3.connect(tmp_path / "out/.grader-batch/ledger.sqlite")) as ledger:
        ledger.executescript("DROP TABLE course; DROP TABLE other_attempts; PRAGMA user_version = 1")
    assert [batch(tmp_path / "download.zip", tmp_path / "out") for _ in range(2)] == [code] * 2
    assert run(handed_in, course) == before


def test_an_option_that_is_given_twice_is_refused(tmp_path, capsys):
    with pytest.raises(SystemExit, match="2"):
        main(["batch", "class", f"--out={tmp_path}", "--course=a.toml", "--course=b.toml"])
    assert "--course is given twice" in capsys.readouterr().err


def test_a_full_disk_under_the_ledger_is_one_sentence(tmp_path, solution, monkeypatch, capsys):
    claim = Output.claim

    def claim_when_full(self, names):
        self._ledger.execute("PRAGMA max_page_count = 1")  # SQLite then answers as on a full disk
        claim(self, names)

    monkeypatch.setattr(Output, "claim", claim_when_full)
    source = write_folder(tmp_path / "class", {f"student {number}.txt": "" for number in range(200)})
    assert batch(source, tmp_path / "out") == 2
    assert capsys.readouterr().err.splitlines()[1:] == [
        f"grader: The ledger in {tmp_path / 'out'} cannot be written (database or disk is full); "
        "make room on its disk, and run again."
    ]


def test_a_fault_is_never_a_score(run, solution, graded, tmp_path):
    run([(ADA, EARLY, "hw.py", solution)])
    handed_in = [(ADA, EARLY, "cursed.py", solution), (ZOE, EARLY, "hw.py", solution)]
    code, rows, uploaded = run(handed_in)
    assert (code, uploaded) == (3, {"z_ovale": "20"})
    assert (rows["4022"]["status"], rows["4022"]["score"]) == ("needs_attention", "")
    assert sorted(path.name for path in (tmp_path / "out/reports").iterdir()) == ["4021.html", "4021.json"]


def test_canvas_late_marker_waits_for_the_number_of_days(run, solution, capsys, tmp_path):
    entries = {"quill_LATE_4022_1_hw.py": solution, "vale_4021_2_hw.py": solution}
    code, rows, uploaded = run(entries, POLICY, "Canvas")
    assert (code, uploaded) == (1, {"z_ovale": "20"})
    assert [rows["4022"][column] for column in ("raw_score", "penalty", "score")] == ["100", "", ""]
    assert "deduct again" not in capsys.readouterr().out
    assert run(entries, POLICY + "[students.4022]\ndays_late = 2", "Canvas")[2]["aquill"] == "16"
    assert all(
        "deduct again" in text
        for text in (capsys.readouterr().out, (tmp_path / "out/index.html").read_text())
    )


def test_moodles_time_comes_from_its_worksheet(run, solution):
    assert run([(ADA, datetime(2026, 1, 1), "hw.py", solution)], POLICY, "Moodle")[2] == {ADA.name: "18"}


def test_an_excused_student_stays_excused(run, solution):
    rows = gradebook("Canvas", [ADA])
    rows[-1][5] = "EX"
    assert run([(ADA, EARLY, "hw.py", solution)], "", "Canvas", rows)[::2] == (1, {})


def test_a_stray_file_waits_to_be_given_an_owner(run, solution):
    entries = {**download("D2L", [(ADA, EARLY, "hw.py", solution)]), "emailed.py": solution}
    code, rows, _ = run(entries)
    assert (code, rows["emailed"]["status"], rows["emailed"]["raw_score"]) == (1, "needs_attention", "100")
    assert run(entries, '[students.emailed]\ngradebook = "baway"')[::2] == (
        0,
        {"aquill": "20", "baway": "20"},
    )
    assert run(entries, "[students.emailed]\nignore = true")[::2] == (0, {"aquill": "20"})


@pytest.mark.parametrize("course", ["[students.aquil]\naccept = true", "[late]\npercent_per_day = 5", "x"])
def test_a_refused_run_grades_nothing_and_changes_nothing(run, solution, graded, tmp_path, course):
    run([(ADA, EARLY, "hw.py", solution)])
    before = contents(tmp_path / "out")
    assert run([(ADA, EARLY, "new.py", solution)], course)[0] == 2
    assert (graded, contents(tmp_path / "out")) == (["hw.py"], before)


def test_a_rerun_regrades_only_what_changed(tmp_path, solution, graded):
    source = write_folder(tmp_path / "class", {f"{name}.py": solution for name in "abcde"})
    out = source / "results" / "first"

    def rerun(**options):
        graded.clear()
        assert batch(source, out, **options) == 0
        return "".join(name[0] for name in graded)

    assert rerun() == "abcde"
    first = grades(out)
    assert (rerun(), grades(out)) == ("", first)
    (source / "a.py").write_text(flawed(solution))
    (source / "e.py").unlink()
    (out / "reports/b.html").unlink()
    (out / "reports/c.json").write_text("{")
    (out / "reports/notes.html").write_text("mine")
    assert rerun() == "abc"
    assert list(grades(out)) == list("abcd") and grades(out)["a"]["score"] != "100"
    assert sorted(path.stem for path in out.glob("reports/*.html")) == [*"abcd", "notes"]
    assert rerun(sandbox="none") == "abcd"
    assert rerun(sandbox="none", allow="yaml") == "abcd"


def test_an_earlier_upload_never_looks_current(run, solution, tmp_path):
    out = tmp_path / "out"
    run([(ADA, EARLY, "hw.py", solution)])
    first = (out / "upload.csv").read_bytes()
    for _ in range(2):
        assert batch(tmp_path / "download.zip", out) == 0
        assert not (out / "upload.csv").exists() and (out / "upload.csv.stale").read_bytes() == first
    run([(ADA, EARLY, "hw.py", solution)])
    assert [path.name for path in out.glob("upload*")] == ["upload.csv"]
    assert batch(tmp_path / "download.zip", out, gradebook=out / "upload.csv") == 2


@pytest.mark.parametrize("name", ["grades.csv", "index.html", "reports/a.json", "reports"])
def test_someone_elses_file_is_never_overwritten(tmp_path, solution, name):
    out = write_folder(tmp_path / "out", {name: "mine"})
    assert batch(write_folder(tmp_path / "class", {"a.py": solution}), out) == 2
    assert (out / name).read_text() == "mine"


def test_out_cannot_hide_a_student(tmp_path, solution):
    source = write_folder(tmp_path, {"a/hw.py": solution, "b/hw.py": solution})
    assert (batch(source, source), batch(source, source / "a")) == (2, 2)


def test_a_newer_or_busy_folder_is_refused(tmp_path, solution, capsys):
    source, out = write_folder(tmp_path / "class", {"a.py": solution}), tmp_path / "out"
    with open_output(out):
        assert batch(source, out) == 2
    ledger = sqlite3.connect(out / ".grader-batch/ledger.sqlite")
    ledger.execute("PRAGMA user_version = 99")
    ledger.close()
    assert batch(source, out) == 2
    assert re.search("(?s)Another run.*newer grader", capsys.readouterr().err)


def test_awkward_names_get_reports_of_their_own(tmp_path, solution):
    names = ["Ada", "ada", "con", "<b>#?%", "=1+1", "é" * 200]
    assert (
        batch(write_zip(tmp_path / "c.zip", {f"{name}.py": solution for name in names}), tmp_path / "out")
        == 0
    )
    reports = {
        path.name.casefold(): json.loads(path.read_bytes()) for path in tmp_path.glob("out/reports/*.json")
    }
    assert sorted(report["submission"] for report in reports.values()) == sorted(
        f"{name}.py" for name in names
    )
    assert "con.json" not in reports and "'=1+1" in grades(tmp_path / "out")


def test_the_sample_class_grades_cleanly(tmp_path, grader, monkeypatch, capsys):
    sample = runpy.run_path(str(ROOT / "examples/sample_class.py"))
    assert len(set(sample["sources"](grader.assignment, 200, hanging=3))) == 200
    monkeypatch.setattr("sys.argv", ["sample_class.py", str(tmp_path), "--students=16"])
    sample["main"]()
    assert main([*shlex.split(capsys.readouterr().out)[1:], "--jobs=1"]) == 0
    rows = grades(tmp_path / "results").values()
    assert [row["status"] for row in rows].count("graded") == 16 == len(rows) - 2
    assert any(row["penalty"] not in ("", "0") for row in rows)
    assert len({row["raw_score"] for row in rows}) > 3


def test_the_guides_course_file_is_valid(run, solution):
    example = re.search(
        "```toml\n(.*?)```", (ROOT / "docs/instructor.md").read_text(encoding="utf-8"), re.DOTALL
    )[1]
    entries = {
        f"{key}-7 - {pupil.name} - Oct 5, 2026 915 PM - hw.py": solution
        for key, pupil in [(1, ZOE), (2, ADA), (51234, SAM)]
    }
    assert run(entries, example)[::2] == (0, {"z_ovale": "20", "aquill": "17", "slee1": "16"})
