"""Reads dropout masks from the way that one training step changed a Sigmoid network.

Each bias changes by its layer's delta, and each weight by that delta times the activation that fed it.
So the changes give every delta and every activation. Dividing those by what they would be without
dropout gives the masks, whatever the student called them and wherever they were drawn.
"""

import math
from dataclasses import dataclass

import numpy as np

TOLERANCE = 1e-4
ZERO = 1e-6


@dataclass
class Layer:
    """One hidden layer in one step."""

    # What the forward mask multiplies: "activation", "z", "weights", "feed", "nothing" or "unclear". Or "value",
    # if it is the activation but dropped units come out as something other than 0.
    site: str
    forward: np.ndarray
    backward: np.ndarray
    consistent: bool  # whether the weights and the biases were given the same delta
    passed_on: str = "unclear"  # what the next layer received: "stored", "unmasked", "masked" or "unclear"

    @property
    def mask(self):
        return self.backward if self.site == "nothing" else self.forward

    @property
    def hides_its_feed(self):
        """Whether the next layer received something that neither the gradient nor the backward mask shows."""
        return self.site == "nothing" and self.passed_on == "unclear"

    def __post_init__(self):
        self.kept = abs(self.mask) > ZERO
        self.count, self.width = int(np.count_nonzero(self.kept)), len(self.kept)
        # One kept unit fits any explanation, and a mask that drops nothing shows nothing.
        self.telling = 2 <= self.count < self.width
        self.scale = level(self.mask) if self.site != "unclear" else None


@dataclass
class Step:
    layers: list[Layer]
    weights_touched: bool  # whether the weights changed in a way that no single gradient explains
    input_masked: bool
    output_masked: bool


def level(mask):
    """The one value that a mask holds besides 0, or None if it holds several."""
    values = [value for value in mask.tolist() if not abs(value) <= ZERO]
    if values and math.isfinite(sum(values)) and max(values) - min(values) <= TOLERANCE * abs(values[0]):
        return values[0]
    return None


def near(value, wanted):
    return value is not None and abs(value - wanted) <= 10 * TOLERANCE * abs(wanted)


def logistic(z):
    return 0.5 + 0.5 * np.tanh(z / 2)


def logit(a):
    return np.log(a / (1 - a))


def mask_in_feed(z, weights, bias, unmasked):
    """The mask on what a layer was fed, from its z. Only a layer that is wider than its input shows that."""
    mask = np.linalg.lstsq(weights, z - bias, rcond=None)[0] / unmasked
    kept = abs(mask) > 0.01  # solving magnifies rounding
    return kept * mask[kept].mean() if kept.any() and np.ptp(mask[kept]) < 0.01 else mask * kept


def factor(weight_change, delta):
    """The activation that fed a layer, whether the change has rank one, and whether it agrees with `delta`."""
    totals = weight_change.sum(axis=1)
    row = abs(totals * delta).argmax()
    if not totals[row]:
        return weight_change[row], True, True
    shares = totals / totals[row]
    slack = TOLERANCE * abs(weight_change[row]).max()
    rank_one = abs(weight_change - shares[:, None] * weight_change[row]).max() <= slack
    return weight_change[row] / delta[row], rank_one, abs(shares - delta / delta[row]).max() <= TOLERANCE


def with_residue(stored, z, bias):
    """The site and the mask where dropped units keep some value, and the scale may be applied elsewhere."""
    for site, rest in [("z", 0 * bias), ("weights", bias), ("value", z)]:
        residue = stored / logistic(rest)
        alike = abs(residue[:, None] - residue) <= TOLERANCE / 10 * abs(residue)
        # Where dropped units are only weakened, the kept ones are alike too.
        dropped = alike[abs(residue).argmin() if site == "value" else alike.sum(axis=1).argmax()]
        if not 2 <= dropped.sum() <= len(z) - 2:
            continue
        kept, outer = ~dropped, residue[dropped][0]
        if scale := level((stored / logistic(z))[kept]):
            return site if near(outer, 1) or near(outer, scale) else "value", kept * scale
        if inner := level(((logit(stored / outer) - rest) / (z - rest))[kept]):
            return site, kept * inner * outer
    return None


