"""The network uses each layer's own activation, and still trains."""

from grader.judge.checks import Failure, calls, check

from . import regularization
from .evidence import sees_dropout
from .rig import (
    OTHER_SIZES,
    SIZES,
    examples,
    layers,
    own_methods,
    short_run,
    usual_depth,
    way_to_train,
    works_at_any_depth,
)

GROUP = "Network"
NETWORK = "Network({sizes}, act_hidden={act_hidden}, act_output={act_output}"

# The checks that vouch for each part. A case is run only if its parts passed, or have stand-ins.
VOUCHERS = {
    "CrossEntropyCost": ["cross_entropy.derivative"],
    "LogLikelihood": ["log_likelihood.derivative"],
    "Softmax": ["softmax.fn"],
    "Tanh": ["tanh.fn", "tanh.derivative"],
    "ReLU": ["relu.fn", "relu.derivative"],
    "LeakyReLU": ["leaky_relu.fn", "leaky_relu.derivative"],
}


def pairings(rng, rows):
    """Each row, then the same with a stand-in for Softmax or Tanh, to be used if the student's is wrong."""
    for sizes, hidden, output, cost in rows:
        [(x, y)] = examples(rng, sizes, 1)
        case = {
            **layers(rng, sizes),
            "x": x,
            "y": y,
            "act_hidden": hidden,
            "act_output": output,
            "cost": cost,
        }
        yield {**case, "fake": []}
        if cost == "QuadraticCost":
            yield from ({**case, "fake": [part]} for part in ("Softmax", "Tanh") if part in (hidden, output))


def own_activations(rng):
    return pairings(
        rng,
        [
            (SIZES, "Sigmoid", None, "QuadraticCost"),
            (SIZES, "Tanh", "Sigmoid", "QuadraticCost"),
            (SIZES, "Sigmoid", "Softmax", "QuadraticCost"),
            (SIZES, "Sigmoid", "Sigmoid", "CrossEntropyCost"),
            (SIZES, "ReLU", "Sigmoid", "QuadraticCost"),
            (SIZES, "LeakyReLU", "Softmax", "LogLikelihood"),
            *((sizes, "Tanh", "Sigmoid", "QuadraticCost") for sizes in OTHER_SIZES),
        ],
    )


@calls("Network.feedforward", "feedforward", NETWORK + ").feedforward(x)")
def outputs(rng):
    return (case for case in own_activations(rng) if case["cost"] != "CrossEntropyCost")


@calls("Network.backprop", "backprop", NETWORK + ", cost={cost}).backprop(x, y)")
def gradients(rng):
    return own_activations(rng)


@calls("Network.backprop", "backprop", NETWORK + ").backprop(x, y)")
def softmax_gradients(rng):
    return pairings(
        rng, [(SIZES, "Softmax", output, "QuadraticCost") for output in (None, "Softmax", "Sigmoid")]
    )


def sound(trial):
    """Accepts the cases whose every part either passed its checks or has a stand-in, but not both."""
    good = {part: all(map(trial.passed, ids)) for part, ids in VOUCHERS.items()}
    return lambda case: all(
        good.get(case[key], True) != (case[key] in case["fake"])
        for key in ("act_hidden", "act_output", "cost")
    )


def match_gradients(trial, some_calls, where):
    """A backprop may depend on masks that training prepares, so it gets a second chance there."""
    way = own_methods(trial)
    try:
        trial.match(some_calls, where, **way)
    except Failure as direct:
        try:
            trial.match(some_calls, where, in_training=True, **way)
        except Failure as in_training:
            raise in_training if direct.status == "error" else direct from None


def at_every_depth(trial, match):
    """Mask code that crashes at other depths, even with dropout off, is charged to dropout.every_layer."""
    is_sound = sound(trial)
    try:
        match(is_sound)
    except Failure as failure:
        is_in_training_too = failure.status == "error" and not trial.once(works_at_any_depth)
        if not is_in_training_too or not sees_dropout(trial) or trial.passed("dropout.every_layer"):
            raise
        match(lambda case: is_sound(case) and usual_depth(case))


def require_plain_gradient(trial):
    try:
        match_gradients(trial, gradients, lambda case: case["act_output"] is None)
    except Failure:
        raise trial.blocked(
            "network.backprop", "the gradient is wrong even with Sigmoid everywhere"
        ) from None


@check("network.feedforward", 3)
def feedforward(trial):
    """feedforward gives each layer its own activation."""
    at_every_depth(trial, lambda where: trial.match(outputs, where, **own_methods(trial)))


@check("network.backprop", 3)
def backprop(trial):
    """backprop gives the true gradient, with each layer's own activation."""
    at_every_depth(trial, lambda where: match_gradients(trial, gradients, where))


@check("network.hidden_softmax", 1)
def hidden_softmax(trial):
    """backprop is right with Softmax in the hidden layers."""
    is_sound = sound(trial)
    if trial.passed("network.backprop"):
        return match_gradients(trial, softmax_gradients, is_sound)
    # The output layer is in doubt, so a right gradient under any of its settings will do.
    for output in ("Sigmoid", None, "Softmax"):
        try:
            return match_gradients(
                trial,
                softmax_gradients,
                lambda case, output=output: is_sound(case) and case["act_output"] == output,
            )
        except Failure as failure:
            last = failure
    require_plain_gradient(trial)
    raise last


@check("network.training", 3)
def training(trial):
    """A short run without dropout or penalty ends at the right weights."""
    way = {**trial.once(way_to_train), "route": "SGD", "stand_ins": []}
    if not trial.matches(short_run, **way):
        require_plain_gradient(trial)
        trial.match(short_run, **way)
    others = [feedforward, backprop, hidden_softmax, *regularization.CHECKS]
    if not any(trial.passed(other.id) for other in others) and not sees_dropout(trial):
        raise trial.blocked(
            "network.backprop", "the template already trains, so this counts once Network does more"
        )
