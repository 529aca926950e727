"""Written from scratch: one shared helper for each pair of functions, other spellings, and no unit classes."""

import random

import numpy as np


def thin(W, p):
    if p <= 0:
        return W
    out = W.copy()
    for index in np.ndindex(*W.shape):
        out[index] = 0.0 if random.uniform(0, 1) < p else out[index] / (1.0 - p)
    return out


class RBM:
    def __init__(self, weights, visible_bias, hidden_bias, visible_unittype, hidden_unittype):
        self.weights, self.visible_bias, self.hidden_bias = weights, visible_bias, hidden_bias
        self.visible_unittype, self.hidden_unittype = visible_unittype, hidden_unittype

    def hiddenExpectation(self, visible, bias=0.0):
        return self.hidden_unittype.activate((self.weights.T @ visible.T).T + (bias + self.hidden_bias))

    def visibleExpectation(self, hidden, bias=0.0):
        return self.visible_unittype.activate(np.inner(hidden, self.weights) + bias + self.visible_bias)


def step(v, W, first, a, b, V, H):
    h = H.activate(v.dot(first) + b[None, :])
    v2 = V.activate(H.sampleStates(h).dot(W.T) + a[None, :])
    h2 = H.activate(v2.dot(W) + b[None, :])
    gw = np.zeros_like(W)
    for k in range(len(v)):
        gw += np.outer(v[k], h[k]) - np.outer(v2[k], h2[k])
    return gw, h.sum(0) - h2.sum(0), v.sum(0) - v2.sum(0), v2


def cd1(v, W, a, b, V, H):
    return step(v, W, W, a, b, V, H)


def cd1_dropout(v, W, a, b, V, H, p=0.0):
    return step(v, W, thin(W, p), a, b, V, H)


class DBN:
    def __init__(self, weights, biases, hidden_activation_functions, output_activation_function, dropouts):
        self.weights, self.biases, self.dropouts = weights, biases, dropouts
        self.units = [*hidden_activation_functions, output_activation_function]

    def run(self, x, stop, weights):
        n = len(weights)
        stop = n if stop is None else stop
        self.state = [x] + [None] * stop
        for i in range(stop):
            z = self.state[i].dot(weights[i])
            z += self.biases[i]
            self.state[i + 1] = z if i == n - 1 else self.units[i].activate(z)
        if stop < n:
            return self.state[stop]
        self.acts = self.units[-1].activate(self.state[-1])
        return self.acts

    def forward_propagate(self, inputBatch, upToLayer=None):
        return self.run(inputBatch, upToLayer, self.weights)

    def forward_propagate_dropout(self, inputBatch, upToLayer=None):
        thinned = list(map(thin, self.weights[:-1], self.dropouts))
        return self.run(inputBatch, upToLayer, thinned + self.weights[-1:])

    def backward_propagate(self, outputErrSignal, forward_propagateState=None):
        state = forward_propagateState or self.state
        errors = [None] * (len(self.weights) - 1) + [outputErrSignal]
        for i in range(len(errors) - 1, 0, -1):
            errors[i - 1] = self.units[i - 1].dEdNetInput(state[i]) * errors[i].dot(self.weights[i].T)
        return errors

    def gradients(self, forward_propagateState, errSignals):
        return ((forward_propagateState[i].T.dot(e), e.sum(0)) for i, e in enumerate(errSignals))
