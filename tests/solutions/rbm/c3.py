from collections import namedtuple
from itertools import accumulate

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


Step = namedtuple("Step", "gw gh gv v2")


def augmented(x, w, b):
    return np.c_[x, np.ones(len(x))] @ np.vstack([w, b])


def holes(w, p):
    """A binomial count of holes, placed uniformly, is the same as one coin for each weight."""
    rng = np.random.default_rng()
    return (rng.permutation(w.size) < rng.binomial(w.size, p)).reshape(w.shape)


def chain(machine, v, h):
    h2 = machine.hidden_expectation(v2 := machine.visible_expectation(machine.hidden_unittype.sampleStates(h)))
    sign, vs, hs = np.repeat([1.0, -1.0], len(v)), np.r_[v, v2], np.r_[h, h2]
    return Step(np.einsum("b,bi,bj->ij", sign, vs, hs), sign @ hs, sign @ vs, v2)


class RBM:
    def __init__(self, weights, visible_bias, hidden_bias, visible_unittype, hidden_unittype):
        self.weights = weights
        self.visible_bias = visible_bias
        self.hidden_bias = hidden_bias
        self.visible_unittype = visible_unittype
        self.hidden_unittype = hidden_unittype

    def hidden_expectation(self, visible, bias=0.0):
        return self.hidden_unittype.activate(augmented(visible, self.weights, self.hidden_bias) + bias)

    def visible_expectation(self, hidden, bias=0.0):
        return self.visible_unittype.activate(np.inner(hidden, self.weights) + bias + self.visible_bias)


def CD1(visible, weights, visible_bias, hidden_bias, visible_unit, hidden_unit):
    machine = RBM(weights, visible_bias, hidden_bias, visible_unit, hidden_unit)
    return chain(machine, visible, machine.hidden_expectation(visible))


def CD1_dropout(visible, weights, visible_bias, hidden_bias, visible_unit, hidden_unit, dropout=0.0):
    machine = RBM(weights, visible_bias, hidden_bias, visible_unit, hidden_unit)
    net = augmented(visible / (1 - dropout), np.where(holes(weights, dropout), 0, weights), hidden_bias)
    return chain(machine, visible, hidden_unit.activate(netInput=net))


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
        def step(x, i):
            net = augmented(x, self.weights[i], self.biases[i])
            return self.hidden_activation_functions[i].activate(net) if i < n - 1 else net

        n = len(self.weights)
        self.state = [*accumulate(range(n)[:upToLayer], step, initial=inputBatch)]
        match upToLayer:
            case k if k is not None and k < n:
                return self.state[k]
        self.acts = self.output_activation_function.activate(self.state[-1])
        return self.acts

    def forward_propagate_dropout(self, inputBatch, upToLayer=None):
        saved = [(w, w.copy()) for w in self.weights[:-1]]
        try:
            for (w, _), p in zip(saved, self.dropouts):
                w[holes(w, p)] = 0
                w *= (1 - p) ** -1
            return self.forward_propagate(inputBatch, upToLayer=upToLayer)
        finally:
            for w, original in saved:
                w[...] = original

    def backward_propagate(self, outputErrSignal, forward_propagateState=None):
        state = forward_propagateState or self.state

        def signals(i):
            if i == len(self.weights) - 1:
                return [np.array(outputErrSignal)]
            rest = signals(i + 1)
            slope = self.hidden_activation_functions[i].dEdNetInput(acts=state[i + 1])
            return [np.einsum("bo,io,bi->bi", rest[0], self.weights[i + 1], slope), *rest]

        return signals(0)

    def gradients(self, forward_propagateState, errSignals):
        for x, e in zip(forward_propagateState, errSignals):
            both = np.tensordot(np.c_[x, np.ones(len(x))], e, axes=(0, 0))
            yield both[:-1], both[-1]
