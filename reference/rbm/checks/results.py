"""Turns what the probes return into the values that checks judge. The probes only report."""

import numpy as np

from grader.judge.compare import Mismatch, conform

DENSE_ROWS = 2  # below the identity matrices of a pattern
CLOSE = 1e-4


def gap(one, other):
    """The largest relative difference between two results, or 1 if they differ in form."""
    if isinstance(one, dict) and isinstance(other, dict):
        return gap(list(one.values()), list(other.values()))
    if isinstance(one, list | tuple) and isinstance(other, list | tuple):
        return max(map(gap, one, other), default=0.0) if len(one) == len(other) else 1.0
    if not all(isinstance(each, np.ndarray | float) for each in (one, other)):
        return float(repr(one) != repr(other))
    if np.shape(one) != np.shape(other):
        return 1.0
    size = float(np.max(np.abs(1.0 * one - other) / (1 + np.abs(other)), initial=0))
    return size if size < 1 else 1.0


def items(value, count=None):
    """A list that a probe made."""
    if type(value) is not list or count not in (None, len(value)):
        raise Mismatch(value, [None] * (count or 0))
    return value


def fields(value, *names):
    """Entries of a dict that a probe made."""
    if type(value) is not dict or not value.keys() >= set(names):
        raise Mismatch(value, dict.fromkeys(names))
    return [value[name] for name in names]


def twins(case, pair):
    return gap(*items(pair, 2))


def own_stops(case, pairs):
    return [twins(case, pair) < 1e-6 for pair in items(pairs)]


def state_choices(case, results):
    both, *others = items(results, 4)
    return {
        name: gap(other, both) for name, other in zip(("matters", "default", "passed"), others, strict=True)
    }


# Masks. A product is read as its factors: each entry of the net input, over what it would be without a mask.


def last_like(values, model):
    """The last of them that has the model's shape, or None."""
    for value in reversed(items(values)):
        try:
            return conform(value, model, [])
        except Mismatch:
            continue
    return None


def product(net, x, weights):
    """The factors, and whether the dense rows are the sums that the identity's rows call for."""
    usual = x @ weights
    net = last_like([net], usual)
    if net is None:  # a product that was never seen counts as untouched
        return np.ones(usual.shape), True
    return net / usual, gap(net[-DENSE_ROWS:], x[-DENSE_ROWS:] @ net[: len(weights)]) < CLOSE


def afterwards(acts, given):
    """For each row of the identity, the factor that was put on the activations after the unit gave them."""
    if acts is None or acts[given == 0].any():
        return np.ones(len(given) - DENSE_ROWS)
    return acts[:-DENSE_ROWS].sum(axis=1)


def changed(left, weights):
    """The largest share of a weight matrix that is no longer as it was."""
    left = conform(left, weights, [])
    return max(np.mean(new != old) for new, old in zip(left, weights, strict=True))


def biases(nets, widths):
    """The least and the most that became of each hidden bias of 1."""
    seen = [net for net in items(nets) if isinstance(net, np.ndarray) and net.ndim == 2 and net.size]
    layers = [np.vstack([net for net in seen if net.shape[1] == n] or [np.ones(n)]) for n in widths]
    return np.hstack([[layer.min(axis=0), layer.max(axis=0)] for layer in layers])


def by_layer(calls):
    """For each layer, its factors, sums and later factors, with the call as their first axis."""
    return [[np.array(part) for part in zip(*layer, strict=True)] for layer in zip(*calls, strict=True)]


def first_pass(firsts, sampled, h):
    """Of several first passes, the one whose answer was sampled."""
    firsts = items(firsts) or [None]
    if sampled is None or not sampled[-1].any() or not sampled[:-DENSE_ROWS].any():
        return firsts[-1]
    size = np.max(sampled[-1] / h[-1]) / sampled[:-DENSE_ROWS].max()
    return firsts[int(np.clip(np.nan_to_num(size).round(), 1, len(firsts))) - 1]


