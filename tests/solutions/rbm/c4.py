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
        return self.hidden_unittype.activate(visible @ self.weights + self.hidden_bias + bias)

    def visible_expectation(self, hidden, bias=0.0):
        return self.visible_unittype.activate(hidden @ self.weights.T + self.visible_bias)


def CD1(visible, weights, visible_bias, hidden_bias, visible_unit, hidden_unit):
    h = hidden_unit.activate(visible @ weights + hidden_bias)
    s = hidden_unit.sampleStates(h)
    v2 = visible_unit.activate(s @ weights.T + visible_bias)
    h2 = hidden_unit.activate(v2 @ weights + hidden_bias)
    gw = visible.T @ h - v2.T @ h2
    return gw, (h - h2).sum(axis=0), (visible - v2).sum(axis=0), v2


def CD1_dropout(visible, weights, visible_bias, hidden_bias, visible_unit, hidden_unit, dropout=0.0):
    mask = np.random.rand(len(visible), *weights.shape) >= dropout
    net = np.einsum("bi,bij->bj", visible, weights * mask) / (1 - dropout)
    h = hidden_unit.activate(net + hidden_bias)
    s = hidden_unit.sampleStates(h)
    v2 = visible_unit.activate(s @ weights.T + visible_bias)
    h2 = hidden_unit.activate(v2 @ weights + hidden_bias)
    gw = visible.T @ h - v2.T @ h2
    return gw, (h - h2).sum(axis=0), (visible - v2).sum(axis=0), v2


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
        stop = n if upToLayer is None else upToLayer
        self.state = [inputBatch]
        for i in range(min(stop, n - 1)):
            net = self.state[i] @ self.weights[i] + self.biases[i]
            self.state.append(self.hidden_activation_functions[i].activate(net))
        if stop < n:
            return self.state[stop]
        self.state.append(self.state[-1] @ self.weights[-1] + self.biases[-1])
        self.acts = self.output_activation_function.activate(self.state[-1])
        return self.acts

    def forward_propagate_dropout(self, inputBatch, upToLayer=None):
        n = len(self.weights)
        stop = n if upToLayer is None else upToLayer
        p = self.dropouts[0]
        self.state = [inputBatch]
        for i in range(min(stop, n - 1)):
            mask = np.random.rand(*self.weights[i].shape) >= p
            net = (self.state[i] @ (self.weights[i] * mask) + self.biases[i]) / (1 - p)
            self.state.append(self.hidden_activation_functions[i].activate(net))
        if stop < n:
            return self.state[stop]
        self.state.append(self.state[-1] @ self.weights[-1] + self.biases[-1])
        self.acts = self.output_activation_function.activate(self.state[-1])
        return self.acts

    def backward_propagate(self, outputErrSignal, forward_propagateState=None):
        state = self.state or forward_propagateState
        errs = [outputErrSignal]
        for i in range(len(self.weights) - 2, -1, -1):
            slope = self.hidden_activation_functions[i].dEdNetInput(state[i + 1])
            errs.insert(0, (errs[0] @ self.weights[i + 1].T) * slope)
        return errs

    def gradients(self, forward_propagateState, errSignals):
        for i, e in enumerate(errSignals):
            yield forward_propagateState[i].T @ e, e.mean(axis=0)
