"""The rules of the weight mask, each judged by itself, for both functions that have one."""

from contextlib import suppress
from dataclasses import replace
from functools import partial

from grader.judge.checks import Check, Failure

from . import dbn, machine, results
from .cases import BLIND, asking, of
from .evidence import CLOSE, DENSE_ROWS, HIGH, LOW, PASS, STEP, TINY, near

# Each compares a function with its plain twin.
STEP_TWINS = asking(machine.steps, "twins", results.twins, run="step", rate=0.0)
PASS_TWINS = {
    calls: asking(calls, "twins", results.twins, run=calls.probe, rate=0.0)
    for calls in (dbn.outputs, dbn.states, dbn.stops)
}


def at_rate_zero(trial, subject, some_calls, match, same_as_plain):
    """Passes if the values are right, or if what is wrong with them is charged to another check."""

    def is_excused(failure, rate):
        if not subject.spoils_rate_zero(trial):
            return subject.sees_mask(trial) and same_as_plain(of("usual"), rate=rate)
        if not rate and failure.status == "error" and "ZeroDivisionError" not in failure.message:
            with suppress(Failure):
                trial.observe(some_calls, of("usual"), rate=TINY)
                return False  # a crash at 0 alone does not come from the share or the scale
        blind = subject.blind(trial)
        # Code that takes the rate for the share that is kept drops nothing at a rate of nearly 1.
        return any(
            trial.matches(some_calls, of(*blind), rate=rate) or same_as_plain(of(blind[-1]), rate=rate)
            for rate in (TINY, 1 - 1e-15)
        )

    for rate in (0.0, TINY):
        try:
            match(rate=rate)
        except Failure as failure:
            if is_excused(failure, rate):
                continue
            if failure.status == "not_implemented":
                trial.once(subject.uniform)  # says whether this function is the one that is missing
            message = failure.message.replace(subject.id.removesuffix("_dropout"), subject.id, 1)
            raise replace(
                failure, message=f"At rate {rate:g}, {message}", about=subject.calls.about
            ) from None


def step_values(subject, trial):
    """At rate 0, CD1_dropout does what CD1 should."""

    def same_as_plain(where, **extra):
        if trial.passed("CD1"):
            return False
        if machine.never_samples(trial):
            extra["hidden_unit"] = "Step"  # its means are 0 and 1, so a sampler of the student's own repeats
        return trial.matches(STEP_TWINS, where, **extra)

    at_rate_zero(trial, subject, machine.steps, partial(machine.match_step, trial), same_as_plain)


def pass_values(subject, trial):
    """At rate 0, forward_propagate_dropout does what forward_propagate should."""

    def same_as_plain(twins, where, **extra):
        plain = (dbn.forward, dbn.state, dbn.up_to_layer)
        # The two may differ in their values, which are judged once.
        if (
            twins is not PASS_TWINS[dbn.outputs]
            and not trial.passed(dbn.forward.id)
            and where({"family": "usual"})
        ):
            where = of(BLIND[1])
        return not all(trial.passed(check.id) for check in plain) and trial.matches(twins, where, **extra)

    for calls, twins in PASS_TWINS.items():
        match = partial(trial.match, calls, of("usual"))
        at_rate_zero(trial, subject, calls, match, partial(same_as_plain, twins))


def runs_of(subject, trial):
    if not subject.sees_mask(trial):
        raise trial.blocked(f"{subject.id}.weights", "no mask was seen")
    return trial.once(subject.uniform)


def masked_layers(subject, trial):
    return [(run, layer) for run in runs_of(subject, trial) for layer in run.masked]


def unit_mask(subject, trial):
    """The run and layer in which units are dropped, and what shows it; or None."""
    run, layer = min(masked_layers(subject, trial), key=lambda pair: abs(pair[1].share - LOW))
    if layer.late:
        return run, layer, "dropped activations after"
    if layer.in_lines:
        return run, layer, "dropped only whole rows or columns of the weights in"
    # A mask for each row may be on the weights or on the net input. A sum of 12 weights tells which: it is 0
    # with probability 0.2^12 under the first, and 0.2 under the second.
    if not layer.shared and not layer.factors[:, -DENSE_ROWS:].all():
        return run, layer, "dropped whole net inputs in"
    return None


def drops_net_inputs(subject, trial):
    """Dropping a whole net input takes its bias along, which is one mistake."""
    found = unit_mask(subject, trial)
    return found and found[1].kept.any(axis=2).all()


def weights(subject, trial):
    """Single weights are dropped, not units."""
    trial.once(subject.uniform)
    if found := unit_mask(subject, trial):
        run, layer, what = found
        hint = "This is dropout on units. Here the mask has one entry for each weight."
        raise run.fault(f"{what} {layer.label}; expected single weights.", "on-units", hint, layer)


