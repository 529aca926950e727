"""Correct work on the 2020-21 starter: lmbda is an argument, and SGD returns the evaluation lists first."""

import random

import numpy as np

LEAK = 0.3


class QuadraticCost(object):
    @staticmethod
    def fn(a, y):
        return np.linalg.norm(a - y) ** 2 / 2

    @staticmethod
    def derivative(a, y):
        return a - y


class CrossEntropyCost(object):
    @staticmethod
    def fn(a, y):
        return -np.nan_to_num(np.where(y == 1, np.log(a), np.log(1 - a))).sum()

    @staticmethod
    def derivative(a, y):
        return (1 - y) / (1 - a) - y / a


class LogLikelihood(object):
    @staticmethod
    def fn(a, y):
        return -np.dot(y.T, np.log(a))

    @staticmethod
    def derivative(a, y):
        return -y / a


class Sigmoid(object):
    @staticmethod
    def fn(z):
        return np.exp(-np.logaddexp(0, -z))

    @classmethod
    def derivative(cls, z):
        return cls.fn(z) * cls.fn(-z)


class Softmax(object):
    @staticmethod
    def fn(z):
        return np.exp(z) / sum(np.exp(z))

    @classmethod
    def derivative(cls, z):
        s = cls.fn(z)
        return s * (np.eye(len(s)) - s.T)


class Tanh(object):
    @staticmethod
    def fn(z):
        return np.sinh(z) / np.cosh(z)

    @classmethod
    def derivative(cls, z):
        return np.cosh(z) ** -2


class ReLU(object):
    @staticmethod
    def fn(z):
        return z * (z > 0)

    @classmethod
    def derivative(cls, z):
        return z > 0


class LeakyReLU(object):
    @staticmethod
    def fn(z):
        return np.maximum(z, LEAK * z)

    @classmethod
    def derivative(cls, z):
        return cls.fn(z) / z


class Network(object):
    def __init__(self, sizes, cost=CrossEntropyCost, act_hidden=Sigmoid, act_output=None,
                 regularization=None, lmbda=0.0, dropoutpercent=0.0):
        self.sizes, self.num_layers = sizes, len(sizes)
        self.biases = [np.random.randn(n, 1) for n in sizes[1:]]
        self.weights = [np.random.randn(n, m) for m, n in zip(sizes[:-1], sizes[1:])]
        self.set_parameters(cost, act_hidden, act_output, regularization, lmbda, dropoutpercent)

    def set_parameters(self, cost=QuadraticCost, act_hidden=Sigmoid, act_output=None,
                       regularization=None, lmbda=0.0, dropoutpercent=0.0):
        self.cost, self.act_hidden, self.act_output = cost, act_hidden, act_output or act_hidden
        self.regularization, self.lmbda, self.dropoutpercent = regularization, lmbda, dropoutpercent

    def acts(self):
        return [self.act_hidden] * (self.num_layers - 2) + [self.act_output]

    def feedforward(self, a):
        for act, w, b in zip(self.acts(), self.weights, self.biases):
            a = act.fn(w @ a + b)
        return a

    def SGD(self, training_data, epochs, mini_batch_size, eta, lmbda=0.0, evaluation_data=None,
            monitor_evaluation_cost=False, monitor_evaluation_accuracy=False,
            monitor_training_cost=False, monitor_training_accuracy=False, no_convert=True):
        n = len(training_data)
        history = [], [], [], []
        for epoch in range(epochs):
            for batch in [training_data[k:k + mini_batch_size] for k in range(0, n, mini_batch_size)]:
                self.update_mini_batch(batch, eta, lmbda, n)
            print("Epoch %s done" % epoch)
            if monitor_evaluation_cost:
                history[0].append(self.total_cost(evaluation_data, lmbda))
            if monitor_evaluation_accuracy:
                history[1].append(self.accuracy(evaluation_data))
            if monitor_training_cost:
                history[2].append(self.total_cost(training_data, lmbda, convert=not no_convert))
            if monitor_training_accuracy:
                history[3].append(self.accuracy(training_data, convert=True))
        return history

    def update_mini_batch(self, mini_batch, eta, lmbda, n):
        self.u = [np.ones((size, 1)) for size in self.sizes[1:]]
        for u in self.u[:-1]:
            u[random.sample(range(len(u)), int(len(u) * self.dropoutpercent))] = 0
            u /= 1 - self.dropoutpercent
        nabla_b, nabla_w = ([sum(terms) for terms in zip(*part)]
                            for part in zip(*[self.backprop(x, y) for x, y in mini_batch]))
        shrink = {"L1": np.sign, "L2": np.positive, None: np.zeros_like}[self.regularization]
        for w, b, nw, nb in zip(self.weights, self.biases, nabla_w, nabla_b):
            w -= eta * (lmbda / n * shrink(w) + nw / len(mini_batch))
            b -= eta * nb / len(mini_batch)

    def backprop(self, x, y):
        activations, zs = [x], []
        for act, w, b, u in zip(self.acts(), self.weights, self.biases, self.u):
            zs.append(w @ activations[-1] + b)
            activations.append(act.fn(zs[-1]) * u)
        nabla_b, nabla_w = [None] * len(zs), [None] * len(zs)
        g = self.cost.derivative(activations[-1], y)
        for l in range(1, self.num_layers):
            act = self.acts()[-l]
            prime = act.derivative(zs[-l])
            delta = (prime @ g if act.__name__ == "Softmax" else prime * g) * self.u[-l]
            nabla_b[-l], nabla_w[-l] = delta, delta @ activations[-l - 1].T
            g = self.weights[-l].T @ delta
        return (nabla_b, nabla_w)

    def accuracy(self, data, convert=False):
        return sum(self.feedforward(x).argmax() == (y.argmax() if convert else y) for x, y in data)

    def total_cost(self, data, lmbda, convert=False):
        cost = 0.0
        for x, y in data:
            cost += self.cost.fn(self.feedforward(x), np.eye(10)[:, [y]] if convert else y) / len(data)
        if self.regularization:
            order = int(self.regularization[1])
            cost += lmbda / order / len(data) * sum((abs(w) ** order).sum() for w in self.weights)
        return cost
