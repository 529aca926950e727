"""A restricted Boltzmann machine, and the deep belief network that it pre-trains.

Rows are examples. Weights have shape (in, out), and biases are 1-D. handout.md has every formula.
"""

import numpy as np

# Units. `netInput` is a layer's weighted input, and `acts` is what `activate` makes of it.


class Sigmoid:
    def activate(self, netInput):
        """The logistic function of each entry, in a form that cannot overflow."""
        return 0.5 * (1 + np.tanh(netInput / 2))

    def dEdNetInput(self, acts):
        """The slope of `activate`, worked out from the activations."""
        return acts * (1 - acts)

    def dErrordNetInput(self, targets, netInput, acts=None):
        """As an output layer: the derivative of the cross-entropy with respect to the net input."""
        return (self.activate(netInput) if acts is None else acts) - targets


class Binary(Sigmoid):
    def sampleStates(self, acts):
        """Each unit is 1 with the probability that its activation gives, and otherwise 0."""
        return (np.random.random(acts.shape) < acts).astype(float)


class Linear:
    def activate(self, netInput):
        return np.array(netInput, dtype=float)

    def dEdNetInput(self, acts):
        return np.ones(acts.shape)

    def dErrordNetInput(self, targets, netInput, acts=None):
        """As an output layer: the derivative of half the squared error with respect to the net input."""
        return (self.activate(netInput) if acts is None else acts) - targets


class Gaussian(Linear):
    def sampleStates(self, acts):
        """Each activation plus noise of variance 1."""
        return acts + np.random.standard_normal(acts.shape)


class ReLU:
    def activate(self, netInput):
        return np.maximum(netInput, 0.0)

    def dEdNetInput(self, acts):
        return (acts > 0).astype(float)

    def sampleStates(self, acts):
        """Each activation plus noise of variance sigmoid(activation), cut off at 0."""
        noise = np.sqrt(Sigmoid().activate(acts)) * np.random.standard_normal(acts.shape)
        return np.maximum(acts + noise, 0.0)


class Softmax:
    def activate(self, netInput):
        """Turns each row into probabilities."""
        powers = np.exp(netInput - netInput.max(axis=1, keepdims=True))
        return powers / powers.sum(axis=1, keepdims=True)

    def dErrordNetInput(self, targets, netInput, acts=None):
        """As an output layer: the derivative of the cross-entropy with respect to the net input."""
        return (self.activate(netInput) if acts is None else acts) - targets


class RBM:
    def __init__(self, weights, visible_bias, hidden_bias, visible_unittype, hidden_unittype):
        """`weights` has shape (visible, hidden). The unit types are instances, such as Binary()."""
        self.weights = weights
        self.visible_bias = visible_bias
        self.hidden_bias = hidden_bias
        self.visible_unittype = visible_unittype
        self.hidden_unittype = hidden_unittype

    def hidden_expectation(self, visible, bias=0.0):
        """The mean of each hidden unit, given the visible ones: shape (batch, hidden)."""
        # BEGIN SOLUTION
        net_input = visible @ self.weights + self.hidden_bias + bias
        return self.hidden_unittype.activate(net_input)
        # END SOLUTION

    def visible_expectation(self, hidden, bias=0.0):
        """The mean of each visible unit, given the hidden ones: shape (batch, visible)."""
        # BEGIN SOLUTION
        net_input = hidden @ self.weights.T + self.visible_bias + bias
        return self.visible_unittype.activate(net_input)
        # END SOLUTION


def CD1(visible, weights, visible_bias, hidden_bias, visible_unit, hidden_unit):
    """One step of contrastive divergence. Returns (gw, gh, gv, v2)."""
    # BEGIN SOLUTION
    h = hidden_unit.activate(visible @ weights + hidden_bias)
    sample = hidden_unit.sampleStates(h)
    v2 = visible_unit.activate(sample @ weights.T + visible_bias)
    h2 = hidden_unit.activate(v2 @ weights + hidden_bias)

    gw = visible.T @ h - v2.T @ h2
    gh = (h - h2).sum(axis=0)
    gv = (visible - v2).sum(axis=0)
    return gw, gh, gv, v2
    # END SOLUTION