def rate(subject, trial):
    """Each weight is dropped with the probability that is asked for."""
    pairs = masked_layers(subject, trial)
    for run, layer in pairs:
        if not layer.drops(layer.rate):
            clause = f"dropped {layer.share:.0%} in {layer.label}; expected about {layer.rate:.0%}."
            if all(other.drops(1 - other.rate) for _, other in pairs):
                hint = "The rate is used as the share that is kept. It is the share that is dropped."
                raise run.fault(clause, "rate-swapped", hint, layer)
            if all(other.drops(min(max(layer.share, 0.01), 0.99)) for _, other in pairs[1:]) and pairs[1:]:
                raise run.fault(clause, "rate-fixed", "The share does not depend on the rate.", layer)
            raise run.fault(clause, layer=layer)


def scale(subject, trial):
    """The masked product is scaled by 1/(1 - p)."""
    for run, layer in masked_layers(subject, trial):
        factor, right = layer.scale, 1 / (1 - layer.rate)
        if not layer.late and not near(layer.after, 1).all():
            hint = (
                "The scale belongs on the product, before the activation. The activations stay as they are."
            )
            raise run.fault(f"scaled the activations that come from {layer.label}.", "scale-late", hint)
        if factor is None:
            raise run.fault(
                f"multiplied the kept weights of {layer.label} by various factors; expected {right:.4g}."
            )
        # A scale that suits a wrong rate is part of that mistake.
        suits_share = factor > 1 and not trial.passed(f"{subject.id}.rate") and layer.drops(1 - 1 / factor)
        if not near(factor, right) and not suits_share:
            clause = f"multiplied the kept weights of {layer.label} by {factor:.4g}; expected {right:.4g}."
            known = [
                (1, "no-scale", "Nothing makes up for the dropped weights, so the net input shrinks."),
                (
                    1 / layer.rate,
                    "scale-by-rate",
                    "The scale is made from the share that is dropped, not kept.",
                ),
                (1 / right, "scale-inverted", "The product is made smaller, where it should be made larger."),
                (right**2, "scale-twice", "The scale is applied twice."),
            ]
            raise run.fault(clause, *next((named for value, *named in known if near(factor, value)), ()))


def biases(subject, trial):
    """Biases are neither masked nor scaled."""
    runs = runs_of(subject, trial)
    low, high = (run.seen.value["biases"] for run in runs)
    if drops_net_inputs(subject, trial) and not (low.all() and high.all()):
        return
    scales = [layer.scale for layer in runs[1].masked if layer.scale and not near(layer.scale, 1)]
    if not near(high, low).all() or any(near(high, scale).any() for scale in scales):
        hint = "The bias is masked or scaled along with the product. It is added afterwards, as it is."
        raise runs[1].fault(
            "did not give the biases as net inputs, though every weight was 0.", "on-bias", hint
        )


def one_mask(subject, trial):
    """One mask serves all rows of a call."""
    for run, layer in masked_layers(subject, trial):
        if not layer.shared:
            hint = "Each example gets a mask of its own. One mask serves the whole batch."
            raise run.fault(f"masked the rows of one batch differently in {layer.label}.", "per-row", hint)


def fresh(subject, trial):
    """Each call draws a new mask."""
    pairs = masked_layers(subject, trial)
    for run, layer in pairs:
        # Masks on units are few enough to repeat by chance, so they must repeat everywhere.
        stale = (
            all(other.distinct == 1 for _, other in pairs)
            if layer.in_lines
            else layer.distinct < len(layer.kept)
        )
        if stale:
            hint = "The mask repeats. Is it stored, or is the generator seeded again in each call?"
            raise run.fault(f"used the same mask for {layer.label} in separate calls.", "reused", hint)


def weights_unchanged(subject, trial):
    """The stored weights never change."""
    for run in runs_of(subject, trial):
        if share := run.reading("changed"):
            hint = "The stored weights are overwritten. An operator such as *= changes its array in place."
            raise run.fault(f"left {share:.0%} of a weight matrix changed; expected none.", "in-place", hint)


def whole_runs(subject, trial):
    """What is left alone earns nothing unless it is computed."""
    runs = runs_of(subject, trial)
    if not runs[0].reading("goes on"):
        raise trial.blocked(subject.id, "nothing is computed after the masked part")
    return runs


def require_masked(runs, hint):
    for run in runs:
        for layer in run.layers:
            if layer.wanted and not layer.masked:
                raise run.fault(f"did not mask {layer.label}.", "missing", hint)


def require_untouched(runs, hint):
    for run in runs:
        for layer in run.layers:
            if not layer.wanted and not layer.untouched:
                what, shown = ("masked", layer) if layer.masked else ("scaled", None)
                raise run.fault(f"{what} {layer.label}; expected it to be left alone.", "extra", hint, shown)


