"""The terminal report, a result's plain text and the spreadsheet."""

import csv
import io
import re
import subprocess
import sys
from dataclasses import replace

import pytest
from sample_reports import CHECKS, HOSTILE_SHOWN, RUBRIC, SLOPE, hostile_report, make_report, passing

from grader.reports.classroom import Row, grades_csv
from grader.reports.terminal import render
from grader.reports.text import printable, result_text


def test_printable_writes_out_controls_and_keeps_the_rest():
    assert printable("Zoë\t李\n\x1b\x9b\x07\u2066\udc80") == "Zoë\t李\n\\x1b\\x9b\\x07\\u2066\\udc80"


def test_a_result_reads_message_hint_code_and_prints():
    assert result_text(SLOPE).splitlines() == [
        "LeakyReLU.fn(z) gave -0.02 for z = -2; expected -0.6.",
        "Hint: The slope for negative z looks like 0.01; the handout asks for 0.3.",
        "Your code, line 99:",
        "   98 |     def fn(z):",
        ">  99 |         return np.where(z > 0, z, 0.01 * z)",
        "  100 |",
        "Your code printed:",
        "  | z is [[-2.]]",
    ]


def test_a_stub_takes_one_line_that_says_where_it_is():
    stub = replace(CHECKS[2], message="ReLU.fn is not implemented yet.", location=SLOPE.location)
    assert result_text(stub) == "ReLU.fn is not implemented yet (line 99)."


def test_the_terminal_report_has_groups_failures_notes_and_the_score():
    text = render(make_report(notes=["ReLu was taken to mean ReLU."], flags=["It needs scipy."]))
    for expected in ["Activations  3/10", "batch 2  ##.###.+ .##.", "ReLu was taken", "It needs scipy."]:
        assert expected in text
    assert all(line in text for line in result_text(SLOPE).splitlines())
    assert text.count("not implemented yet") == 1
    assert text.splitlines()[-1].startswith("Score: 3/20")


def test_passes_take_one_line_each():
    lines = render(make_report([passing(check) for check in CHECKS])).splitlines()
    assert sum(line.startswith(" ") for line in lines) == len(CHECKS)
    assert lines[-1].endswith("All 6 checks passed.")


def test_only_checks_blocked_for_the_same_reason_are_folded():
    assert render(make_report()).count("SGD has to run first.") == 1
    text = render(make_report([CHECKS[-2], replace(CHECKS[-1], message="Another reason.")]))
    assert "SGD has to run first." in text and "Another reason." in text


def test_running_unconfined_is_said():
    assert "without a sandbox" in render(make_report(sandbox="none"))
    assert "without a sandbox" not in render(make_report())


def test_colour_changes_no_word_and_student_escapes_are_text():
    plain, coloured = (render(hostile_report(), colour, width=500) for colour in (False, True))
    assert plain != coloured and re.sub("\x1b\\[[0-9]+m", "", coloured) == plain
    assert plain.replace("\n", "").isprintable()
    assert plain.count(HOSTILE_SHOWN) == 10


def test_a_narrow_old_terminal_gets_wrapped_prose_and_plain_marks():
    text = render(make_report(), width=50, encoding="cp1252")
    assert text.isascii() and "+ Tanh" in text
    assert "      LeakyReLU.fn(z) gave -0.02 for z = -2;\n      expected -0.6." in text


def test_reading_and_showing_load_nothing_heavy():
    code = (
        "import sys, grader.submission, grader.reports.terminal, grader.reports.student; print(*sys.modules)"
    )
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert "grader.submission" in loaded and {"numpy", "grader.judge"}.isdisjoint(loaded.split())


def read_csv(*rows):
    return list(csv.DictReader(io.StringIO(grades_csv(RUBRIC, rows))))


def test_the_spreadsheet_keeps_raw_score_penalty_and_override_apart():
    late, settled = read_csv(
        Row.of(make_report(), student="s1", name="Núñez, Zoë", penalty=0.1 + 0.2),
        Row.of(make_report(), student="s2", penalty=1, override=0, override_reason="Copied"),
    )
    first = ["student", "name", "status", "score", "max_score"]
    assert list(late)[:14] == [*first, *(check.id for check in CHECKS), "raw_score", "penalty", "override"]
    assert list(late.values())[:14] == ["s1", "Núñez, Zoë", "graded", "2.7", "20", *"300000", "3", "0.3", ""]
    assert [settled[key] for key in ("score", "raw_score", "penalty", "override")] == ["0", "3", "1", "0"]


@pytest.mark.parametrize("status", ["nothing_to_grade", "needs_attention"])
def test_an_ungraded_student_has_no_score_rather_than_zero(status):
    [row] = read_csv(Row.of(None, student="s1", status=status, reason="Why."))
    filled = {key: value for key, value in row.items() if value != ""}
    assert filled == {"student": "s1", "status": status, "max_score": "20", "reason": "Why."}


@pytest.mark.parametrize(
    ("text", "cell"),
    [
        ("=1+1", "'=1+1"),
        (" +1", "' +1"),
        ("-1", "'-1"),
        ("@SUM(A1)", "'@SUM(A1)"),
        ("\t=1", "\\t=1"),
        ("a\r\n=1", "a\\r\\n=1"),
        ("a;=1", "a;'=1"),
        ("O'Vale-Núñez", "O'Vale-Núñez"),
    ],
)
def test_text_never_becomes_a_formula(text, cell):
    keys = ["student", "name", "reason", "file", "override_reason", "submitted"]
    [row] = read_csv(Row.of(None, flags=[text], **dict.fromkeys(keys, text)))
    assert {row[key] for key in [*keys, "flags"]} == {cell}
