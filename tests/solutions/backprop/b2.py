"""A batched MLP: examples are the columns of one matrix, and each step builds a stack of layers."""

from __future__ import annotations

import json
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from random import sample

import numpy as np


class QuadraticCost:
    @staticmethod
    def fn(a, y):
        return float(np.square(a - y).sum() / 2)

    @staticmethod
    def derivative(a, y):
        return a - y


class CrossEntropyCost:
    @staticmethod
    def fn(a, y):
        return float(-np.log(np.where(y > 0.5, a, 1 - a)).sum())

    @staticmethod
    def derivative(a, y):
        return 1 / np.where(y > 0.5, -a, 1 - a)


class LogLikelihood:
    @staticmethod
    def fn(a, y):
        return float(-np.log(a[y > 0.5]).sum())

    @staticmethod
    def derivative(a, y):
        return np.divide(-y, a, out=np.zeros_like(a), where=y > 0.5)


class Activation:
    @classmethod
    def vjp(cls, z, g):
        return cls.derivative(z) * g


class Sigmoid(Activation):
    @staticmethod
    def fn(z):
        return np.exp(-np.logaddexp(0, -z))

    @classmethod
    def derivative(cls, z):
        return cls.fn(z) * cls.fn(-z)


class Softmax(Activation):
    @staticmethod
    def fn(z):
        return np.exp(z - np.logaddexp.reduce(z, axis=0, keepdims=True))

    @classmethod
    def derivative(cls, z):
        return cls.vjp(z, np.eye(len(z)))

    @classmethod
    def vjp(cls, z, g):
        a = cls.fn(z)
        return a * (g - (a * g).sum(axis=0, keepdims=True))


class Tanh(Activation):
    fn = staticmethod(np.tanh)

    @staticmethod
    def derivative(z):
        return 1 - np.tanh(z) ** 2


class ReLU(Activation):
    leak = 0.0

    @classmethod
    def fn(cls, z):
        return z * cls.derivative(z)

    @classmethod
    def derivative(cls, z):
        return np.where(z > 0, 1.0, cls.leak)


class LeakyReLU(ReLU):
    leak = 0.3


@dataclass
class Dense:
    w: np.ndarray
    b: np.ndarray
    act: type[Activation]

    def __call__(self, x):
        self.x, self.z = x, self.w @ x + self.b
        return self.act.fn(self.z)

    def backward(self, g):
        delta = self.act.vjp(self.z, g)
        self.db = delta.mean(axis=1, keepdims=True)
        self.dw = np.einsum("om,im->oi", delta, self.x) / delta.shape[1]
        return self.w.T @ delta


class Dropout:
    def __init__(self, width: int, keep: float):
        kept = sample(range(width), k=round(width * keep))
        self.mask = np.isin(np.arange(width), kept)[:, None] / keep

    def __call__(self, x):
        return x * self.mask

    backward = __call__


PENALTIES = {
    None: (np.zeros_like, np.zeros_like),
    "L1": (np.abs, np.sign),
    "L2": (lambda w: w * w / 2, np.positive),
}


def _columns(data):
    return tuple(np.hstack(part) for part in zip(*data))


def _run(stack, x):
    for layer in stack:
        x = layer(x)
    return x


class Network:
    def __init__(self, sizes, *args, **kwargs):
        rng = np.random.default_rng()
        self.sizes = list(sizes)
        self.weights = [rng.normal(0, i**-0.5, (o, i)) for i, o in pairwise(sizes)]
        self.biases = [np.zeros((o, 1)) for o in sizes[1:]]
        self.set_parameters(*args, **kwargs)

    def set_parameters(self, cost=CrossEntropyCost, act_hidden=Sigmoid, act_output=None,
                       regularization=None, lmbda=0.0, dropoutpercent=0.0):
        if not 0 <= dropoutpercent < 1:
            raise ValueError("dropoutpercent must be in [0, 1)")
        self._cost, self._hidden, self._output = cost, act_hidden, act_output or act_hidden
        self._penalty, self._pull = PENALTIES[regularization]
        self._lmbda, self._keep = lmbda, 1 - dropoutpercent

    def _stack(self, keep=1.0):
        *hidden, last = zip(self.weights, self.biases, strict=True)
        for w, b in hidden:
            yield Dense(w, b, self._hidden)
            if keep < 1:
                yield Dropout(len(b), keep)
        yield Dense(*last, self._output)

    def _gradient(self, x, y, keep):
        stack = list(self._stack(keep))
        g = self._cost.derivative(_run(stack, x), y)
        _run([layer.backward for layer in reversed(stack)], g)
        dense = [layer for layer in stack if isinstance(layer, Dense)]
        return [d.db for d in dense], [d.dw for d in dense]

    def feedforward(self, a):
        return _run(self._stack(), a)

    def backprop(self, x, y):
        return self._gradient(x, y, keep=1.0)

    def update_mini_batch(self, mini_batch, eta, n):
        db, dw = self._gradient(*_columns(mini_batch), self._keep)
        self.weights = [w - eta * (g + self._lmbda / n * self._pull(w)) for w, g in zip(self.weights, dw)]
        self.biases = [b - eta * g for b, g in zip(self.biases, db)]

    def SGD(self, training_data, epochs, mini_batch_size, eta, evaluation_data=None):
        n, log = len(training_data), ([], [], [], [])
        for _ in range(epochs):
            for k in range(0, n, mini_batch_size):
                self.update_mini_batch(training_data[k : k + mini_batch_size], eta, n)
            for data, costs, hits in (training_data, *log[:2]), (evaluation_data, *log[2:]):
                if data:
                    costs.append(self.total_cost(data))
                    hits.append(self.accuracy(data))
        return log

    def total_cost(self, data):
        x, y = _columns(data)
        penalty = self._lmbda * sum(self._penalty(w).sum() for w in self.weights)
        return float(self._cost.fn(self.feedforward(x), y) + penalty) / len(data)

    def accuracy(self, data):
        x, y = _columns(data)
        return int((self.feedforward(x).argmax(0) == y.argmax(0)).sum())

    def save(self, filename):
        state = {key: getattr(self, key) for key in ("sizes", "weights", "biases")}
        Path(filename).write_text(json.dumps(state, default=np.ndarray.tolist))


def load_network(filename):
    state = json.loads(Path(filename).read_text())
    net = Network(state["sizes"])
    net.weights, net.biases = ([np.array(v) for v in state[key]] for key in ("weights", "biases"))
    return net
