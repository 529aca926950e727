"""Three other autograders, each set up as its docs say to grade the function checks of an assignment.

Each has a virtual environment of its own, so that none loads another's plugins, with our version of numpy.
"""

import json
import subprocess
import sys
from importlib.metadata import distributions
from pathlib import Path

import numpy as np
from measure import ENVIRONMENT, run
from workloads import ROOT, new_folder, write

from grader.judge.compare import ABSOLUTE_TOLERANCE, RELATIVE_TOLERANCE

AGREES = f"""
import numpy as np

def agrees(function, cases):
    for arguments, expected in cases:
        got = function(*map(np.array, arguments))
        assert np.size(got) == 1 if np.ndim(expected) == 0 else np.shape(got) == np.shape(expected)
        assert np.allclose(got, expected, rtol={RELATIVE_TOLERANCE}, atol={ABSOLUTE_TOLERANCE}), got
"""


def function_checks(assignment):
    return [check for check in assignment.checks if check.calls and not check.calls.probe]


class Peer:
    """A subclass writes its tests in `set_up`, and reads one verdict per test in `verdicts`."""

    also = ()  # packages that it needs and does not depend on

    def __init__(self, assignment, scratch):
        self.filename, self.home = assignment.filename, new_folder(scratch)
        self.bin = self._install()
        tests = []
        for check in function_checks(assignment):
            stored = assignment.hidden[check.calls.name]
            cases = [
                ([value.tolist() for value in case.values()], np.asarray(answer).tolist())
                for case, answer in zip(stored.cases, stored.answers, strict=True)
            ]
            tests.append((f"test_{len(tests):02}", check.points, check.calls.about, cases))
        self.set_up(tests, f"import {Path(self.filename).stem} as student\n")

    def _install(self):
        venv = (
            ROOT / "build" / "peers" / f"{self.package}-{sys.implementation.cache_tag}-numpy{np.__version__}"
        )
        if not (venv / "installed").exists():
            print(f"Installing {self.package} in {venv}", file=sys.stderr)
            subprocess.run([sys.executable, "-m", "venv", venv], check=True)
            pip = [venv / "bin" / "python", "-m", "pip", "install", "--quiet"]
            run([*pip, self.package, *self.also, f"numpy=={np.__version__}"])
            (venv / "installed").touch()
        (found,) = distributions(name=self.package, path=list(map(str, venv.glob("lib/*/site-packages"))))
        self.name = f"{self.package} {found.version}"
        return venv / "bin"

    def grade(self, text, **env):
        """The Cost of one submission in a process of its own, and whether it passed each check."""
        folder = write(new_folder(self.home) / self.filename, text).parent
        env |= {"PYTHONPATH": str(folder), "PATH": f"{self.bin}:{ENVIRONMENT['PATH']}"}
        cost = run(self.command, cwd=folder, env=env, codes=self.codes)
        return cost, self.verdicts(json.loads((folder / self.results).read_bytes()))


class GradescopeUtils(Peer):
    package, sample, codes, results = "gradescope-utils", 20, (0,), "results.json"
    RUNNER = """import unittest
from gradescope_utils.autograder_utils.json_test_runner import JSONTestRunner

suite = unittest.defaultTestLoader.discover({tests!r})
with open("results.json", "w") as stream:
    JSONTestRunner(visibility="visible", stream=stream).run(suite)
"""

    def set_up(self, tests, header):
        header += "import unittest\nfrom gradescope_utils.autograder_utils.decorators import weight\n"
        methods = "".join(
            f"    @weight({points})\n    def {name}(self):\n        agrees(student.{about}, {cases})\n"
            for name, points, about, cases in tests
        )
        module = f"{header}{AGREES}\nclass Functions(unittest.TestCase):\n{methods}"
        folder = write(self.home / "tests" / "test_functions.py", module).parent
        self.command = ["python", write(self.home / "run_tests.py", self.RUNNER.format(tests=str(folder)))]

    def verdicts(self, results):
        return [test["status"] == "passed" for test in results["tests"]]


class Pytest(Peer):
    package, sample, codes, results = "pytest-json-report", 10, (0, 1, 2), ".report.json"

    def set_up(self, tests, header):
        functions = "".join(
            f"def {name}():\n    agrees(student.{about}, {cases})\n" for name, _, about, cases in tests
        )
        module = write(self.home / "tests" / "test_functions.py", header + AGREES + functions)
        self.command = ["pytest", "--json-report", module]

    def verdicts(self, results):
        return [test["outcome"] == "passed" for test in results["tests"]]


class Otter(Peer):
    """`otter run` is its quickest way: `otter grade` adds a container for each submission."""

    package, sample, codes, results = "otter-grader", 2, (0,), "results.json"
    also = ("ipykernel",)

    def set_up(self, tests, header):
        for name, points, about, cases in tests:
            owner = about.partition(".")[0]
            write(
                self.home / "tests" / f"{name}.py",
                f"from otter.test_files import test_case\nOK_FORMAT = False\nname = {name!r}\n{AGREES}\n"
                f"@test_case(points={points})\ndef {name}({owner}):\n    agrees({about}, {cases})\n",
            )
        run([self.bin / "otter", "generate"], cwd=self.home)
        self.command = ["otter", "run", "--autograder", self.home / "autograder.zip", self.filename]

    def verdicts(self, results):
        return [test["score"] == test["max_score"] for test in results["tests"] if "score" in test]
