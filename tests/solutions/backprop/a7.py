import random

import numpy as np


class QuadraticCost:
    @staticmethod
    def fn(a, y):
        return 0.5 * np.sum((a - y) ** 2)

    @staticmethod
    def derivative(a, y):
        return a - y


class CrossEntropyCost:
    @staticmethod
    def fn(a, y):
        return np.sum(np.nan_to_num(-y * np.log(a) - (1 - y) * np.log(1 - a)))

    @staticmethod
    def derivative(a, y):
        return (1 - y) / (1 - a) - y / a


class LogLikelihood:
    @staticmethod
    def fn(a, y):
        return -np.log(a[y.argmax()]).item()

    @staticmethod
    def derivative(a, y):
        return -1 / a


class Sigmoid:
    @staticmethod
    def fn(z):
        return 1 / (1 + np.exp(-z))

    @classmethod
    def derivative(cls, z):
        a = cls.fn(z)
        return a * (1 - a)


class Softmax:
    @staticmethod
    def fn(z):
        e = np.exp(z - z.max())
        return e / e.sum()

    @classmethod
    def derivative(cls, z):
        a = cls.fn(z)
        return np.diagflat(a) - np.dot(a, a.T)


class Tanh:
    @staticmethod
    def fn(z):
        return 2 * Sigmoid.fn(z) - 1

    @classmethod
    def derivative(cls, z):
        return 1 - cls.fn(z) ** 2


class ReLU:
    @staticmethod
    def fn(z):
        return (z + abs(z)) / 2

    @classmethod
    def derivative(cls, z):
        return 1.0 * (z > 0)


class LeakyReLU:
    @staticmethod
    def fn(z):
        return ReLU.fn(z) - 0.3 * ReLU.fn(-z)

    @classmethod
    def derivative(cls, z):
        return 0.3 + 0.7 * (z > 0)


class Dropout:
    def __init__(self, width, rate):
        self.mask = np.full((width, 1), 1 / (1 - rate))
        self.mask[random.sample(range(width), round(rate * width))] = 0

    def __call__(self, column):
        return column * self.mask


class Network:
    def __init__(
        self, sizes, cost=CrossEntropyCost, act_hidden=Sigmoid, act_output=None,
        regularization=None, lmbda=0.0, dropoutpercent=0.0,
    ):
        self.sizes = sizes
        self.num_layers = len(sizes)
        self.biases = [np.random.randn(rows, 1) for rows in sizes[1:]]
        self.weights = [
            np.random.randn(rows, columns) / np.sqrt(columns) for columns, rows in zip(sizes, sizes[1:])
        ]
        self.set_parameters(cost, act_hidden, act_output, regularization, lmbda, dropoutpercent)

    def set_parameters(
        self, cost=CrossEntropyCost, act_hidden=Sigmoid, act_output=None,
        regularization=None, lmbda=0.0, dropoutpercent=0.0,
    ):
        self.cost = cost
        self.act_hidden = act_hidden
        self.act_output = act_hidden if act_output is None else act_output
        self.regularization = regularization
        self.lmbda = lmbda
        self.dropoutpercent = dropoutpercent

    def feedforward(self, a):
        *hidden, (b_out, w_out) = zip(self.biases, self.weights)
        for b, w in hidden:
            a = self.act_hidden.fn(w @ a + b) * (1 - self.dropoutpercent)
        return self.act_output.fn(w_out @ a + b_out)

    def SGD(self, training_data, epochs, mini_batch_size, eta, evaluation_data=None):
        n = len(training_data)
        training_cost, training_accuracy, evaluation_cost, evaluation_accuracy = [], [], [], []
        for _ in range(epochs):
            for start in range(0, n, mini_batch_size):
                dropout = Dropout(self.sizes[1], self.dropoutpercent) if self.dropoutpercent else None
                self.update_mini_batch(training_data[start : start + mini_batch_size], eta, n, dropout)
            training_cost.append(self.total_cost(training_data))
            training_accuracy.append(self.accuracy(training_data))
            if evaluation_data:
                evaluation_cost.append(self.total_cost(evaluation_data))
                evaluation_accuracy.append(self.accuracy(evaluation_data))
        return training_cost, training_accuracy, evaluation_cost, evaluation_accuracy

    def update_mini_batch(self, mini_batch, eta, n, dropout=None):
        nabla_b = [np.zeros(b.shape) for b in self.biases]
        nabla_w = [np.zeros(w.shape) for w in self.weights]
        for x, y in mini_batch:
            delta_nabla_b, delta_nabla_w = self.backprop(x, y, dropout)
            nabla_b = [nb + dnb for nb, dnb in zip(nabla_b, delta_nabla_b)]
            nabla_w = [nw + dnw for nw, dnw in zip(nabla_w, delta_nabla_w)]
        for i, (b, w) in enumerate(zip(self.biases, self.weights)):
            stepped = w - eta / len(mini_batch) * nabla_w[i]
            if self.regularization == "L2":
                stepped *= 1 - eta * self.lmbda / n
            elif self.regularization == "L1":
                stepped -= eta * self.lmbda / n * np.sign(w)
            self.weights[i] = stepped
            self.biases[i] = b - eta / len(mini_batch) * nabla_b[i]

    def backprop(self, x, y, dropout=None):
        zs, activations = [], [x]
        output = len(self.weights) - 1
        for i, (b, w) in enumerate(zip(self.biases, self.weights)):
            z = np.dot(w, activations[i]) + b
            a = (self.act_hidden if i < output else self.act_output).fn(z)
            if dropout and i == 0:
                a = dropout(a)
            zs.append(z)
            activations.append(a)

        gradient = self.cost.derivative(activations[-1], y)
        if self.act_output is Softmax:
            delta = Softmax.derivative(zs[output]) @ gradient
        else:
            delta = self.act_output.derivative(activations[-1]) * gradient
        nabla_b, nabla_w = [delta], [np.dot(delta, activations[output].T)]
        for i in reversed(range(output)):
            gradient = np.dot(self.weights[i + 1].T, delta)
            slope = self.act_hidden.derivative(zs[i])
            delta = slope @ gradient if self.act_hidden is Softmax else slope * gradient
            if dropout and i == 0:
                delta = dropout(delta)
            nabla_b.insert(0, delta)
            nabla_w.insert(0, np.dot(delta, activations[i].T))
        return nabla_b, nabla_w

    def total_cost(self, data):
        m = len(data)
        cost = sum(self.cost.fn(self.feedforward(x), y) for x, y in data) / m
        flat = np.concatenate([w.ravel() for w in self.weights])
        penalties = {"L1": abs(flat).sum(), "L2": flat @ flat / 2, None: 0.0}
        return cost + self.lmbda / m * penalties[self.regularization]

    def accuracy(self, data):
        return sum(int(np.argmax(self.feedforward(x)) == np.argmax(y)) for x, y in data)
