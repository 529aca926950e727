"""Packs the grader and one assignment into a Gradescope autograder zip."""

import json
from collections.abc import Iterator, Sequence
from importlib import metadata
from pathlib import Path

from grader.archive import folder_files
from grader.errors import UnusableInput
from grader.judge.assignment import Assignment
from grader.judge.layout import FORMAT, PACKAGE
from grader.lms import gradescope_results
from grader.sandbox.packages import requirements
from grader.submission import is_clutter

SETUP = """#!/bin/bash
set -euo pipefail
umask 022
chmod 700 /autograder
cd /autograder/source

if ! python3 -c 'import sys; sys.exit(sys.version_info < (3, 10))'; then
    echo "This autograder needs Python 3.10 or later. Choose Ubuntu 22.04 or later as its base image." >&2
    exit 1
fi
if ! python3 -c 'import ctypes, ensurepip; ctypes.CDLL("libseccomp.so.2")' 2>/dev/null; then
    apt-get update
    DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends python3-venv libseccomp2
fi
# Gradescope's harness runs on the system's Python, so ours is apart. Workers may read it: it holds no secret.
python3 -m venv /opt/grader
/opt/grader/bin/python -m pip install --no-cache-dir -r requirements.txt

/opt/grader/bin/python -E -m grader.lms.gradescope_run --self-test
"""
RUN = """#!/bin/bash
set -eu
cd /autograder/source
# If this run is killed, what stays behind is valid and has no score.
mkdir -p ../results
cp unfinished.json ../results/results.json
# Workers run as nobody, so this keeps them from the solution and the results even without Landlock.
chmod 700 /autograder
export OPENBLAS_NUM_THREADS=1
exec /opt/grader/bin/python -E -X utf8 -m grader.lms.gradescope_run
"""


def autograder_files(assignment: Assignment, allow: Sequence[str]) -> Iterator[tuple[str, str | bytes]]:
    """Any assignment travels as a bundled one, so that no path of this machine is needed there."""
    if assignment.hidden is None:
        raise UnusableInput(f"{assignment.folder} is a students' kit, which has no hidden cases to grade on.")
    layout = assignment.layout
    own = [line for line in metadata.requires("nn-grader") or [] if "extra ==" not in line]
    selected = "/autograder/source/extension" if layout.extension else layout.id
    yield "setup.sh", SETUP
    yield "run_autograder", RUN
    yield "requirements.txt", "\n".join(dict.fromkeys([*own, *requirements(allow).values()])) + "\n"
    yield "config.json", json.dumps({"assignment": selected, "allow": allow})
    yield "unfinished.json", json.dumps(gradescope_results.ungraded("it was stopped before it finished."))
    yield from _files(PACKAGE, "grader", "bundled", "server")
    yield from _files(layout.folder, f"grader/bundled/reference/{layout.id}", "fixtures", "variants")
    yield from _files(layout.fixtures, f"grader/bundled/fixtures/{layout.id}")
    if layout.extension:
        yield "extension/assignment.toml", _extension(assignment)
        if layout.own_hidden.exists():
            yield "extension/fixtures/hidden.json", layout.own_hidden.read_bytes()


def _files(folder: Path, target: str, *left_out: str) -> Iterator[tuple[str, bytes]]:
    def skip(name: str) -> bool:
        return name in left_out or name.startswith(".") or name.endswith(".zip") or is_clutter(name)

    for file in folder_files(folder, skip):
        path = folder / file.name
        if path.is_file():  # an author's links are followed, unlike a student's
            yield f"{target}/{file.name}", path.read_bytes()


def _extension(assignment: Assignment) -> str:
    def quoted(text: str) -> str:
        return json.dumps(text, ensure_ascii=False)

    points = dict.fromkeys(assignment.every_check, 0.0) | {
        check.id: check.points for check in assignment.checks
    }
    lines = [
        f"format = {FORMAT}",
        f"extends = {quoted(assignment.layout.id)}",
        f"title = {quoted(assignment.title)}",
        "[points]",
        *(f"{quoted(check)} = {worth}" for check, worth in points.items()),
    ]
    return "\n".join(lines) + "\n"
