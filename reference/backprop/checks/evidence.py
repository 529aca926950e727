"""The training runs in which dropout is watched, and what they showed."""

from itertools import combinations, pairwise

import numpy as np

from grader.judge.checks import Failure, calls
from grader.report import Picture

from . import results
from .reading import read
from .rig import examples, layers, one_step, outcome, own_methods, usual_depth

# By number of hidden layers, in the order in which they are tried. Widths differ, and divide by 4, so that
# flooring and rounding agree. With 40 units, two fair masks are the same with probability under 1e-11.
# Two layers of the last share a width, so that a mask which serves both shows.
ARCHITECTURES = {2: [8, 40, 16, 8], 1: [8, 40, 8], 3: [8, 40, 20, 20, 8]}
# For masks that leave no zero in the gradient: the first weights are never zeroed, and the layers widen.
WIDENING = {2: [8, 24, 32, 8], 1: [8, 24, 8], 3: [8, 16, 24, 32, 8]}
SMALL = {2: [3, 16, 12, 2], 1: [3, 24, 2], 3: [3, 16, 12, 8, 2]}
STRIDE = 50.0  # an eta at which one step stands far above rounding, even in single precision
CREEP = 1e-6  # an eta at which several steps all see the starting weights
MANY = 16  # mini-batches, after which a unit of a layer with fresh masks has all but surely been kept once


def run(rate, draw, examples=1, batch=1, epochs=1, eta=STRIDE, rigged=False, sighted=False):
    return dict(locals())


RUNS = {
    # A rate of 0.5 would hide a swap of kept and dropped. The rigged run repeats the one before it.
    "steps": [
        run(0.0, 0),
        run(0.25, 1, sighted=True),
        run(0.25, 1, sighted=True, rigged=True),
        run(0.75, 2),
        run(0.75, 3),
        run(0.25, 4),
    ],
    "brief": [run(0.5, 5), run(0.5, 6)],
    "batches": [
        run(0.5, 7, examples=3, batch=3),
        run(0.5, 8, examples=2, eta=CREEP),
        run(0.5, 9, epochs=2, eta=CREEP),
        run(0.5, 10, examples=4, eta=1.0),
    ],
    "many batches": [run(0.5, 10, examples=MANY, eta=0.1)],
    "flat slope": [run(0.0, 0), run(0.25, 11), run(0.25, 12)],
    "creeping batch": [run(0.5, 7, examples=3, batch=3, eta=CREEP)],
}


def readable(rng, sizes):
    """Positive weights keep every z and every hidden delta away from 0, so that both can be divided by.

    No two biases are equal, so units that come out equal were dropped.
    """
    return {
        "sizes": sizes,
        "weights": [
            (rng.uniform(0.2, 1, (rows, columns)) / columns).round(4) for columns, rows in pairwise(sizes)
        ],
        "biases": [rng.choice(np.arange(30, 91) / 100, (rows, 1), replace=False) for rows in sizes[1:]],
        "x": rng.uniform(0.3, 1, (sizes[0], 1)).round(2),
        "y": np.eye(sizes[-1])[:, [0]],
    }


@calls(
    "Network.backprop",
    "dropout_runs",
    "SGD with dropout on a {sizes} network",
    random=True,
    read=results.dropout_runs,
)
def trainings(rng):
    for widening, architectures in enumerate([ARCHITECTURES, WIDENING]):
        for sizes in architectures.values():
            net = readable(rng, sizes)
            for kind, runs in RUNS.items():
                runs = [{**run, "sighted": bool(run["sighted"] or widening)} for run in runs]
                yield {**net, "kind": [kind, widening], "runs": runs}


@calls(
    "Network.update_mini_batch",
    "dropout_history",
    "SGD on a {sizes} network",
    random=True,
    read=results.history,
)
def histories(rng):
    yield from ({**readable(rng, sizes), "rate": 0.25} for sizes in ARCHITECTURES.values())


@calls(
    "Network.feedforward",
    "dropout_in_evaluation",
    "A {sizes} network with dropoutpercent = {rate}",
    random=True,
    read=results.evaluation,
)
def evaluations(rng):
    yield from (
        {**layers(rng, sizes), "data": examples(rng, sizes, 2), "rate": 0.5} for sizes in SMALL.values()
    )


@calls(
    "Network.update_mini_batch",
    "dropout_with_decay",
    "A step with regularization='{penalty}' and dropoutpercent = {rate}",
    random=True,
    read=results.decay_with_dropout,
)
def decays_with_dropout(rng):
    """Five examples: n is then neither a layer's width nor its index, which a reused name would hold.

    The decay is far above the gradient, yet takes no weight to zero, where a sign would depend on the mask.
    """
    for sizes in SMALL.values():
        case = {**layers(rng, sizes), "data": examples(rng, sizes, 5), "rate": 0.5, "eta": 2e-5, "lmbda": 5e3}
        yield from ({**case, "penalty": penalty} for penalty in ("L1", "L2"))


