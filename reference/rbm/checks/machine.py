"""The RBM's two expectations, and one step of contrastive divergence."""

from dataclasses import replace

import numpy as np

from grader.judge.checks import Failure, Mistake, calls, check

from .cases import EMPTY, asking, numbers, of
from .evidence import STEP, stand_ins

GROUP = "RBM"
UNITS = " with {visible_unit} visible and {hidden_unit} hidden units"


def machine(rng, visible, hidden, visible_unit, hidden_unit):
    return {
        "weights": numbers(rng, visible, hidden),
        "visible_bias": numbers(rng, visible),
        "hidden_bias": numbers(rng, hidden),
        "visible_unit": visible_unit,
        "hidden_unit": hidden_unit,
    }


def expectations(rng, method, side):
    for batch, sizes, units, bias in [
        (
            3,
            (4, 4),
            ("Gaussian", "Binary"),
            None,
        ),  # square first: a missing transpose gives numbers to name it by
        (2, (5, 3), ("Binary", "Gaussian"), 0.7),
        (1, (3, 5), ("Binary", "ReLU"), None),
        (4, (2, 3), ("ReLU", "Binary"), numbers(rng, (2, 3)[1 - side])),
    ]:
        rows = numbers(rng, batch, sizes[side])
        yield {"method": method, "rows": rows, "bias": bias, **machine(rng, *sizes, *units)}


@calls("RBM.hidden_expectation", "expectation", "hidden_expectation(visible)" + UNITS + " and bias {bias}")
def hidden_means(rng):
    return expectations(rng, "hidden_expectation", 0)


@calls("RBM.visible_expectation", "expectation", "visible_expectation(hidden)" + UNITS + " and bias {bias}")
def visible_means(rng):
    return expectations(rng, "visible_expectation", 1)


@calls("CD1", "step", "CD1" + UNITS)
def steps(rng):
    for family, batch, sizes, units in [
        ("usual", 3, (5, 4), ("Binary", "Binary")),
        ("usual", 4, (4, 4), ("Gaussian", "Binary")),
        ("usual", 1, (3, 5), ("Binary", "Gaussian")),
        ("usual", 2, (4, 3), ("Gaussian", "ReLU")),
        ("no input", 3, (5, 4), ("Gaussian", "Binary")),
        ("no input", 2, (3, 4), ("Binary", "Gaussian")),
        ("no weights", 3, (5, 4), ("Gaussian", "Binary")),
        (EMPTY, 3, (5, 4), ("Binary", "Gaussian")),
        # Every row that meets the weights has one entry, which is all that the probes' stand-ins can take.
        ("one entry", 4, (5, 3), ("Winner", "SampledWinner")),
        ("one entry", 3, (3, 4), ("Winner", "SampledWinner")),
    ]:
        case = {"family": family, "visible": numbers(rng, batch, sizes[0]), **machine(rng, *sizes, *units)}
        case["hidden_bias"] += 5e-5  # keeps every mean off 0.5, where rounding errors would decide its sample
        case["visible"] *= np.eye(batch, sizes[0]) if family == "one entry" else family != "no input"
        case["weights"] *= family not in ("no weights", EMPTY)
        case["hidden_bias"] *= family != EMPTY
        yield case


delegation = asking(steps, "delegates", run="step", twin="CD1_dropout")
samplings = asking(steps, "step", count=True)


def never_samples(trial, **extra):
    try:
        return not any(seen.value for seen in trial.observe(samplings, stand_ins=stand_ins(trial), **extra))
    except Failure:
        return False


def match_step(trial, **extra):
    """A step that calls a wrong expectation gets a second chance, with a stand-in for it."""
    if trial.matches(steps, of("usual"), **extra):
        return
    wrong = stand_ins(trial)
    if wrong and trial.matches(steps, of("one entry"), stand_ins=wrong, **extra):
        return
    try:
        trial.match(steps, of("usual"), **extra)
    except Failure as failure:
        if wrong and failure.status == "not_implemented":
            trial.match(steps, of("one entry"), stand_ins=wrong, **extra)
        if trial.explaining and failure.status == "failed" and never_samples(trial, **extra):
            hint = "The hidden unit's sampleStates is never called. The reconstruction starts from its sample of h."
            raise replace(failure, mistake=Mistake("never-sampled", hint), evidence=None) from None
        raise


@check("hidden_expectation", 6)
def hidden_expectation(trial):
    """hidden_expectation gives the hidden units' means."""
    trial.match(hidden_means)


@check("visible_expectation", 6)
def visible_expectation(trial):
    """visible_expectation gives the visible units' means."""
    trial.match(visible_means)


@check("CD1", 12)
def step(trial):
    """CD1 returns the statistics of one step of contrastive divergence, and the reconstruction."""
    try:
        match_step(trial)
    except Failure as failure:
        STEP.excuse_caller(trial, failure, steps, delegation)
