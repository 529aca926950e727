"""Costs and activations."""

from dataclasses import replace

import numpy as np

from grader.judge.checks import Failure, function


def outputs_and_targets(rng):
    """Activations stay away from 0 and 1, where an epsilon or clipping would show."""
    for size, rank, sums_to_one in [(3, 0, True), (4, 3, False), (5, 2, True), (2, 0, False)]:
        a = np.sort(rng.uniform(0.2, 0.9, size)) + np.linspace(-0.05, 0.05, size)
        a = a / a.sum() if sums_to_one else a
        target = [1, 3, 2, 0][[3, 4, 5, 2].index(size)]  # first, last and between; largest output or not
        yield {"a": np.roll(a, target - rank).round(3).reshape(-1, 1), "y": np.eye(size)[:, [target]]}


def weighted_inputs(rng):
    """Small and large, starting with either sign, and all of one sign. Never 0, where slopes may differ."""
    for sizes in ([-2, 1.5, -0.4, 0.5], [0.04, -0.04, 7.5, -7.5, 2.5], [-0.8, -3], [1.2, 0.3, 4]):
        yield {"z": (np.array(sizes) * rng.uniform(0.85, 1.15, len(sizes))).round(3).reshape(-1, 1)}


def graded(id, name, points, title):
    is_cost = name.startswith(("CrossEntropy", "LogLikelihood"))
    check = function(name, points, id, title)(outputs_and_targets if is_cost else weighted_inputs)
    return replace(check, group="Costs" if is_cost else "Activations")


def pair(id, owner, points, fn_title, derivative_title):
    """A derivative may call the class's fn, and is not charged for a mistake there."""
    fn = graded(f"{id}.fn", f"{owner}.fn", points, fn_title)
    derivative = graded(f"{id}.derivative", f"{owner}.derivative", points, derivative_title)

    def judge(trial):
        if trial.passed(fn.id) or trial.matches(derivative.calls):
            return trial.match(derivative.calls)
        table = [[list(case.values()), answer] for case, answer in trial.stored(fn.calls)]
        try:
            trial.match(derivative.calls, probe="with_right_fn", owner=owner, table=table)
        except Failure as failure:
            if failure.status == "failed":
                failure.message += f"\nA correct {owner}.fn stood in for yours during this call."
            raise

    return [fn, replace(derivative, judge=judge)]


CHECKS = [
    graded(
        "cross_entropy.derivative",
        "CrossEntropyCost.derivative",
        5,
        "Cross-entropy has the right derivative.",
    ),
    *pair(
        "log_likelihood",
        "LogLikelihood",
        5,
        "Log-likelihood is minus the log of the target's activation.",
        "Log-likelihood has the right derivative.",
    ),
    graded("softmax.fn", "Softmax.fn", 5, "Softmax turns z into probabilities."),
    *pair("tanh", "Tanh", 3, "Tanh is the hyperbolic tangent.", "Tanh has the right slope."),
    *pair("relu", "ReLU", 3, "ReLU zeroes what is negative.", "ReLU has the right slope."),
    *pair(
        "leaky_relu", "LeakyReLU", 4, "LeakyReLU shrinks what is negative.", "LeakyReLU has the right slope."
    ),
]
