"""Every file that may be the work is graded, together with the modules that it imports."""

import json

import pytest
from grading import TANH, lost, result_of, shown_line

from grader.archive import File
from grader.submission import choose_submission

NAME = "NN578_network2.py"


def graded(grader, files):
    files = [File.of(name, text.encode()) for name, text in files.items()]
    return grader.grade(choose_submission(files, grader.assignment))


def notebook(*cells):
    return json.dumps({"cells": [{"cell_type": "code", "source": cell} for cell in cells]})


@pytest.fixture(scope="module")
def scoring(solution, grader):
    good = solution.replace(TANH, "return z")
    return {
        0: grader.assignment.template + "x = 1",
        93: good.replace("0.3 * z", "z"),
        97: good,
        100: solution,
    }


@pytest.mark.parametrize(
    ("scores", "counted", "is_held"),
    [
        ({NAME: 93, "final.py": 100}, "final.py", False),
        ({NAME: 93, "final.py": 97}, NAME, True),
        ({NAME: 97, "old.py": 93}, NAME, False),
        ({NAME: 0, "a.py": 93, "b.py": 97}, "b.py", False),
        ({f"v1/{NAME}": 93, f"v2/{NAME}": 97}, f"v2/{NAME}", False),
    ],
)
def test_which_file_counts_and_when_a_better_one_holds_it(grader, scoring, scores, counted, is_held):
    report = graded(grader, {name: scoring[score] for name, score in scores.items()})
    assert (report.submission, report.score, report.is_held) == (counted, scores[counted], is_held)
    assert not is_held or report.flags == [f"{NAME} was graded, with 93 points, but final.py scores 97."]


@pytest.mark.parametrize("score", [97, 100])
@pytest.mark.parametrize(
    "other",
    [
        {"final.rar": "Rar!"},
        {"final.ipynb": '{"cells": [{"cell_'},
        {"deep.py": "class Tanh:\n    def fn(z): pass\nx = 1" + " + 1" * 25000},
        {"other.py": "import scipy\nclass Tanh:\n    def fn(z): return scipy.tanh(z)"},
    ],
    ids=lambda files: next(iter(files)),
)
def test_a_file_that_may_hold_more_holds_the_grade_unless_it_is_full(grader, scoring, other, score):
    report = graded(grader, {NAME: scoring[score], **other})
    assert (report.score, report.is_held) == (score, score < 100)
    assert [next(iter(other)) in flag for flag in report.flags] == [True] * (score < 100)


def test_an_earlier_homework_alone_is_flagged(grader):
    report = graded(grader, {"network.py": "class Network:\n    def feedforward(self, a):\n        return a"})
    assert report.is_held and "may be the wrong file" in report.flags[0]


@pytest.fixture(scope="module")
def halves(solution):
    parts, start, network = solution.partition("class Network")
    return parts, start + network


@pytest.mark.parametrize(
    ("path", "head"),
    [
        ("parts.py", "from parts import *"),
        ("parts-1.py", "from parts import *"),
        ("parts.py", 'exec(open("parts.py").read())'),
        ("Parts.py", "from parts import *"),
        ("code.py", "from code import *"),
        ("lib/parts.py", "from lib.parts import *"),
        ("parts.py", "from .parts import *"),
        ("parts.py", "from parts import (np, random, plt,\n    CrossEntropyCost, Sigmoid, Softmax)"),
        ("parts.py", "import numpy as np, random, parts as p\nSoftmax = p.Softmax"),
        (
            "lib/parts.py",
            "import lib.parts\nnp, random, Softmax = lib.parts.np, lib.parts.random, lib.parts.Softmax",
        ),
        (
            "lib/parts.py",
            "from lib import parts\nnp, random, Softmax = parts.np, parts.random, parts.Softmax",
        ),
    ],
)
def test_work_split_over_modules_is_graded_together(grader, halves, path, head):
    parts, network = halves
    experiments = (
        "import matplotlib.pyplot as plt\nweights = Tanh.fn(np.array(list(iter(int, 1))))\nwhile True: pass"
    )
    main = "if __name__ == '__main__':\n    Tanh.fn = None"
    report = graded(grader, {NAME: f"{head}\n{network}", path: f"{parts}\n{experiments}\n{main}"})
    assert (report.submission, report.score, report.flags) == (NAME, 100, [])


def test_modules_may_import_one_another_and_keep_their_own_globals(grader, halves):
    parts, network = halves
    files = {
        "run.ipynb": notebook("%run parts.py", "from net import Network\nLEAK = 9"),
        "net.py": "from parts import *\n" + network,
        "parts.py": "import net_settings\nLEAK = net_settings.LEAK\n" + parts.replace("0.3 * z", "LEAK * z"),
        "net_settings.py": "import parts\nLEAK = 0.3",
        "unrelated/net_settings.py": "LEAK = 5",
    }
    assert graded(grader, files).score == 100
    assert (
        graded(grader, {**files, "net.py": "import random, numpy as np\nfrom x import y\n" + network}).score
        > 90
    )


@pytest.mark.parametrize("head", ["from parts import *", "from parts import Tanh", "%run parts.ipynb"])
def test_a_module_that_was_not_handed_in_holds_the_grade(grader, halves, head):
    report = graded(grader, {NAME: f"import random, numpy as np\n{head}\n{halves[1]}"})
    assert report.is_held and "package parts" in report.flags[0]


@pytest.mark.parametrize(
    "head",
    [
        "import config\nconfig.setup(VALUE)",
        "import config\nfrom config import *\nsetup(VALUE)",
        "import config, plugin",
    ],
)
@pytest.mark.parametrize(("value", "score"), [("0.3", 100), ("0.01", 96)])
def test_one_file_may_set_what_another_reads(grader, solution, head, value, score):
    files = {
        NAME: f"{head}\n{solution}".replace("0.3 * z", "config.LEAK * z"),
        "config.py": "LEAK = 7\ndef setup(leak):\n    global LEAK\n    LEAK = leak",
        "plugin.py": "import config\nconfig.LEAK = VALUE",
    }
    assert graded(grader, {name: text.replace("VALUE", value) for name, text in files.items()}).score == score


def test_a_notebook_may_run_another(grader, halves):
    files = {"net.ipynb": notebook("%run parts.ipynb", halves[1]), "parts.ipynb": notebook("!ls", halves[0])}
    assert graded(grader, files).score == 100


def test_a_mistake_in_a_module_is_shown_in_that_module(grader, halves):
    parts, network = halves
    wrong = parts.replace(TANH, "return np.tahn(z)")
    report = graded(grader, {NAME: "from parts import *\n" + network, "parts.py": wrong})
    result, line = result_of(report, "tanh.fn"), wrong[: wrong.index("tahn")].count("\n") + 1
    assert (lost(report), report.flags) == ({"tanh.fn"}, [])
    assert (result.location.label, shown_line(result)) == (f"parts.py, line {line}", "return np.tahn(z)")