def explain(stored, weights, bias, inputs):
    """Which of the possible inputs, and which site for the mask, give the activation that was seen."""
    for source, fed in inputs.items():
        z = weights @ fed + bias
        mask = stored / logistic(z)
        if scale := level(mask):
            return source, z, "nothing" if near(scale, 1) and abs(mask).min() > ZERO else "activation", mask
        for site, unmasked_part in [("z", 0), ("weights", bias)]:
            mask = (logit(stored) - unmasked_part) / (z - unmasked_part)
            mask[abs(mask) < TOLERANCE] = 0
            if level(mask) and not (source == "masked" and mask.all()):  # or else the feed had another scale
                return source, z, site, mask
    for source, fed in inputs.items():
        z = weights @ fed + bias
        if found := with_residue(stored, z, bias):
            return source, z, *found
    z = weights @ inputs["stored"] + bias
    # A layer in which chance kept no unit shows nothing about what it was fed.
    return "unclear" if stored.any() else "stored", z, "unclear", stored / logistic(z)


def read(case, change, sighted=False, exact=True):
    """The Step that `change` shows, or None if some layer got no gradient at all.

    Unless `sighted`, the first weights were zero, so that the first layer reads the same whatever
    was done to the input. Unless `exact`, the step is wrong even without dropout, so an output delta that
    cannot be explained says nothing about masks.
    """
    weights = [case["weights"][0] * sighted, *case["weights"][1:]]
    biases, deltas = ([column[:, 0] for column in part] for part in (case["biases"], change["biases"]))
    if not all(delta.any() for delta in deltas):
        return None
    stored, rank_one, consistent = zip(*map(factor, change["weights"], deltas), strict=True)
    x, y = case["x"][:, 0], case["y"][:, 0]
    # If the mask's scale reached the weights' deltas but not the biases', the known input shows by how much.
    excess = (not consistent[0] and level(stored[0] / x)) or 1
    stored = [fed if agrees else fed / excess for fed, agrees in zip(stored, consistent, strict=True)]
    layers, inputs = [], {"stored": x, "tampered with": stored[0]}
    for i in range(len(weights) - 1):
        source, z, site, forward = explain(stored[i + 1], weights[i], biases[i], inputs)
        is_wider = len(biases[i]) > len(stored[i])
        if site == "unclear" and is_wider and layers and np.isfinite(seen := logit(stored[i + 1])).all():
            # The gradient shows no mask, so one may have touched only what was fed forward.
            mask = mask_in_feed(seen, weights[i], biases[i], inputs["unmasked"])
            layers[-1] = Layer("feed", mask, layers[-1].backward, layers[-1].consistent)
            source, z, site, forward = "masked", seen, "nothing", np.ones(len(seen))
        if layers:
            layers[-1].passed_on = source
        a = logistic(z)
        backward = deltas[i] / (deltas[i + 1] @ weights[i + 1] * a * (1 - a))
        if site == "value":  # the same mask on the way back leaves the same residue
            backward[(forward == 0) & (abs(backward - stored[i + 1] / a) <= TOLERANCE)] = 0
        layers.append(Layer(site, forward, backward, consistent[i]))
        inputs = {"stored": stored[i + 1], "unmasked": a, "masked": a * backward}
    output_masked = abs(deltas[-1]).min() <= ZERO * abs(deltas[-1]).max()
    for source, fed in inputs.items():
        a = logistic(weights[-1] @ fed + biases[-1])
        if level(deltas[-1] / abs(deltas[-1]).max() / ((a - y) * a * (1 - a))):
            layers[-1].passed_on = source
            break
    else:
        is_known = layers[-1].telling and not layers[-1].hides_its_feed
        output_masked |= exact and is_known and all(layer.site != "unclear" for layer in layers)
    if output_masked or (layers[-1].passed_on == "unclear" and not exact):  # what it received is hidden
        layers[-1].passed_on = "stored"
    return Step(layers, not all(rank_one), not abs(stored[0] - x).max() <= TOLERANCE, output_masked)
