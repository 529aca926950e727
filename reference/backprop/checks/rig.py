"""Random networks, and the search for a way of training that works in a submission.

Checks that need training use that way, so that a mistake elsewhere is not charged to them.
"""

from itertools import pairwise

import numpy as np

from grader.judge.checks import Failure, calls

from . import results

# Most cases have two hidden layers: mask code that assumes two often runs even when dropout is off.
SIZES = [3, 5, 4, 2]
OTHER_SIZES = [[3, 4, 2], [2, 4, 3, 2, 3]]


def signed(rng, shape, low=0.3, high=1.0):
    """Away from 0, where sign(w) may be read in several ways."""
    return (rng.uniform(low, high, shape) * rng.choice([-1, 1], shape)).round(3)


def layers(rng, sizes):
    return {
        "sizes": sizes,
        "weights": [signed(rng, (rows, columns)) for columns, rows in pairwise(sizes)],
        "biases": [signed(rng, (rows, 1), 0.1, 0.6) for rows in sizes[1:]],
    }


def examples(rng, sizes, count):
    targets = np.eye(sizes[-1])
    return [(signed(rng, (sizes[0], 1)), targets[:, [i % sizes[-1]]]) for i in range(count)]


def usual_depth(case):
    return len(case["sizes"]) == len(SIZES)


def other_depth(case):
    return not usual_depth(case)


@calls(
    "Network.update_mini_batch",
    "train",
    "One step of SGD on a {sizes} Sigmoid network, with eta = {eta},",
    read=results.training,
)
def one_step(rng):
    for sizes in [SIZES, *OTHER_SIZES]:
        yield {**layers(rng, sizes), "data": examples(rng, sizes, 1), "epochs": 1, "batch": 1, "eta": 2.0}


@calls(
    "Network.update_mini_batch",
    "train",
    "SGD on a {sizes} Sigmoid network, with 7 examples, {epochs} epochs, mini_batch_size = {batch} and eta = {eta},",
    read=results.training,
)
def short_run(rng):
    """The last mini-batch is short."""
    yield {**layers(rng, SIZES), "data": examples(rng, SIZES, 7), "epochs": 2, "batch": 4, "eta": 1.5}


def outcome(trial, some_calls, where=None, **extra):
    """The numbers that the calls give, or None if they fail to give any."""
    try:
        return np.concatenate([seen.numbers for seen in trial.observe(some_calls, where, **extra)])
    except Failure:
        return None


def way_to_train(trial):
    """Arguments for the probes under which one plain step is right or, failing that, at least happens."""
    usual = {"regularization": None, "route": "SGD", "stand_ins": [], "explicit": False}
    ways = [
        usual,
        {**usual, "regularization": "L2"},  # with lmbda = 0, in case None is what is broken
        {**usual, "regularization": "L1"},
        {**usual, "stand_ins": ["given"]},
        {**usual, "route": "update_mini_batch"},
    ]
    explicit = [{**way, "explicit": True} for way in ways]
    # SGD itself is preferred, since masks may be drawn there.
    for way in sorted(ways + explicit, key=lambda way: way["route"]):
        if trial.matches(one_step, usual_depth, **way):
            return way
    no_backprop = [{**way, "stand_ins": ["backprop"]} for way in (explicit[0], usual)]
    for way in sorted(explicit + ways, key=lambda way: way["route"]) + no_backprop:
        if np.any(outcome(trial, one_step, usual_depth, **way)):
            return way
    return usual


def own_methods(trial):
    """The same, for checks that are about backprop and so cannot have a stand-in for it."""
    way = trial.once(way_to_train)
    return {**way, "stand_ins": [name for name in way["stand_ins"] if name != "backprop"]}


def works_at_any_depth(trial):
    way = trial.once(way_to_train)
    return (
        trial.matches(one_step, other_depth, **way)
        or outcome(trial, one_step, other_depth, **way) is not None
    )
