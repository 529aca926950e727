"""Drives a student's RBM and DBN. This runs in the sandbox, beside their code, and holds no answers."""

from contextlib import ExitStack, contextmanager, suppress
from copy import copy, deepcopy
from itertools import pairwise

import numpy as np

REPEATS = 3  # calls at each rate
DENSE_ROWS = 2
TINY = 1e-18  # a rate that drops nothing, yet takes the path that masks


class Repeatable:
    """A given unit, with a sample that is the same every time. It counts how often it is sampled."""

    def __init__(self, student, name):
        self.name, self.samples = name, 0
        self.given = getattr(student.given, name, student.given.Binary)()

    def activate(self, netInput):
        acts = self.given.activate(np.asarray(netInput))
        return {"Winner": largest, "Step": np.round}.get(self.name, np.asarray)(acts)

    def sampleStates(self, acts):
        self.samples += 1
        if self.name == "SampledWinner":
            return largest(np.asarray(acts))
        return np.round(acts) if self.name in ("Binary", "Step") else np.add(acts, 0.5)


def largest(rows):
    return rows * (np.arange(rows.shape[1]) == rows.argmax(axis=1)[:, None])


def look_up(rows, table):
    """For rows with a single entry that is not 0: that line of the table, times the entry."""
    return np.asarray(table)[np.argmax(np.abs(rows), axis=1)] * np.sum(rows, axis=1, keepdims=True)


@contextmanager
def standing_in(student, names):
    """Replaces wrong methods of the RBM with ones that are right only on the rows that `look_up` takes."""

    def up(rbm, visible, bias=0.0):
        return rbm.hidden_unittype.activate(look_up(visible, rbm.weights) + rbm.hidden_bias + bias)

    def down(rbm, hidden, bias=0.0):
        return rbm.visible_unittype.activate(look_up(hidden, rbm.weights.T) + rbm.visible_bias + bias)

    with ExitStack() as stack:
        for name in names:
            method = up if name == "hidden_expectation" else down
            stack.enter_context(student.patched(student.part("RBM"), name, method))
        yield


def gap(one, other):
    """The largest relative difference between two results, or 1 if they differ in form."""
    if isinstance(one, dict) and isinstance(other, dict):
        return gap(list(one.values()), list(other.values()))
    if isinstance(one, list | tuple) and isinstance(other, list | tuple):
        return max(map(gap, one, other), default=0.0) if len(one) == len(other) else 1.0
    if not isinstance(one, np.ndarray) or not isinstance(other, np.ndarray):
        return 0.0 if type(one) is type(other) and one == other else 1.0
    if one.shape != other.shape:
        return 1.0
    size = float(np.max(np.abs(1.0 * one - other) / (1 + np.abs(other)), initial=0))
    return size if size < 1 else 1.0


# Plain values. With a rate, these call the function's twin that has dropout.


def expectation(student, method, rows, bias, visible_unit, hidden_unit, weights, visible_bias, hidden_bias):
    units = [Repeatable(student, name) for name in (visible_unit, hidden_unit)]
    rbm = student.part("RBM")(weights, visible_bias, hidden_bias, *units)
    student.find(f"RBM.{method}")
    return student.find(method, rbm)(rows, *([] if bias is None else [bias]))


def step(student, family, visible_unit, hidden_unit, rate=None, stand_ins=(), count=False, **arrays):
    units = [Repeatable(student, name) for name in (visible_unit, hidden_unit)]
    arguments = [arrays[name] for name in ("visible", "weights", "visible_bias", "hidden_bias")] + units
    with standing_in(student, stand_ins):
        result = (
            student.find("CD1")(*arguments) if rate is None else student.find("CD1_dropout")(*arguments, rate)
        )
    return units[1].samples if count else result


def network(student, weights, biases, hidden, output, rate=None):
    """Without a rate, the dropouts are large, so that a function which should ignore them shows if it does not."""
    units = [getattr(student.given, name)() for name in [*hidden, output]]
    rates = [0.6 if rate is None else rate] * len(weights)
    weights, biases = [w.copy() for w in weights], [b.copy() for b in biases]
    return student.part("DBN")(weights, biases, units[:-1], units[-1], rates)


def method_of(student, dbn, name):
    student.find(f"DBN.{name}")
    return student.find(name, dbn)


def forward_pass(student, rate, **layers):
    dbn = network(student, rate=rate, **layers)
    return dbn, method_of(student, dbn, "forward_propagate" if rate is None else "forward_propagate_dropout")


def output(student, family, x, rate=None, **layers):
    return forward_pass(student, rate, **layers)[1](x)


