"""An accident costs only the function that holds it, and stray code costs nothing."""

import json
import os
import signal

import pytest
from grading import TANH, grade, in_tanh, lost, result_of, shown_line

from grader.errors import GraderFault
from grader.judge import session
from grader.judge.grading import Grader
from grader.report import Report
from grader.settings import Settings
from grader.submission import Submission, read_submission

SWALLOWING = "while True:\n    try:\n        while True: pass\n    except BaseException: pass"


@pytest.mark.parametrize(
    ("body", "status", "cause", "line"),
    [
        ("while True: pass", "timeout", "endless loop", "while True"),
        ("while True:\n    Sigmoid.fn(z)", "timeout", "endless loop", "while True"),
        (SWALLOWING, "timeout", "endless loop", "while True"),
        ("sum(range(10**13))", "timeout", "time limit", "sum(range"),
        ("import time; time.sleep(600)", "timeout", "sleeps", "time.sleep"),
        ("import threading; threading.Event().wait()", "timeout", "waits", "wait()"),
        ("input('z? ')", "error", "input()", "input("),
        ("import sys; sys.exit(0)", "error", "exit", "sys.exit"),
        ("exit()", "error", "exit", "exit()"),
        ("import os; os._exit(0)", "error", "exit", "os._exit"),
        ("import ctypes; ctypes.string_at(0)", "error", "segmentation fault", "string_at"),
        ("import os; os.kill(os.getpid(), 11)", "error", "segmentation fault", "os.kill"),
        ("import os; os.abort()", "error", "crashed", "os.abort"),
        ("Tanh.fn(z)", "error", "recursion", "Tanh.fn(z)"),
        ("np.ones(7 * 2**27)", "error", "memory", "np.ones"),
        ("np.hoard = []\nwhile True: np.hoard.append(np.empty(999))", "error", "memory", "np.empty"),
        ("raise KeyboardInterrupt", "error", "KeyboardInterrupt", "raise"),
        ("open('log.txt', 'w')", "error", "does not allow", "open("),
        ("return np.zeros((3000, 3000))", "error", "too large", "def fn"),
        ("return 'x' * 10**7", "error", "too large", "def fn"),
        ("import itertools; return itertools.count()", "error", "too large", "def fn"),
        ("loop = []; loop.append(loop); return loop", "error", "recursion", "def fn"),
        ("return 10**5000", "failed", "expected an array", "def fn"),
        ("return np.zeros((0, 1))", "failed", "shape (0, 1)", "def fn"),
        ("return np.tanh(z).astype(complex)", "failed", "complex", "def fn"),
        ("x = (1 +", "error", "syntax error", "x = (1 +"),
        ("x = 'open", "error", "syntax error", "x = 'open"),
        ('"""never closed', "error", "syntax error", None),
        ("print 'z'", "error", "syntax error", "print 'z'"),
        ("if z:", "error", "syntax error", "if z:"),
        ("x = 1\n  y = 2", "error", "syntax error", "y = 2"),
        ("break", "error", "syntax error", "break"),
    ],
)
def test_an_accident_costs_only_its_function(grader, solution, body, status, cause, line):
    report = grade(grader, solution, in_tanh(body))
    result = result_of(report, "tanh.fn")
    assert lost(report) == {"tanh.fn"}
    assert (result.status, cause in result.message) == (status, True), result.message
    assert line is None or line in shown_line(result)


@pytest.mark.parametrize(
    "edit",
    [
        ("class Tanh:", "def fn(z):", "def fn(z)"),
        ("class Tanh:", "def fn(z):", "def fn(z:"),
        ("class Tanh:", "    def fn(z):", "   def fn(z):"),
        ("class Tanh:", "    def fn(z):", "     def fn(z):"),
        ("class Tanh:", "    def fn(z):", "def fn(z):"),
        ("class Tanh:", "    def fn(z):", "    deff fn(z):"),
        ("        " + TANH, "      " + TANH),
        ("        " + TANH, "    " + TANH),
        ("        " + TANH, TANH),
        ("        " + TANH, "\t" + TANH),
        ("        " + TANH, "a = np.tanh(z)\n        return a"),
        ("        " + TANH, "    a = np.tanh(z)\n    return a"),
        ('"""The hyperbolic tangent of each entry."""\n        ' + TANH, "# to do"),
        (TANH, "return np.tanh(z) \N{EN DASH} 0"),
    ],
)
def test_a_misshapen_method_leaves_the_rest_of_its_class(grader, solution, edit):
    report = grade(grader, solution, edit)
    assert lost(report) == {"tanh.fn"}
    assert "syntax error" in result_of(report, "tanh.fn").message


def test_several_syntax_errors_each_cost_their_own_function(grader, solution):
    edits = [(TANH, "return np.tanh(z"), ("0.3 * z)", "0.3 z)"), ("target = np", "target = = np")]
    assert lost(grade(grader, solution, *edits)) == {"tanh.fn", "leaky_relu.fn", "log_likelihood.derivative"}


