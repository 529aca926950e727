"""The backprop reference is right, and its rubric holds."""

import itertools
import types

import numpy as np
import pytest
from grading import grade, lost, result_of, shown_line

from grader.authoring.catalogue import load_catalogue
from grader.authoring.verify import verify
from grader.cli import main
from grader.judge.layout import bundled


@pytest.fixture(scope="module")
def reference(solution):
    module = types.ModuleType("reference")
    exec(solution, vars(module))
    return module


def assert_true_gradient(net, masks=None):
    x, y = np.random.randn(net.sizes[0], 1), np.eye(net.sizes[-1])[:, [1]]

    def cost():
        a = x
        for i, (w, b) in enumerate(zip(net.weights[:-1], net.biases[:-1], strict=True)):
            a = net.act_hidden.fn(w @ a + b) * (masks[i] if masks else 1)
        return net.cost.fn(net.act_output.fn(net.weights[-1] @ a + net.biases[-1]), y)

    nabla_b, nabla_w = net.backprop(x, y, masks)
    for array, gradient in zip(net.biases + net.weights, nabla_b + nabla_w, strict=True):
        for index in np.ndindex(array.shape):
            array[index] += 1e-6
            above = cost()
            array[index] -= 2e-6
            below = cost()
            array[index] += 1e-6
            assert gradient[index] == pytest.approx((above - below) / 2e-6, abs=1e-7)


@pytest.mark.parametrize(
    ("cost", "hidden", "output"),
    list(
        itertools.product(
            ["QuadraticCost", "CrossEntropyCost", "LogLikelihood"],
            ["Sigmoid", "Softmax", "Tanh", "ReLU", "LeakyReLU"],
            ["Sigmoid", "Softmax"],
        )
    ),
)
def test_gradients_agree_with_finite_differences(reference, cost, hidden, output):
    np.random.seed(1)
    parts = [getattr(reference, name) for name in (cost, hidden, output)]
    net = reference.Network([3, 4, 8, 3], *parts, dropoutpercent=0.25)
    assert_true_gradient(net)
    if hidden != "Softmax":  # there, masking the delta is not the true gradient, and is not graded
        assert_true_gradient(net, net.draw_masks())


def test_a_saved_network_loads_again(reference, tmp_path):
    net, x = reference.Network([2, 3, 2]), np.ones((2, 1))
    net.save(tmp_path / "net.json")
    assert np.array_equal(reference.load_network(tmp_path / "net.json").feedforward(x), net.feedforward(x))


def test_the_rubric_holds(grader):
    assert [objection for claim in verify(grader) for objection in claim.objections] == []


@pytest.mark.parametrize("assignment", bundled())
def test_the_committed_fixtures_and_template_are_current(assignment, capsys):
    assert main(["build", "--check", "--assignment", assignment]) == 0, capsys.readouterr().out


def test_the_handout_names_every_check_with_its_points(grader):
    handout = grader.assignment.handout
    assert (len(grader.assignment.checks), grader.assignment.max_score) == (31, 100)
    for check in grader.assignment.checks:
        assert f"`{check.id}` | {check.points} |" in handout or f"`{check.id}`, {check.points} |" in handout


def test_a_stub_reads_not_implemented_yet(grader):
    result = result_of(grade(grader, grader.assignment.template), "tanh.derivative")
    assert (result.status, result.message) == ("not_implemented", "Tanh.derivative is not implemented yet.")


def test_a_dropout_failure_says_what_was_seen_and_shows_the_masks(grader, solution):
    result = result_of(grade(grader, solution, ("p = 1 - self", "p = self")), "dropout.count")
    assert "kept 10 of 40 units at dropoutpercent 0.25" in result.mistake
    assert "random.sample" in shown_line(result)
    assert [row.split()[0].count("9") for row in result.picture.rows] == [10] * 4


@pytest.mark.parametrize("edition", ["edition-2018", "edition_2020", "edition-2023"])
def test_other_editions_are_judged_and_not_waved_through(grader, edition):
    [source] = [
        sample.source for sample in load_catalogue(grader.assignment).variants if sample.id == edition
    ]
    wrong = source.replace("np.sign", "np.abs").replace("class LeakyReLU", "class Unused")
    assert lost(grade(grader, wrong)) == {
        "regularization.l1.update",
        "leaky_relu.fn",
        "leaky_relu.derivative",
    }


def test_no_hint_quotes_the_solution(grader):
    catalogue = load_catalogue(grader.assignment)
    secrets = {line.strip().removeprefix("return ") for line in catalogue.solution.split("\n")}
    secrets = {line for line in secrets if len(line) > 8 and line not in grader.assignment.template}
    assert not [line for line in secrets for sample in catalogue.mistakes if line in sample.hint]
