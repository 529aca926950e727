"""Starts a fresh Python on the worker package, with nothing of the judge's in its environment."""

import importlib.util
import json
import os
import shutil
import subprocess
import sys
from typing import Any

from grader import worker
from grader.errors import UnusableInput
from grader.settings import Settings

# Imports the worker package by path, so that the rest of `grader` need not be importable there.
BOOTSTRAP = """
import sys
del sys.path[0]
if sys.version_info < (3, 10):
    sys.exit("workers need Python 3.10 or later")
import gc, json, types
gc.disable()
config = json.loads(sys.argv.pop())
sys.path += config["path"]
sys.modules["_worker"] = package = types.ModuleType("_worker")
package.__path__ = [config["folder"]]
exec(open(config["folder"] + "/__init__.py", "rb").read(), vars(package))
from _worker import scratch_files
scratch_files.install()
from _worker.main import main
main(config)
"""
# What an interpreter may need in order to start, and to get right answers from its BLAS.
INHERITED = ("LD_LIBRARY_PATH", "SYSTEMROOT", "OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")
FIXED = {"PYTHONHASHSEED": "0", "PYTHONUTF8": "1", "MPLBACKEND": "agg"} | {
    f"{library}_NUM_THREADS": "1" for library in ("OPENBLAS", "OMP", "MKL")
}


def start(settings: Settings, config: dict[str, Any], stdin: int, stdout: int) -> subprocess.Popen[bytes]:
    python = shutil.which(settings.python) if settings.python else sys.executable
    if not python:
        raise UnusableInput(f"There is no Python at {settings.python}.")
    numpy = None if settings.python else importlib.util.find_spec("numpy")
    path = [os.path.dirname(os.path.dirname(numpy.origin))] if numpy and numpy.origin else []
    config = {**config, "allow": settings.allow, "path": path, "folder": worker.__path__[0]}
    skip_site = ["-S"] if path and not settings.allow else []
    inherited = (*INHERITED, "PATH") if os.name == "nt" else INHERITED  # conda's DLLs are found on PATH
    return subprocess.Popen(
        [os.path.abspath(python), *skip_site, "-c", BOOTSTRAP, json.dumps(config)],
        stdin=stdin,
        stdout=stdout,
        stderr=subprocess.PIPE,
        cwd=os.path.abspath(os.sep),
        env={name: os.environ[name] for name in inherited if name in os.environ} | FIXED,
        start_new_session=True,  # no terminal to write to, and Ctrl-C is the judge's to handle
    )


def last_words(process: subprocess.Popen[bytes]) -> str:
    """Why an interpreter ended before it was ready."""
    lines = process.communicate()[1].decode(errors="replace").strip().splitlines()
    return lines[-1] if lines else f"the worker's Python exited with code {process.returncode}"
