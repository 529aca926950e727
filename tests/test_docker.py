"""The Docker sandbox and the top-level Dockerfile, against a real engine."""

# ruff: noqa: F811

import contextlib
import json
import os
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
import uuid
from dataclasses import replace

import pytest
from engine import BASE, NO_LANDLOCK, build, engine, run, tar_of  # noqa: F401
from grading import grade, in_tanh, lost
from installed import ROOT

from grader.authoring.catalogue import apply_edits
from grader.cli import main
from grader.doctor.trials import call
from grader.errors import GraderFault
from grader.judge.grading import Grader
from grader.sandbox import Unavailable, docker
from grader.sandbox.image import FOLDER, worker_image
from grader.settings import Settings
from grader.submission import Submission

DOCKER = Settings(sandbox="docker")
GRADER = [sys.executable, "-m", "grader"]
HANG = in_tanh("while True: pass")


def containers(engine):
    return engine.containers.list(all=True, filters={"label": docker.LABEL}, ignore_removed=True)


def eventually(condition):
    deadline = time.monotonic() + 60
    while not (value := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return value


@pytest.fixture(autouse=True)
def nothing_is_left(engine):
    yield
    eventually(lambda: not containers(engine))


@pytest.fixture
def own_base(engine, tmp_path):
    """A base that no image has been built on, and which has numpy already."""
    parent = worker_image(engine.api, DOCKER)
    (tmp_path / "Dockerfile").write_text(f"FROM {parent}\nENV UNIQUE={uuid.uuid4()}\nUSER 1234")
    return build(engine, tmp_path)


def test_reports_are_those_of_the_native_sandbox(grader, solution):
    accidents = ["while True: pass", "import ctypes; ctypes.string_at(0)", "bytes(7 * 10**9)", "input()"]
    with Grader(DOCKER) as contained:
        for text in [solution, *(apply_edits(solution, [in_tanh(code)]) for code in accidents)]:
            report, native = grade(contained, text), grade(grader, text)
            assert report.sandbox == "docker" and (report.score == 100) == (text == solution)
            assert replace(report, sandbox="native", python=native.python, numpy=native.numpy) == native


def test_large_messages_pass_both_ways(solution):
    padding = "".join(f"TEXT_{index} = {'x' * 9000 + str(index)!r}\n" for index in range(100))
    with Grader(DOCKER) as grader:
        assert grade(grader, solution + padding).score == 100


def test_the_container_is_locked_down_and_goes_with_its_sandbox(engine):
    with Grader(DOCKER):
        [container] = containers(engine)
        status = container.exec_run(["cat", "/proc/1/status"]).output.decode()
        assert all(line in status for line in ("Uid:\t65534", "CapBnd:\t0000000000000000", "NoNewPrivs:\t1"))
        assert container.exec_run(["ls", "/sys/class/net"]).output.split() == [b"lo"]
        assert b"Read-only" in container.exec_run(["touch", "/var/tmp/new"]).output
        host = container.attrs["HostConfig"]
        assert host["Memory"] and host["PidsLimit"] and host["LogConfig"]["Type"] == "none"
        assert not container.attrs["Mounts"]
        files = container.exec_run(["find", FOLDER, "-type", "f"]).output.decode()
        assert "confine.py" in files
        assert not any(word in files for word in ("judge", "bundled", "reference", "fixtures", "solution"))
    assert not containers(engine)


@pytest.mark.parametrize(
    "cheat", ["open('/proc/1/mem', 'rb')", "open('/proc/1/fd/0', 'rb')", "open('/tmp/note', 'w')"]
)
def test_without_landlock_the_relay_and_the_next_student_are_out_of_reach(engine, monkeypatch, cheat):
    control = ["-c", f"import os; os.dup2(os.pipe()[0], 0); {cheat}"]
    assert run(engine, BASE, control, entrypoint="python3", user=docker.USER)[0] == 0
    monkeypatch.setitem(docker.LOCKDOWN, "security_opt", [*docker.LOCKDOWN["security_opt"], NO_LANDLOCK])
    evaluate = Submission("work.py", "def evaluate(code): exec(code)")
    with Grader(DOCKER) as grader, grader.session(evaluate, bare=True) as session:
        assert not call(session, "evaluate", "open('/etc/passwd').close()").problem  # so there is no Landlock
        assert "does not allow" in call(session, "evaluate", cheat).problem.text


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_no_container_outlives_the_command(engine, solution, tmp_path, ending):
    (tmp_path / "work.py").write_text(apply_edits(solution, [HANG]))
    with subprocess.Popen([*GRADER, "check", "--sandbox", "docker", tmp_path / "work.py"]) as command:
        eventually(lambda: any(container.status == "running" for container in containers(engine)))
        command.send_signal(ending)
    assert command.returncode == (130 if ending == signal.SIGINT else -ending)
    if ending == signal.SIGINT:
        assert not containers(engine)


def test_a_container_that_never_started_is_swept_up_later(engine, monkeypatch):
    abandoned = engine.containers.create(BASE, "true", labels=[docker.LABEL])
    Grader(DOCKER).close()
    assert containers(engine) == [abandoned]  # another judge may be about to start it
    monkeypatch.setattr(docker, "ABANDONED_S", -1)
    Grader(DOCKER).close()


def test_a_container_killed_midway_is_a_fault_and_the_next_submission_is_graded(engine, solution):
    with Grader(DOCKER) as grader:
        [container] = containers(engine)
        threading.Timer(0.2, container.kill).start()
        with pytest.raises(GraderFault, match="gone away"):
            grade(grader, solution, HANG)
        assert grade(grader, solution).score == 100


def test_an_engine_that_goes_away_midway_is_a_fault(engine, monkeypatch, solution):
    """The engine is reached through a go-between, which drops every connection and stops listening."""
    real = os.environ["DOCKER_HOST"].removeprefix("unix://")
    opened = []

    def copy(source, target):
        with contextlib.suppress(OSError):
            while data := source.recv(2**16):
                target.sendall(data)

    def forward(listener):
        with contextlib.suppress(OSError):
            while True:
                ours, theirs = listener.accept()[0], socket.socket(socket.AF_UNIX)
                theirs.connect(real)
                opened.extend([ours, theirs])
                for pair in ((ours, theirs), (theirs, ours)):
                    threading.Thread(target=copy, args=pair, daemon=True).start()

    def go_away():
        for connection in opened:
            with connection, contextlib.suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    with tempfile.TemporaryDirectory() as folder:
        opened.append(socket.create_server(f"{folder}/socket", family=socket.AF_UNIX))
        threading.Thread(target=forward, args=opened[:1], daemon=True).start()
        monkeypatch.setenv("DOCKER_HOST", f"unix://{folder}/socket")
        with Grader(DOCKER) as grader:
            threading.Timer(0.2, go_away).start()
            with pytest.raises(GraderFault, match="gone away"):
                grade(grader, solution, HANG)
            with pytest.raises(Unavailable, match="no Docker engine is running"):
                grade(grader, solution)


def test_processes_that_start_together_build_the_image_once(own_base):
    command = [*GRADER, "check", "--sandbox", "docker", "--image", own_base, "reference/backprop/solution.py"]
    offline = os.environ | {"GRADER_BUILD_NETWORK": "none"}  # a base with numpy needs no download
    pipes = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
    commands = [subprocess.Popen(command, cwd=ROOT, env=offline, **pipes) for _ in range(3)]
    said = b"".join(process.communicate()[1] for process in commands)
    assert [process.returncode for process in commands] == [0, 0, 0] and said.count(b"Building") == 1


def test_an_allowed_package_is_installed(own_base, solution):
    for allow, failing in (((), True), (("six.moves",), False)):
        with Grader(DOCKER._replace(image=own_base, allow=allow)) as grader:
            assert ("tanh.fn" in lost(grade(grader, solution, in_tanh("import six")))) == failing


def test_a_failed_build_says_why(engine, own_base, monkeypatch):
    engine.api.import_image_from_data(tar_of({"empty": ""}), repository="grader-test-empty")
    with pytest.raises(Unavailable, match=r"could not be built from grader-test-empty: .*python3"):
        Grader(DOCKER._replace(image="grader-test-empty"))
    monkeypatch.setenv("GRADER_BUILD_NETWORK", "none")
    with pytest.raises(Unavailable, match=r"could not be built .*No matching distribution found for six"):
        Grader(DOCKER._replace(image=own_base, allow=("six",)))


def test_a_failed_pull_is_one_sentence(engine, solution, tmp_path, capsys):
    (tmp_path / "work.py").write_text(solution)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        image = f"127.0.0.1:{closed.getsockname()[1]}/absent:1"
        assert main(["check", str(tmp_path / "work.py"), "--sandbox=docker", f"--image={image}"]) == 3
    _, sentence = capsys.readouterr().err.splitlines()
    assert f"the image {image} could not be downloaded" in sentence


def test_this_machines_python_is_not_silently_ignored(monkeypatch):
    monkeypatch.delenv("GRADER_IMAGE", raising=False)
    with pytest.raises(Unavailable, match="--python"):
        Grader(DOCKER._replace(python=sys.executable))


def test_the_current_context_is_honoured(monkeypatch, tmp_path):
    from docker.context import ContextAPI

    monkeypatch.setenv("DOCKER_CONFIG", str(tmp_path))
    (tmp_path / "config.json").write_text(json.dumps({"currentContext": "desktop"}))
    ContextAPI.create_context("desktop", host=os.environ["DOCKER_HOST"])
    monkeypatch.delenv("DOCKER_HOST")
    with Grader(DOCKER) as grader:
        assert grader.environment["sandbox"] == "docker"


def test_a_user_who_may_not_use_the_engine_is_told(tmp_path, monkeypatch):
    with socket.create_server(str(tmp_path / "s"), family=socket.AF_UNIX):
        (tmp_path / "s").chmod(0)
        monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/s")
        user = os.geteuid()
        os.seteuid(user or 54321)
        try:
            with pytest.raises(Unavailable, match="may not use the Docker engine"):
                docker.connect()
        finally:
            os.seteuid(user)


def test_auto_takes_docker_on_a_system_that_is_not_linux():
    program = (
        "import sys, numpy, docker, filelock; sys.platform = 'darwin'\n"
        "sys.modules.update(dict.fromkeys(['resource', 'grader.sandbox.forked', 'grader.worker.confine']))\n"
        "from grader.cli import main; main(['check', '--json', 'reference/backprop/solution.py'])"
    )
    report = json.loads(subprocess.check_output([sys.executable, "-c", program], cwd=ROOT))
    assert (report["sandbox"], report["score"]) == ("docker", 100)


@pytest.fixture(scope="module")
def image(engine):
    return build(engine, ROOT)


def test_a_base_that_holds_the_solutions_is_refused_without_landlock(image, monkeypatch):
    Grader(DOCKER._replace(image=image)).close()
    monkeypatch.setitem(docker.LOCKDOWN, "security_opt", [NO_LANDLOCK])
    with pytest.raises(Unavailable, match="Landlock is denied"):
        Grader(DOCKER._replace(image=image))


def test_the_whole_command_runs_in_an_unprivileged_container(engine, image, solution):
    locked = {"cap_drop": ["ALL"], "security_opt": ["no-new-privileges"]}
    code, log = run(engine, image, ["check", "--json", "work.py"], {"work/work.py": solution}, **locked)
    assert (code, json.loads(log)["sandbox"]) == (0, "native")
    code, log = run(engine, image, ["doctor", "--sandbox", "native"], user="4321", **locked)
    assert code == 0 and "holds" in log and "not shown" not in log
    code, log = run(engine, image, ["check", "--sandbox", "native", "x"], security_opt=[NO_LANDLOCK])
    assert code == 3 and "Landlock is denied" in log
