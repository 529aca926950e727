"""The project as a user has it: a wheel, installed in a new environment with the reference beside numpy.

Import both fixtures: `from installed import installed, wheel  # noqa: F401`.
"""

import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from functools import cache
from pathlib import Path
from typing import NamedTuple

import pytest

ROOT = Path(__file__).parent.parent
# This checkout's own installation, and large tools that the product never imports.
LEFT_OUT = ("*nn_grader*", "grader", "*mypy*", "ruff*", "playwright*", "hypothesis*", "_hypothesis*")


class Installation(NamedTuple):
    python: Path
    grader: Path  # the command
    site_packages: Path


@cache  # each module that imports a fixture gets its own copy of it
def _scratch():
    """pytest's own temporary folders are closed to other users."""
    folder = tempfile.TemporaryDirectory(prefix="grader-installed-")
    os.chmod(folder.name, 0o755)
    return folder


@cache
def _build():
    command = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", _scratch().name]
    subprocess.run(command, cwd=ROOT, check=True, capture_output=True)
    return next(Path(_scratch().name).glob("*.whl"))


def _link(source, target):
    try:
        os.link(source, target)
    except OSError:  # another file system
        shutil.copy2(source, target)


@cache
def install(wheel, python):
    """A Python of this version borrows the dependencies that are already here; any other downloads its own."""
    folder = Path(tempfile.mkdtemp(dir=_scratch().name))
    subprocess.run([python, "-m", "venv", "--without-pip", folder], check=True)
    folder.chmod(0o755)
    [site_packages] = folder.glob("lib/python*/site-packages")
    here = Path(sysconfig.get_path("purelib"))
    borrows = site_packages.parent.name == here.parent.name
    if borrows:
        left_out = shutil.ignore_patterns(*LEFT_OUT)
        shutil.copytree(
            here,
            site_packages,
            ignore=lambda parent, names: left_out(parent, names) if Path(parent) == here else [],
            copy_function=_link,
            dirs_exist_ok=True,
        )
    pip = [sys.executable, "-m", "pip", "--python", folder / "bin/python", "install", "--quiet", wheel]
    subprocess.run(pip + ["--no-deps", "--no-index"] * borrows, check=True)
    return Installation(folder / "bin/python", folder / "bin/grader", site_packages)


@pytest.fixture(scope="session")
def wheel():
    return _build()


@pytest.fixture(scope="session")
def installed(wheel):
    return install(wheel, sys.executable)
