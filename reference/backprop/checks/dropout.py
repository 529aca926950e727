"""The eleven dropout rules, each judged from outside and by itself."""

from dataclasses import replace

import numpy as np

from grader.judge.checks import Check, Failure, Mistake

from . import evidence as runs
from . import masks
from .evidence import (
    ARCHITECTURES,
    MANY,
    Evidence,
    main_evidence,
    observed,
    of_depth,
    sees_dropout,
    way_to_drop,
)
from .masks import fault
from .reading import ZERO, level, near
from .regularization import decays, first_case, penalties
from .rig import outcome, short_run, way_to_train

GROUP = "Dropout"
DRAWING = r"\b(sample|binomial|choices?|permutation|rand|uniform)\("  # where masks seem to be drawn
UNREADABLE = "could not be judged: dropout has an effect, but its masks cannot be read from a training step"
UNCERTAIN = "may have been misread: dropped units are not silent, so it is unclear which they are"
NO_DECAY = 5e-4  # a change in a weight that the gradient alone stays below
CALLS = [runs.trainings, runs.histories, runs.evaluations, runs.decays_with_dropout]


def is_readable(evidence):
    """Whether the step without dropout can be explained. If there is none, the masks must speak for it."""
    step = evidence.read[0]
    if step is None:
        return bool(evidence.masked)
    return not step.weights_touched and all(layer.site != "unclear" for layer in step.layers)


def watched(trial, needs_masks=True):
    """The main evidence, if it is good enough for rules other than dropout.forward."""
    if not sees_dropout(trial):
        raise trial.blocked("dropout.forward", "no dropout was seen in training")
    evidence = trial.once(main_evidence)
    if not is_readable(evidence) or (needs_masks and not evidence.masked):
        blocked = trial.blocked("dropout.forward", "no mask could be read from the training step")
        blind = [step for run, step in evidence.steps if not run["sighted"]]
        has_no_mask = blind and all(layer.site != "unclear" for step in blind for layer in step.layers)
        is_certain = has_no_mask and is_readable(evidence) and not evidence.weights_touched
        raise replace(blocked, flag="" if is_certain else UNREADABLE)
    return evidence


def rule(name, points, near=""):
    """A check whose failure, if it is the first among these rules, comes with a picture of the masks."""

    def decorate(judge):
        def run(trial):
            try:
                judge(trial)
            except Failure as failure:
                failure.near = near
                earlier = CHECKS[: [check.judge for check in CHECKS].index(run)]
                is_first = trial.explaining and all(trial.passed(check.id) for check in earlier)
                if is_first and failure.status == "failed" and sees_dropout(trial):
                    failure.picture = runs.picture(trial, trial.once(main_evidence).depth)
                raise

        return Check(f"dropout.{name}", judge.__doc__.partition("\n")[0], points, run)

    return decorate


@rule("forward", 4)
def forward(trial):
    """The mask multiplies the activation, and the next layer receives the result."""
    way = trial.once(way_to_train)
    if "backprop" in way["stand_ins"] and not sees_dropout(trial):
        raise trial.blocked("network.backprop", "dropout is watched in training")
    evidence = trial.once(main_evidence)
    if evidence is None:
        message = "SGD made the same step with dropoutpercent 0.25 and 0.75 as with 0"
        numbers = outcome(trial, runs.evaluations, of_depth(2), skip=["total_cost", "accuracy"], **way)
        if numbers is not None and numbers[:-1].any():
            hint = "Dropout shows in feedforward but not in training, which has a forward pass of its own."
            raise Failure(f"{message}.", Mistake("dropout-not-in-training", hint), about="Network.backprop")
        raise Failure(
            f"{message}: dropout is not implemented yet.", about="Network.backprop", status="not_implemented"
        )
    if not is_readable(evidence):
        raise replace(
            trial.blocked("network.training", "masks are read from a training step"), flag=UNREADABLE
        )
    masks.forward(evidence)


