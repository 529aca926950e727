"""The dropout rules that one training step decides. Each takes Evidence, and raises Failure or returns."""

from grader.judge.checks import Mistake

from .reading import ZERO, level, near


def fault(evidence, clause, name=None, hint=""):
    return evidence.seen.failure(clause, name and Mistake(f"dropout-{name}", hint))


def forward(evidence):
    if evidence.weights_touched:
        clause = (
            "changed the weights by something other than a gradient; expected only activations to be masked."
        )
        raise fault(
            evidence, clause, "on-weights", "The mask seems to act on the weights. Dropout silences units."
        )
    if not evidence.masked:
        raise fault(
            evidence, "trained differently, but no hidden unit's activation was 0; expected dropped units."
        )
    for _, index, layer in evidence.telling:
        where = f"in hidden layer {index + 1}"
        if layer.site == "z":
            hint = (
                "The mask multiplies z, and a unit with z = 0 is not silent. It belongs after the activation."
            )
            raise fault(
                evidence, f"gave dropped units the activation of z = 0 {where}; expected 0.", "on-z", hint
            )
        if layer.site == "value":
            hint = "Dropped units still send a value to the next layer. What does the mask hold for them?"
            raise fault(
                evidence, f"did not silence the dropped units {where}; expected 0.", "not-silent", hint
            )
        if layer.site == "weights":
            hint = "The mask seems to act on the weights. Dropout silences units."
            clause = f"left dropped units their bias {where}; expected the activation 0."
            raise fault(evidence, clause, "on-weights", hint)
        if layer.site in ("nothing", "feed") and layer.passed_on == "masked":
            hint = (
                "The masked activation feeds the next layer, but the unmasked one is what backprop remembers."
            )
            clause = (
                f"changed the weights that leave dropped units {where}; expected those to get no gradient."
            )
            raise fault(evidence, clause, "unmasked-stored", hint)
        if layer.site == "nothing":
            hint = "A mask was seen on the way back only. The forward pass needs it too."
            raise fault(
                evidence, f"left every activation as it was {where}; expected a mask.", "backward-only", hint
            )
        if layer.passed_on == "unmasked":
            hint = "The mask is applied too late: the next layer had already used the unmasked activations."
            raise fault(
                evidence, f"fed dropped units {where} to the next layer; expected 0.", "not-fed-forward", hint
            )
        if "unclear" in (layer.site, layer.passed_on):
            raise fault(evidence, f"did not pass on the activation times one mask {where}.")


def is_swapped(evidence):
    """Whether the kept share follows the drop rate. It pools all steps, so that a random count reads right."""
    shares = {}
    for rate, _, layer in evidence.layers:
        shares.setdefault(rate, []).append(layer.count / layer.width)
    return all((sum(kept) / len(kept) - 0.5) * (rate - 0.5) > 0.01 for rate, kept in shares.items())


def count(evidence):
    for rate, index, layer in evidence.layers:
        if layer.count != (1 - rate) * layer.width:
            seen = f"kept {layer.count} of {layer.width} units at dropoutpercent {rate}"
            clause = f"{seen}, in hidden layer {index + 1}; expected {(1 - rate) * layer.width:g}."
            counts = {(rate, index, layer.count) for rate, index, layer in evidence.layers}
            if is_swapped(evidence):
                raise fault(
                    evidence, clause, "swapped", f"It {seen}: that is the share to drop, not to keep."
                )
            if len(counts) > len({entry[:2] for entry in counts}):
                hint = f"It {seen}, and the number varies from step to step. The handout asks for an exact share."
                raise fault(evidence, clause, "count-varies", hint)
            if len({entry[1:] for entry in counts}) == len(evidence.masked):
                raise fault(
                    evidence, clause, "rate-ignored", f"It {seen}, and the same number at other rates."
                )
            raise fault(
                evidence, clause, "count-off", f"It {seen}. Check how the number of units is worked out."
            )


def scale(evidence):
    """A scale that suits the student's own wrong count is not a second mistake."""
    for rate, index, layer in evidence.telling:
        p = 1 - rate
        if layer.scale is None or near(layer.scale, 1 / p) or near(layer.scale, layer.width / layer.count):
            continue
        if near(layer.scale, 1 / rate) and is_swapped(evidence):
            continue
        seen = f"multiplied kept units by {layer.scale:.4g} at dropoutpercent {rate}"
        clause = f"{seen}, in hidden layer {index + 1}; expected {1 / p:.4g}."
        for value, name, idea in [
            (1, "unscaled", "Nothing makes up for the dropped units, so the layer's output is too small."),
            (p, "scaled-by-p", "That weakens the kept units, which should make up for the dropped ones."),
            (1 / rate, "scaled-by-rate", "That scale comes from the dropped share, not from the kept one."),
            (1 / p**2, "scaled-twice", "The scale is applied twice."),
        ]:
            if near(layer.scale, value):
                raise fault(evidence, clause, name, f"It {seen}. {idea}")
        raise fault(evidence, clause)


def backward_units(evidence):
    for _, index, layer in reversed(evidence.telling):
        where = f"in hidden layer {index + 1}"
        moving = abs(layer.backward) > ZERO
        if moving.all() or not layer.consistent:
            seen = f"{layer.width - layer.count} dropped units {where} still learned"
            hint = f"{seen}: the mask does not reach the delta from which their gradients are made."
            raise fault(
                evidence, f"gave dropped units {where} a gradient; expected none.", "no-backward", hint
            )
        if (moving != layer.kept).any():
            hint = "The units that were dropped on the way back are not those that were dropped on the way forward."
            raise fault(evidence, f"masked the delta {where} with another mask.", "other-backward", hint)


def backward_scale(evidence, rate, index, layer, found):
    """`found` is the one factor on the kept units' deltas. Either the forward scale or the right one will do."""
    where = f"in hidden layer {index + 1}"
    if found is None:
        raise fault(evidence, f"gave kept units {where} a delta that is not the usual one times the mask.")
    allowed = [1 / (1 - rate), layer.scale, *[1 / rate] * is_swapped(evidence)]
    if not any(near(found, each) for each in allowed):
        seen = f"multiplied the delta of kept units by {found:.4g}, but their activation by {layer.scale:.4g}"
        hint = f"It {seen}. Both directions use the same mask, scale included."
        raise fault(evidence, f"{seen}, {where}; expected the same.", "backward-scale", hint)


def backward(evidence):
    """For code whose slopes are right, and are taken at the unmasked z."""
    backward_units(evidence)
    for rate, index, layer in reversed(evidence.telling):
        found = level(layer.backward)
        if layer.site != "unclear" and not near(found, 1 / (1 - rate)):
            backward_scale(evidence, rate, index, layer, found)


def hidden_only(evidence):
    first_layers = {step.layers[0].site == "unclear" for _, step in evidence.steps}
    if any(step.input_masked for _, step in evidence.steps) or len(first_layers) > 1:
        hint = "The input is masked. It is data, not a hidden layer."
        raise fault(
            evidence, "dropped or scaled entries of the input; expected it untouched.", "on-input", hint
        )
    if any(step.output_masked for _, step in evidence.steps):
        hint = "The output layer is masked. The cost needs every output."
        raise fault(evidence, "dropped or scaled output units; expected them untouched.", "on-output", hint)
