import random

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


class RBM:
    def __init__(self, weights, visible_bias, hidden_bias, visible_unittype, hidden_unittype):
        self.weights = weights
        self.visible_bias = visible_bias
        self.hidden_bias = hidden_bias
        self.visible_unittype = visible_unittype
        self.hidden_unittype = hidden_unittype

    def hidden_expectation(self, visible, bias=0.0):
        total = np.dot(visible, self.weights)
        for row in range(len(total)):
            total[row] = total[row] + self.hidden_bias
        return self.hidden_unittype.activate(total + bias)

    def visible_expectation(self, hidden, bias=0.0):
        total = np.dot(hidden, np.transpose(self.weights))
        for row in range(len(total)):
            total[row] = total[row] + self.visible_bias
        return self.visible_unittype.activate(total + bias)


def CD1(visible, weights, visible_bias, hidden_bias, visible_unit, hidden_unit):
    h = hidden_unit.activate(np.dot(visible, weights) + hidden_bias)
    s = hidden_unit.sampleStates(h)
    v2 = visible_unit.activate(np.dot(s, weights.T) + visible_bias)
    h2 = hidden_unit.activate(np.dot(v2, weights) + hidden_bias)
    gw = np.zeros(weights.shape)
    gh = np.zeros(len(hidden_bias))
    gv = np.zeros(len(visible_bias))
    for k in range(len(visible)):
        gw += np.outer(visible[k], h[k]) - np.outer(v2[k], h2[k])
        gh += h[k] - h2[k]
        gv += visible[k] - v2[k]
    print("reconstruction error:", np.mean((visible - v2) ** 2))
    return gw, gh, gv, v2


def CD1_dropout(visible, weights, visible_bias, hidden_bias, visible_unit, hidden_unit, dropout=0.0):
    if dropout == 0:
        return CD1(visible, weights, visible_bias, hidden_bias, visible_unit, hidden_unit)
    w = weights.copy()
    count = 0
    for i in range(w.shape[0]):
        for j in range(w.shape[1]):
            if random.random() < dropout:
                w[i][j] = 0
                count = count + 1
    print("dropped", count, "of", w.size)
    h = hidden_unit.activate(np.dot(visible, w) / (1 - dropout) + hidden_bias)
    s = hidden_unit.sampleStates(h)
    v2 = visible_unit.activate(np.dot(s, weights.T) + visible_bias)
    h2 = hidden_unit.activate(np.dot(v2, weights) + hidden_bias)
    gw = np.dot(visible.T, h) - np.dot(v2.T, h2)
    return gw, sum(h) - sum(h2), sum(visible) - sum(v2), v2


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
        n = len(self.weights)
        self.state = []
        self.state.append(inputBatch.copy())
        for i in range(n):
            if upToLayer == i:
                return self.state[i]
            net = np.dot(self.state[i], self.weights[i]) + self.biases[i]
            print("layer", i, net.shape)
            if i == n - 1:
                self.state.append(net)
            else:
                self.state.append(self.hidden_activation_functions[i].activate(net))
        self.acts = self.output_activation_function.activate(self.state[n])
        return self.acts

    def forward_propagate_dropout(self, inputBatch, upToLayer=None):
        n = len(self.weights)
        self.state = [inputBatch.copy()]
        for i in range(n):
            if upToLayer == i:
                return self.state[i]
            if i == n - 1:
                self.state.append(np.dot(self.state[i], self.weights[i]) + self.biases[i])
            else:
                mask = np.ones(self.weights[i].shape)
                for a in range(mask.shape[0]):
                    for b in range(mask.shape[1]):
                        if np.random.rand() < self.dropouts[i]:
                            mask[a, b] = 0
                net = np.dot(self.state[i], self.weights[i] * mask) / (1 - self.dropouts[i]) + self.biases[i]
                self.state.append(self.hidden_activation_functions[i].activate(net))
        self.acts = self.output_activation_function.activate(self.state[n])
        return self.acts

    def backward_propagate(self, outputErrSignal, forward_propagateState=None):
        if forward_propagateState == None:
            forward_propagateState = self.state
        errors = [outputErrSignal]
        i = len(self.weights) - 2
        while i >= 0:
            slope = self.hidden_activation_functions[i].dEdNetInput(forward_propagateState[i + 1])
            errors.append(np.dot(errors[-1], self.weights[i + 1].T) * slope)
            i = i - 1
        errors.reverse()
        return errors

    def gradients(self, forward_propagateState, errSignals):
        answer = []
        for i in range(len(self.weights)):
            gb = 0
            for row in errSignals[i]:
                gb = gb + row
            answer.append([np.dot(forward_propagateState[i].T, errSignals[i]), gb])
        return answer


# trying it out
random.seed(1)
np.random.seed(1)
data = np.array([[1.0, 0.0, 1.0], [0.0, 1.0, 1.0]])
W = np.random.randn(3, 2)
print(CD1_dropout(data, W, np.zeros(3), np.zeros(2), Binary(), Binary(), 0.5))
