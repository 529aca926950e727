"""The local pool, and what is left when a run is interrupted or killed."""

import json
import os
import signal
from types import SimpleNamespace

import psutil
import pytest
from engine import BASE, engine  # noqa: F401
from lms_samples import batch, flawed, grades, is_gone, start_batch, wait_until, write_folder

HANG = "\nTanh.fn = staticmethod(lambda z: sum(range(10**13)))\n"


@pytest.fixture(scope="module")
def source(tmp_path_factory, solution):
    texts = {f"s{number:02}.py": flawed(solution) if number % 3 else solution for number in range(24)}
    return write_folder(tmp_path_factory.mktemp("class"), texts)


@pytest.fixture(scope="module")
def expected(source, tmp_path_factory):
    out = tmp_path_factory.mktemp("out")
    assert batch(source, out) == 0
    return grades(out)


def reports(out):
    return list(out.glob("reports/*.json"))


def test_killed_runs_keep_their_work_and_leave_nothing_half_written(source, expected, tmp_path):
    for count in (1, 6, 12):
        with start_batch(source, tmp_path, jobs=2) as process:
            wait_until(lambda count=count: len(reports(tmp_path)) >= count)
            process.kill()
        assert all(json.loads(path.read_bytes())["checks"] for path in reports(tmp_path))
        assert all(path.read_bytes().endswith(b"</html>\n") for path in tmp_path.glob("reports/*.html"))
    process = start_batch(source, tmp_path, jobs=2)
    assert "unchanged since the last run" in process.communicate()[0]
    assert (process.returncode, grades(tmp_path)) == (0, expected)


@pytest.mark.parametrize("jobs", [1, 2])
@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_no_process_outlives_the_command(tmp_path, solution, jobs, how):
    source = write_folder(
        tmp_path / "class", {f"{name}.py": solution + HANG * (name != "a") for name in "abcdef"}
    )
    with start_batch(source, tmp_path / "out", jobs=jobs) as process:
        parent = psutil.Process(process.pid)
        wait_until(lambda: reports(tmp_path / "out"))
        family = wait_until(lambda: len(found := parent.children(recursive=True)) >= 2 * jobs and found)
        (os.killpg if how == signal.SIGINT else os.kill)(process.pid, how)  # Ctrl-C reaches the whole group
        assert "Traceback" not in process.communicate()[1]
    assert process.returncode == (130 if how == signal.SIGINT else -how)
    wait_until(lambda: all(map(is_gone, family)))


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_no_container_outlives_the_command(engine, source, tmp_path, how):  # noqa: F811
    def containers():
        return {container["Id"] for container in engine.api.containers(all=True)}

    before = containers()
    with start_batch(source, tmp_path, jobs=2, sandbox="docker", image=BASE) as process:
        wait_until(lambda: process.poll() is not None or len(reports(tmp_path)) > 1, timeout_s=600)
        assert containers() - before
        (os.killpg if how == signal.SIGINT else os.kill)(process.pid, how)
        process.communicate()
    wait_until(lambda: containers() <= before)


def test_a_pool_that_cannot_fork_gives_the_same_grades(source, expected, tmp_path, monkeypatch):
    monkeypatch.setattr("grader.course.executors.sys", SimpleNamespace(platform="darwin"))
    monkeypatch.chdir(
        write_folder(tmp_path / "here", {"pickle.py": "raise SystemExit('imported unconfined')"})
    )
    assert batch(source, tmp_path, jobs=2) == 0
    assert grades(tmp_path) == expected


def test_a_pool_process_that_dies_costs_nobody_their_grade(source, expected, tmp_path):
    with start_batch(source, tmp_path, jobs=2) as process:
        wait_until(lambda: reports(tmp_path))
        psutil.Process(process.pid).children()[0].kill()
        process.communicate()
    assert (process.returncode, grades(tmp_path)) == (0, expected)


def test_a_stuck_process_holds_up_only_its_own_submission(source, expected, tmp_path):
    with start_batch(source, tmp_path, jobs=2) as process:
        wait_until(lambda: reports(tmp_path))
        stuck = psutil.Process(process.pid).children()[0]
        stuck.suspend()
        try:
            wait_until(lambda: len(reports(tmp_path)) >= len(expected) - 1)
        finally:
            stuck.resume()
        process.communicate()
    assert grades(tmp_path) == expected


@pytest.mark.parametrize("jobs", [1, 2])
def test_without_a_sandbox_nothing_is_graded(source, tmp_path, monkeypatch, jobs):
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/none.sock")
    process = start_batch(source, tmp_path, jobs=jobs, sandbox="docker")
    assert "No sandbox could be set up" in process.communicate()[1]
    assert process.returncode == 3 and not (tmp_path / "grades.csv").exists()
