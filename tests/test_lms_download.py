"""Recognising a download's layout, and reading names, times and files from it."""

from datetime import datetime, timezone

import pytest
from lms_samples import write_folder, write_zip

from grader.errors import UnusableInput
from grader.lms.download import read_download

EVENING = datetime(2026, 10, 3, 21, 15)


def read(tmp_path, entries, known=()):
    entries = entries if isinstance(entries, dict) else dict.fromkeys(entries, "x")
    return read_download(write_zip(tmp_path / "download.zip", entries), known)


def listing(download):
    return {
        e.student: [file.name for attempt in e.attempts for file in attempt.files] for e in download.entries
    }


@pytest.mark.parametrize("wrapper", ["", "Downloads/HW 1/"])
@pytest.mark.parametrize(
    ("path", "system", "student", "name", "time", "file"),
    [
        ("5-7 - Ada Quill - Oct 3, 2026 915 PM - a - b.py", "D2L", "5", "Ada Quill", EVENING, "a - b.py"),
        ("5-7 - Ada - Q-R - Oct 3, 2026 9:15 PM/src/a.py", "D2L", "5", "Ada - Q-R", EVENING, "src/a.py"),
        ("5-7 - N012 - Ada Quill- Oct 3, 2026 9_15\u202fPM - a.py", "D2L", "5", "Ada Quill", EVENING, "a.py"),
        (
            "5-7 - Zoe\u0308 - 3 October 2026 2115 - May 2026 - a.py",
            "D2L",
            "5",
            "Zoë",
            EVENING,
            "May 2026 - a.py",
        ),
        ("5-7 - A - Oct 3, 2026 1205 AM - a.py", "D2L", "5", "A", datetime(2026, 10, 3, 0, 5), "a.py"),
        ("5-7 - A - Oct 3, 2026 1205 PM - a.py", "D2L", "5", "A", datetime(2026, 10, 3, 12, 5), "a.py"),
        ("5-7 - A - 03-10-2026 2115 - a.py", "D2L", "5", "A", None, "a.py"),
        ("5-7 - A012_Ada_Quill_Oct 3, 2026 915 PM_my_hw.py", "D2L", "5", "Ada Quill", EVENING, "my_hw.py"),
        ("kayai\u0307rem_4021_88310_hw.py", "Canvas", "4021", "kayai\u0307rem", None, "hw.py"),
        ("ใจดีสมศักดิ์_LATE_4021_88310_hw.py", "Canvas", "4021", "ใจดีสมศักดิ์", None, "hw.py"),
        ("quillada_LATE_4021_88310_1_2_hw-1.py", "Canvas", "4021", "quillada", None, "1_2_hw-1.py"),
        ("LATE_anon_k7Qx2_88310_hw1.py", "Canvas", "k7Qx2", "anon", None, "hw1.py"),
        ("quillada_4021_text.html", "Canvas", "4021", "quillada", None, "quillada_4021_text.html"),
        ("Ada Quill_9041_assignsubmission_file_/a/b.py", "Moodle", "9041", "Ada Quill", None, "a/b.py"),
        ("Ada Quill_9041_assignsubmission_file_my_hw.py", "Moodle", "9041", "Ada Quill", None, "my_hw.py"),
        (
            "Default group_assignsubmission_file/a.py",
            "Moodle",
            "Default group",
            "Default group",
            None,
            "a.py",
        ),
        ("HW_1_aquill_poging_2026-10-03-21-15-00_a_b.py", "Blackboard", "aquill", "", EVENING, "a_b.py"),
    ],
)
def test_every_documented_form_of_name(tmp_path, wrapper, path, system, student, name, time, file):
    download = read(tmp_path, [wrapper + path, "__MACOSX/._x", wrapper + ".DS_Store"])
    (entry,) = download.entries
    assert (download.system, entry.name, entry.attempts[0].time) == (system, name, time)
    assert listing(download) == {student: [file]}
    assert bool(entry.attempts[0].late) == ("LATE" in path)


def test_the_gradebook_tells_a_canvas_groups_number_from_its_id(tmp_path):
    download = read(tmp_path, ["team_3_4021_88310_hw.py", "quill_4022_88311_7_hw.py"], {"4021", "4022"})
    assert listing(download) == {"4021": ["hw.py"], "4022": ["7_hw.py"]}
    assert download.entries[0].name == "team_3"


@pytest.mark.parametrize(
    "names", [["quill_2026_10_hw.py", "vale_2026_10_hw.py"], ["a_1_2_hw.py", "bob.py", "carol.py"]]
)
def test_plain_files_that_resemble_canvas_stay_plain(tmp_path, names):
    assert listing(read(tmp_path, names)) == {name.removesuffix(".py"): [name] for name in names}


def test_a_stray_file_is_kept_as_unrecognised(tmp_path):
    download = read(tmp_path, ["5-7 - A - Oct 3, 2026 915 PM - a.py", "index.html", "emailed.py"])
    assert [(entry.student, entry.recognised) for entry in download.entries] == [
        ("5", True),
        ("emailed", False),
    ]


def test_files_and_folders_are_students_even_when_empty(tmp_path):
    entries = {"a.b.py": "x", "a.b.pdf": "x", "c/src/hw.py": "x", "d/.DS_Store": "x"}
    expected = {"a.b": ["a.b.pdf", "a.b.py"], "c": ["src/hw.py"], "d": [], "e.f": []}
    folder = write_folder(tmp_path / "class", entries)
    (folder / "e.f").mkdir()
    assert listing(read_download(folder)) == expected
    for wrapper in ("", "class/"):
        zipped = {wrapper + name: "" for name in sorted([*entries, "e.f/"])}
        assert listing(read(tmp_path, zipped)) == expected


def test_gradescope_groups_aliases_and_orphans(tmp_path):
    index = """---
submission_1:
  :submitters:
  - {":name": Ada, ":sid": 00123, ":email": a@example.edu}
  - {":name": Bo, ":sid": null, ":email": b@example.edu}
  :created_at: &1 2026-10-03 14:15:00.000000000 -07:00
  :results: {score: 1}
submission_2:
  :submitters: []
  :created_at: *1
submission_4:
  :submitters:
  - :name: Cy
  :created_at: *1
"""
    files = {f"submission_{number}/hw.py": "x" for number in (1, 2, 3)}
    download = read(tmp_path, {"submission_metadata.yml": index, **files})
    assert listing(download) == {
        "Cy": [],
        **{student: ["hw.py"] for student in ("00123", "b@example.edu", "submission_2", "submission_3")},
    }
    assert {e.attempts[0].time for e in download.entries if e.recognised} == {
        EVENING.replace(tzinfo=timezone.utc)
    }


@pytest.mark.parametrize("index", ["", "a: [", "- 1", "a: 1", "a: {':submitters': [1]}", "[" * 5000])
def test_a_damaged_gradescope_index_is_refused(tmp_path, index):
    with pytest.raises(UnusableInput, match="not as Gradescope writes it"):
        read(tmp_path, {"submission_metadata.yml": index})


def test_an_empty_source_is_refused(tmp_path):
    with pytest.raises(UnusableInput, match="holds no submissions"):
        read_download(tmp_path)
