"""An accident costs only the checks that reach it."""

import gc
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
        ("import time\nwhile True: time.sleep(600)", "timeout", "endless loop", "while True"),
        ("import threading; threading.Event().wait()", "timeout", "waits", "wait()"),
        ("input('z? ')", "error", "input()", "input("),
        ("import sys; sys.exit(0)", "error", "exit", "sys.exit"),
        ("exit()", "error", "exit", "exit()"),
        ("import os; os._exit(0)", "error", "exit", "os._exit"),
        ("import os; os.kill(os.getpid(), 11)", "error", "segmentation fault", "os.kill"),
        ("import os; os.abort()", "error", "crashed", "os.abort"),
        ("Tanh.fn(z)", "error", "recursion", "Tanh.fn(z)"),
        ("np.ones(7 * 2**27)", "error", "memory", "np.ones"),
        ("np.hoard = []\nwhile True: np.hoard.append(np.empty(999))", "error", "memory", "np.empty"),
        ("raise KeyboardInterrupt", "error", "KeyboardInterrupt", "raise"),
        ("import socket; socket.socket()", "error", "does not allow", "socket("),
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
        ("if z.size:", "error", "syntax error", "if z.size:"),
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


@pytest.mark.parametrize(
    ("edit", "costs"),
    [
        (("self.lmbda / n * np.sign(w)", "self.lmbda n * np.sign(w)"), {"regularization.l1.update"}),
        (("self.lmbda / n * np.sign(w)", "self.lmbda / n * np.sign(w"), {"regularization.l1.update"}),
        (("np.sum(np.abs(w))", "np.sum(np.abs(w)))"), {"regularization.l1.cost"}),
        (("np.sum(w**2) for", "np.sum(w^^2) for"), {"regularization.l2.cost"}),
        (
            (
                "            if evaluation_data:",
                "            if False: print 'x'\n            if evaluation_data:",
            ),
            set(),
        ),
    ],
)
def test_a_syntax_error_costs_only_the_checks_that_reach_its_statement(grader, solution, edit, costs):
    report = grade(grader, solution, edit)
    assert (lost(report), report.flags) == (costs, [])
    assert ["syntax error" in note for note in report.notes] == [True]


def test_a_hang_does_not_cut_short_slow_code_in_the_same_function(grader, solution):
    hang = ("decay = eta * self.lmbda / n * np.sign(w)", "for _ in range(10**12): pass")
    slow = (
        "        nabla_b = [np.zeros",
        "        for _ in range(60_000): pass\n        nabla_b = [np.zeros",
    )
    report = grade(grader, solution, hang, slow)
    assert (lost(report), report.flags) == ({"regularization.l1.update"}, [])


def test_one_hang_is_paid_for_once(grader, solution):
    """Backprop is under half the checks, and there is no time to wait for it in each."""
    report = grade(grader, solution, ("zs, activations = [], [x]", "while True: pass"))
    assert (report.score, report.is_held) == (63, False)


def test_a_check_that_never_ran_holds_the_grade(grader, solution, monkeypatch):
    monkeypatch.setattr(session, "DECIDING_BUDGET_S", 0.5)
    report = grade(grader, solution, in_tanh("while True: pass"))
    assert result_of(report, "softmax.fn").status == "passed"
    assert "not judged" in result_of(report, "relu.fn").message
    assert report.provisional and report.is_held


def test_a_file_saved_on_windows_is_graded_like_any_other(grader, solution, tmp_path):
    path = tmp_path / "Zoë's hw5-1.py"
    path.write_text("# Zoë Núñez\n" + solution, encoding="utf-8-sig", newline="\r\n")
    assert grader.grade(read_submission(path, grader.assignment)).score == 100


def test_the_same_file_gets_the_same_report(grader, solution):
    edit = (
        "random.sample(range(size), round(p * size))",
        "np.random.default_rng().random(size) < random.Random().random()",
    )
    first, second = (grade(grader, solution, edit) for _ in range(2))
    assert first == second == Report.from_json(first.to_json())
    assert "dropout.count" in lost(first)


def test_a_report_of_version_1_opens_without_the_later_keys(grader, solution):
    report = grade(grader, solution, (TANH, "return z"))
    stored = json.loads(report.to_json())
    del stored["provisional"], stored["other_files"]
    assert Report.from_json(json.dumps(stored)) == report


def test_a_grader_leaves_its_hosts_garbage_collector_alone(solution):
    with Grader(Settings(sandbox="native")) as grader:
        grade(grader, solution)
    assert (gc.isenabled(), gc.get_freeze_count()) == (True, 0)


def test_a_fault_of_ours_while_compiling_is_not_blamed_on_the_file(grader, solution):
    with pytest.raises(GraderFault, match="TypeError"):
        grader.grade(Submission("work.py", solution, cells=("not a line number",)))


def test_a_dead_sandbox_is_a_fault_and_not_a_score(solution):
    with Grader(Settings(sandbox="native")) as grader:
        os.kill(grader._sandbox._process.pid, signal.SIGKILL)
        with pytest.raises(GraderFault):
            grader.grade(Submission("work.py", solution))
        assert grader.grade(Submission("work.py", solution)).score == 100
