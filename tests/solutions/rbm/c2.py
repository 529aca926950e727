import copy

import numpy as np


class Sigmoid:
    def activate(self, netInput):
        return 0.5 * (1 + np.tanh(netInput / 2))

    def dEdNetInput(self, acts):
        return acts * (1 - acts)

    def dErrordNetInput(self, targets, netInput, acts=None):
        return (self.activate(netInput) if acts is None else acts) - targets


class Binary(Sigmoid):
    def sampleStates(self, acts):
        return (np.random.random(acts.shape) < acts).astype(float)


class Linear:
    def activate(self, netInput):
        return np.array(netInput, dtype=float)

    def dEdNetInput(self, acts):
        return np.ones(acts.shape)

    def dErrordNetInput(self, targets, netInput, acts=None):
        return (self.activate(netInput) if acts is None else acts) - targets


class Gaussian(Linear):
    def sampleStates(self, acts):
        return acts + np.random.standard_normal(acts.shape)


class ReLU:
    def activate(self, netInput):
        return np.maximum(netInput, 0.0)

    def dEdNetInput(self, acts):
        return (acts > 0).astype(float)

    def sampleStates(self, acts):
        noise = np.sqrt(Sigmoid().activate(acts)) * np.random.standard_normal(acts.shape)
        return np.maximum(acts + noise, 0.0)


class Softmax:
    def activate(self, netInput):
        powers = np.exp(netInput - netInput.max(axis=1, keepdims=True))
        return powers / powers.sum(axis=1, keepdims=True)

    def dErrordNetInput(self, targets, netInput, acts=None):
        return (self.activate(netInput) if acts is None else acts) - targets


_RNG = np.random.default_rng(2024)


def _affine(x, w, b=0.0):
    return x @ w + b


def _drop_connect(w, rate):
    if not 0 <= rate < 1:
        raise ValueError(f"the rate must be in [0, 1), not {rate}")
    return w * _RNG.binomial(1, 1 - rate, w.shape) / (1 - rate) if rate else w


def _statistics(below, above):
    return below.T @ above, above.sum(axis=0), below.sum(axis=0)


def _forward(net, batch, weights, stop):
    units = [*net.hidden_activation_functions, Linear()]
    net.state, net.acts = [batch], None
    for w, b, unit in list(zip(weights, net.biases, units))[:stop]:
        net.state.append(unit.activate(_affine(net.state[-1], w, b)))
    if len(net.state) <= len(weights):
        return net.state[-1]
    net.acts = net.output_activation_function.activate(net.state[-1])
    return net.acts


class RBM:
    def __init__(self, weights, visible_bias, hidden_bias, visible_unittype, hidden_unittype):
        self.weights = weights
        self.visible_bias = visible_bias
        self.hidden_bias = hidden_bias
        self.visible_unittype = visible_unittype
        self.hidden_unittype = hidden_unittype

    def hidden_expectation(self, visible, bias=0.0):
        return self.hidden_unittype.activate(_affine(visible, self.weights, self.hidden_bias + bias))

    def visible_expectation(self, hidden, bias=0.0):
        return RBM(self.weights.T, self.hidden_bias, self.visible_bias, self.hidden_unittype,
                   self.visible_unittype).hidden_expectation(hidden, bias)


def CD1(visible, weights, visible_bias, hidden_bias, visible_unit, hidden_unit):
    return CD1_dropout(visible, weights, visible_bias, hidden_bias, visible_unit, hidden_unit)


def CD1_dropout(visible, weights, visible_bias, hidden_bias, visible_unit, hidden_unit, dropout=0.0):
    rbm = RBM(weights, visible_bias, hidden_bias, visible_unit, hidden_unit)
    thinned = copy.copy(rbm)
    thinned.weights = _drop_connect(weights, dropout)
    h = thinned.hidden_expectation(visible)
    v2 = rbm.visible_expectation(hidden_unit.sampleStates(h))
    positive, negative = _statistics(visible, h), _statistics(v2, rbm.hidden_expectation(v2))
    return (*(a - b for a, b in zip(positive, negative)), v2)


class DBN:
    def __init__(self, weights, biases, hidden_activation_functions, output_activation_function, dropouts):
        self.weights = weights
        self.biases = biases
        self.hidden_activation_functions = hidden_activation_functions
        self.output_activation_function = output_activation_function
        self.dropouts = dropouts
        self.state = []
        self.acts = None

    def forward_propagate(self, inputBatch, upToLayer=None):
        return _forward(self, inputBatch, self.weights, upToLayer)

    def forward_propagate_dropout(self, inputBatch, upToLayer=None):
        hidden = [_drop_connect(w, p) for w, p in zip(self.weights[:-1], self.dropouts)]
        return _forward(self, inputBatch, [*hidden, self.weights[-1]], upToLayer)

    def backward_propagate(self, outputErrSignal, forward_propagateState=None):
        state = self.state if forward_propagateState is None else forward_propagateState
        signals = [outputErrSignal]
        for i, unit in reversed(list(enumerate(self.hidden_activation_functions))):
            signals.insert(0, _affine(signals[0], self.weights[i + 1].T) * unit.dEdNetInput(state[i + 1]))
        return signals

    def gradients(self, forward_propagateState, errSignals):
        yield from (_statistics(x, e)[:2] for x, e in zip(forward_propagateState, errSignals))