def first_pass_only(subject, trial):
    """The first upward pass is masked, and the other two are not."""
    runs = whole_runs(subject, trial)
    require_untouched(runs, "Only the pass from the data to the hidden units is masked and scaled.")
    require_masked(runs, "The mask belongs in the pass from the data to the hidden units.")


def statistics(subject, trial):
    """The results come from the one masked h, and are neither masked nor scaled."""
    for run in whole_runs(subject, trial):
        if not run.reading("returns"):
            raise trial.blocked(subject.id, "no results are returned")
        if run.reading("results") > CLOSE:
            hint = "The mask acts only through h. The h that is sampled is the one in gw and gh, and gw is not masked."
            clause = "gave other results than at rate 0, though its units gave the same activations."
            raise run.fault(clause, "in-results", hint)


def hidden_layers(subject, trial):
    """The weights into every hidden layer are masked."""
    runs = runs_of(subject, trial)
    require_masked(runs, "Every hidden layer is masked, from the first to the last.")
    for i, layer in enumerate(runs[1].layers):
        if layer.wanted and all(run.seen.value["unmasked when stopped"][i] for run in runs):
            hint = "A pass that stops early is masked just as a full one is."
            raise runs[1].fault(f"did not mask {layer.label} when upToLayer was 3.", "not-in-partial", hint)


def output_unmasked(subject, trial):
    """The output weights are neither masked nor scaled."""
    require_untouched(
        whole_runs(subject, trial), "The output layer has no dropout, whatever its entry in dropouts."
    )


def own_rate(subject, trial):
    """Each layer is masked and scaled by its own rate."""
    uniform = dict(zip((LOW, HIGH), runs_of(subject, trial), strict=True))
    rate_is_right = trial.passed(f"{subject.id}.rate")
    hint = "A layer is masked or scaled by another layer's rate. dropouts[i] belongs to weights[i]."
    for index in (3, 4):
        try:
            run = subject.run(trial, index)
        except Failure:
            if index == 4 and (subject.spoils_rate_zero(trial) or not trial.passed(subject.id)):
                return  # a fault at rate 0 is charged there
            raise
        for i, layer in enumerate(run.layers):
            low, high = (uniform[rate].layers[i] for rate in (LOW, HIGH))
            if not (layer.wanted and low.masked and high.masked):
                continue
            # Where the rate or the scale is wrong, the layer is compared with itself under one rate for all.
            own, other = (low, high) if layer.rate == LOW else (high, low)
            if rate_is_right:
                fits = layer.drops(layer.rate)
            elif low.drops(high.share):
                blocked = trial.blocked(f"{subject.id}.rate", "the share that is dropped follows no rate")
                too_few = "could not be judged: masks that repeat give too few draws"
                raise replace(blocked, flag=too_few * (not trial.passed(f"{subject.id}.fresh")))
            else:
                fits = not layer.rate or abs(layer.share - own.share) < abs(layer.share - other.share)
            if not fits:
                clause = f"dropped {layer.share:.0%} in {layer.label}, whose rate is {layer.rate}."
                raise run.fault(clause, "other-rate", hint, layer)
            if layer.rate and layer.scale and own.scale and not near(layer.scale, own.scale):
                clause = f"scaled {layer.label} by {layer.scale:.4g}, but by {own.scale:.4g} at its own rate."
                if trial.passed(f"{subject.id}.scale") or near(layer.scale, other.scale or 0):
                    raise run.fault(clause, "other-rate", hint)


COMMON = {weights: 3, rate: 3, scale: 3, biases: 1, one_mask: 2, fresh: 2, weights_unchanged: 2}
RULES = {
    STEP: {step_values: 3, **COMMON, first_pass_only: 2, statistics: 2},
    PASS: {pass_values: 3, **COMMON, own_rate: 2, hidden_layers: 2, output_unmasked: 2},
}


def as_check(subject, rule, points):
    def judge(trial):
        try:
            rule(subject, trial)
        except Failure as failure:
            # The first pass is told from the downward one by what is handed to sampleStates.
            if (
                rule is first_pass_only
                and failure.status == "failed"
                and machine.never_samples(trial, rate=LOW)
            ):
                failure.flag = "never calls sampleStates, so its passes may have been misread"
            raise

    suffix = "" if rule in (step_values, pass_values) else f".{rule.__name__}"
    return Check(subject.id + suffix, rule.__doc__, points, judge, subject.id)


CHECKS = [as_check(subject, *rule) for subject, rules in RULES.items() for rule in rules.items()]
CHECKS += [STEP_TWINS, *PASS_TWINS.values()]
