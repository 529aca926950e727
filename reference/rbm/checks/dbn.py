"""The DBN without dropout: forward, backward and the gradients."""

from itertools import pairwise

from grader.judge.checks import Failure, Mistake, calls, check

from . import results
from .cases import EMPTY, asking, numbers, of
from .evidence import CLOSE, PASS

GROUP = "DBN"
UNITS = " with hidden units {hidden} and {output} output"
NETWORKS = [
    (
        3,
        [4, 4, 4, 4],
        ["Sigmoid", "Linear"],
        "Softmax",
    ),  # square first: a wrong index gives numbers to name it by
    (2, [3, 5, 2], ["Sigmoid"], "Linear"),
    (1, [4, 3, 5, 6, 3], ["Linear", "Sigmoid", "ReLU"], "Sigmoid"),
    (4, [3, 6, 4, 2], ["ReLU", "Sigmoid"], "Softmax"),
]


def layers(rng, sizes, hidden, output):
    weights = [numbers(rng, *shape) for shape in pairwise(sizes)]
    biases = [numbers(rng, width) for width in sizes[1:]]
    return {"weights": weights, "biases": biases, "hidden": hidden, "output": output}


def passes(rng):
    networks = [("usual", *network) for network in NETWORKS] + [
        # Without biases, and with one kind of unit, the commonest mistakes in the values make no difference.
        ("all Sigmoid", 2, [3, 4, 5, 2], ["Sigmoid"] * 2, "Sigmoid"),
        ("all Linear", 2, [3, 4, 5, 2], ["Linear"] * 2, "Linear"),
        ("no input", 2, [3, 4, 2], ["Sigmoid"], "Softmax"),
        ("no weights", 2, [3, 4, 5, 2], ["Linear", "Sigmoid"], "Softmax"),
        (EMPTY, 2, [3, 4, 5, 2], ["Linear", "ReLU"], "Softmax"),
    ]
    for family, batch, sizes, *units in networks:
        case = {"family": family, "x": numbers(rng, batch, sizes[0]), **layers(rng, sizes, *units)}
        case["x"] *= family != "no input"
        case["weights"] = [w * (family not in ("no weights", EMPTY)) for w in case["weights"]]
        case["biases"] = [b * (not family.startswith("all")) for b in case["biases"]]
        case["biases"][:-1] = [b * (family != EMPTY) for b in case["biases"][:-1]]
        yield case


@calls("DBN.forward_propagate", "output", "forward_propagate(x)" + UNITS)
def outputs(rng):
    return passes(rng)


@calls("DBN.forward_propagate", "state", "forward_propagate(x), after an earlier pass," + UNITS)
def states(rng):
    return passes(rng)


@calls("DBN.forward_propagate", "stops", "forward_propagate(x, upToLayer)" + UNITS)
def stops(rng):
    return passes(rng)


delegation = asking(outputs, "delegates", run="output", twin="DBN.forward_propagate_dropout")
own_stops = asking(stops, "own_stops", results.own_stops)


def after_a_pass(rng):
    """States that no forward pass made, with activations of the kind that each unit gives."""
    for batch, sizes, hidden, output in NETWORKS:
        made = [numbers(rng, batch, width) for width in sizes]
        for acts, unit in zip(made[1:], hidden, strict=False):
            acts[:] = {"Sigmoid": abs(acts) - 0.1, "ReLU": acts.clip(0), "Linear": acts}[unit].round(2)
        yield {"states": made, **layers(rng, sizes, hidden, output)}


@calls("DBN.backward_propagate", "backward", "backward_propagate(outputErrSignal, state)" + UNITS)
def signals(rng):
    return ({**case, "signal": numbers(rng, *case["states"][-1].shape)} for case in after_a_pass(rng))


@calls(
    "DBN.backward_propagate", "state_in_backward", "backward_propagate" + UNITS, read=results.state_choices
)
def state_choices(rng):
    """Only a Sigmoid's slope is sure to depend on the state, whichever layer's unit is asked."""
    return [{**next(signals.cases(rng)), "hidden": ["Sigmoid"] * 2}]


@calls("DBN.gradients", "gradients", "gradients(state, errSignals)" + UNITS)
def layer_gradients(rng):
    for case in after_a_pass(rng):
        yield {**case, "signals": [numbers(rng, *acts.shape) for acts in case["states"][1:]]}


def sound_cases(trial):
    """The cases on which a full pass returns the right values, so that its other duties can be judged alone."""
    for family in ("usual", "all Sigmoid", "all Linear", "no weights"):
        if trial.matches(outputs, of(family)):
            return of(family)
    raise trial.blocked("forward_propagate")


@check("forward_propagate", 6)
def forward(trial):
    """A full pass returns the output layer's activation."""
    try:
        trial.match(outputs, of("usual"))
    except Failure as failure:
        PASS.excuse_caller(trial, failure, outputs, delegation)


@check("forward_propagate.state", 3)
def state(trial):
    """A full pass stores the input, each hidden activation and the output's net input, and sets acts."""
    trial.match(states, sound_cases(trial))


@check("forward_propagate.up_to_layer", 3)
def up_to_layer(trial):
    """With upToLayer, the pass stops there and returns that entry of the state."""
    where = sound_cases(trial)
    try:
        trial.match(stops, where)
    except Failure:
        if trial.passed("forward_propagate.state") or not trial.matches(own_stops):
            raise


@check("backward_propagate", 7)
def backward(trial):
    """backward_propagate returns each layer's error signal."""
    trial.match(signals)


@check("backward_propagate.state", 2)
def backward_state(trial):
    """backward_propagate uses the state that it is passed, and otherwise self.state."""
    try:
        [seen] = trial.observe(state_choices)
    except Failure as failure:
        if trial.passed("backward_propagate") or failure.status == "not_implemented":
            raise
        raise trial.blocked("backward_propagate") from None
    if seen.value["matters"] < CLOSE:
        raise trial.blocked("backward_propagate", "the result does not depend on any state")
    if seen.value["passed"] > CLOSE:
        hint = "self.state is read even when a state is passed."
        clause = "gave another result when only self.state changed; expected it to use its argument."
        raise seen.failure(clause, Mistake("state-argument-ignored", hint))
    if seen.value["default"] > CLOSE:
        raise seen.failure("gave another result without a state than when it was passed self.state.")


@check("gradients", 7)
def gradients(trial):
    """gradients yields each layer's weight and bias gradient."""
    trial.match(layer_gradients)