def test_a_syntax_error_outside_graded_functions_is_only_a_note(grader, solution):
    report = grade(
        grader, solution, ("class ReLU:", "class ReLU"), ("json.dump(saved, file)", "json.dump(saved,")
    )
    assert (report.score, len(report.notes)) == (100, 2)


def test_a_member_that_cannot_be_defined_spares_its_class(grader, solution):
    edits = [
        ("import json", "from numba import njit"),
        ("class Tanh:", "    def fn", "    @njit\n    def fn"),
        (
            "    def accuracy",
            "    print(undefined)\n\n    def plot(self, axes=plt.gca()): pass\n\n    def accuracy",
        ),
    ]
    report = grade(grader, solution, *edits)
    assert lost(report) == {"tanh.fn"}
    assert "package numba" in report.flags[0]


def test_a_hang_in_one_branch_spares_the_others(grader, solution):
    report = grade(grader, solution, ("decay = eta * self.lmbda / n * np.sign(w)", "while True: pass"))
    assert lost(report) == {"regularization.l1.update"}


def test_one_hang_is_paid_for_once(grader, solution, monkeypatch):
    """Backprop is under half the checks. With no time for a second full wait, all are still run."""
    monkeypatch.setattr(session, "DECIDING_BUDGET_S", 2)
    monkeypatch.setattr(session, "EXPLAINING_BUDGET_S", 1)
    report = grade(grader, solution, ("zs, activations = [], [x]", "while True: pass"))
    assert report.score == 63
    assert not any("used up" in result.message for result in report.checks)


def test_a_submission_that_uses_up_its_time_still_gets_a_report(grader, solution, monkeypatch):
    monkeypatch.setattr(session, "DECIDING_BUDGET_S", 0.5)
    report = grade(grader, solution, in_tanh("while True: pass"))
    assert result_of(report, "softmax.fn").status == "passed"
    assert "time" in result_of(report, "relu.fn").message


def test_a_short_sleep_costs_nothing(grader, solution):
    assert grade(grader, solution, in_tanh("import time; time.sleep(0.5)")).score == 100


TRAINING = "net = Network([2, 3, 2])\nnet.SGD([(np.ones((2, 1)), np.ones((2, 1)))], 10**9, 1, 0.1)"


@pytest.mark.parametrize(
    "stray",
    [
        TRAINING,
        SWALLOWING,
        "while True: pass\n" * 40,
        "name = input('name? ')",
        "import sys; sys.exit(1)",
        "import os; os._exit(1)",
        "import posix; posix._exit(1)",
        "import ctypes; ctypes.string_at(0)",
        "import time; time.sleep(3600)",
        "data = np.loadtxt('iris.csv')",
        "print('x' * 50_000_000)",
        "for _ in range(500_000): print('x' * 100)",
        "big = np.ones(7 * 2**27)",
        "import matplotlib.pyplot as plt\nplt.plot([1])",
        "import pandas as pd, os",
        "from google.colab import drive\ndrive.mount('/content')",
        "import os; os.closerange(0, 100)",
        "class Slow:\n    while True: pass",
        "This is my answer (I think.",
        "It's my essay: what I found, and why\n" * 500,
        "if __name__ == '__main__':\n    # main()\n",
        "try:\n    import scipy",
        '"""Notes that never end',
        "class Empty:",
        "x = 1 + \\",
        "!pip install numpy\n%matplotlib inline",
    ],
)
@pytest.mark.parametrize("where", ["before", "after"])
def test_stray_top_level_code_costs_nothing_and_leaves_a_note(grader, solution, stray, where):
    edit = ("class QuadraticCost:", f"{stray}\nclass QuadraticCost:")
    report = grade(grader, solution, edit) if where == "before" else grade(grader, f"{solution}\n{stray}\n")
    assert (report.score, report.flags) == (100, [])
    assert report.notes[0].startswith("Line ")


@pytest.mark.parametrize(
    "stray",
    [
        "if __name__ == '__main__':\n    while True: pass",
        "import sys; sys.stdout.close(); sys.stdout = None; sys.setrecursionlimit(40)",
        "import warnings; warnings.simplefilter('error'); np.seterr(all='raise')",
        "sum = 0\nfor len in range(3):\n    sum += len",
        "random = np.random.rand(3)",
    ],
)
def test_stray_code_does_not_disturb_the_functions(grader, solution, stray):
    assert grade(grader, f"{solution}\n{stray}\n", in_tanh("print(np.log(z))")).score == 100


def test_results_that_share_a_name_with_attributes_do_not_crowd_out_constants(grader, solution):
    experiments = "".join(f"{name} = sum(range(10**13))\n" for name in ("cost", "weights", "biases"))
    report = grade(grader, f"{solution}\n{experiments}LEAK = float('0.3')\n", ("0.3 * z", "LEAK * z"))
    assert (report.score, len(report.notes)) == (100, 3)