def of_depth(depth, **wanted):
    return lambda case: len(case["sizes"]) == depth + 2 and all(case[key] == wanted[key] for key in wanted)


def way_to_drop(trial):
    """Masks may be drawn in SGD, so it is used if it runs with dropout on, even if it fails with dropout off."""
    way = own_methods(trial)
    through_sgd = {**way, "route": "SGD"}
    if (
        way == through_sgd
        or outcome(trial, trainings, of_depth(2, kind=["brief", False]), **through_sgd) is None
    ):
        return way
    return through_sgd


def observed(trial, depth, kind, widening):
    way = way_to_drop(trial)
    way = {**way, "stand_ins": way["stand_ins"] + ["slope"] * (kind == "flat slope")}
    [seen] = trial.observe(trainings, of_depth(depth, kind=[kind, widening]), **way)
    return seen


class Evidence:
    """One kind of runs on one architecture."""

    def __init__(self, trial, depth, kind, widening):
        self.seen = observed(trial, depth, kind, widening)
        self.depth, self.widening = depth, widening
        self.changes, self.runs = self.seen.value, self.seen.case["runs"]
        exact = trial.matches(one_step, usual_depth, **own_methods(trial))
        self.read = [
            None if run["rigged"] else read(self.seen.case, change, run["sighted"], exact)
            for run, change in zip(self.runs, self.changes, strict=True)
        ]
        self.steps = [
            (run, step) for run, step in zip(self.runs, self.read, strict=True) if step and run["rate"]
        ]
        every = [
            (run["rate"], index, layer)
            for run, step in self.steps
            if not run["sighted"] or step.layers[0].site != "unclear"  # or else the input was tampered with
            for index, layer in enumerate(step.layers)
            if not (widening and layer.hides_its_feed)
        ]
        self.weights_touched = any(step.weights_touched for _, step in self.steps)
        self.masked = set() if self.weights_touched else {index for _, index, layer in every if layer.telling}
        # A layer that never has a mask is charged to dropout.every_layer, and to nothing else.
        self.layers = [entry for entry in every if entry[1] in self.masked]
        self.telling = [entry for entry in self.layers if entry[2].telling]
        self.needs_widening = any(
            layer.site == "weights" or layer.hides_its_feed for _, _, layer in self.telling
        )

    def bare_layers(self):
        """The hidden layers that show no mask. One on the last layer's feed shows only in the output's delta."""
        disturbed = self.widening and any(step.layers[-1].passed_on == "unclear" for _, step in self.steps)
        return sorted(set(range(self.depth - disturbed)) - self.masked)

    def twin_layers(self):
        """Two hidden layers that had the same mask in every step, though it changed between steps; or None."""
        for pair in combinations(sorted(self.masked), 2):
            first, second = ([step.layers[i].kept.tolist() for _, step in self.steps] for i in pair)
            if first == second and first[0] != first[-1]:
                return pair
        return None

    def differ(self, first, second):
        pairs = zip(
            *(self.changes[i]["biases"] + self.changes[i]["weights"] for i in (first, second)), strict=True
        )
        return any(abs(one - other).max() > 1e-9 for one, other in pairs)


def main_evidence(trial):
    """Single steps on the first architecture in which masks can be read or, failing that, dropout does anything."""
    found, first_failure = None, None
    for depth in ARCHITECTURES:
        try:
            evidence = Evidence(trial, depth, "steps", widening=False)
            if evidence.masked and not evidence.needs_widening:
                return evidence
            if evidence.masked or (
                evidence.read[0] and any(evidence.differ(0, other) for other in (3, 4, 5))
            ):
                found = found or evidence
                if (wider := Evidence(trial, depth, "steps", widening=True)).masked:
                    return wider
        except Failure as failure:
            first_failure = first_failure or failure
    if first_failure and not found:
        raise first_failure
    return found


def sees_dropout(trial):
    try:
        return trial.once(main_evidence) is not None
    except Failure:
        return False


def picture(trial, depth):
    """The masks of four mini-batches, or None if they cannot be told apart."""
    try:
        [seen] = trial.observe(histories, of_depth(depth), **way_to_drop(trial))
    except Failure:
        return None
    steps = [read(seen.case, change, sighted=True) for change in seen.value]
    if not all(steps) or not any(layer.telling for step in steps for layer in step.layers):
        return None

    def shades(layer):
        shares = np.nan_to_num(abs(layer.mask) / abs(layer.mask).max())
        return "".join(str(0 if share < 0.01 else 9 if share > 0.7 else 4) for share in shares.tolist())

    return Picture(
        f"The masks seen at dropoutpercent {seen.case['rate']}, one block per hidden layer. A full cell is a "
        "kept unit, an empty one is dropped, and a faint one was kept for only part of the mini-batch.",
        [f"epoch {epoch}, batch {batch}" for epoch in (1, 2) for batch in (1, 2)],
        [" ".join(map(shades, step.layers)) for step in steps],
    )