@rule("count", 4, near=DRAWING)
def count(trial):
    """Exactly the share p of each hidden layer is kept."""
    evidence = watched(trial)
    try:
        masks.count(evidence)
    except (
        Failure
    ) as failure:  # without a zero to go by, only the right count confirms which units were dropped
        is_guess = any(layer.site in ("value", "weights") for _, _, layer in evidence.telling)
        raise replace(failure, flag=UNCERTAIN * is_guess) from None


@rule("sampler", 2, near=DRAWING)
def sampler(trial):
    """The units are chosen with random.sample."""
    evidence = watched(trial, needs_masks=False)
    if not evidence.changes[1]["sampled"]:
        hint = "The masks do not come from the standard library's random.sample, which picks an exact number of units."
        raise fault(
            evidence, "never called random.sample; expected it to choose the units.", "other-sampler", hint
        )
    if not evidence.differ(1, 2):
        hint = "random.sample is called, but the masks do not depend on what it returns."
        raise fault(
            evidence, "made the same step when random.sample chose other units.", "sample-unused", hint
        )
    for all_units, all_but_one in evidence.changes[1]["offered"]:
        if all_but_one and not all_units:
            hint = "random.sample is offered one unit fewer than the layer has, so one unit never varies."
            raise fault(
                evidence, "chose among too few units; expected the whole layer.", "short-population", hint
            )


@rule("scale", 4, near=DRAWING)
def scale(trial):
    """Kept activations are multiplied by 1/p."""
    evidence = watched(trial)
    if not any(layer.scale for _, _, layer in evidence.telling):
        raise fault(evidence, "multiplied the kept units by different amounts; expected 1/p for all.")
    masks.scale(evidence)


@rule("backward", 5)
def backward(trial):
    """The same mask multiplies the layer's delta on the way back."""
    evidence = watched(trial)
    plain = evidence.read[0]
    has_right_slopes = not plain or all(near(layer.scale, 1) for layer in plain.layers)
    if has_right_slopes and all(layer.site not in ("z", "weights") for _, _, layer in evidence.telling):
        return masks.backward(evidence)
    # The slopes would hide the mask's scale, so a stand-in makes them all 1, with dropout and without.
    masks.backward_units(evidence)
    flat = Evidence(trial, evidence.depth, "flat slope", evidence.widening)
    index = max(evidence.masked)  # below it, a mask on the weights acts on the way back as well

    def carried(change):
        deltas = change["biases"]
        return (deltas[index] / (flat.seen.case["weights"][index + 1].T @ deltas[index + 1]))[:, 0]

    usual = carried(flat.changes[0]) if plain else 1
    for run, change, step in zip(flat.runs[1:], flat.changes[1:], flat.read[1:], strict=True):
        if step and (found := level(carried(change) / usual)):
            layer = next(each for rate, i, each in [*flat.telling, *evidence.telling] if i == index)
            layer = step.layers[index] if step.layers[index].scale else layer
            return masks.backward_scale(evidence, run["rate"], index, layer, found)
    raise replace(
        trial.blocked("network.backprop", "the mask's scale cannot be read from the deltas"), flag=UNREADABLE
    )


def batch_evidence(trial):
    main = watched(trial)
    return Evidence(trial, main.depth, "batches", main.widening)


def as_one_step(trial, step):
    """For each hidden layer that single steps show clearly: whether `step` shows one mask there too.

    Copies of one example under one mask add up to a single step. Under several masks they do not.
    """
    clear = {index: layer.site for _, index, layer in watched(trial).telling if layer.scale}
    if not clear:
        raise replace(trial.blocked("dropout.scale", "the masks could not be read"), flag=UNREADABLE)
    layers = {index: step and not step.weights_touched and step.layers[index] for index in clear}
    return [
        bool(one and one.site == clear[i] and one.scale and one.count < one.width)
        for i, one in layers.items()
    ]


