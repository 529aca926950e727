"""Regularization. Each check compares the student with themselves: with the penalty, minus without."""

import numpy as np

from grader.judge.checks import Check, Failure, calls
from grader.judge.compare import agree

from . import results
from .rig import (
    OTHER_SIZES,
    SIZES,
    examples,
    layers,
    outcome,
    short_run,
    usual_depth,
    way_to_train,
    works_at_any_depth,
)

GROUP = "Regularization"
PENALTIES = [None, "L1", "L2"]
TINY_ETA = 1e-6  # with a huge lmbda, this leaves only the decay, so a wrong gradient cannot show


@calls(
    "Network.update_mini_batch",
    "decay",
    "One epoch with regularization={penalty}, lmbda = {lmbda}, eta = {eta}, n = {n} and mini_batch_size = {batch}",
    read=results.decay,
)
def decays(rng):
    usual, deep = layers(rng, SIZES), layers(rng, OTHER_SIZES[1])
    runs = [(usual, 1, 1, 0.5, 0.2), (usual, 3, 2, 0.3, 0.7)]
    runs += [(deep, 1, 1, 400.0, 0.0005)]  # weights cross zero, which shows when their sign was taken
    runs += [(usual, 3, batch, TINY_ETA, 1.5e5) for batch in (1, 3)]
    for net, n, batch, eta, lmbda in runs:
        case = {
            **net,
            "data": examples(rng, net["sizes"], n),
            "n": n,
            "batch": batch,
            "eta": eta,
            "lmbda": lmbda,
        }
        yield from ({**case, "penalty": penalty} for penalty in PENALTIES)


@calls(
    "Network.total_cost",
    "cost",
    "total_cost of {m} examples, with regularization={penalty} and lmbda = {lmbda},",
    read=results.penalty,
)
def penalties(rng):
    for sizes, m, lmbda in [(SIZES, 3, 0.7), (OTHER_SIZES[1], 1, 1.3)]:
        case = {**layers(rng, sizes), "data": examples(rng, sizes, m), "m": m, "lmbda": lmbda}
        yield from ({**case, "penalty": penalty} for penalty in PENALTIES)


@calls(
    "Network.total_cost",
    "cost",
    "total_cost of {m} examples, with the quadratic cost and no penalty,",
    read=results.plain_cost,
)
def plain_cost(rng):
    yield {
        **layers(rng, SIZES),
        "data": examples(rng, SIZES, 3),
        "m": 3,
        "lmbda": 0.0,
        "penalty": None,
    }


def way_to_evaluate(trial):
    way = trial.once(way_to_train)
    stand_ins = [name for name in way["stand_ins"] if name == "given"]
    stand_ins += ["feedforward"] * (not trial.passed("network.feedforward"))
    return {"stand_ins": stand_ins, "explicit": way["explicit"]}


def judge_update(trial, penalty):
    way = trial.once(way_to_train)
    deep = trial.once(works_at_any_depth)

    def single(case):
        return case["penalty"] == penalty and case["n"] == 1 and (deep or usual_depth(case))

    for route in (way["route"], "update_mini_batch"):
        if trial.matches(short_run, **{**way, "route": route}):
            return trial.match(
                decays,
                lambda case: single(case) or (case["penalty"], case["batch"]) == (penalty, 2),
                **{**way, "route": route},
            )

    # Plain training is wrong, and has been charged. What remains to judge is the decay by itself.
    def tiny(batch):
        return lambda case: (case["penalty"], case["eta"], case["batch"]) == (penalty, TINY_ETA, batch)

    trial.match(decays, lambda case: single(case) or tiny(1)(case), **way)
    if not any(seen.numbers.any() for seen in trial.observe(short_run, **way)):
        raise trial.blocked("network.training", "training changes nothing")
    [per_example], [per_batch] = (trial.observe(decays, tiny(batch), **way) for batch in (1, 3))
    # A step that sits inside the loop over examples applies the decay once for each.
    if not agree(per_batch.value, per_example.expected):
        trial.match(decays, tiny(3), **way)


def judge_cost(trial, penalty):
    way = trial.once(way_to_evaluate)
    deep = trial.once(works_at_any_depth)
    trial.match(penalties, lambda case: case["penalty"] == penalty and (deep or usual_depth(case)), **way)
    if penalty is None:
        trial.match(plain_cost, **way)


def first_case(penalty):
    return lambda case: case["penalty"] == penalty and usual_depth(case) and case.get("n", 1) == 1


def option_has_effect(trial):
    if trial.passed("regularization.l1.update") or trial.passed("regularization.l1.cost"):
        return True
    for some_calls, way in [(decays, trial.once(way_to_train)), (penalties, trial.once(way_to_evaluate))]:
        first, *others = (outcome(trial, some_calls, first_case(penalty), **way) for penalty in PENALTIES)
        if any((other is None) != (first is None) or not np.array_equal(other, first) for other in others):
            return True
    return False


def graded(penalty, judge, points, title):
    def run(trial):
        try:
            judge(trial, penalty)
        except Failure as failure:
            failure.message = failure.message.replace(f"={penalty}", f"={penalty!r}", 1)
            failure.near = rf"(if|case) .*['\"]{penalty or 'L.'}['\"]"
            raise
        if penalty == "L2" and not trial.once(option_has_effect):
            why = "the template has L2 built in, so this counts once the regularization option has any effect"
            raise trial.blocked("regularization.none.update", why)

    part = "update" if judge is judge_update else "cost"
    return Check(f"regularization.{str(penalty).lower()}.{part}", title, points, run)


CHECKS = [
    graded(None, judge_update, 2, "Without regularization, a step has no decay."),
    graded(None, judge_cost, 2, "Without regularization, the cost has no penalty."),
    graded("L1", judge_update, 5, "L1 moves each weight towards zero by a fixed amount."),
    graded("L1", judge_cost, 5, "L1 adds the weights' absolute values to the cost."),
    graded("L2", judge_update, 3, "L2 shrinks each weight in proportion."),
    graded("L2", judge_cost, 3, "L2 adds the weights' squares to the cost."),
]