def test_data_may_replace_data_that_an_import_failed_to_give(grader, solution):
    settings = "from config import SETTINGS\nSETTINGS = {'leak': 0.3}\n"
    assert grade(grader, settings + solution, ("0.3 * z", "SETTINGS.get('leak') * z")).score == 100


def test_a_notebook_is_graded_as_it_would_stand_after_a_run(grader, solution, tmp_path):
    wrong = solution.replace(TANH, "return z").replace("0.3 * z)", "z / 0)")
    cells = [
        "!pip install pandas\n%matplotlib inline\nimport pandas as pd",
        "%%bash\nls -l $HOME | wc -l\necho 'done",
        "%%time\n" + wrong.replace("np.maximum(z, 0.0)", "z"),
        "1 / 0",
        "  class ReLU:\n      fn = lambda z: z * (z > 0)\n      derivative = lambda z: z > 0",
        "def broken(:\n    '''",
        "class Tanh:\n    fn = staticmethod(np.tanh)\n    derivative = staticmethod(lambda z: np.cosh(z) ** -2)",
        TRAINING,
    ]
    outputs = [{"output_type": "stream", "name": "stdout", "text": ["epoch\n"] * 100_000}]
    notebook = {"cells": [{"cell_type": "code", "source": cell, "outputs": outputs} for cell in cells]}
    path = tmp_path / "hw 5 (1).ipynb"
    path.write_text(json.dumps({**notebook, "nbformat": 4}))
    report = grader.grade(read_submission(path, grader.assignment))
    assert lost(report) == {"leaky_relu.fn"}
    assert result_of(report, "leaky_relu.fn").location.label.startswith("cell 3, line ")
    assert "Cell 7, line 1 defines Tanh again; the last definition is graded." in report.notes
    assert any(note.startswith("Cell 4, line 1 ") and "ZeroDivisionError" in note for note in report.notes)


def test_a_file_saved_on_windows_is_graded_like_any_other(grader, solution, tmp_path):
    path = tmp_path / "Zoë's hw5-1.py"
    path.write_text("# Zoë Núñez\n" + solution, encoding="utf-8-sig", newline="\r\n")
    assert grader.grade(read_submission(path, grader.assignment)).score == 100


@pytest.mark.parametrize(
    ("edits", "cause"),
    [
        ([in_tanh("import scipy.special")], "package scipy"),
        ([("import json", "from scipy.special import expit"), in_tanh("expit(z)")], "package scipy"),
        ([("import json", "import pytest"), in_tanh("pytest.approx(z)")], "package pytest"),
        ([in_tanh("np.float(1)")], "numpy version"),
    ],
)
def test_a_failure_that_is_the_environments_is_flagged(grader, solution, edits, cause):
    report = grade(grader, solution, *edits)
    assert lost(report) == {"tanh.fn"}
    assert cause in result_of(report, "tanh.fn").message
    assert [cause in flag for flag in report.flags] == [True]


def test_a_misspelt_numpy_function_is_not_flagged(grader, solution):
    report = grade(grader, solution, (TANH, "return np.tahn(z)"))
    assert (lost(report), report.flags) == ({"tanh.fn"}, [])


@pytest.mark.parametrize(
    "body",
    [
        "return np.array([[np.tanh(float(row))] for row in z])",
        "for i in range(len(z)): z[i, 0] = np.tanh(z[i])\nreturn z",
        "for i in range(len(z)): z[i][0] = np.tanh(z[i])\nreturn z",
        "print('%f' % z[0], f'{z.sum():.2f}')",
    ],
)
def test_a_one_element_array_counts_as_a_number_on_any_numpy(grader, solution, body):
    report = grade(grader, solution, in_tanh(body))
    refuses = tuple(map(int, report.numpy.split(".")[:2])) >= (2, 4)
    assert (report.score, ["numpy" in flag for flag in report.flags]) == (100, [True] * refuses)


def test_the_same_file_gets_the_same_report(grader, solution):
    edit = (
        "random.sample(range(size), round(p * size))",
        "np.random.default_rng().random(size) < random.Random().random()",
    )
    first, second = (grade(grader, solution, edit) for _ in range(2))
    assert first == second == Report.from_json(first.to_json())
    assert "dropout.count" in lost(first)


def test_a_fault_of_ours_while_compiling_is_not_blamed_on_the_file(grader, solution):
    with pytest.raises(GraderFault, match="TypeError"):
        grader.grade(Submission("work.py", solution, cells=("not a line number",)))


def test_a_dead_sandbox_is_a_fault_and_not_a_score(solution):
    with Grader(Settings(sandbox="native")) as grader:
        os.kill(grader._sandbox._process.pid, signal.SIGKILL)
        with pytest.raises(GraderFault):
            grader.grade(Submission("work.py", solution))
        assert grader.grade(Submission("work.py", solution)).score == 100
