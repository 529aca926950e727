"""The environment is not the student's fault, and is the same in a kit as in the sandbox."""

import pytest
from grading import TANH, grade, in_tanh, lost, result_of

from grader.judge.grading import Grader
from grader.settings import Settings


@pytest.fixture(scope="module")
def unconfined():
    """Grades as a students' kit does."""
    with Grader(Settings(sandbox="none")) as grader:
        yield grader


@pytest.fixture(params=["grader", "unconfined"])
def either(request):
    return request.getfixturevalue(request.param)


@pytest.mark.parametrize(
    "body",
    [
        # Right on numpy 1.26.
        "return np.array([[np.tanh(float(row))] for row in z])",
        "import math; return np.array([[math.tanh(row)] for row in z])",
        "for i in range(len(z)): z[i, 0] = np.tanh(z[i])\nreturn z",
        "for i in range(len(z)): z[i][0] = np.tanh(z[i])\nreturn z",
        "print('%f' % z[0], f'{z.sum():.2f}')",
        "return np.reshape(np.tanh(z), newshape=z.shape)",
        "z = np.clip(np.asfarray(z, dtype=np.float_), np.NINF, np.Inf)",
        "z = np.array(z.tolist(), copy=False)",
        "z = np.row_stack(list(z)) * np.product([1, 1]) * np.alltrue(np.in1d(z, z))",
        "z = z * np.math.cos(0) + 0 * z.ptp()",
        "z.itemset((0, 0), z[0, 0])",
        "z = z + np.sum(0 * row for row in z)",
        "from numpy import NaN, round_",
        "z = z * [0, 1][np.bool_(True)]",
        # Right on numpy 2.
        "return (np.pow(np.e, 2 * z) - 1) / (np.pow(np.e, 2 * z) + 1)",
        "z = np.concat([z[:1], z[1:]]).mT.mT",
        "z = np.reshape(np.clip(z, min=-99, max=99), shape=z.shape)",
        "z = np.astype(z, float) + 0 * np.linalg.vector_norm(z) * np.trapezoid([1, 2])",
    ],
)
def test_code_that_is_right_on_some_numpy_is_right_on_this_one(grader, solution, body):
    report = grade(grader, solution, in_tanh(body))
    assert (report.score, report.flags) == (100, [])


def test_what_this_numpy_lacks_is_noted(grader, solution):
    report = grade(grader, solution, in_tanh("np.Inf, np.pow"))  # no version has both
    assert (report.score, report.flags) == (100, [])
    assert ["which numpy" in note for note in report.notes] == [True]


@pytest.mark.parametrize(
    ("edits", "cause"),
    [
        ([in_tanh("import scipy.special")], "package scipy"),
        ([("import json", "from scipy.special import expit"), in_tanh("expit(z)")], "package scipy"),
        ([("import json", "import pytest"), in_tanh("pytest.approx(z)")], "package pytest"),
        ([in_tanh("np.float(1)")], "numpy version"),
        ([in_tanh("np.loadtxt('iris.csv')")], "file iris.csv"),
    ],
)
def test_a_failure_that_may_be_the_environments_holds_the_grade(either, solution, edits, cause):
    report = grade(either, solution, *edits)
    assert (lost(report), report.is_held) == ({"tanh.fn"}, True)
    assert cause in result_of(report, "tanh.fn").message
    assert [cause in flag for flag in report.flags] == [True]


@pytest.mark.parametrize("wrong", ["np.tahn(z)", "np.reshape(z, new_shape=z.shape)", "float(np.tanh(z))"])
def test_code_that_is_wrong_on_every_numpy_stays_wrong(grader, solution, wrong):
    report = grade(grader, solution, (TANH, f"return {wrong}"))
    assert (lost(report), report.flags) == ({"tanh.fn"}, [])


@pytest.mark.parametrize(
    "body",
    [
        "with open('log.txt', 'a') as log: print(z, file=log)",
        "open(r'C:\\Users\\me\\log.txt', 'w', encoding='utf-8').write('é')",
        "import os; os.makedirs('runs/1', exist_ok=True); np.savetxt('runs/1/z.csv', z)",
        "np.save('z', z); z = np.load('z.npy')",
        "np.savez('model', z=z); z = np.load('model.npz')['z']",
        "import pathlib; pathlib.Path('out').mkdir(); pathlib.Path('out/a.json').write_text('1')",
        "import pickle; pickle.dump(Network([2, 2]), open('net.pkl', 'wb'))",
        "Network([2, 2]).save('net.json'); load_network('net.json')",
        "import logging; logging.basicConfig(filename='train.log', level=10); logging.info('z %s', z)",
        "import os; open('a.tmp', 'w').close(); os.replace('a.tmp', 'a'); os.remove('a')",
        "import os, tempfile; np.save(os.path.join(tempfile.mkdtemp(), 'z'), z)",
        "import io, os, sys; os.system('clear'); print('é', file=io.TextIOWrapper(sys.stdout.buffer), flush=True)",
        "import time; start = time.time(); time.sleep(600); assert time.time() - start >= 599",
        "import time; end = time.monotonic() + 90\nwhile time.monotonic() < end: time.sleep(1)",
    ],
)
def test_writing_and_sleeping_succeed(either, solution, body):
    report = grade(either, solution, in_tanh(body))
    assert (report.score, report.notes, report.flags) == (100, [], [])


def test_a_write_leaves_a_real_file_as_it_was(either, solution, tmp_path):
    old, new = tmp_path / "old.txt", tmp_path / "new.txt"
    old.write_text("kept")
    body = f"for path in {[str(old), str(new)]}: open(path, 'w').write('x')"
    assert grade(either, solution, in_tanh(body)).score == 100
    assert (old.read_text(), new.exists()) == ("kept", False)


@pytest.mark.parametrize(
    "body",
    [
        "import threading; threading.Thread(target=print).start()",
        "import concurrent.futures as c; c.ThreadPoolExecutor().submit(print).result()",
        "import multiprocessing; multiprocessing.Pool(2)",
        "import subprocess; subprocess.run('true')",
        "import socket; socket.socket()",
        f"open({__file__!r}).read()",
    ],
)
def test_a_kit_refuses_what_grading_refuses(either, solution, body):
    report = grade(either, solution, in_tanh(body))
    assert (lost(report), report.is_held) == ({"tanh.fn"}, True)
