"""Only the top-level statements that graded code needs are run. The rest cost no time, points or notes."""

import json

import pytest
from grading import TANH, grade, in_tanh, lost, result_of

from grader.submission import read_submission

HANG = "while True: pass"
TRAINING = "net = Network([2, 3, 2])\nnet.SGD([(np.ones((2, 1)), np.ones((2, 1)))], 10**9, 1, 0.1)"


def grade_cells(grader, folder, *cells):
    outputs = [{"output_type": "stream", "name": "stdout", "text": ["epoch\n"] * 1000}]
    notebook = {"cells": [{"cell_type": "code", "source": cell, "outputs": outputs} for cell in cells]}
    path = folder / "hw 5 (1).ipynb"
    path.write_text(json.dumps({**notebook, "nbformat": 4}))
    return grader.grade(read_submission(path, grader.assignment))


def remarks(report):
    return report.score, report.notes, report.flags


@pytest.mark.parametrize(
    "experiment",
    [
        TRAINING,
        f"{HANG}\n" * 40,
        f"if __name__ == '__main__':\n    {HANG}",
        f"class Slow:\n    {HANG}",
        "name = input('name? ')",
        "import sys; sys.exit(1)",
        "import posix; posix._exit(1)",
        "import ctypes; ctypes.string_at(0)",
        "data = np.loadtxt('iris.csv')",
        "print('x' * 50_000_000)",
        "big = np.ones(7 * 2**27)",
        "import matplotlib.pyplot as plt\nplt.plot([1])",
        "import pandas as pd, os",
        "from google.colab import drive\ndrive.mount('/content')",
        "import os; os.closerange(0, 100)",
        "import sys; sys.stdout.close(); sys.stdout = None; sys.setrecursionlimit(40)",
        "import warnings; warnings.simplefilter('error'); np.seterr(all='raise')",
        "cost = weights = biases = sum(range(10**13))",
        "sum = 0\nfor len in range(3):\n    sum += len",
        "This is my answer (I think.",
        "It's my essay: what I found, and why\n" * 500,
        "if __name__ == '__main__':\n    # main()\n",
        "try:\n    import scipy",
        '"""Notes that never end',
        "class Empty:",
        "x = 1 + \\",
        "!pip install numpy\n%matplotlib inline",
    ],
    ids=lambda text: text[:40],
)
@pytest.mark.parametrize("where", ["before", "after"])
def test_an_experiment_costs_nothing_and_leaves_no_note(grader, solution, experiment, where):
    edit = ("class QuadraticCost:", f"{experiment}\nclass QuadraticCost:")
    text, edits = (solution, [edit]) if where == "before" else (f"{solution}\n{experiment}\n", [])
    assert remarks(grade(grader, text, *edits, in_tanh("print(np.log(z))"))) == (100, [], [])


@pytest.mark.parametrize(
    "reuse",
    [
        "Network = Network([2, 3, 2])",
        "Tanh = Tanh.fn(np.ones((2, 1)))",
        "ReLU = [0.93, 0.95]",
        "for Softmax in range(3): pass",
        "random = np.random.rand(3)",
    ],
)
def test_data_does_not_replace_a_class_or_a_module(grader, solution, reuse):
    assert remarks(grade(grader, f"{solution}\n{reuse}\n")) == (100, [], [])


# How a value can reach graded code: what that reads, and the top-level code that sets it to VALUE.
SETTINGS = [
    ("LEAK", "ALPHA = VALUE\nLEAK = ALPHA"),
    ("LEAK", "LEAK = 0\nLEAK += VALUE"),
    ("LEAK", "OTHER, LEAK = 1, VALUE"),
    ("LEAK", "for LEAK in [7, VALUE]: pass"),
    ("LEAK", "try:\n    from config import LEAK\nexcept ImportError:\n    LEAK = VALUE"),
    ("LEAK", "if __name__ == '__main__':\n    LEAK = VALUE"),
    ("LEAK", "def setup():\n    global LEAK\n    sum(range(10**7))\n    LEAK = VALUE\nsetup()"),
    ("LEAK", "def inner(x):\n    global LEAK\n    LEAK = x\ndef outer(): inner(VALUE)\nouter()"),
    ("LEAK", "globals()['LEAK'] = VALUE"),
    ("LEAK", "exec('LEAK = VALUE')"),
    ("LeakyReLU.alpha", "LeakyReLU.alpha = VALUE"),
    ("LeakyReLU.alpha", "setattr(LeakyReLU, 'alpha', VALUE)"),
    ("LeakyReLU.alpha", "for kind in (ReLU, LeakyReLU):\n    kind.alpha = VALUE"),
    ("LeakyReLU.alpha", "def tune(kind): kind.alpha = VALUE\ntune(LeakyReLU)"),
    (
        "args.leak",
        "import argparse\np = argparse.ArgumentParser()\n"
        "p.add_argument('--leak', default=VALUE)\nargs = p.parse_args()",
    ),
    (
        "db.execute('select * from t').fetchone()[0]",
        "import sqlite3\ndb = sqlite3.connect(':memory:')\n"
        "c = db.cursor()\nc.execute('create table t as select VALUE')\ndb.close()",
    ),
    ("float(os.getenv('LEAK'))", "import os\nos.environ.setdefault('LEAK', 'VALUE')"),
    ("config['leak']", "config = {}\nconfigure = config.update\nconfigure(leak=VALUE)"),
    (
        "get()",
        "def pair():\n    box = []\n    return lambda: box[0], box.append\nget, put = pair()\nput(VALUE)",
    ),
    (
        "config()['leak']",
        "import functools\n@functools.cache\ndef config(): return {}\nconfig()['leak'] = VALUE",
    ),
    (
        "Listed.all['B'].leak",
        "class Listed(type):\n    all = {}\n    def __init__(c, *_): Listed.all[c.__name__] = c\n"
        "class B(metaclass=Listed): leak = VALUE",
    ),
    ("LEAK", "import builtins\nbuiltins.LEAK = VALUE"),
    ("leaks[-1]", "leaks = [9]\nleaks.append(VALUE)"),
    ("leaks[0]", "leaks = np.ones(2)\nview = leaks[:1]\nview *= VALUE"),
    ("leaks[0]", "leaks = np.ones(2)\nnp.multiply(leaks, VALUE, out=leaks)"),
    ("config['leak']", "config = {}\nconfig.update(leak=VALUE)"),
    ("config.get('leak')", "from settings import config\nconfig = {'leak': VALUE}"),
    (
        "config.leak",
        "class Config:\n    def set(self, x): self.leak = x\nconfig = Config()\nconfig.set(VALUE)",
    ),
    (
        "table['leak']()",
        "table = {}\ndef listed(f): table[f.__name__] = f\n@listed\ndef leak(): return VALUE",
    ),
]