@rule("same_in_batch", 3, near=DRAWING)
def same_in_batch(trial):
    """All examples of a mini-batch use the same masks."""
    evidence = trial.once(batch_evidence)
    if not all(as_one_step(trial, evidence.read[0])) and not trial.matches(
        short_run, **trial.once(way_to_train)
    ):
        # It may step after each example.
        evidence = Evidence(trial, evidence.depth, "creeping batch", evidence.widening)
    if not all(as_one_step(trial, evidence.read[0])):
        hint = "The mask changed from one example to the next, inside one mini-batch."
        clause = "used several masks for one mini-batch of 3 examples; expected one."
        raise replace(fault(evidence, clause, "per-example", hint), about="Network.update_mini_batch")


def has_stale_layer(trial, evidence):
    """A layer that keeps its mask above one that does not shows as units that never move."""

    def idle(change, index):
        unused = abs(change["weights"][index + 1]).max(axis=0) <= ZERO / 1000
        return max(unused.mean(), np.mean(abs(change["biases"][index]) <= ZERO / 1000))

    def is_two_valued(index):
        """Over two mini-batches, fresh masks leave some units midway between never kept and always kept."""
        moved = evidence.changes[1]["biases"][index] / main.changes[0]["biases"][index]
        return not np.any(abs((moved - moved.min()) / np.ptp(moved) - 0.5) < 0.25)

    main = watched(trial)
    # Dropped units that are not silent always move.
    if unsilenced := {index for _, index, layer in main.telling if layer.site == "value"}:
        if not main.read[0]:
            blocked = trial.blocked("network.training", "the masks are compared with a step without dropout")
            raise replace(blocked, flag=UNREADABLE)
        return any(map(is_two_valued, unsilenced))
    if trial.passed("dropout.count"):
        return any(idle(evidence.changes[3], index) >= 0.5 for index in main.masked)
    # A wrong count takes more mini-batches to tell from chance.
    [change] = observed(trial, main.depth, "many batches", main.widening).value
    for index in main.masked:
        layers = [layer for _, i, layer in main.layers if i == index]
        dropped = np.mean([1 - layer.count / layer.width for layer in layers])
        if idle(change, index) >= 2.5 / layers[0].width + 3 * dropped**MANY:
            return True
    return False


@rule("fresh_per_batch", 2, near=DRAWING)
def fresh_per_batch(trial):
    """Every mini-batch gets new masks."""
    evidence = trial.once(batch_evidence)
    over_batches, over_epochs = (any(as_one_step(trial, step)) for step in evidence.read[1:3])
    if over_batches and over_epochs:
        name, hint = "never-redrawn", "The mask never changed, from one mini-batch or one epoch to the next."
    elif over_batches:
        name, hint = "per-epoch", "The mask changed once per epoch, not once per mini-batch."
    elif over_epochs:
        name, hint = "repeats-each-epoch", "Each epoch used the same masks as the one before."
    elif has_stale_layer(trial, evidence):
        name, hint = "one-layer-stale", "One hidden layer kept its mask while another's changed."
    else:
        return
    clause = "used the same mask for two mini-batches in a row; expected a new one each time."
    raise replace(fault(evidence, clause, name, hint), about="Network.SGD")


@rule("hidden_only", 1)
def hidden_only(trial):
    """The input and the output layer are never masked."""
    evidence = watched(trial, needs_masks=False)
    if not evidence.weights_touched:
        masks.hidden_only(evidence)
    watched(trial)


