"""Moodle's worksheet is obeyed: extensions, personal due dates, drafts, locked grades and groups."""

import zipfile

import pytest
from lms_samples import batch, grades, read_table, write_table, write_zip

HEADER = ["Identifier", "Full name", "Status", "Group", "Due date", "Grade", "Maximum grade"]
HEADER += ["Grade can be changed", "Last modified (submission)", "Last modified (grade)"]
COURSE = 'deadline = "2026-10-03 23:59"\ntimezone = "America/Chicago"\n[late]\npercent_per_day = 10\n'


def on(day, time="11:59 PM"):
    return f"Monday, {day} October 2026, {time}"


def row(number, status="Submitted for grading", group="", due=3, is_open="Yes", submitted=6):
    times = [on(submitted, "9:15 PM"), "-"]
    return [f"Participant {number}", f"Pupil {number}", status, group, on(due), "", "100.00", is_open, *times]


@pytest.fixture
def run(tmp_path, solution):
    def run(rows, folders=None, course=COURSE):
        folders = folders or [f"{name}_{key.split()[1]}" for key, name, *_ in rows]
        files = {f"{folder}_assignsubmission_file/work.py": solution for folder in folders}
        (tmp_path / "course.toml").write_text(course)
        book = write_table(tmp_path / "book.csv", [HEADER, *rows])
        source = write_zip(tmp_path / "download.zip", files)
        assert batch(source, tmp_path / "out", gradebook=book, course=tmp_path / "course.toml") < 2
        return {int(cells[0].split()[1]): cells[5] for cells in read_table(tmp_path / "out/upload.csv")[1:]}

    return run


def extended(until, rest=""):
    return f"Submitted for grading - Extension granted until: {until}{rest}"


def test_each_student_has_their_own_deadline(run):
    rows = [row(1), row(2, extended(on(7))), row(3, extended(on(5), " - 21 hours late")), row(4, due=7)]
    rows += [row(5, due=2), row(6, extended(on(7)))]
    course = COURSE + '[students.6]\nextension = "2026-10-04 23:59"'
    assert run(rows, course=course) == {1: "70", 2: "100", 3: "90", 4: "100", 5: "60", 6: "80"}


def test_a_course_file_may_give_everyone_longer_than_moodle_does(run):
    assert run([row(1, due=1), row(2, due=1), row(3, due=7)]) == {1: "70", 2: "70", 3: "100"}


def test_an_extension_that_cannot_be_read_holds_only_late_work(run):
    assert run([row(1, extended("07/10/26")), row(2, extended("07/10/26"), submitted=3)]) == {2: "100"}


def test_drafts_and_locked_grades_are_held(run, tmp_path):
    rows = [row(1, "Draft (not submitted)", submitted=3), row(2, is_open="No", submitted=3)]
    assert run(rows) == {}
    assert [each["status"] for each in grades(tmp_path / "out").values()] == ["needs_attention"] * 2
    assert run(rows, course="[students.1]\naccept = true\n[students.2]\naccept = true") == {1: "100"}


def test_each_member_of_a_group_gets_its_grade_and_its_feedback(run, tmp_path):
    """The group's id is also that of a student in another group."""
    rows = [row(1, group="Zoë's: team_A"), row(2, extended(on(7)), "Zoë's: team_A"), row(3, group="Team B")]
    assert run(rows, ["Zoës team A_3"]) == {1: "70", 2: "100"}
    with zipfile.ZipFile(tmp_path / "out/feedback.zip") as feedback:
        assert [name.split("_")[1] for name in feedback.namelist()] == ["1", "2"]


def test_a_group_is_not_taken_for_a_student_in_a_worksheet_in_another_language(tmp_path, solution, capsys):
    header = ["Kennung", "Name", "Gruppe", "Bewertung", "Bestwertung", "Kommentar"]
    rows = [
        [f"Teilnehmer {n}", name, "Team B", "", "100,00", ""]
        for n, name in [(1, "Ada Quill"), (2, "Bo Reed")]
    ]
    files = {f"{folder}_assignsubmission_file/work.py": solution for folder in ("Team A_1", "Bo Reed_2")}
    book = write_table(tmp_path / "book.csv", [header, *rows])
    assert batch(write_zip(tmp_path / "download.zip", files), tmp_path / "out", gradebook=book) == 1
    assert [cells[1] for cells in read_table(tmp_path / "out/upload.csv")[1:]] == ["Bo Reed"]
    assert "not in English" in capsys.readouterr().out


def test_a_submission_that_the_download_lacks_is_held(run, tmp_path):
    assert run([row(1), row(2), row(3, "No submission")], ["Pupil 1_1"]) == {1: "70"}
    assert [each["status"] for each in grades(tmp_path / "out").values()][1:] == [
        "needs_attention",
        "nothing_to_grade",
    ]


def test_two_groups_with_one_name_are_not_guessed_between(run):
    assert run([row(1, group="Team"), row(2, group="Team")], ["Team_7", "Team_8"]) == {}
