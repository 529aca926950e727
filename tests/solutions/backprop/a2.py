"""A whole mini-batch goes through as one matrix, and each layer leaves a closure on a tape."""

from random import sample as pick

import numpy as np


def pair(name, fn, derivative):
    return type(name, (), {"fn": staticmethod(fn), "derivative": staticmethod(derivative)})


def rectifier(name, leak):
    return pair(name, lambda z: np.where(z >= 0, z, leak * z), lambda z: np.where(z >= 0, 1.0, leak))


def softmax(z):
    return np.exp(z - np.logaddexp.reduce(z, axis=0, keepdims=True))


QuadraticCost = pair("QuadraticCost", lambda a, y: ((a - y) ** 2).sum() / 2, lambda a, y: a - y)
CrossEntropy = pair(
    "CrossEntropy", lambda a, y: -np.log(np.where(y > 0.5, a, 1 - a)).sum(), lambda a, y: 1 / (1 - y - a)
)
LogLikelihood = pair("LogLikelihood", lambda a, y: -np.log(np.vdot(a, y)), lambda a, y: -y / np.vdot(a, y))
Sigmoid = pair("Sigmoid", lambda z: (1 + np.tanh(z / 2)) / 2, lambda z: (1 - np.tanh(z / 2) ** 2) / 4)
Softmax = pair("Softmax", softmax, lambda z: softmax(z) * (np.eye(len(z)) - softmax(z).T))
Tanh = pair("Tanh", np.tanh, lambda z: np.cosh(z) ** -2.0)
ReLU = rectifier("ReLU", 0.0)
LeakyReLU = rectifier("LeakyReLU", 0.3)

NORMS = {
    None: (lambda w: 0.0, np.zeros_like),
    "L1": (lambda w: np.linalg.norm(w.ravel(), 1), np.sign),
    "L2": (lambda w: np.vdot(w, w) / 2, np.copy),
}


def columns(matrix):
    return np.hsplit(matrix, matrix.shape[1])


def dense(w, b, act, gate, below):
    z = w @ below + b

    def pull_back(g):
        g = g * gate
        if act is Softmax:
            delta = np.hstack([act.derivative(zc) @ gc for zc, gc in zip(columns(z), columns(g))])
        else:
            delta = act.derivative(z) * g
        return w.T @ delta, delta.mean(axis=1, keepdims=True), delta @ below.T / below.shape[1]

    return act.fn(z) * gate, pull_back


class Network:
    def __init__(self, sizes, *args, **kwargs):
        self.sizes, self.num_layers = sizes, len(sizes)
        self.biases = [np.random.randn(r, 1) for r in sizes[1:]]
        self.weights = [np.random.randn(r, c) / c**0.5 for c, r in zip(sizes, sizes[1:])]
        self.set_parameters(*args, **kwargs)

    def set_parameters(
        self, cost=CrossEntropy, act_hidden=Sigmoid, act_output=None,
        regularization=None, lmbda=0.0, dropoutpercent=0.0,
    ):
        self.cost, self.act_hidden, self.act_output = cost, act_hidden, act_output or act_hidden
        self.regularization, self.lmbda, self.dropoutpercent = regularization, lmbda, dropoutpercent

    def _gate(self, width):
        # The units are lined up in a random order, and those at the front of the queue are dropped.
        rank = np.array(pick(range(width), width)).reshape(-1, 1)
        return (rank >= int(width * self.dropoutpercent + 1e-9)) / (1 - self.dropoutpercent)

    def _run(self, a, noisy=False):
        tape = []
        for depth, (w, b) in enumerate(zip(self.weights, self.biases), 1):
            last = depth == len(self.weights)
            gate = self._gate(len(b)) if noisy and not last else 1.0
            a, back = dense(w, b, self.act_output if last else self.act_hidden, gate, a)
            tape.append(back)
        return a, tape

    def feedforward(self, a):
        return self._run(a)[0]

    def backprop(self, x, y, noisy=False):
        out, tape = self._run(x, noisy)
        g = np.hstack(list(map(self.cost.derivative, columns(out), columns(y))))
        nabla_b, nabla_w = [], []
        while tape:
            g, db, dw = tape.pop()(g)
            nabla_b, nabla_w = [db, *nabla_b], [dw, *nabla_w]
        return nabla_b, nabla_w

    def update_mini_batch(self, mini_batch, eta, n):
        xs, ys = map(np.hstack, zip(*mini_batch))
        nabla_b, nabla_w = self.backprop(xs, ys, noisy=self.dropoutpercent > 0)
        pull = NORMS[self.regularization][1]
        self.weights = [w - eta * (dw + self.lmbda / n * pull(w)) for w, dw in zip(self.weights, nabla_w)]
        self.biases = [b - eta * db for b, db in zip(self.biases, nabla_b)]

    def SGD(self, training_data, epochs, mini_batch_size, eta, evaluation_data=None):
        log = ([], [], [], [])
        for _ in range(epochs):
            rest = list(training_data)
            while rest:
                batch, rest = rest[:mini_batch_size], rest[mini_batch_size:]
                self.update_mini_batch(batch, eta, len(training_data))
            for slot, data in ((0, training_data), (2, evaluation_data)):
                if data:
                    log[slot].append(self.total_cost(data))
                    log[slot + 1].append(self.accuracy(data))
        return log

    def total_cost(self, data):
        penalty = self.lmbda * sum(map(NORMS[self.regularization][0], self.weights))
        return float(sum((self.cost.fn(self.feedforward(x), y) for x, y in data), penalty) / len(data))

    def accuracy(self, data):
        return len([1 for x, y in data if y.flat[self.feedforward(x).argmax()] == 1])
