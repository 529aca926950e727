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
        left = np.divide(-y, a)
        right = np.divide(1 - y, 1 - a)
        return left + right


class LogLikelihood:
    @staticmethod
    def fn(a, y):
        for j in range(len(y)):
            if y[j][0] == 1:
                return -np.log(a[j][0])

    @staticmethod
    def derivative(a, y):
        return -1 * y / a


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
        top = np.exp(z)
        return top / np.sum(z)

    @classmethod
    def derivative(cls, z):
        a = cls.fn(z)
        return np.diagflat(a) - np.dot(a, a.T)


class Tanh:
    @staticmethod
    def fn(z):
        return np.sinh(z) / np.cosh(z)

    @classmethod
    def derivative(cls, z):
        t = cls.fn(z)
        return 1 - t * t


class ReLU:
    @staticmethod
    def fn(z):
        return np.clip(z, 0, None)

    @classmethod
    def derivative(cls, z):
        return np.heaviside(z, 0)


class LeakyReLU:
    @staticmethod
    def fn(z):
        return np.array([[v if v > 0 else 0.3 * v] for v in z[:, 0]])

    @classmethod
    def derivative(cls, z):
        slopes = np.array([[1] for _ in z])
        slopes[z < 0] = 0.3
        return slopes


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
        self.dropMasks = []

    def feedforward(self, a):
        for b, w in zip(self.biases, self.weights):
            a = self.act_hidden.fn(np.dot(w, a) + b)
        return a

    def newMask(self, size):
        chosen = random.sample(range(size), round(size * self.dropoutpercent))
        value = 1 / (1 - self.dropoutpercent)
        return np.array([[value if j in chosen else 0.0] for j in range(size)])

    def SGD(self, training_data, epochs, mini_batch_size, eta, evaluation_data=None):
        n = len(training_data)
        training_cost, training_accuracy, evaluation_cost, evaluation_accuracy = [], [], [], []
        for _ in range(epochs):
            if self.dropoutpercent > 0:
                self.dropMasks = [self.newMask(size) for size in self.sizes[1:-1]]
            for start in range(0, n, mini_batch_size):
                self.update_mini_batch(training_data[start : start + mini_batch_size], eta, n)
            self.dropMasks = []
            training_cost.append(self.total_cost(training_data))
            training_accuracy.append(self.accuracy(training_data))
            if evaluation_data:
                evaluation_cost.append(self.total_cost(evaluation_data))
                evaluation_accuracy.append(self.accuracy(evaluation_data))
        return training_cost, training_accuracy, evaluation_cost, evaluation_accuracy

    def update_mini_batch(self, mini_batch, eta, n):
        nabla_b = [np.zeros(b.shape) for b in self.biases]
        nabla_w = [np.zeros(w.shape) for w in self.weights]
        for x, y in mini_batch:
            delta_nabla_b, delta_nabla_w = self.backprop(x, y)
            nabla_b = [nb + dnb for nb, dnb in zip(nabla_b, delta_nabla_b)]
            nabla_w = [nw + dnw for nw, dnw in zip(nabla_w, delta_nabla_w)]
        for i, (b, w) in enumerate(zip(self.biases, self.weights)):
            if self.regularization is None:
                decay = np.zeros(w.shape)
            elif self.regularization == "L1":
                decay = (eta * self.lmbda / len(mini_batch)) * np.sign(w)
            else:
                decay = (eta * self.lmbda / n) * w
            self.weights[i] = w - decay - eta / len(mini_batch) * nabla_w[i]
            self.biases[i] = b - eta / len(mini_batch) * nabla_b[i]

    def backprop(self, x, y):
        zs, activations = [], [x]
        output = len(self.weights) - 1
        for i, (b, w) in enumerate(zip(self.biases, self.weights)):
            z = np.dot(w, activations[i]) + b
            if i == output:
                a = self.act_output.fn(z)
            elif len(self.dropMasks) > 0:
                a = np.multiply(self.act_hidden.fn(z), self.dropMasks[i])
            else:
                a = self.act_hidden.fn(z)
            zs.append(z)
            activations.append(a)

        gradient = self.cost.derivative(activations[-1], y)
        slope = self.act_output.derivative(zs[output])
        delta = np.dot(slope, gradient) if self.act_output is Softmax else slope * gradient
        nabla_b, nabla_w = [delta], [np.dot(delta, activations[output].T)]
        for i in reversed(range(output)):
            gradient = np.dot(self.weights[i + 1].T, delta)
            slope = self.act_hidden.derivative(zs[i])
            if len(self.dropMasks) > 0:
                gradient = np.multiply(gradient, self.dropMasks[i])
            if self.act_hidden is Softmax:
                delta = np.matmul(slope, gradient)
            else:
                delta = np.multiply(slope, gradient)
            nabla_b.insert(0, delta)
            nabla_w.insert(0, np.dot(delta, activations[i].T))
        return nabla_b, nabla_w

    def total_cost(self, data):
        m = len(data)
        cost = sum(self.cost.fn(self.feedforward(x), y) for x, y in data) / m
        for w in self.weights:
            if self.regularization == "L1":
                cost += (self.lmbda / m) * np.sum(np.absolute(w))
            elif self.regularization == "L2":
                cost += (self.lmbda / 2 * m) * np.sum(w * w)
        return cost

    def accuracy(self, data):
        return sum(int(np.argmax(self.feedforward(x)) == np.argmax(y)) for x, y in data)
