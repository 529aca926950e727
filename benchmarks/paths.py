"""Times the other paths that users take, on small and large inputs. rush.py times the web service.

The paths `docker` and `gradescope` use the engine that DOCKER_HOST names; .ci/with-docker starts one.
"""

import argparse
import ast
import base64
import json
import math
import os
import random
import sys
import tempfile
import time
import zipfile
from functools import partial
from pathlib import Path

from measure import Cost, duration, hardware, medians, run, table
from workloads import GRADER, NATIVE, batch, distinct, download_of, folder_of, new_folder, unzipped_kit, write

from grader.authoring.catalogue import load_catalogue
from grader.judge.assignment import bundled, load_assignment

REPEAT_BELOW_S = 2  # a longer run is timed once
SCORE = r"\d ?/ ?\d|\d+ (passed|failed)"  # exit code 1 alone could be a crash


class Paths:
    """Each public method yields pairs of a label and a function that returns a Cost."""

    def __init__(self, scratch, sizes):
        self._scratch, self._sizes = scratch, sizes
        self._backprop = load_assignment("backprop")
        self._catalogue = load_catalogue(self._backprop)

    def help(self):
        yield "Python alone, for scale", partial(run, [sys.executable, "-c", ""])
        for words in ([], ["check"], ["batch"], ["serve"]):
            yield (
                f"`grader {' '.join([*words, '--help'])}`",
                partial(run, [GRADER, *words, "--help"], says="usage"),
            )

    def rbm(self):
        rbm = load_assignment("rbm")
        yield "check, correct", self._check(load_catalogue(rbm).solution, 0, "--assignment", "rbm")
        yield "check, the template", self._check(rbm.template, 1, "--assignment", "rbm")
        for size in self._sizes:
            download = download_of(self._scratch, size, assignment="rbm")
            yield f"batch of {size}", self._batch([*download, "--assignment", "rbm"], size)

    def kit(self):
        for assignment in map(load_assignment, bundled()):
            solution = load_catalogue(assignment).solution
            for state, text, code in [("correct", solution, 0), ("the template", assignment.template, 1)]:
                folder = unzipped_kit(self._scratch, assignment, text)
                for words in ("check.py", "-m pytest", "-m pytest --json-report"):
                    command = partial(run, [sys.executable, *words.split()], folder, codes=[code], says=SCORE)
                    yield f"{assignment.id}, {state}: `python {words}`", command

    def notebooks(self):
        for kind, megabytes in [
            ("pictures", 1),
            ("pictures", 40),
            ("printed lines", 1),
            ("printed lines", 40),
        ]:
            text = _with_outputs(self._catalogue.solution, kind, megabytes)
            yield f"check, {len(text) / 1e6:.0f} MB of {kind}", self._check(text, 0, name="work.ipynb")
        for size in self._sizes:
            texts = (
                _with_outputs(text, "pictures", 2) for text in distinct([self._catalogue.solution], size)
            )
            yield (
                f"batch of {size}, 2 MB each",
                self._batch([folder_of(self._scratch, texts, ".ipynb")], size),
            )

    def failures(self):
        yield "check, the template", self._check(self._backprop.template, 1)
        classes = {
            "each with a catalogued mistake": [mistake.source for mistake in self._catalogue.mistakes],
            "raising in every function": [self._everywhere("raise ValueError")],
        }
        for label, texts in classes.items():
            for size in self._sizes:
                yield (
                    f"batch of {size}, {label}",
                    self._batch([folder_of(self._scratch, distinct(texts, size))], size),
                )

    def rerun(self):
        for size in self._sizes:
            first = self._batch(download_of(self._scratch, size), size)
            first()
            yield f"batch of {size}, nothing changed", partial(first, rerun=True)

    def authoring(self):
        for id in bundled():
            for words in ("build --check", "verify"):
                yield (
                    f"{id}: `grader {words}`",
                    partial(run, [GRADER, *words.split(), "--assignment", id, *NATIVE]),
                )

    def hangs(self):
        yield "check, one function hangs", self._check(self._everywhere("while True: pass", ["Tanh.fn"]), 1)
        yield "check, every function hangs", self._check(self._everywhere("while True: pass"), 1)
        size = self._sizes[-1]
        hanging = max(1, size // 30)
        download = download_of(self._scratch, size, hanging=hanging)
        yield f"batch of {size}, of which {hanging} hang", self._batch(download, size)

    def docker(self):
        check = self._check(self._catalogue.solution, 0, "--sandbox", "docker")
        check()  # builds the image
        yield "check, correct", _wall_only(check)
        for size in self._sizes:
            yield (
                f"batch of {size}",
                _wall_only(self._batch(download_of(self._scratch, size), size, sandbox="docker")),
            )

    def gradescope(self):
        """From creating the container to removing it, within Gradescope's default limits."""
        import docker
        import engine
        from test_gradescope import DOCKERFILE, LIMITS

        folder, client = new_folder(self._scratch), docker.from_env(timeout=300)
        run([GRADER, "gradescope", "--out", folder / "autograder.zip"])
        with zipfile.ZipFile(folder / "autograder.zip") as archive:
            archive.extractall(folder / "source")
        write(folder / "Dockerfile", DOCKERFILE)
        image = engine.build(client, folder)

        def contained(command, text):
            code, log = engine.run(
                client, image, [command], {"autograder/submission/work.py": text}, **LIMITS
            )
            if code:
                sys.exit(log)

        for label, command, text in [
            ("an idle container, for scale", "true", ""),
            ("correct", "/autograder/run_autograder", self._catalogue.solution),
            ("the template", "/autograder/run_autograder", self._backprop.template),
        ]:
            yield label, _wall_only(partial(contained, command, text))

    def _check(self, text, code, *options, name="work.py"):
        path = write(new_folder(self._scratch) / name, text)
        return partial(
            run,
            [GRADER, "check", path, *options, *NATIVE * ("--sandbox" not in options)],
            codes=[code],
            says=SCORE,
        )

    def _batch(self, arguments, size, **options):
        return partial(batch, arguments, size, self._scratch / "out", **options)

    def _everywhere(self, statement, names=None):
        """The solution with a statement at the start of each of these functions; by default, of all."""
        lines = self._catalogue.solution.splitlines(keepends=True)
        for name, function in sorted(_functions(self._catalogue.solution), key=lambda pair: -pair[1].lineno):
            if names is None or name in names:
                first = function.body[0]
                lines.insert(first.lineno - 1, f"{' ' * first.col_offset}{statement}\n")
        return "".join(lines)


def _functions(text):
    """The methods of a module's classes, by dotted name."""
    for owner in ast.parse(text).body:
        if isinstance(owner, ast.ClassDef):
            yield from ((f"{owner.name}.{n.name}", n) for n in owner.body if isinstance(n, ast.FunctionDef))


def _with_outputs(text, kind, megabytes):
    """A notebook of about this size, laid out as Jupyter saves it."""
    if kind == "pictures":
        picture = base64.b64encode(random.Random(0).randbytes(75_000)).decode()
        outputs = (
            [{"output_type": "display_data", "metadata": {}, "data": {"image/png": picture}}] * 10 * megabytes
        )
    else:
        lines = [f"Epoch {number:7}: cost 0.25\n" for number in range(27_000 * megabytes)]
        outputs = [{"output_type": "stream", "name": "stdout", "text": lines}]
    cell = {"cell_type": "code", "metadata": {}, "execution_count": 1, "source": text, "outputs": outputs}
    return json.dumps({"nbformat": 4, "nbformat_minor": 4, "metadata": {}, "cells": [cell]}, indent=1)


def _wall_only(function):
    """A container's processes are the engine's children, so their CPU is out of sight."""

    def timed():
        began = time.perf_counter()
        function()
        return Cost(time.perf_counter() - began, math.nan)

    return timed


def rows(paths, names, rounds):
    for name in names:
        if name in ("docker", "gradescope") and "DOCKER_HOST" not in os.environ:
            yield name, "not run: DOCKER_HOST is not set", "", ""
            continue
        for label, function in getattr(paths, name)():
            cost = function()
            if cost.wall_s < REPEAT_BELOW_S:
                cost = medians({label: function}, rounds)[label]
            yield name, label, duration(cost.wall_s), "" if math.isnan(cost.cpu_s) else duration(cost.cpu_s)


def main():
    names = [name for name in vars(Paths) if not name.startswith("_")]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=names, default=names)
    parser.add_argument("--students", type=int, nargs="+", default=[30, 300], metavar="N", help="class sizes")
    parser.add_argument("--rounds", type=int, default=5, metavar="N")
    args = parser.parse_args()
    print(hardware())
    with tempfile.TemporaryDirectory() as folder:
        table(
            f"Batches use every core. Under {REPEAT_BELOW_S} s, a figure is the median of {args.rounds} runs",
            ["Path", "Input", "Wall", "CPU"],
            rows(Paths(Path(folder), sorted(args.students)), args.only, args.rounds),
        )


if __name__ == "__main__":
    main()
