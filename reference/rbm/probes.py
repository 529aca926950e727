"""Drives a student's RBM and DBN. This runs in the sandbox, beside their code, and holds no answers.

Each probe returns what the code computed, as it is. checks/results.py reads that.
"""

from contextlib import ExitStack, contextmanager, suppress
from copy import copy, deepcopy

import numpy as np

TINY = 1e-18  # a rate that drops nothing, yet takes the path that masks


class Repeatable:
    """A given unit, with a sample that is the same every time. It counts how often it is sampled."""

    def __init__(self, student, name):
        self.name, self.samples = name, 0
        self.given = getattr(student.given, name, student.given.Binary)()
        self.dEdNetInput = self.given.dEdNetInput
        self.dErrordNetInput = getattr(self.given, "dErrordNetInput", None)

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

    def construct(rbm, *args, **kwargs):
        with suppress(TypeError, AttributeError):  # the student's own may keep these under other names
            student.given.RBM.__init__(rbm, *args[:5], **kwargs)
        own(rbm, *args, **kwargs)

    with ExitStack() as stack:
        own = student.part("RBM").__init__
        if names and student.part("RBM") is not student.given.RBM:
            stack.enter_context(student.patched(student.part("RBM"), "__init__", construct))
        for name in names:
            method = up if name == "hidden_expectation" else down
            stack.enter_context(student.patched(student.part("RBM"), name, method))
        yield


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


def stops(student, family, x, rate=None, **layers):
    stopped = range(len(layers["weights"]) + 1)
    return {f"upToLayer={k}": forward_pass(student, rate, **layers)[1](x.copy(), k) for k in stopped}


def own_stops(student, family, x, **layers):
    """What each stop returns, beside that entry of the student's own state, or their full pass."""
    pairs = []
    for k in range(len(layers["weights"]) + 1):
        dbn, forward = forward_pass(student, None, **layers)
        result = forward(x.copy(), k)
        pairs.append(
            [result, dbn.state[k] if k < len(layers["weights"]) else output(student, family, x, **layers)]
        )
    return pairs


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
    return [run(states, states), run(others, others), run(states), run(others, states)]


def gradients(student, states, signals, **layers):
    dbn = network(student, **layers)
    dbn.state = [layer / 3 for layer in states]
    return method_of(student, dbn, "gradients")(states, signals)


# A function beside its twin.


def outcome(student, run, case, rate=None):
    try:
        return globals()[run](student, rate=rate, **deepcopy(case))
    except Exception as error:
        return type(error).__name__


def twins(student, run, rate, **case):
    return [outcome(student, run, case, rate), outcome(student, run, case)]


def delegates(student, run, twin, **case):
    """How often the plain function calls its twin."""
    owner, _, name = twin.rpartition(".")
    used = []
    with student.patched(
        student.part(owner) if owner else student.module, name, lambda *_, **__: used.append(1)
    ):
        outcome(student, run, case)
    return len(used)


# Masks. Every layer is handed its pattern, whatever the layer before it did. A pattern starts with an identity
# matrix, so each net input shows that layer's weights as they were used.


class Window:
    """A unit that keeps its net inputs, and answers with a pattern. Layers are told apart by their widths."""

    def __init__(self, patterns):
        self.patterns = {pattern.shape[1]: pattern for pattern in patterns}
        self.nets = []

    def activate(self, netInput):
        self.nets.append(np.array(netInput, dtype=float))
        return self.answer(self.nets[-1]).copy()

    def answer(self, net):
        return self.patterns.get(net.shape[-1], net)

    def sampleStates(self, acts):
        return self.answer(np.asarray(acts)).copy()

    def dEdNetInput(self, acts):
        return np.ones(np.shape(acts))

    def dErrordNetInput(self, targets, netInput, acts=None):
        return netInput - targets


class MachineWindow(Window):
    """The reconstruction is negative, which tells the upward passes apart. If the first is made more than
    once, the last row of each answer has another size, which tells which one was sampled."""

    def __init__(self, patterns, h=None):
        super().__init__(patterns)
        self.visible, self.hidden = patterns
        self.is_fixed, self.h = h is not None, h
        self.seen = {"firsts": [], "sampled": None, "down": None, "second": None}

    def answer(self, net):
        seen = self.seen
        if net.shape[-1] == self.visible.shape[1]:
            seen["down"] = net
            return -self.visible
        if net.sum() < 0 or (not net.any() and seen["down"] is not None):
            seen["second"] = net
            return self.hidden / 3
        same = [net.shape == other.shape and np.allclose(net, other) for other in seen["firsts"]]
        if not any(same):
            seen["firsts"].append(net)
        if not self.is_fixed:
            self.h = self.hidden.copy()
            self.h[-1] *= [*same, True].index(True) + 1
        return self.h

    def sampleStates(self, acts):
        acts = np.array(acts, dtype=float)
        if acts.shape[-1] == self.visible.shape[1]:
            return acts
        if not np.array_equal(acts, self.hidden / 3):
            self.seen["sampled"] = acts
        return self.hidden.copy()


def machine_masks(student, weights, patterns, rate, repeats, stand_ins=()):
    function, [start] = student.find("CD1_dropout"), weights
    stored = start.copy()

    def call(window, rate, x=patterns[0], weight=1.0, bias=0.0):
        stored[:] = start * weight
        return function(
            x.copy(), stored, *(np.full(width, bias) for width in start.shape), window, window, rate
        )

    def watch(rate, h=None):
        window = MachineWindow(patterns, h)
        result = call(window, rate)
        return {**window.seen, "h": window.h, "result": result, "weights": [stored.copy()]}

    with standing_in(student, stand_ins):
        calls = [watch(rate) for _ in range(repeats)]
        # Without a second pass, h2 was made from the data: a fault of CD1 itself, so both get one answer.
        masked = watch(rate, patterns[1]) if calls[0]["second"] is None else calls[0]
        h = masked["sampled"] if np.shape(masked["sampled"]) == patterns[1].shape else masked["h"]
        unmasked = watch(TINY, h)
        window = Window([pattern[:2] for pattern in patterns])
        call(window, rate, patterns[0][:2], weight=0.0, bias=1.0)
    return {"calls": calls, "with and without": [masked, unmasked], "biases alone": window.nets}


def network_masks(student, weights, patterns, rate, repeats):
    def make(patterns, weight=1.0, bias=0.0):
        window, stored = Window(patterns), [w * weight for w in weights]
        biases, units = [np.full(w.shape[1], bias) for w in weights], [copy(window) for _ in weights]
        dbn = student.part("DBN")(stored, biases, units[:-1], units[-1], list(rate))
        forward = method_of(student, dbn, "forward_propagate_dropout")

        def watch(*stop):
            window.nets.clear()
            result = forward(patterns[0].copy(), *stop)
            left = getattr(dbn, "weights", stored)
            seen = {"nets": list(window.nets), "result": copy(result), "weights": list(map(copy, left))}
            stored[:] = [w * weight for w in weights]
            with suppress(AttributeError):
                dbn.weights = stored
            state = getattr(dbn, "state", None)
            return {
                **seen,
                "state": list(map(copy, state[-len(patterns) :])) if isinstance(state, list) else [],
            }

        return watch

    watch, stopped = make(patterns), None
    calls = [watch() for _ in range(repeats)]
    with suppress(Exception):  # a fault in upToLayer itself belongs to another check
        stopped = watch(len(weights) - 1)
    alone = make([pattern[:2] for pattern in patterns], weight=0.0, bias=1.0)()
    return {"calls": calls, "stopped": stopped, "biases alone": alone["nets"]}