@pytest.mark.parametrize(("read", "setting"), SETTINGS)
@pytest.mark.parametrize(("value", "costs"), [("0.3", set()), ("0.01", {"leaky_relu.fn"})])
def test_what_graded_code_reads_is_set_however_late(grader, solution, read, setting, value, costs):
    text = "\n".join([solution, TRAINING, HANG, setting.replace("VALUE", value), TRAINING])
    report = grade(grader, text, ("0.3 * z", f"{read} * z"))
    assert (lost(report), report.notes, report.flags) == (costs, [], [])
    assert all(result_of(report, check).status == "failed" for check in costs)


def test_a_needed_statement_that_hangs_holds_the_grade(grader, solution):
    report = grade(grader, f"{solution}\nLEAK = sum(range(10**13))\n", ("0.3 * z", "LEAK * z"))
    assert (lost(report), report.is_held) == ({"leaky_relu.fn"}, True)
    assert "is needed by graded code but runs for too long" in report.flags[0]


def test_a_patch_that_cannot_be_followed_holds_the_grade(grader, solution):
    patch = "def patch(f): setattr(f.__annotations__['z'], f.__name__, f)\n@patch\ndef fn(z: Tanh): return np.tanh(z)"
    report = grade(grader, f"{solution.replace(TANH, 'pass')}\n{patch}")
    assert report.is_held and "could not be followed" in report.flags[0]


def test_a_name_that_is_reached_unseen_holds_the_grade(grader, solution):
    report = grade(grader, f"{solution}\nLEAK = float('0.3')", ("0.3 * z", "eval('LE' + 'AK * z')"))
    assert (lost(report), report.is_held) == ({"leaky_relu.fn"}, True)


def test_a_notebook_full_of_experiments_gets_full_marks(grader, solution, tmp_path):
    data = "data = [(np.random.rand(4, 1), np.eye(3)[:, [i % 3]]) for i in range(150)]\ndef show(): print(history)"
    experiment = "net = Network([4, 20, 3])\nhistory = net.SGD(data, 3000, 10, 0.5)\nshow()"
    cells = [solution, data, *[experiment] * 16, *["net.SGD(data, 3000, 10, 0.1)"] * 3]
    assert remarks(grade_cells(grader, tmp_path, *cells)) == (100, [], [])


@pytest.mark.parametrize(
    "magic", ["%%script false", "%%markdown", "%%timeit", "%%writefile backup.py", "assert False"]
)
def test_a_cell_that_jupyter_does_not_run_replaces_nothing(grader, solution, tmp_path, magic):
    wrong = solution.replace(TANH, "return z")
    assert grade_cells(grader, tmp_path, solution, f"{magic}\n{wrong}").score == 100
    assert lost(grade_cells(grader, tmp_path, wrong, f"{magic}\n{solution}")) == {"tanh.fn"}


@pytest.mark.parametrize("magic", ["%%capture", "%%memit", "%%snakeviz"])
def test_a_cell_under_a_magic_that_runs_it_is_graded(grader, solution, tmp_path, magic):
    assert grade_cells(grader, tmp_path, f"{magic}\n{solution}").score == 100


@pytest.mark.parametrize("use", ["!python net.py", "from net import *"])
def test_work_that_a_notebook_writes_to_a_file_is_graded(grader, solution, tmp_path, use):
    stubs = grader.assignment.template * ("import" in use)
    assert grade_cells(grader, tmp_path, stubs, f"%%writefile net.py\n{solution}", use).score == 100


def test_a_notebook_is_graded_as_it_would_stand_after_a_run(grader, solution, tmp_path):
    wrong = solution.replace(TANH, "return z").replace("0.3 * z)", "z / 0)")
    report = grade_cells(
        grader,
        tmp_path,
        "!pip install pandas\n%matplotlib inline\nimport pandas as pd",
        "%%bash\nls -l $HOME | wc -l\necho 'done",
        "%%time\n" + wrong.replace("np.maximum(z, 0.0)", "z"),
        "1 / 0",
        "  class ReLU(ReLU):\n      fn = lambda z: z * (z > 0)",
        "def broken(:\n    '''",
        "class Tanh:\n    fn = staticmethod(np.tanh)\n    derivative = staticmethod(lambda z: np.cosh(z) ** -2)",
        TRAINING,
    )
    assert lost(report) == {"leaky_relu.fn"}
    assert result_of(report, "leaky_relu.fn").location.label.startswith("cell 3, line ")
    assert report.notes == ["Cell 7, line 1 defines Tanh again; the last definition is graded."]
