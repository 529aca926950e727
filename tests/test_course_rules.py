"""Reading the course file, and the late penalties that follow from it."""

from datetime import datetime

import pytest

from grader.course.lateness import lateness
from grader.course.rules import Decision, read_course
from grader.errors import UnusableInput

ZONE = 'timezone = "America/Chicago"\n'
TIMED = ZONE + 'deadline = "2026-10-31 23:59"\n'  # the clocks go back two hours later
LATE = "[late]\npercent_per_day = 10\n"


def read(tmp_path, text):
    (tmp_path / "course.toml").write_text(text, encoding="utf-8-sig")
    return read_course(tmp_path / "course.toml", 100)


def percent(course, time, marked_late=None):
    decision = course.students.get("a", Decision())
    return lateness(course, decision, time and datetime.fromisoformat(time), marked_late).percent


@pytest.mark.parametrize(
    ("more", "time", "expected"),
    [
        ("", "2026-10-31 23:59:59", 0),
        ("", "2026-11-01 00:00", 10),
        ("", "2026-11-01 04:59+00:00", 0),
        ("", "2026-11-01 05:00+00:00", 10),
        ("", "2026-11-01 01:30", 10),
        ("", "2026-11-01 23:59", 10),  # 25 hours on, and still the first day
        ("", "2026-11-02 00:00", 20),
        ("", "2027-03-14 23:59", 100),
        ("max_percent = 25", "2026-11-09 12:00", 25),
        ("grace_minutes = 5", "2026-11-01 00:04", 0),
        ("grace_minutes = 5", "2026-11-01 00:05", 10),
        ("grace_minutes = 120", "2026-11-01 01:30", None),  # that time came twice
        ("[students.a]\nextension = 2026-11-03 12:00:00", "2026-11-03 12:00", 0),
        ("[students.a]\nextension = 2026-11-03 12:00:00", "2026-11-03 12:01", 10),
        ("[students.a]\nsubmitted = 2026-11-02T06:00:00Z", "2026-10-01 12:00", 20),
        ("[students.a]\ndays_late = 0", "2026-11-09 12:00", 0),
        ("[students.a]\ndays_late = 3", None, 30),
        ("", None, None),
    ],
)
def test_penalty(tmp_path, more, time, expected):
    assert percent(read(tmp_path, TIMED + LATE + more), time) == expected


def test_a_day_of_23_hours_is_one_day(tmp_path):
    course = read(tmp_path, ZONE + 'deadline = "2027-03-13 23:59"\n' + LATE)
    assert [percent(course, time) for time in ("2027-03-14 23:59", "2027-03-15 00:00")] == [10, 20]


def test_a_late_marker_alone_never_sets_a_penalty(tmp_path):
    for text in (LATE, TIMED + LATE):
        assert [percent(read(tmp_path, text), None, marked) for marked in (False, True)] == [0, None]
    assert percent(read(tmp_path, TIMED), None, True) == 0
    assert percent(read(tmp_path, LATE), None) == 0


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("format = 2\nnovelty = 1", "reads format = 1, not 2"),
        ("dedline = 1", 'Did you mean "deadline"'),
        (LATE + TIMED, "belongs above the first"),
        ("[students.a]\noveride = 1", 'Did you mean "override"'),
        ("[students.a.b]\naccept = true", "holds a dot goes in quotes"),
        ("[students]\na = 3", "must be a table"),
        ("[students.a]\noverride = 90", "needs a reason"),
        ('[students.a]\noverride = 101\nreason = "x"', "from 0 to 100"),
        ('[students.a]\noverride = nan\nreason = "x"', "from 0 to 100"),
        ('[students.a]\noverride = true\nreason = "x"', "from 0 to 100"),
        ("[students.a]\noverride = 8,5", "decimals take a point"),
        ('[students.a]\naccept = "no"', "true or false"),
        ("[students.a]\nignore = true\naccept = true", "nothing else"),
        ("[students.a]\ndays_late = 1", r"no \[late\]"),
        (ZONE + '[students.a]\nextension = "2026-10-03 12:00"', "no deadline"),
        ("[late]\npercent_per_day = 0.1", "write 10 for 10%"),
        ("[late]\nmax_percent = 10", "needs percent_per_day"),
        ('deadline = "2026-10-03 23:59"', "needs a time zone"),
        ('timezone = "EST"', "not the name of a time zone"),
        ('timezone = "../x"', "not the name of a time zone"),
        (ZONE + "deadline = 2026-10-03", "a date and a 24-hour time"),
        (ZONE + 'deadline = "10/03/2026 11:59"', "a date and a 24-hour time"),
        (ZONE + 'deadline = "2026-11-01 01:30"', "where the clocks change"),
        (ZONE + 'deadline = "2027-03-14 02:30"', "where the clocks change"),
    ],
)
def test_mistakes_are_refused_by_name(tmp_path, text, message):
    with pytest.raises(UnusableInput, match=message):
        read(tmp_path, text)
