"""`grader check`, as a user runs it."""

import json
import subprocess
import sys

import pytest
from grading import TANH

from grader.cli import main
from grader.sandbox import Unavailable


def check(*arguments, cwd=None):
    command = [sys.executable, "-m", "grader", "check", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, cwd=cwd)


def test_full_marks_exit_0_and_the_report_names_what_ran(solution, tmp_path):
    (tmp_path / "work.py").write_text(solution)
    done = check(tmp_path / "work.py", "--json")
    report = json.loads(done.stdout)
    assert (done.returncode, report["schema"], report["score"], report["sandbox"]) == (0, 1, 100, "native")
    assert (report["submission"], report["python"]) == ("work.py", sys.version.split()[0])


def test_a_failure_exits_1_and_shows_call_result_expectation_and_line(solution, tmp_path):
    (tmp_path / "work.py").write_text(solution.replace("0.3 * z", "0.01 * z"))
    done = check(tmp_path / "work.py")
    assert done.returncode == 1
    for text in ["96/100", "LeakyReLU.fn(z) gave", "expected", "looks like 0.01", "0.01 * z"]:
        assert text in done.stdout


@pytest.mark.parametrize("content", [None, b"", b"\x7fELF\0\0\1" * 50, b"x = 1\n" * 2_000_000, b"print(1)"])
def test_unusable_input_exits_2_with_one_sentence(content, tmp_path):
    if content is not None:
        (tmp_path / "work.py").write_bytes(content)
    done = check(tmp_path / "work.py")
    assert (done.returncode, done.stdout, len(done.stderr.splitlines())) == (2, "", 1)


def test_running_unconfined_is_recorded(solution, tmp_path):
    (tmp_path / "work.py").write_text(solution.replace(TANH, "return z"))
    assert json.loads(check(tmp_path, "--json", "--sandbox", "none").stdout)["sandbox"] == "none"


def test_without_a_sandbox_nothing_is_graded(solution, tmp_path, monkeypatch, capsys):
    def refuse(name, settings):
        raise Unavailable("it is not here")

    monkeypatch.setattr("grader.sandbox._launch", refuse)
    (tmp_path / "work.py").write_text(solution)
    assert main(["check", str(tmp_path / "work.py")]) == 3
    assert "No sandbox could be set up" in capsys.readouterr().err


def test_student_files_in_the_working_folder_are_never_imported(solution, tmp_path):
    (tmp_path / "work.py").write_text(solution)
    for name in ["random", "json", "numpy", "argparse"]:
        (tmp_path / f"{name}.py").write_text("raise SystemExit(9)")
    assert check("work.py", cwd=tmp_path).returncode == 0