def state(student, family, x, rate=None, **layers):
    dbn, forward = forward_pass(student, rate, **layers)
    forward(x[::-1] + 1)
    forward(x)
    return {"self.state": getattr(dbn, "state", None), "self.acts": getattr(dbn, "acts", None)}


def stops(student, family, x, rate=None, relative=False, **layers):
    """With `relative`, only whether each stop returns that entry of the student's own state."""
    count, results = len(layers["weights"]), []
    for k in range(count + 1):
        dbn, forward = forward_pass(student, rate, **layers)
        result = forward(x.copy(), k)
        if relative:
            full = forward_pass(student, rate, **layers)[1](x.copy())
            result = gap(result, full if k == count else dbn.state[k]) < 1e-6
        results.append(result)
    return {f"upToLayer={k}": result for k, result in enumerate(results)}


def backward(student, states, signal, **layers):
    dbn = network(student, **layers)
    dbn.state = deepcopy(states)
    return method_of(student, dbn, "backward_propagate")(signal, states)


def state_in_backward(student, states, signal, **layers):
    def run(stored, *passed):
        dbn = network(student, **layers)
        dbn.state = deepcopy(stored)
        return list(method_of(student, dbn, "backward_propagate")(signal.copy(), *deepcopy(passed)))

    others = [layer / 3 for layer in states]
    both = run(states, states)
    return {
        "matters": gap(run(others, others), both),
        "default": gap(run(states), both),
        "passed": gap(run(others, states), both),
    }


def gradients(student, states, signals, **layers):
    dbn = network(student, **layers)
    dbn.state = [layer / 3 for layer in states]
    return method_of(student, dbn, "gradients")(states, signals)


# A function and its twin, compared with each other.


def outcome(student, run, case, rate=None):
    try:
        return globals()[run](student, rate=rate, **deepcopy(case))
    except Exception as error:
        return type(error).__name__


def twins(student, run, rate, **case):
    return gap(outcome(student, run, case, rate), outcome(student, run, case))


def delegates(student, run, twin, **case):
    """Whether the plain function calls its twin."""
    owner, _, name = twin.rpartition(".")
    used = []
    with student.patched(
        student.part(owner) if owner else student.module, name, lambda *_, **__: used.append(1)
    ):
        outcome(student, run, case)
    return bool(used)


# Masks. Every layer is handed rows of an identity matrix, whatever the layer before it did, so each net
# input shows that layer's weights as they were used.


def pattern(rows, width):
    """An identity matrix, repeated downwards, and then a few rows of ones."""
    result = np.zeros((rows, width))
    result[np.arange(rows), np.arange(rows) % width] = 1
    result[-DENSE_ROWS:] = 1
    return result


def positive(*shape):
    return 1 + np.sin(np.arange(np.prod(shape)).reshape(shape)) / 2


class Window:
    """A unit that keeps its net inputs, and answers with the pattern. Layers are told apart by their widths."""

    def __init__(self, rows, widths):
        self.patterns = {width: pattern(rows, width) for width in widths}
        self.seen = {}

    def activate(self, netInput):
        netInput = np.array(netInput, dtype=float)
        self.seen[netInput.shape[-1]] = netInput
        return self.patterns[netInput.shape[-1]].copy()

    def dEdNetInput(self, acts):
        return np.ones(np.shape(acts))


class MachineWindow(Window):
    """The reconstruction is negative, which tells the upward passes apart. If the first is made more than
    once, each answer has another size, which tells which one was sampled."""

    def __init__(self, rows, visible, hidden, size=None):
        super().__init__(rows, [visible, hidden])
        self.visible, self.size = visible, size
        self.firsts, self.second, self.sampled = [], None, None

    def activate(self, netInput):
        acts = super().activate(netInput)
        net = self.seen[acts.shape[1]]
        if acts.shape[1] == self.visible:
            return -acts
        total = net.sum()
        if total < 0 or (total == 0 and self.visible in self.seen):
            self.second = net
            return acts / 3
        same = [np.allclose(net, other) for other in self.firsts]
        if not any(same):
            self.firsts.append(net)
        return acts * (self.size or [*same, True].index(True) + 1)

    def sampleStates(self, acts):
        acts = np.array(acts, dtype=float)
        if acts.shape[-1] == self.visible:
            return acts
        if not np.array_equal(acts, self.patterns[acts.shape[-1]] / 3):
            self.sampled = acts
        return self.patterns[acts.shape[-1]].copy()

    def first(self):
        """The net input of the first pass that counts, and the size of the answer to it."""
        size = len(self.firsts)
        if size > 1 and self.sampled is not None:
            size = min(size, max(1, round(self.sampled.max())))
        return (self.firsts[size - 1], size) if size else (None, 1)


def ratio(net, usual):
    """What became of each entry of a product. A product that was never seen counts as untouched."""
    return net / usual if np.shape(net) == usual.shape else np.ones(usual.shape)


