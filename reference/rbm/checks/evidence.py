"""Reads weight masks from the net inputs that a function with dropout hands to its units."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from math import log

import numpy as np

from grader.judge.checks import Calls, Failure, Mistake, calls
from grader.report import Picture

from . import results
from .cases import BLIND, EMPTY, of
from .results import CLOSE, DENSE_ROWS

LOW, HIGH = 0.2, 0.7  # neither is 0.5 or the other's complement, so a swap shows
TINY = 1e-18  # drops nothing, yet does not take an `if dropout == 0` short cut
UNREADABLE = "draws something at random, but no mask can be read from what it passes to its units"

# Of n independent draws that each drop with probability p, the share q that is dropped has
# n * KL(q || p) > SURPRISE with probability at most 2 * exp(-SURPRISE) (Chernoff's bound). Correct code meets
# 2 + 6 + 6 such tests, so it fails one with probability under 14 * 2 * exp(-26) = 1.5e-10. The smallest n is
# 12 * 12 * 15 = 2160, at which p = 0.2 admits 0.14 to 0.27 and p = 0.7 admits 0.63 to 0.77. The nearest wrong
# share, 0.36 from masking twice, lies 9 standard deviations outside.
# The other tests are far safer. Two masks of 180 weights are equal with probability 0.68^180, and 12 masks are
# made of whole rows and columns with probability under 0.59^504, by their disjoint 2 x 2 blocks.
SURPRISE = 26
SURPRISE_ON_UNITS = 13  # such masks give few draws, and correct code never meets this test

# The widths all differ, because the probes tell layers apart by them. Reading a weight costs as many
# multiplications as its layer has inputs, so narrow layers and many calls leave time for code in plain loops.
MACHINE, NETWORK = [12, 15], [12, 15, 13, 14, 3]
REPEATS = 12
ROWS = max(NETWORK) + 2 + DENSE_ROWS


def pattern(rng, width):
    """An identity matrix, repeated downwards, and then the dense rows."""
    repeated = np.eye(width)[np.arange(ROWS - DENSE_ROWS) % width]
    return np.vstack([repeated, rng.uniform(0.1, 0.3, (DENSE_ROWS, width)).round(2)])


def at_rates(rng, sizes, rates):
    weights = [rng.uniform(0.5, 1.5, shape).round(2) for shape in pairwise(sizes)]
    case = {"weights": weights, "patterns": [pattern(rng, width) for width in sizes]}
    # Every rate gives as many draws, but the tiny one, at which it only matters whether anything is touched.
    return ({**case, "rate": rate, "repeats": 2 if np.max(rate) == TINY else REPEATS} for rate in rates)


@calls("CD1_dropout", "machine_masks", "CD1_dropout with dropout {rate}", True, results.machine_masks)
def machine_masks(rng):
    return at_rates(rng, MACHINE, [LOW, HIGH, TINY])


@calls(
    "DBN.forward_propagate_dropout",
    "network_masks",
    "forward_propagate_dropout with dropouts {rate}",
    random=True,
    read=results.network_masks,
)
def network_masks(rng):
    uniform = [[rate] * 4 for rate in (LOW, HIGH, TINY)]
    return at_rates(rng, NETWORK, [*uniform, [LOW, HIGH, HIGH, HIGH], [0.0, HIGH, LOW, HIGH]])


def near(value, target):
    return abs(value - target) <= CLOSE * abs(target)


@dataclass
class Layer:
    """One product, over several calls at one rate."""

    label: str
    rate: float
    wanted: bool  # whether it should be masked
    inputs: int
    factors: np.ndarray  # call, row, output: the net input over the product without a mask
    adds_up: np.ndarray  # call: whether the dense rows met the same weights as the identity's
    after: np.ndarray  # call, row: the factor put on the activation

    @cached_property
    def late(self):
        """Whether the mask is on the activations."""
        return not self.after.all()

    @cached_property
    def rows(self):
        return self.after[:, :, None] if self.late else self.factors[:, :-DENSE_ROWS]

    @cached_property
    def period(self):
        """The number of rows after which the identity matrix repeats."""
        return self.factors.shape[2] if self.late else self.inputs

    @cached_property
    def kept(self):
        return self.rows[:, : self.period] != 0

    @cached_property
    def share(self):
        return 1 - self.kept.mean()

    @cached_property
    def masked(self):
        return 0 < self.share < 1

    @cached_property
    def untouched(self):
        return bool(near(self.rows, 1).all())

    @cached_property
    def shared(self):
        repeats = np.array_equal(self.rows[:, self.period :] != 0, self.rows[:, : -self.period] != 0)
        return repeats and self.adds_up.all()

    @cached_property
    def in_lines(self):
        """Whether only whole rows and columns of the weights are dropped."""
        lines = self.kept.any(axis=2, keepdims=True) & self.kept.any(axis=1, keepdims=True)
        return np.array_equal(self.kept, lines)

    @cached_property
    def distinct(self):
        return len({mask.tobytes() for mask in self.kept})

    @cached_property
    def scale(self):
        """The one factor on all that is kept, or None if it varies."""
        factors = self.factors[:, :-DENSE_ROWS] * self.after[:, :, None] if self.late else self.rows
        kept = factors[factors != 0]
        return float(kept[0]) if kept.size and near(kept, kept[0]).all() else None

    def drops(self, rate):
        """Whether the share that is dropped could come from this rate by chance."""
        if not 0 < rate < 1:
            return self.share == rate
        draws = self.distinct * (
            min(self.inputs, self.factors.shape[2]) if self.in_lines else self.kept[0].size
        )
        pairs = (self.share, rate), (1 - self.share, 1 - rate)
        surprise = draws * sum(q * log(q / p) for q, p in pairs if q)
        return surprise <= (SURPRISE_ON_UNITS if self.in_lines else SURPRISE)


@dataclass(frozen=True, eq=False)
class Subject:
    """One of the two functions with dropout."""

    id: str
    calls: Calls
    products: list  # each one's label, number of inputs, and whether it should be masked
    others_unmasked: str  # the rule that leaves the other products alone

    def run(self, trial, index):
        rate = trial.stored(self.calls)[index][0]["rate"]
        extra = {"stand_ins": stand_ins(trial)} if self.calls is machine_masks else {}
        [seen] = trial.observe(self.calls, lambda case: case["rate"] == rate, **extra)
        rates = rate if isinstance(rate, list) else [rate] * len(self.products)
        columns = zip(self.products, rates, seen.value["layers"], strict=True)
        return Run(
            seen, [Layer(label, p, wanted, inputs, *read) for (label, inputs, wanted), p, read in columns]
        )

    def uniform(self, trial):
        """The runs at the low and the high rate. Raises Failure unless a mask is seen in them."""
        runs = [self.run(trial, index) for index in (0, 1)]
        if not any(run.masked for run in runs):
            hint = (
                "No weight is dropped. The mask is read from the net input that you pass to the unit's "
                "activate, so it must be in there."
            )
            failure = runs[1].fault("masked nothing; expected some weights to be dropped.", "none", hint)
            raise replace(failure, flag=UNREADABLE * (runs[1].reading("varies") > CLOSE))
        return runs

    def sees_mask(self, trial):
        try:
            return bool(trial.once(self.uniform))
        except Failure:
            return False

    def spoils_rate_zero(self, trial):
        """Whether a wrong rate or scale, which is charged as such, also shows when nothing should be dropped."""
        if not self.sees_mask(trial) or all(trial.passed(f"{self.id}.{rule}") for rule in ("rate", "scale")):
            return False
        try:
            return not all(
                layer.untouched and near(layer.after, 1).all() for layer in self.run(trial, 2).layers
            )
        except Failure:
            return False

    def blind(self, trial):
        """The families of cases whose values no fault of this mask can reach."""

        def keeps(*rules):
            ids = [f"{self.id}.{rule}" for rule in rules if rule != "statistics" or self is STEP]
            return all(map(trial.passed, ids))

        is_late = any(not near(layer.after, 1).all() for layer in self.run(trial, 2).layers)
        if is_late or not keeps("weights", "biases", "statistics"):
            return [EMPTY]
        return BLIND if keeps(self.others_unmasked, "weights_unchanged") else BLIND[1:]

    def excuse_caller(self, trial, failure, some_calls, delegation):
        """Raises the plain function's failure, unless it hands its work to this one and suffers from that."""
        if not (self.spoils_rate_zero(trial) and all(seen.value for seen in trial.observe(delegation))):
            raise failure
        if not trial.matches(some_calls, of(*BLIND)):
            is_unclear = self.blind(trial) != BLIND and trial.matches(some_calls, of(EMPTY))
            raise replace(
                failure, flag=f"calls {self.id}, whose mistakes hide whether it is right" * is_unclear
            )


