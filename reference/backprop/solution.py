"""A multilayer perceptron with a choice of cost, activation, regularization and dropout.

Vectors are columns, of shape (n, 1). Data is a list of pairs (x, y), where y is one-hot.
weights[i] has shape (out, in) and biases[i] has shape (out, 1). handout.md has every formula.
"""

import json
import random

import numpy as np

# Costs. `a` is the output layer's activation and `y` is the target.


class QuadraticCost:
    @staticmethod
    def fn(a, y):
        """Half the squared distance between a and y: a number."""
        return 0.5 * np.sum((a - y) ** 2)

    @staticmethod
    def derivative(a, y):
        """The derivative of fn with respect to a: a column."""
        return a - y


class CrossEntropyCost:
    @staticmethod
    def fn(a, y):
        """Binary cross-entropy, summed over the outputs: a number."""
        return np.sum(np.nan_to_num(-y * np.log(a) - (1 - y) * np.log(1 - a)))

    @staticmethod
    def derivative(a, y):
        """The derivative of fn with respect to a: a column."""
        # BEGIN SOLUTION
        return (a - y) / (a * (1 - a))
        # END SOLUTION


class LogLikelihood:
    @staticmethod
    def fn(a, y):
        """Minus the natural logarithm of the target's activation: a number."""
        # BEGIN SOLUTION
        return -np.log(a[np.argmax(y), 0])
        # END SOLUTION

    @staticmethod
    def derivative(a, y):
        """The derivative of fn with respect to a: a column."""
        # BEGIN SOLUTION
        target = np.argmax(y)
        result = np.zeros(a.shape)
        result[target] = -1 / a[target]
        return result
        # END SOLUTION


# Activations. `z` is a layer's weighted input.


class Sigmoid:
    @staticmethod
    def fn(z):
        """The logistic function of each entry."""
        return 1 / (1 + np.exp(-z))

    @classmethod
    def derivative(cls, z):
        """The slope of fn at each entry."""
        a = cls.fn(z)
        return a * (1 - a)


class Softmax:
    @staticmethod
    def fn(z):
        """A column of positive numbers that sum to 1."""
        # BEGIN SOLUTION
        exponentials = np.exp(z - np.max(z))  # the shift changes nothing, but avoids overflow
        return exponentials / np.sum(exponentials)
        # END SOLUTION

    @classmethod
    def derivative(cls, z):
        """The Jacobian of fn: an (n, n) matrix, because every output depends on every input."""
        a = cls.fn(z)
        return np.diagflat(a) - np.dot(a, a.T)


class Tanh:
    @staticmethod
    def fn(z):
        """The hyperbolic tangent of each entry."""
        # BEGIN SOLUTION
        return np.tanh(z)
        # END SOLUTION

    @classmethod
    def derivative(cls, z):
        """The slope of fn at each entry."""
        # BEGIN SOLUTION
        return 1 - cls.fn(z) ** 2
        # END SOLUTION


class ReLU:
    @staticmethod
    def fn(z):
        """Each entry if it is positive, otherwise 0."""
        # BEGIN SOLUTION
        return np.maximum(z, 0.0)
        # END SOLUTION

    @classmethod
    def derivative(cls, z):
        """The slope of fn at each entry."""
        # BEGIN SOLUTION
        return np.where(z > 0, 1.0, 0.0)
        # END SOLUTION


class LeakyReLU:
    @staticmethod
    def fn(z):
        """Each entry if it is positive, otherwise 0.3 times the entry."""
        # BEGIN SOLUTION
        return np.where(z > 0, z, 0.3 * z)
        # END SOLUTION

    @classmethod
    def derivative(cls, z):
        """The slope of fn at each entry."""
        # BEGIN SOLUTION
        return np.where(z > 0, 1.0, 0.3)
        # END SOLUTION