def afterwards(acts, given):
    """For each row of the pattern, the factor that was put on the activations after the unit gave them."""
    if np.shape(acts) != given.shape or np.any(np.where(given, 0, acts)):
        return np.ones(len(given) - DENSE_ROWS)
    return np.sum(acts, axis=1)[:-DENSE_ROWS] / given.sum(axis=1)[:-DENSE_ROWS]


def stacked(runs):
    """One array for each layer and each reading, whose first axis is the call."""
    return {key: [np.array(layer) for layer in zip(*(run[key] for run in runs))] for key in runs[0]}


def machine_masks(student, sizes, rate, stand_ins=()):
    rows = 2 * max(sizes) + DENSE_ROWS
    function, start = student.find("CD1_dropout"), positive(*sizes)
    x, s, weights = pattern(rows, sizes[0]), pattern(rows, sizes[1]), start.copy()

    def call(rate, size=None, bias=0.0):
        window = MachineWindow(rows, *sizes, size)
        weights[:] = 0 if bias else start
        biases = [np.full(width, bias) for width in sizes]
        return window, function(x.copy(), weights, *biases, window, window, rate)

    runs, unmasked = [], {}
    with standing_in(student, stand_ins):
        for _ in range(REPEATS):
            window, result = call(rate)
            first, size = window.first()
            left, after = weights.copy(), afterwards(window.sampled, s * size)
            nets = [first, window.seen.get(sizes[0]), window.second]
            factors = list(map(ratio, nets, [x @ start, s @ start.T, -x @ start]))
            # Weights that were masked where they are stored are one mistake, not one for each later pass.
            for index, stored in [(1, s @ left.T), (2, -x @ left)]:
                if gap(nets[index], stored) < 1e-6:
                    factors[index] = np.ones(stored.shape)
            if window.second is None:  # h2 was made from the data: a fault of CD1 itself, not of the mask
                result = call(rate, size)[1]
            if size not in unmasked:
                unmasked[size] = call(TINY, size)[1]
            runs.append(
                {
                    "factors": factors,
                    "after": [after, *[np.ones(len(after))] * 2],
                    "changed": [np.mean(left != start)],
                    "results": [gap(result, unmasked[size])],
                }
            )
        with_bias = [call(each, bias=1.0)[0].first()[0] for each in (rate, TINY)]
    return {**stacked(runs), "biases": gap(*with_bias)}


def network_masks(student, sizes, rate):
    rows, shapes = 2 * max(sizes) + DENSE_ROWS, list(pairwise(sizes))
    window, start = Window(rows, sizes), [positive(*shape) for shape in shapes]
    usual = [window.patterns[len(w)] @ w for w in start]

    def make(rates, weight=1.0, bias=0.0):
        layers = [w * weight for w in start], [np.full(width, bias) for width in sizes[1:]]
        return student.part("DBN")(*layers, [copy(window) for _ in start[1:]], window, list(rates))

    def call(dbn, *stop):
        window.seen.clear()
        result = method_of(student, dbn, "forward_propagate_dropout")(window.patterns[sizes[0]].copy(), *stop)
        window.seen.setdefault(sizes[-1], result)  # without the output's activation, this is its net input
        return [window.seen.get(width) for width in sizes[1:]]

    def activations(dbn):
        latest = {np.shape(acts): acts for acts in getattr(dbn, "state", None) or []}
        latest.pop((rows, sizes[-1]), None)
        return [afterwards(latest.get((rows, width)), window.patterns[width]) for width in sizes[1:]]

    dbn, runs = make(rate), []
    for _ in range(REPEATS):
        factors, after = list(map(ratio, call(dbn), usual)), activations(dbn)
        for above, below in zip(factors[1:], after):  # what is done to an activation belongs to its own layer
            above[:-DENSE_ROWS] = np.where(below[:, None], above[:-DENSE_ROWS] / below[:, None], 1)
        changed = [np.mean(w != old) for w, old in zip(dbn.weights, start)]
        runs.append({"factors": factors, "after": after, "changed": [max(changed)]})
        dbn.weights = [w.copy() for w in start]
    if len(set(rate)) > 1:  # mixed rates serve one rule, which needs no more
        return stacked(runs)
    partial = [True] * len(start)
    with suppress(Exception):  # a fault in upToLayer itself belongs to another check
        nets = call(dbn, len(start) - 1)
        partial = [
            net is None or not net.all() or not kept.all() for net, kept in zip(nets, activations(dbn))
        ]
    with_bias = [call(make(each, 0.0, 1.0))[:-1] for each in (rate, [TINY] * len(rate))]
    return {**stacked(runs), "partial": partial, "biases": gap(*with_bias)}
