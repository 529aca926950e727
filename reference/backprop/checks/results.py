"""Turns what the probes return into the values that checks judge. The probes only report."""

from itertools import pairwise

import numpy as np

from grader.judge.compare import Mismatch, conform, flatten

from .reading import logistic

PARTS = ("weights", "biases")


def like(value, model):
    """`value` in the form of `model`, or a Mismatch."""
    return conform(value, model, [])


def change(state, start):
    """How the weights and biases differ from those at the start."""
    state = like(state, {part: start[part] for part in PARTS})
    return {part: [new - old for new, old in zip(state[part], start[part], strict=True)] for part in PARTS}


def largest(arrays):
    return float(np.max([abs(array).max() for array in arrays]))


def training(case, state):
    return {f"the change in {part}": arrays for part, arrays in change(state, case).items()}


def decay(case, runs):
    """The run with the penalty, minus the same run without."""
    plain = like(runs[0], {part: case[part] for part in PARTS})
    return {f"the penalty's effect on {part}": arrays for part, arrays in change(runs[1], plain).items()}


def plain_cost(case, totals):
    return totals[0]


def penalty(case, totals):
    moved = [new - old for new, old in zip(like(totals[2], case["weights"]), case["weights"], strict=True)]
    added = -like(totals[0], 0.0) + like(totals[1], 0.0)
    return {"the penalty": added, "the largest change in a weight": largest(moved)}


def dropout_runs(case, results):
    changes = []
    for run, (state, populations) in zip(case["runs"], results, strict=True):
        start = {
            "weights": [case["weights"][0] * run["sighted"], *case["weights"][1:]],
            "biases": case["biases"],
        }
        try:
            moved = change(state, start)
        except Mismatch:
            if run["rate"]:
                raise
            moved = None
        if not run["rate"] and not (moved and np.isfinite(moved["biases"][0]).all()):
            moved = change(start, start)
        offered = [[size in populations, size - 1 in populations] for size in case["sizes"][1:-1]]
        changes.append({**moved, "sampled": bool(populations), "offered": np.array(offered)})
    return changes


def history(case, states):
    """The change made by each mini-batch."""
    states = [case, *(like(state, {part: case[part] for part in PARTS}) for state in states)]
    return [change(new, old) for old, new in pairwise(states)]


def gap(one, other):
    one, other = flatten(one), flatten(other)
    return float(np.nan_to_num(abs(one - other)).max(initial=0)) if one.shape == other.shape else 1.0


def evaluation(case, result):
    """How far each result differs from its twin's, and feedforward from what the weights call for."""
    pairs, state = result
    state, a = like(state, {part: case[part] for part in PARTS}), case["data"][0][0]
    for w, b in zip(state["weights"], state["biases"], strict=True):
        a = logistic(w @ a + b)
    names = ["feedforward before training", "feedforward after training", "total_cost", "accuracy"]
    gaps = {name: gap(*pairs.get(name, (0, 0))) for name in names}
    return {"gaps": gaps, "error": gap(pairs[names[1]][0], a)}


def decay_with_dropout(case, states):
    """With a tiny eta and a huge lmbda, the change in the weights is almost all decay."""
    off, on = (change(state, case) for state in states)
    apart = change(on, off)
    arrays = {"decay": off["weights"], "decay with dropout": on["weights"], "gap": apart["weights"]}
    return {name: largest(items) for name, items in {**arrays, "bias gap": apart["biases"]}.items()}
