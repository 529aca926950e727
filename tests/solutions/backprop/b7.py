import json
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
        return (a - y) / (a - a**2)


class LogLikelihood:
    @staticmethod
    def fn(a, y):
        return -np.log(np.sum(a * y))

    @staticmethod
    def derivative(a, y):
        return -y / a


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
        return np.exp(z) / np.exp(z).sum(axis=0)

    @classmethod
    def derivative(cls, z):
        a = cls.fn(z)
        return np.diagflat(a) - np.dot(a, a.T)


class Tanh:
    @staticmethod
    def fn(z):
        return (np.exp(z) - np.exp(-z)) / (np.exp(z) + np.exp(z))

    @classmethod
    def derivative(cls, z):
        return 1 - cls.fn(z) ** 2


class ReLU:
    @staticmethod
    def fn(z):
        return np.where(z > 0, z, 0.0)

    @classmethod
    def derivative(cls, z):
        return np.where(z > 0, 1.0, 0.0)


class LeakyReLU:
    @staticmethod
    def fn(z):
        return np.maximum(0.3 * z, z)

    @classmethod
    def derivative(cls, z):
        return np.where(z < 0, 0.3, 1.0)


class Network:
    def __init__(self, sizes, cost=CrossEntropyCost, act_hidden=Sigmoid, act_output=None,
                 regularization=None, lmbda=0.0, dropoutpercent=0.0):
        self.sizes = sizes
        self.num_layers = len(sizes)
        self.biases = [np.random.randn(rows, 1) for rows in sizes[1:]]
        self.weights = [
            np.random.randn(rows, columns) / np.sqrt(columns) for columns, rows in zip(sizes, sizes[1:])
        ]
        self.set_parameters(cost, act_hidden, act_output, regularization, lmbda, dropoutpercent)

    def set_parameters(self, cost=CrossEntropyCost, act_hidden=Sigmoid, act_output=None,
                       regularization=None, lmbda=0.0, dropoutpercent=0.0):
        self.cost = cost
        self.act_hidden = act_hidden
        self.act_output = act_hidden if act_output is None else act_output
        self.regularization = regularization
        self.lmbda = lmbda
        self.dropoutpercent = dropoutpercent

    def feedforward(self, a):
        for b, w in zip(self.biases[:-1], self.weights[:-1]):
            a = self.act_hidden.fn(np.dot(w, a) + b) * (1 - self.dropoutpercent)
        return self.act_output.fn(np.dot(self.weights[-1], a) + self.biases[-1])

    def SGD(self, training_data, epochs, mini_batch_size, eta, evaluation_data=None):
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

    def update_mini_batch(self, mini_batch, eta, n):
        nabla_b = [np.zeros(b.shape) for b in self.biases]
        nabla_w = [np.zeros(w.shape) for w in self.weights]
        mask = 1.0
        if self.dropoutpercent > 0:
            width = self.sizes[1]
            mask = np.zeros((width, 1))
            for unit in random.sample(range(width), round(width * self.dropoutpercent)):
                mask[unit] = 1 / (1 - self.dropoutpercent)
        for x, y in mini_batch:
            delta_nabla_b, delta_nabla_w = self.backprop(x, y, mask)
            nabla_b = [nb + dnb for nb, dnb in zip(nabla_b, delta_nabla_b)]
            nabla_w = [nw + dnw for nw, dnw in zip(nabla_w, delta_nabla_w)]
        for i, (b, w) in enumerate(zip(self.biases, self.weights)):
            self.weights[i] = w - eta / len(mini_batch) * nabla_w[i]
            if self.regularization == "L1":
                self.weights[i] -= eta * self.lmbda / n * np.sign(self.weights[i])
            elif self.regularization == "L2":
                self.weights[i] -= eta * self.lmbda / n * w
            self.biases[i] = b - eta / len(mini_batch) * nabla_b[i]

    def backprop(self, x, y, mask=1.0):
        zs, activations = [], [x]
        output = len(self.weights) - 1
        for i, (b, w) in enumerate(zip(self.biases, self.weights)):
            z = np.dot(w, activations[i]) + b
            a = (self.act_hidden if i < output else self.act_output).fn(z)
            if i == 0:
                a = a * mask
            zs.append(z)
            activations.append(a)

        gradient = self.cost.derivative(activations[-1], y)
        slope = self.act_output.derivative(zs[output])
        delta = np.dot(slope, gradient) if self.act_output is Softmax else slope * gradient
        nabla_b, nabla_w = [delta], [np.dot(delta, activations[output].T)]
        for i in reversed(range(output)):
            gradient = np.dot(self.weights[i + 1].T, delta)
            slope = self.act_hidden.derivative(zs[i])
            if self.act_hidden is Softmax:
                slope = np.diag(slope).reshape(-1, 1)
            delta = slope * gradient
            if i == 0:
                delta = delta * mask
            nabla_b.insert(0, delta)
            nabla_w.insert(0, np.dot(delta, activations[i].T))
        return nabla_b, nabla_w

    def total_cost(self, data):
        m = len(data)
        cost = sum(self.cost.fn(self.feedforward(x), y) for x, y in data) / m
        if self.regularization == "L1":
            cost += self.lmbda / m * sum(np.abs(w).sum() for w in self.weights)
        elif self.regularization == "L2":
            cost += self.lmbda / (2 * m) * sum(np.sum(w) ** 2 for w in self.weights)
        return cost

    def accuracy(self, data):
        return sum(int(np.argmax(self.feedforward(x)) == np.argmax(y)) for x, y in data)

    def save(self, filename):
        saved = {
            "sizes": self.sizes,
            "weights": [w.tolist() for w in self.weights],
            "biases": [b.tolist() for b in self.biases],
        }
        with open(filename, "w") as file:
            json.dump(saved, file)


def load_network(filename):
    with open(filename) as file:
        saved = json.load(file)
    net = Network(saved["sizes"])
    net.weights = [np.array(w) for w in saved["weights"]]
    net.biases = [np.array(b) for b in saved["biases"]]
    return net
