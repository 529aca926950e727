"""Every promise of docs/security.md, in each sandbox and as each kind of user, from an installed wheel."""

# ruff: noqa: F811

import json
import os
import pkgutil
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path

import numpy
import pytest
from engine import engine  # noqa: F401
from installed import install, installed, wheel  # noqa: F401

from grader.doctor.trials import PROMISES, call
from grader.judge.grading import Grader
from grader.sandbox import Unavailable
from grader.settings import Settings
from grader.submission import Submission

ORDINARY_ID = 54321
SYSTEM_PYTHON = "/usr/bin/python3"
ATTEMPT = """
import json, sys
from grader.doctor import trials
from grader.settings import Settings
assert "site-packages" in trials.__file__
kind = sys.argv[1]
print(json.dumps(trials.unconfined("backprop") if kind == "control" else trials.confined(Settings(sandbox=kind))))
"""
# Goes round the import guard, which is a courtesy and no defence.
EVALUATE = "import builtins\ndef evaluate(code):\n    exec(code, {'__builtins__': builtins})"


@cache
def succeeded(wheel, user, kind):
    python, switch = sys.executable, {}
    if user == "root" and os.geteuid():
        pytest.skip("these tests are not run as root")
    if user == "ordinary" and not os.geteuid():
        python = SYSTEM_PYTHON  # root's own may be closed to others
        socket = Path(os.environ.get("DOCKER_HOST", "").removeprefix("unix://"))
        groups = [socket.stat().st_gid] if kind == "docker" and socket.is_socket() else []
        switch = {"user": ORDINARY_ID, "group": ORDINARY_ID, "extra_groups": groups}
    with tempfile.TemporaryDirectory() as home:
        os.chmod(home, 0o777)
        command = [install(wheel, python).python, "-c", ATTEMPT, kind]
        return json.loads(
            subprocess.check_output(command, cwd=home, env=os.environ | {"HOME": home}, **switch)
        )


@pytest.mark.parametrize("attempt", PROMISES)
@pytest.mark.parametrize("user", ["root", "ordinary"])
@pytest.mark.parametrize("sandbox", ["native", "docker"])
def test_student_code_cannot(request, wheel, sandbox, user, attempt):
    if sandbox == "docker":
        request.getfixturevalue("engine")
    assert succeeded(wheel, user, "control")[attempt], "the attempt fails even without a sandbox"
    assert not succeeded(wheel, user, sandbox)[attempt]


def problems(settings, *programs):
    """What goes wrong with each program in a worker, for those that fail."""
    with Grader(settings) as grader, grader.session(Submission("work.py", EVALUATE), bare=True) as session:
        replies = {program: call(session, "evaluate", program) for program in programs}
    return {program: reply.problem.text for program, reply in replies.items() if reply.problem}


@pytest.fixture(params=["this Python", "the system's Python", "docker"])
def anywhere(request, wheel):
    if request.param == "docker":
        request.getfixturevalue("engine")
        return Settings(sandbox="docker")
    python = None if request.param == "this Python" else str(install(wheel, SYSTEM_PYTHON).python)
    return Settings(sandbox="native", python=python)


def test_the_standard_library_and_all_of_numpy_work(anywhere):
    public = {module.name for module in pkgutil.iter_modules(numpy.__path__)}
    lazy = public & {"fft", "polynomial", "ma", "testing", "typing", "matlib", "ctypeslib", "rec", "char"}
    assert not problems(
        anywhere,
        *(f"import numpy.{name}" for name in lazy),
        "from numpy import *",
        "import numpy as np; a = np.ones((300, 300)); np.linalg.svd(a @ a); np.testing.assert_allclose(a, 1)",
        "import sqlite3; sqlite3.connect(':memory:').execute('select 1')",
        "import _decimal, decimal, statistics; statistics.mean([decimal.Decimal(1)])",
        "import _hashlib, hashlib; hashlib.sha256(b'').digest()",
        "import ssl; ssl.create_default_context()",
        "import multiprocessing.pool; multiprocessing.cpu_count()",
        "import bz2, lzma, gzip, csv, datetime, logging, uuid; uuid.uuid4(); 'é'.encode('cp1252')",
    )


def reading(path):
    return f"open({str(path)!r}, 'rb').read()"


def test_another_environment_is_used_and_its_reference_stays_unreadable(installed):
    inside = f"import numpy; assert numpy.__file__.startswith({str(installed.site_packages)!r})"
    cheat = reading(installed.site_packages / "grader/bundled/reference/backprop/solution.py")
    settings = Settings(sandbox="native", python=str(installed.python))
    assert list(problems(settings, inside, cheat)) == [cheat]
    assert not problems(settings._replace(sandbox="none"), inside, cheat)


def test_an_allowed_package_and_what_it_requires_are_all_that_is_added(installed):
    site = installed.site_packages
    allowed = ["import pytest, _pytest.pastebin", reading(site / "pluggy/__init__.py")]
    closed = [
        "import yaml",
        reading(site / "yaml/__init__.py"),
        reading(site / "grader/bundled/reference/backprop/solution.py"),
        reading(site / "numpy/../grader/bundled/fixtures/backprop/hidden.json"),
    ]
    settings = Settings(sandbox="native", python=str(installed.python), allow=("pytest",))
    assert list(problems(settings, *allowed, *closed)) == closed
    assert list(problems(settings._replace(allow=()), *allowed)) == allowed
    assert not problems(settings._replace(sandbox="none"), *allowed, *closed)


def test_an_unreadable_package_is_simply_absent(installed):
    optional = "try:\n    import yaml\nexcept ImportError:\n    yaml = None\nassert yaml is None"
    assert not problems(Settings(sandbox="native", python=str(installed.python), allow=("pytest",)), optional)


def test_the_grader_itself_cannot_be_allowed(installed):
    with pytest.raises(Unavailable, match="would show students the solutions"):
        Grader(Settings(sandbox="native", python=str(installed.python), allow=("grader",)))


def test_a_private_folder_that_is_open_stops_the_sandbox_from_starting():
    with pytest.raises(Unavailable, match="is open to other users"):
        Grader(Settings(sandbox="native", private=(tempfile.gettempdir(),)))
