"""`grader doctor` says what it saw, and its exit code follows the sandbox that grading would use."""

# ruff: noqa: F811

import re

import pytest
from engine import engine  # noqa: F401

from grader.cli import main
from grader.doctor.trials import PROMISES


@pytest.fixture
def doctor(capsys):
    def doctor(*options):
        code = main(["doctor", *options])
        output = "".join(capsys.readouterr())
        cells = [re.split(r"  +", line) for line in output.splitlines()]
        return code, {row[0]: row[1:] for row in cells if row[0] in PROMISES.values()}, output

    return doctor


@pytest.fixture
def no_engine(tmp_path, monkeypatch):
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/absent")


def test_both_sandboxes_keep_every_promise(doctor, engine):
    code, rows, _ = doctor()
    assert code == 0 and rows == {promise: ["succeeds", "holds", "holds"] for promise in PROMISES.values()}


def test_one_sound_sandbox_is_enough(doctor, no_engine):
    code, _, output = doctor()
    assert code == 0 and "no Docker engine is running" in output and "sandbox native" in output


def test_a_broken_promise_is_seen(doctor):
    code, rows, output = doctor("--sandbox", "none")
    assert code == 1 and "Do not run" in output
    for attempt in ("read_solution", "read_judge_process", "change_mode", "connect", "fork", "send_signal"):
        assert rows[PROMISES[attempt]] == ["succeeds", "BROKEN"]


def test_no_sandbox_is_a_failure_with_advice(doctor, no_engine):
    code, rows, output = doctor("--sandbox", "docker")
    assert (code, rows) == (3, {}) and "start Docker" in output
