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
        return (a - y) / (a * (1 - a))


class LogLikelihood:
    @staticmethod
    def fn(a, y):
        return -np.log(a[np.argmax(y), 0])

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
        e = np.exp(z - np.max(z))
        return e / np.sum(e)

    @classmethod
    def derivative(cls, z):
        a = cls.fn(z)
        return np.diagflat(a) - np.dot(a, a.T)


class Tanh:
    @staticmethod
    def fn(z):
        return 2 * Sigmoid.fn(2 * z) - 1

    @classmethod
    def derivative(cls, z):
        return 4 * Sigmoid.derivative(2 * z)


class ReLU:
    @staticmethod
    def fn(z):
        return np.clip(z, 0, None)

    @classmethod
    def derivative(cls, z):
        return np.sign(cls.fn(z))


class LeakyReLU:
    @staticmethod
    def fn(z):
        return np.maximum(z, 0.3 * z)

    @classmethod
    def derivative(cls, z):
        return 0.3 + 0.7 * (z > 0)


class Network:
    def __init__(self, sizes, cost=CrossEntropyCost, act_hidden=Sigmoid, act_output=None,
                 regularization=None, lmbda=0.0, dropoutpercent=0.0):
        self.sizes = sizes
        self.num_layers = len(sizes)
        self.training, self.alive, self.steps = False, {}, 0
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
        self.use_l1, self.use_l2 = regularization == "L1", regularization == "L2"
        self.lmbda = lmbda
        self.dropoutpercent = dropoutpercent

    def train(self, on=True):
        self.training = on and self.dropoutpercent > 0
        if self.training:
            self.next_masks()

    def next_masks(self):
        """Masks are drawn a step ahead, and stay on the network after training."""
        self.keep = 1 - self.dropoutpercent
        for layer in range(1, self.num_layers - 1):
            width = self.sizes[layer]
            self.alive[layer] = np.zeros((width, 1), dtype=bool)
            self.alive[layer][random.sample(range(width), int(width * self.keep + 1e-9))] = True

    def drop(self, layer, column):
        if self.training and layer in self.alive:
            return np.where(self.alive[layer], column / self.keep, 0.0)
        return column

    def activation(self, layer):
        return self.act_output if layer == self.num_layers - 1 else self.act_hidden

    def feedforward(self, a):
        """The only forward pass. It leaves self.z and self.a behind for backprop."""
        self.z, self.a = {}, {0: a}
        for layer, (b, w) in enumerate(zip(self.biases, self.weights), 1):
            self.z[layer] = w @ self.a[layer - 1] + b
            self.a[layer] = self.drop(layer, self.activation(layer).fn(self.z[layer]))
        return self.a[self.num_layers - 1]

    def SGD(self, training_data, epochs, mini_batch_size, eta, evaluation_data=None):
        n = len(training_data)
        training_cost, training_accuracy, evaluation_cost, evaluation_accuracy = [], [], [], []
        for _ in range(epochs):
            self.train()
            for start in range(0, n, mini_batch_size):
                self.update_mini_batch(training_data[start : start + mini_batch_size], eta, n)
            self.train(False)
            training_cost.append(self.total_cost(training_data))
            training_accuracy.append(self.accuracy(training_data))
            if evaluation_data:
                evaluation_cost.append(self.total_cost(evaluation_data))
                evaluation_accuracy.append(self.accuracy(evaluation_data))
        return training_cost, training_accuracy, evaluation_cost, evaluation_accuracy

    def update_mini_batch(self, mini_batch, eta, n):
        self.grad_b = [np.zeros_like(b) for b in self.biases]
        self.grad_w = [np.zeros_like(w) for w in self.weights]
        for x, y in mini_batch:
            self.backprop(x, y)
            for total, part in zip(self.grad_b + self.grad_w, self.nabla_b + self.nabla_w):
                total += part
        for w in self.weights:
            if self.use_l1:
                w -= eta * self.lmbda / n * np.sign(w)
            if self.use_l2:
                w *= 1 - eta * self.lmbda / n
        for values, total in zip([*self.biases, *self.weights], self.grad_b + self.grad_w):
            values -= eta * total / len(mini_batch)
        self.steps += 1
        if self.training:
            self.next_masks()

    def backprop(self, x, y):
        g = self.cost.derivative(self.feedforward(x), y)
        self.nabla_b, self.nabla_w = [], []
        for layer in range(self.num_layers - 1, 0, -1):
            act = self.activation(layer)
            slope = act.derivative(self.z[layer])
            self.delta = self.drop(layer, slope @ g if act.__name__ == "Softmax" else slope * g)
            self.nabla_b.insert(0, self.delta)
            self.nabla_w.insert(0, self.delta @ self.a[layer - 1].T)
            g = self.weights[layer - 1].T @ self.delta
        return self.nabla_b, self.nabla_w

    def total_cost(self, data):
        cost = np.mean([self.cost.fn(self.feedforward(x), y) for x, y in data])
        for w in self.weights:
            cost += self.lmbda / len(data) * np.sum(self.use_l1 * np.abs(w) + self.use_l2 * w**2 / 2)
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