@rule("every_layer", 2)
def every_layer(trial):
    """Every hidden layer is masked, whether there are one, two or three."""
    main = watched(trial)
    fixed = Mistake(
        "dropout-fixed-depth", "Dropout works for some networks only. Does it assume their layers?"
    )
    for depth in ARCHITECTURES:
        try:
            evidence = main if depth == main.depth else Evidence(trial, depth, "brief", main.widening)
        except Failure as failure:
            raise replace(failure, mistake=None if failure.flag else fixed) from None
        if bare := evidence.bare_layers():
            seen = f"dropped no unit in hidden layer {bare[0] + 1} of {depth}"
            raise fault(
                evidence, f"{seen}; expected a mask.", "layer-skipped", f"It {seen}. Each needs its own mask."
            )
        # No two layers of a widening network share a width.
        alike = Evidence(trial, depth, "brief", widening=False) if main.widening else evidence
        if twins := alike.twin_layers():
            seen = f"gave hidden layers {twins[0] + 1} and {twins[1] + 1} the same mask"
            hint = "Layers of the same width share one mask. Each needs its own."
            raise fault(alike, f"{seen}; expected a mask for each.", "shared-mask", hint)
        for judge in (masks.forward, masks.count, masks.scale, masks.backward, masks.hidden_only):
            if evidence is not main and holds(judge, main):
                try:
                    judge(evidence)
                except Failure as failure:
                    raise replace(failure, mistake=fixed) from None


def holds(judge, evidence):
    try:
        judge(evidence)
    except Failure:
        return False
    return True


@rule("training_only", 2)
def training_only(trial):
    """Evaluation uses no mask and no scaling."""
    depth, way = watched(trial, needs_masks=False).depth, way_to_drop(trial)
    usable = trial.passed("regularization.none.cost") or outcome(
        trial, penalties, first_case(way["regularization"])
    )
    try:
        [seen] = trial.observe(
            runs.evaluations, of_depth(depth), skip=["total_cost"] * (usable is None), **way
        )
    except Failure:
        trial.require("network.feedforward")
        raise
    if (
        trial.passed("network.feedforward")
        and max(seen.value["gaps"].values()) <= ZERO < seen.value["error"] / 100
    ):
        raise seen.failure("gave an output after training that is not the one that its weights call for.")
    for name, gap in seen.value["gaps"].items():
        if gap > ZERO:
            hint = f"Dropout changes {name}. Only the training step should use masks or scaling."
            clause = f"differed by {gap:.3g} in {name} from the same network without dropout; expected no difference."
            raise seen.failure(clause, Mistake("dropout-in-evaluation", hint))


@rule("with_regularization", 1)
def with_regularization(trial):
    """Dropout and regularization work together."""
    depth, way, decayed = watched(trial).depth, way_to_drop(trial), False
    if not watched(trial).read[0]:
        raise trial.blocked("network.training", "the decay is compared with that of a step without dropout")
    for penalty in ("L2", "L1"):
        works = trial.passed(f"regularization.{penalty.lower()}.update")
        if not works and outcome(trial, decays, first_case(penalty), **way) is None:
            continue
        [seen] = trial.observe(runs.decays_with_dropout, of_depth(depth, penalty=penalty), **way)
        size = seen.value
        if size["gap"] > NO_DECAY + 0.01 * size["decay"]:
            hint = (
                "The decay changes when dropout is on. Does the mask code reuse a name, or skip the penalty?"
            )
            on, off = size["decay with dropout"], size["decay"]
            clause = f"shrank weights by up to {on:.3g}; expected {off:.3g}, as without dropout."
            raise seen.failure(clause, Mistake("dropout-changes-decay", hint))
        if max(size["gap"], size["bias gap"]) < 1e-9:
            hint = "Dropout is switched off when regularization is on. The two are independent."
            raise seen.failure("was the same as without dropout.", Mistake("dropout-or-regularization", hint))
        decayed |= size["decay"] > NO_DECAY
    if not decayed:
        raise trial.blocked("regularization.l2.update", "no penalty was seen")


CHECKS = [
    forward,
    count,
    sampler,
    scale,
    backward,
    same_in_batch,
    fresh_per_batch,
    hidden_only,
    every_layer,
    training_only,
    with_regularization,
]
