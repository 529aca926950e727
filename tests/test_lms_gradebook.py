"""Gradebooks as systems and spreadsheets save them."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from lms_samples import CLASS, ZOE, gradebook, write_table

from grader.errors import UnusableInput
from grader.lms.gradebook import read_gradebook
from grader.reports.rows import spreadsheet_text

SYSTEMS = ["D2L", "Canvas", "Moodle", "Blackboard"]


def read(tmp_path, rows, column="HW1", out_of=None, **how):
    column = "Grade" if any("Identifier" in row for row in rows) else column
    return read_gradebook(write_table(tmp_path / "book.csv", rows, **how), column, out_of)


def upload(book):
    return book.upload([(student, 0.875) for student in book.students], spreadsheet_text)


def replaced(rows, old, new):
    return [[cell.replace(old, new) for cell in row] for row in rows]


@pytest.mark.parametrize("system", SYSTEMS)
@pytest.mark.parametrize(("encoding", "delimiter"), [("utf-8", ","), ("cp1252", ";"), ("utf-16", "\t")])
def test_a_spreadsheets_copy_gives_the_same_upload(tmp_path, system, encoding, delimiter):
    rows = gradebook(system)
    clean = upload(read(tmp_path, rows))
    untidy = [["sep=;"], ["Autumn grades"], [], *([*row, "", ""] for row in rows), [""] * 9]
    book = read(tmp_path, untidy, encoding=encoding, delimiter=delimiter)
    assert (book.system, book.out_of, len(book.students)) == (system, 20, len(CLASS))
    assert "Núñez" in book.students[0].name
    assert upload(book) == clean
    assert clean.count(b"17.5") == len(CLASS)


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.text("aeiouéñüøßÅÉŠž’", min_size=1, max_size=8), st.sampled_from(["utf-8", "cp1252", "utf-16"]))  # noqa: RUF001
def test_names_survive_every_encoding(tmp_path_factory, family, encoding):
    rows = gradebook("D2L", [ZOE._replace(given="Al", family="N" + "n".join(family))])
    book = read(tmp_path_factory.getbasetemp(), rows, encoding=encoding)
    assert book.students[0].name == "Al N" + "n".join(family)


def test_utf8_is_never_taken_for_another_encoding(tmp_path):
    name = "痴擦胶长" * 3
    book = read(tmp_path, gradebook("Moodle", [ZOE._replace(given=name), *CLASS[1:]]), encoding="utf-8")
    assert book.students[0].name == f"{name} {ZOE.family}"


def test_canvas_gets_its_columns_back_in_its_own_order(tmp_path):
    rows = gradebook("Canvas")
    assert upload(read(tmp_path, [row[::-1] for row in rows])) == upload(read(tmp_path, rows))


def test_a_decimal_comma_in_the_maximum(tmp_path):
    assert read(tmp_path, replaced(gradebook("Canvas"), "20.00", "12,5"), delimiter=";").out_of == 12.5


def test_a_moodle_worksheet_in_another_language(tmp_path):
    rows = replaced(replaced(gradebook("Moodle"), "Participant ", "Teilnehmer/in"), "20.00", "20,00")
    rows[0] = [
        "ID",
        "Vollständiger Name",
        "Status",
        "Bewertung",
        "Bestwertung",
        "Abgabe",
        "Geändert",
        "Feedback",
    ]
    book = read(tmp_path, rows, "Bewertung")
    assert (book.system, book.out_of, book.students[0].id) == ("Moodle", 20, "4021")


def test_scores_round_half_up_and_never_exceed_the_maximum(tmp_path):
    book = read(tmp_path, gradebook("D2L"), "hw10")
    assert [book.scaled(share) for share in (0, 0.535, 0.525, 1, 1.2)] == ["0", "2.68", "2.63", "5", "5"]


@pytest.mark.parametrize("system", ["Canvas", "Moodle"])
def test_a_name_is_never_a_formula(tmp_path, system):
    book = read(tmp_path, gradebook(system, [ZOE._replace(given="=1+1", family="=2+2")]))
    assert b"'=" in upload(book)


def test_a_missing_maximum_can_come_from_the_course_file(tmp_path):
    rows = replaced(gradebook("D2L"), " <Numeric MaxPoints:20 Weight:5>", "")
    assert read(tmp_path, rows, out_of=8).out_of == 8
    with pytest.raises(UnusableInput, match="has no maximum"):
        read(tmp_path, rows)
    with pytest.raises(UnusableInput, match="is out of 20"):
        read(tmp_path, gradebook("D2L"), out_of=8)


@pytest.mark.parametrize(
    ("rows", "column", "message"),
    [
        (gradebook("D2L"), "HW", 'no column of points called "HW"; give --column one of "HW1", "HW10"'),
        (gradebook("D2L"), None, "several columns of points"),
        (gradebook("Canvas"), "Final Score", "no column of points called"),
        (replaced(gradebook("Canvas"), "HW10", "HW1"), "HW1", r'one of "HW1 \(5512\)", "HW1 \(5513\)"'),
        (replaced(gradebook("Canvas"), "20.00", "1,000"), "HW1", '"1,000", which is unclear'),
        (replaced(gradebook("Blackboard"), "20 Score", "20 Letter"), "HW1", "no column of points called"),
        (replaced(gradebook("Blackboard"), "aquill", "1.23457E+11"), "HW1", "line 3 .* spreadsheet rounded"),
        (replaced(gradebook("Blackboard"), "aquill", ""), "HW1", "line 3 has no student id"),
        (replaced(gradebook("Blackboard"), "slee2", "slee1"), "HW1", "line 5 repeats the id slee1"),
        ([*gradebook("D2L"), list("abcdefgh")], "HW1", "line 7 has more cells"),
        ([*gradebook("Moodle", []), ["Total", "", "", "11", "20"]], "Grade", "line 2 has no student id"),
        (replaced(gradebook("Canvas"), "11", "incomplete"), "HW1", "takes no points"),
        (replaced(gradebook("Canvas"), "20.00", "0.00"), "HW1", "takes no points"),
        (replaced(gradebook("D2L"), "Numeric", "PassFail"), "HW1", "takes no points"),
        (replaced(gradebook("Moodle"), "Maximum Grade", "Scale"), "Grade", "takes no points"),
        (gradebook("D2L")[:1], "HW1", "lists no students"),
        ([["name", "mark"], ["Ada", "3"]], "mark", "no header that the grader knows"),
    ],
)
def test_refusals_name_their_cause(tmp_path, rows, column, message):
    with pytest.raises(UnusableInput, match=message):
        read(tmp_path, rows, column)


def test_a_workbook_is_refused_by_name(tmp_path):
    (tmp_path / "book.xlsx").write_bytes(b"PK\x03\x04")
    with pytest.raises(UnusableInput, match="Excel workbook"):
        read_gradebook(tmp_path / "book.xlsx", "HW1")