@dataclass
class Run:
    seen: object
    layers: list

    @cached_property
    def masked(self):
        """The layers by which the mask is judged: those that should be masked, unless only others are."""
        masked = [layer for layer in self.layers if layer.masked]
        return [layer for layer in masked if layer.wanted] or masked

    def reading(self, name):
        return float(np.max(self.seen.value[name]))

    def fault(self, clause, id=None, hint=None, layer=None):
        failure = self.seen.failure(clause, id and Mistake(f"mask-{id}", hint))
        if layer is None:
            return failure
        rows = ["".join("09"[int(kept)] for kept in row) for row in layer.kept[0][:12]]
        caption = f"What was kept (dark) in {layer.label}, with an identity matrix as the input"
        return replace(failure, picture=Picture(caption, [f"row {i}" for i in range(len(rows))], rows))


def stand_ins(trial):
    """The RBM's methods that are wrong, and must not cost a function that calls them."""
    return [name for name in ("hidden_expectation", "visible_expectation") if not trial.passed(name)]


STEP = Subject(
    "CD1_dropout",
    machine_masks,
    [
        ("the first upward pass", MACHINE[0], True),
        ("the downward pass", MACHINE[1], False),
        ("the second upward pass", MACHINE[0], False),
    ],
    "first_pass_only",
)
PASS = Subject(
    "forward_propagate_dropout",
    network_masks,
    [(f"the product with weights[{i}]", NETWORK[i], i < 3) for i in range(4)],
    "output_unmasked",
)
