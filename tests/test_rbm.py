"""The rbm assignment: its rubric holds, and its solution really learns."""

import itertools
import re
from types import SimpleNamespace

import numpy as np
import pytest

from grader.authoring.catalogue import load_catalogue
from grader.authoring.template import split
from grader.authoring.verify import verify
from grader.judge.grading import Grader
from grader.settings import Settings


@pytest.fixture(scope="module")
def rbm():
    with Grader(Settings(assignment="rbm", sandbox="native")) as grader:
        yield grader


@pytest.fixture(scope="module")
def catalogue(rbm):
    return load_catalogue(rbm.assignment)


@pytest.fixture
def dbn(catalogue):
    names = {}
    exec(catalogue.solution, names)
    np.random.seed(0)
    return SimpleNamespace(**names)


def test_the_rubric_holds(rbm):
    assert rbm.assignment.max_score == 100
    assert [line for claim in verify(rbm) for line in claim.objections] == []


def test_the_handout_gives_every_check_its_points(rbm):
    handout = rbm.assignment.handout
    stated = {id: int(points) for id, points in re.findall(r"^\| `(\w[\w.]*)` \| (\d+) \|", handout, re.M)}
    for rule, *columns in re.findall(r"^\| `(\.\w+)` \| *(\d*) \| *(\d*) \|", handout, re.M):
        for function, points in zip(("CD1_dropout", "forward_propagate_dropout"), columns, strict=True):
            stated |= {function + rule: int(points)} if points else {}
    assert stated == {check.id: check.points for check in rbm.assignment.checks}


def test_what_students_are_given_holds_no_line_of_the_solution(rbm):
    folder = rbm.assignment.folder
    parts = split(folder / "solution.py")
    lines = parts.solution.split("\n")
    secrets = {lines[number - 1].strip() for number in parts.secret_lines} - {"", "break"}
    files = [folder / "probes.py", *folder.glob("checks/*.py")]
    given = {line.strip() for path in files for line in path.read_text(encoding="utf-8").split("\n")}
    assert secrets and not secrets & given


def test_a_mask_on_units_is_drawn(rbm, catalogue):
    [sample] = [mistake for mistake in catalogue.mistakes if mistake.id == "pass-input-units"]
    [failed] = [result for result in rbm.grade(sample.submission).checks if result.status != "passed"]
    assert {frozenset(row) for row in failed.picture.rows} == {frozenset("0"), frozenset("9")}


@pytest.mark.parametrize("dropout", [None, 0.2])
def test_contrastive_divergence_learns_to_reconstruct_bars(dbn, dropout):
    bars = np.array([np.repeat(rows, 4) for rows in itertools.product([0.0, 1.0], repeat=4)])
    machine = dbn.RBM(0.1 * np.random.randn(16, 12), np.zeros(16), np.zeros(12), dbn.Binary(), dbn.Binary())
    parts = machine.weights, machine.visible_bias, machine.hidden_bias, dbn.Binary(), dbn.Binary()

    def error():
        return np.mean((machine.visible_expectation(machine.hidden_expectation(bars)) - bars) ** 2)

    assert error() > 0.2
    for _ in range(500):
        gw, gh, gv, _ = dbn.CD1(bars, *parts) if dropout is None else dbn.CD1_dropout(bars, *parts, dropout)
        machine.weights += 0.02 * gw
        machine.hidden_bias += 0.02 * gh
        machine.visible_bias += 0.02 * gv
    assert error() < 0.02


@pytest.mark.parametrize(
    ("output", "loss"),
    [
        ("Softmax", lambda acts, t: -np.sum(t * np.log(acts))),
        ("Sigmoid", lambda acts, t: -np.sum(t * np.log(acts) + (1 - t) * np.log(1 - acts))),
        ("Linear", lambda acts, t: np.sum((acts - t) ** 2) / 2),
    ],
)
def test_gradients_agree_with_finite_differences(dbn, output, loss):
    sizes, unit, step = [4, 6, 5, 7, 3], getattr(dbn, output)(), 1e-6
    weights = [np.random.randn(*shape) / 2 for shape in itertools.pairwise(sizes)]
    biases = [np.random.randn(width) / 2 for width in sizes[1:]]
    net = dbn.DBN(weights, biases, [dbn.Sigmoid(), dbn.ReLU(), dbn.Linear()], unit, [0.0] * 4)
    x, targets = np.random.randn(5, 4), np.eye(3)[[0, 2, 1, 1, 0]]

    net.forward_propagate(x)
    signals = net.backward_propagate(unit.dErrordNetInput(targets, net.state[-1]))
    gradients = list(itertools.chain(*net.gradients(net.state, signals)))

    for array, gradient in zip(itertools.chain(*zip(weights, biases, strict=True)), gradients, strict=True):
        estimate = np.zeros(array.shape)
        for index in np.ndindex(array.shape):
            middle = array[index]
            for sign in (1, -1):
                array[index] = middle + sign * step
                estimate[index] += sign * loss(net.forward_propagate(x), targets) / (2 * step)
            array[index] = middle
        np.testing.assert_allclose(gradient, estimate, atol=1e-6)