def CD1_dropout(visible, weights, visible_bias, hidden_bias, visible_unit, hidden_unit, dropout=0.0):
    """As CD1, with masked weights in the first upward pass."""
    # BEGIN SOLUTION
    mask = np.random.random(weights.shape) >= dropout
    product = visible @ (weights * mask) / (1 - dropout)
    h = hidden_unit.activate(product + hidden_bias)
    sample = hidden_unit.sampleStates(h)
    v2 = visible_unit.activate(sample @ weights.T + visible_bias)
    h2 = hidden_unit.activate(v2 @ weights + hidden_bias)

    gw = visible.T @ h - v2.T @ h2
    gh = (h - h2).sum(axis=0)
    gv = (visible - v2).sum(axis=0)
    return gw, gh, gv, v2
    # END SOLUTION


class DBN:
    def __init__(self, weights, biases, hidden_activation_functions, output_activation_function, dropouts):
        """With n weight matrices there are n biases, n dropout rates and n - 1 hidden units."""
        self.weights = weights
        self.biases = biases
        self.hidden_activation_functions = hidden_activation_functions
        self.output_activation_function = output_activation_function
        self.dropouts = dropouts
        self.state = []
        self.acts = None

    def forward_propagate(self, inputBatch, upToLayer=None):
        """Sets self.state. Sets and returns self.acts or, if it stops early, returns state[upToLayer]."""
        # BEGIN SOLUTION
        self.state = [inputBatch]
        for i, unit in enumerate(self.hidden_activation_functions):
            if i == upToLayer:
                break
            product = self.state[-1] @ self.weights[i]
            self.state.append(unit.activate(product + self.biases[i]))
        if upToLayer is not None and upToLayer < len(self.weights):
            return self.state[upToLayer]

        self.state.append(self.state[-1] @ self.weights[-1] + self.biases[-1])
        self.acts = self.output_activation_function.activate(self.state[-1])
        return self.acts
        # END SOLUTION

    def forward_propagate_dropout(self, inputBatch, upToLayer=None):
        """As forward_propagate, with masked weights into each hidden layer."""
        # BEGIN SOLUTION
        self.state = [inputBatch]
        for i, unit in enumerate(self.hidden_activation_functions):
            if i == upToLayer:
                break
            weights, dropout = self.weights[i], self.dropouts[i]
            mask = np.random.random(weights.shape) >= dropout
            product = self.state[-1] @ (weights * mask) / (1 - dropout)
            self.state.append(unit.activate(product + self.biases[i]))
        if upToLayer is not None and upToLayer < len(self.weights):
            return self.state[upToLayer]

        self.state.append(self.state[-1] @ self.weights[-1] + self.biases[-1])
        self.acts = self.output_activation_function.activate(self.state[-1])
        return self.acts
        # END SOLUTION

    def backward_propagate(self, outputErrSignal, forward_propagateState=None):
        """A list with one error signal for each weight matrix. The last is outputErrSignal."""
        # BEGIN SOLUTION
        state = self.state if forward_propagateState is None else forward_propagateState
        signals = [outputErrSignal]
        for i in reversed(range(len(self.weights) - 1)):
            slope = self.hidden_activation_functions[i].dEdNetInput(state[i + 1])
            signals.insert(0, (signals[0] @ self.weights[i + 1].T) * slope)
        return signals
        # END SOLUTION

    def gradients(self, forward_propagateState, errSignals):
        """Yields (the weights' gradient, the biases' gradient) for each layer, from the first to the last."""
        # BEGIN SOLUTION
        for below, signal in zip(forward_propagateState, errSignals):
            yield below.T @ signal, signal.sum(axis=0)
        # END SOLUTION