class Network:
    def __init__(
        self,
        sizes,
        cost=CrossEntropyCost,
        act_hidden=Sigmoid,
        act_output=None,
        regularization=None,
        lmbda=0.0,
        dropoutpercent=0.0,
    ):
        """`sizes` lists the number of units in each layer, from the input to the output."""
        self.sizes = sizes
        self.num_layers = len(sizes)
        self.biases = [np.random.randn(rows, 1) for rows in sizes[1:]]
        self.weights = [
            np.random.randn(rows, columns) / np.sqrt(columns) for columns, rows in zip(sizes, sizes[1:])
        ]
        self.set_parameters(cost, act_hidden, act_output, regularization, lmbda, dropoutpercent)

    def set_parameters(
        self,
        cost=CrossEntropyCost,
        act_hidden=Sigmoid,
        act_output=None,
        regularization=None,
        lmbda=0.0,
        dropoutpercent=0.0,
    ):
        """Sets all six hyperparameters. Costs and activations are classes, not instances."""
        self.cost = cost
        self.act_hidden = act_hidden
        self.act_output = act_hidden if act_output is None else act_output
        self.regularization = regularization
        self.lmbda = lmbda
        self.dropoutpercent = dropoutpercent

    def feedforward(self, a):
        """The network's output for the input a."""
        # BEGIN SOLUTION
        for b, w in zip(self.biases[:-1], self.weights[:-1]):
            a = self.act_hidden.fn(np.dot(w, a) + b)
        return self.act_output.fn(np.dot(self.weights[-1], a) + self.biases[-1])
        # TEMPLATE
        # # TODO: the output layer has an activation of its own.
        # for b, w in zip(self.biases, self.weights):
        #     a = self.act_hidden.fn(np.dot(w, a) + b)
        # return a
        # END SOLUTION

    def SGD(self, training_data, epochs, mini_batch_size, eta, evaluation_data=None):
        """Trains by mini-batch gradient descent, taking the data in its given order.

        Returns four lists with an entry per epoch: training cost, training accuracy, evaluation
        cost and evaluation accuracy. The last two are empty without evaluation data.
        """
        n = len(training_data)
        training_cost, training_accuracy, evaluation_cost, evaluation_accuracy = [], [], [], []
        for _ in range(epochs):
            for start in range(0, n, mini_batch_size):
                self.update_mini_batch(training_data[start : start + mini_batch_size], eta, n)
            training_cost.append(self.total_cost(training_data))
            training_accuracy.append(self.accuracy(training_data))
            if evaluation_data:
                evaluation_cost.append(self.total_cost(evaluation_data))
                evaluation_accuracy.append(self.accuracy(evaluation_data))
        return training_cost, training_accuracy, evaluation_cost, evaluation_accuracy

    # BEGIN SOLUTION
    def draw_masks(self):
        """One dropout mask for each hidden layer: a column that holds 0 and 1/p."""
        p = 1 - self.dropoutpercent
        masks = []
        for size in self.sizes[1:-1]:
            kept = random.sample(range(size), round(p * size))
            mask = np.zeros((size, 1))
            mask[kept] = 1 / p
            masks.append(mask)
        return masks

    # TEMPLATE
    # END SOLUTION
    def update_mini_batch(self, mini_batch, eta, n):
        """One step of gradient descent. `n` is the size of the whole training set."""
        nabla_b = [np.zeros(b.shape) for b in self.biases]
        nabla_w = [np.zeros(w.shape) for w in self.weights]
        # BEGIN SOLUTION
        masks = self.draw_masks() if self.dropoutpercent > 0 else None
        for x, y in mini_batch:
            delta_nabla_b, delta_nabla_w = self.backprop(x, y, masks)
            # TEMPLATE
        # # TODO: dropout.
        # for x, y in mini_batch:
        #     delta_nabla_b, delta_nabla_w = self.backprop(x, y)
            # END SOLUTION
            nabla_b = [nb + dnb for nb, dnb in zip(nabla_b, delta_nabla_b)]
            nabla_w = [nw + dnw for nw, dnw in zip(nabla_w, delta_nabla_w)]
        for i, (b, w) in enumerate(zip(self.biases, self.weights)):
            # BEGIN SOLUTION
            if self.regularization == "L2":
                decay = eta * self.lmbda / n * w
            elif self.regularization == "L1":
                decay = eta * self.lmbda / n * np.sign(w)
            else:
                decay = 0
            # TEMPLATE
            # # TODO: this is L2, whatever self.regularization says.
            # decay = eta * self.lmbda / n * w
            # END SOLUTION
            self.weights[i] = w - decay - eta / len(mini_batch) * nabla_w[i]
            self.biases[i] = b - eta / len(mini_batch) * nabla_b[i]

    # BEGIN SOLUTION
    def backprop(self, x, y, masks=None):
        # TEMPLATE
    # def backprop(self, x, y):
        # END SOLUTION
        """The gradient of one example's cost, as (nabla_b, nabla_w), shaped like biases and weights."""
        # Forward: zs[i] and activations[i + 1] belong to the layer that weights[i] leads into.
        zs, activations = [], [x]
        output = len(self.weights) - 1
        for i, (b, w) in enumerate(zip(self.biases, self.weights)):
            z = np.dot(w, activations[i]) + b
            # BEGIN SOLUTION
            if i == output:
                a = self.act_output.fn(z)
            else:
                a = self.act_hidden.fn(z)
                if masks:
                    a = a * masks[i]
            # TEMPLATE
            # # TODO: the output layer's own activation; dropout.
            # a = self.act_hidden.fn(z)
            # END SOLUTION
            zs.append(z)
            activations.append(a)

        # Backward: delta is the derivative of the cost with respect to a layer's z.
        gradient = self.cost.derivative(activations[-1], y)
        # BEGIN SOLUTION
        slope = self.act_output.derivative(zs[output])
        # TEMPLATE
        # # TODO: the output layer's own activation.
        # slope = self.act_hidden.derivative(zs[output])
        # END SOLUTION
        delta = np.dot(slope, gradient) if self.act_output is Softmax else slope * gradient
        nabla_b, nabla_w = [delta], [np.dot(delta, activations[output].T)]
        for i in reversed(range(output)):
            gradient = np.dot(self.weights[i + 1].T, delta)
            slope = self.act_hidden.derivative(zs[i])
            # BEGIN SOLUTION
            delta = np.dot(slope, gradient) if self.act_hidden is Softmax else slope * gradient
            if masks:
                delta = delta * masks[i]
            # TEMPLATE
            # # TODO: Softmax as the hidden activation; dropout.
            # delta = slope * gradient
            # END SOLUTION
            nabla_b.insert(0, delta)
            nabla_w.insert(0, np.dot(delta, activations[i].T))
        return nabla_b, nabla_w

    def total_cost(self, data):
        """The mean cost over data, plus the regularization penalty."""
        m = len(data)
        cost = sum(self.cost.fn(self.feedforward(x), y) for x, y in data) / m
        # BEGIN SOLUTION
        if self.regularization == "L2":
            cost += self.lmbda / (2 * m) * sum(np.sum(w**2) for w in self.weights)
        elif self.regularization == "L1":
            cost += self.lmbda / m * sum(np.sum(np.abs(w)) for w in self.weights)
        # TEMPLATE
        # # TODO: this is L2, whatever self.regularization says.
        # cost += self.lmbda / (2 * m) * sum(np.sum(w**2) for w in self.weights)
        # END SOLUTION
        return cost

    def accuracy(self, data):
        """The number of examples whose largest output is the target."""
        return sum(int(np.argmax(self.feedforward(x)) == np.argmax(y)) for x, y in data)

    def save(self, filename):
        """Writes the sizes, weights and biases as JSON."""
        saved = {
            "sizes": self.sizes,
            "weights": [w.tolist() for w in self.weights],
            "biases": [b.tolist() for b in self.biases],
        }
        with open(filename, "w") as file:
            json.dump(saved, file)


def load_network(filename):
    """The network that `save` wrote, with default hyperparameters."""
    with open(filename) as file:
        saved = json.load(file)
    net = Network(saved["sizes"])
    net.weights = [np.array(w) for w in saved["weights"]]
    net.biases = [np.array(b) for b in saved["biases"]]
    return net
