"""`grader batch --scheduler` on a real Dask scheduler and workers, all on loopback."""

import json
import os
import socket
import subprocess
import sys

import psutil
import pytest
from distributed import Client
from lms_samples import batch, flawed, grades, is_gone, start_batch, wait_until, write_folder

QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


class Dask:
    def __init__(self, folder):
        self.folder, self.processes = folder, []
        file = folder / "scheduler.json"
        self._start("dask_scheduler", ["--port", "0", "--scheduler-file", file], folder)
        wait_until(lambda: file.exists() and file.read_text().endswith("}"))
        self.address = json.loads(file.read_text())["address"]

    def _start(self, module, options, cwd, **variables):
        command = [sys.executable, "-m", f"distributed.cli.{module}", *LOOPBACK, *options]
        self.processes.append(subprocess.Popen(command, cwd=cwd, env=os.environ | variables, **QUIET))
        return self.processes[-1]

    def worker(self, cwd=None, **variables):
        options = [self.address, "--nthreads", "1", "--no-nanny", "--local-directory", self.folder]
        return self._start("dask_worker", options, cwd or self.folder, **variables)

    def wait_for(self, workers):
        with Client(self.address) as client:
            client.wait_for_workers(workers, timeout=60)


@pytest.fixture
def dask(tmp_path_factory):
    cluster = Dask(tmp_path_factory.mktemp("dask"))
    yield cluster
    for process in cluster.processes:
        process.kill()
        process.wait()


@pytest.fixture(scope="module")
def source(tmp_path_factory, solution):
    texts = {f"s{number:02}.py": flawed(solution) if number % 3 else solution for number in range(40)}
    return write_folder(tmp_path_factory.mktemp("class"), texts)


def reports(out):
    return {path.name: path.read_bytes() for path in out.glob("reports/*")}


def test_grades_equal_the_local_runs_though_a_worker_is_killed(dask, source, tmp_path):
    doomed, survivor = (psutil.Process(dask.worker().pid) for _ in range(2))
    dask.wait_for(2)
    out = tmp_path / "cluster"
    with start_batch(source, out, scheduler=dask.address) as process:
        wait_until(lambda: len(reports(out)) >= 12)
        sandboxes = doomed.children(recursive=True)
        doomed.kill()
        assert sandboxes and len(reports(out)) < 80
        process.communicate()
    assert process.returncode == 0 == batch(source, tmp_path / "local")
    assert len(grades(out)) == 40
    assert (grades(out), reports(out)) == (grades(tmp_path / "local"), reports(tmp_path / "local"))
    wait_until(lambda: all(map(is_gone, sandboxes)) and not survivor.children())
    assert "40 unchanged" in start_batch(source, out, scheduler=dask.address).communicate()[0]


def test_a_worker_with_another_rubric_refuses_and_the_others_carry_on(dask, source, tmp_path):
    for place, points in (("same", 4), ("other", 50)):
        text = f'format = 1\nextends = "backprop"\n[points]\n"leaky_relu.fn" = {points}\n'
        write_folder(tmp_path / place, {"hw/assignment.toml": text})

    def run():
        process = start_batch(
            source, tmp_path / "out", tmp_path / "same", scheduler=dask.address, assignment="hw"
        )
        assert "refuses the work: Its rubric is" in process.communicate()[1]
        return process.returncode

    dask.worker(tmp_path / "other")
    dask.wait_for(1)
    assert (run(), reports(tmp_path / "out")) == (3, {})
    dask.worker(tmp_path / "same")
    dask.wait_for(2)
    assert run() == 0
    assert {json.loads(path.read_bytes())["max_score"] for path in tmp_path.glob("out/reports/*.json")} == {
        100
    }


def test_a_worker_without_a_sandbox_refuses(dask, source, tmp_path):
    dask.worker(DOCKER_HOST=f"unix://{tmp_path}/none.sock")
    dask.wait_for(1)
    process = start_batch(source, tmp_path, scheduler=dask.address, sandbox="docker")
    assert "refuses the work: No sandbox" in process.communicate()[1]
    assert (process.returncode, reports(tmp_path)) == (3, {})
    assert batch(source, tmp_path, scheduler=dask.address, sandbox="none") == 2


def test_losing_the_scheduler_ends_the_run_without_a_score(dask, source, tmp_path):
    dask.worker()
    with start_batch(source, tmp_path, scheduler=dask.address) as process:
        wait_until(lambda: reports(tmp_path))
        dask.processes[0].kill()
        assert "scheduler has gone away" in process.communicate()[1]
    assert process.returncode == 3 and not (tmp_path / "grades.csv").exists()


def test_a_scheduler_of_another_version_is_refused_in_one_sentence(
    dask, source, tmp_path, monkeypatch, capsys
):
    monkeypatch.setattr("distributed.__version__", "2024.1.0")
    assert batch(source, tmp_path, scheduler=dask.address) == 2
    [line] = capsys.readouterr().err.splitlines()
    assert "and this machine 2024.1.0; install the same version" in line


def test_an_address_without_a_scheduler_is_refused(source, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("grader.course.cluster.CONNECT_S", 0.2)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        assert batch(source, tmp_path, scheduler=f"tcp://127.0.0.1:{deaf.getsockname()[1]}") == 2
    assert batch(source, tmp_path, scheduler="tpc://127.0.0.1") == 2
    assert capsys.readouterr().err.count("No Dask scheduler answers") == 2