def passes(case, call):
    (x, h), [w] = case["patterns"], case["weights"]
    firsts, sampled, down, second, left = fields(call, "firsts", "sampled", "down", "second", "weights")
    sampled, [left] = last_like([sampled], h), conform(left, [w], [])
    # Weights that were masked where they are stored are one mistake, not one for each later pass.
    down, second = (
        None if gap(down, h @ left.T) < 1e-6 else down,
        None if gap(second, -x @ left) < 1e-6 else second,
    )
    read = product(first_pass(firsts, sampled, h), x, w), product(down, h, w.T), product(second, -x, w)
    afters = afterwards(sampled, h), afterwards(None, h), afterwards(None, h)
    is_lookup = bool(case.get("stand_ins"))  # which adds nothing up
    return [
        (factors, adds_up or is_lookup, after) for (factors, adds_up), after in zip(read, afters, strict=True)
    ]


def results_gap(case, pair):
    """How far the results with a mask are from those without, if both calls had the same h to work with."""
    (masked, sampled, second), (unmasked, h) = (
        fields(pair[0], "result", "sampled", "second"),
        fields(pair[1], "result", "sampled"),
    )
    is_fair = gap(sampled, h) < CLOSE
    if second is None and sampled is not None:
        is_fair &= gap(sampled, case["patterns"][1]) < CLOSE
    return gap(masked, unmasked) * is_fair


def machine_masks(case, claim):
    calls, pair, alone = fields(claim, "calls", "with and without", "biases alone")
    calls = items(calls, case["repeats"])
    return {
        "layers": by_layer([passes(case, call) for call in calls]),
        "changed": max(changed(call["weights"], case["weights"]) for call in calls),
        "varies": gap(*(call["firsts"] or fields(call, "result") for call in calls[:2])),
        "biases": biases(alone, [case["weights"][0].shape[1]]),
        "results": results_gap(case, items(pair, 2)),
        "returns": isinstance(fields(calls[0], "result")[0], list | tuple),
        "goes on": any(each is not None for each in fields(calls[0], "down", "second")),
    }


def layers(case, call):
    nets, result, state = fields(call, "nets", "result", "state")
    patterns, read = case["patterns"], []
    below = afterwards(None, patterns[0])[:, None]
    for x, w, acts in zip(patterns, case["weights"], patterns[1:], strict=False):
        # Without the output's activation, the result is its net input.
        is_output = acts is patterns[-1]
        net = last_like([result] * is_output + items(nets), acts)
        factors, adds_up = product(net, x, w)
        if net is not None:  # what is done to an activation belongs to its own layer
            factors[:-DENSE_ROWS] = np.where(below, factors[:-DENSE_ROWS] / below, 1)
        after = afterwards(None if is_output else last_like(state, acts), acts)
        read.append((factors, adds_up, after))
        below = after[:, None]
    return read


def network_masks(case, claim):
    calls, stopped, alone = fields(claim, "calls", "stopped", "biases alone")
    calls, hidden = items(calls, case["repeats"]), case["patterns"][1:-1]
    unmasked = [False] * len(hidden)
    if stopped is not None:
        unmasked = [
            factors.all() and after.all() and last_like(stopped["nets"], acts) is not None
            for (factors, _, after), acts in zip(layers(case, stopped), hidden, strict=False)
        ]
    return {
        "layers": by_layer([layers(case, call) for call in calls]),
        "changed": max(changed(*fields(call, "weights"), case["weights"]) for call in calls),
        "varies": gap(*([call["nets"], call["state"], call["result"]] for call in calls[:2])),
        "biases": biases(alone, [acts.shape[1] for acts in hidden]),
        "unmasked when stopped": np.array(unmasked, dtype=bool),
        "goes on": last_like([calls[0]["result"], *calls[0]["nets"]], case["patterns"][-1]) is not None,
    }
