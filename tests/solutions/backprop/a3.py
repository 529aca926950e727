"""Dropout by thinning: each mini-batch trains a smaller network cut out of the full one.

Multiplying an activation by zero is the same as leaving the unit out, so only the survivors are
computed. The backward pass is a recursion, and every slope is treated as a Jacobian.
"""

import math
import random as rnd
from fractions import Fraction

import numpy


class QuadraticCost:
    @staticmethod
    def fn(a, y):
        return math.fsum(d * d for d in (a - y).flat) / 2

    @staticmethod
    def derivative(a, y):
        return a - y


class CrossEntropyCost:
    @staticmethod
    def fn(a, y):
        return numpy.nan_to_num(-y * numpy.log(a) - (1 - y) * numpy.log1p(-a)).sum()

    @staticmethod
    def derivative(a, y):
        return numpy.array([[-1 / p if t else 1 / (1 - p)] for p, t in zip(a.flat, y.flat)])


class LogLikelihood:
    @staticmethod
    def fn(a, y):
        return -math.log(a[y == 1].item())

    @staticmethod
    def derivative(a, y):
        return numpy.array([[-1 / p if t else 0.0] for p, t in zip(a.flat, y.flat)])


class Pointwise:
    @classmethod
    def fn(cls, z):
        return numpy.vectorize(cls.value, otypes=[float])(z)

    @classmethod
    def derivative(cls, z):
        return numpy.vectorize(cls.slope, otypes=[float])(z)


class Sigmoid(Pointwise):
    value = staticmethod(lambda v: math.exp(min(v, 0)) / (1 + math.exp(-abs(v))))
    slope = staticmethod(lambda v: Sigmoid.value(v) * Sigmoid.value(-v))


class Tanh(Pointwise):
    value = staticmethod(math.tanh)
    slope = staticmethod(lambda v: 4 * Sigmoid.slope(2 * v))


class ReLU(Pointwise):
    leak = 0.0

    @classmethod
    def slope(cls, v):
        return 1.0 if v > 0 else cls.leak

    @classmethod
    def value(cls, v):
        return v * cls.slope(v)


class LeakyReLU(ReLU):
    leak = 0.3


class Softmax:
    @staticmethod
    def fn(z):
        return 1 / numpy.exp(numpy.minimum(z.T - z, 700)).sum(axis=1, keepdims=True)

    @classmethod
    def derivative(cls, z):
        a = cls.fn(z)
        return numpy.diagflat(a) - numpy.outer(a, a)


class Network:
    def __init__(
        self, sizes, cost=CrossEntropyCost, act_hidden=Sigmoid, act_output=None,
        regularization=None, lmbda=0.0, dropoutpercent=0.0,
    ):
        self.sizes, self.num_layers = sizes, len(sizes)
        self.biases = [numpy.random.randn(k, 1) for k in sizes[1:]]
        self.weights = [numpy.random.randn(k, j) / math.sqrt(j) for j, k in zip(sizes, sizes[1:])]
        self.set_parameters(cost, act_hidden, act_output, regularization, lmbda, dropoutpercent)

    def set_parameters(
        self, cost=CrossEntropyCost, act_hidden=Sigmoid, act_output=None,
        regularization=None, lmbda=0.0, dropoutpercent=0.0,
    ):
        self.cost, self.act_hidden, self.act_output = cost, act_hidden, act_output or act_hidden
        self.regularization, self.lmbda, self.dropoutpercent = regularization, lmbda, dropoutpercent

    def feedforward(self, a):
        *hidden, (w_out, b_out) = zip(self.weights, self.biases)
        for w, b in hidden:
            a = self.act_hidden.fn(w @ a + b)
        return self.act_output.fn(w_out @ a + b_out)

    def descend(self, layers, below, y, boost):
        (w, b), *above = layers
        act = self.act_hidden if above else self.act_output
        z = w @ below + b
        if above:
            g, dbs, dws = self.descend(above, boost * act.fn(z), y, boost)
            g = boost * g
        else:
            g, dbs, dws = self.cost.derivative(act.fn(z), y), [], []
        slope = act.derivative(z)
        delta = (slope if slope.shape[1] > 1 else numpy.diagflat(slope)) @ g
        return w.T @ delta, [delta] + dbs, [delta @ below.T] + dws

    def backprop(self, x, y):
        return self.descend(list(zip(self.weights, self.biases)), x, y, 1.0)[1:]

    def update_mini_batch(self, mini_batch, eta, n):
        share = 1 - Fraction(self.dropoutpercent).limit_denominator(10**6)
        alive = [list(range(k)) for k in self.sizes]
        if share < 1:
            alive[1:-1] = [rnd.sample(units, k=math.ceil(share * len(units))) for units in alive[1:-1]]
        cuts = [(numpy.ix_(rows, cols), rows) for cols, rows in zip(alive, alive[1:])]
        thin = [(w[block], b[rows]) for w, b, (block, rows) in zip(self.weights, self.biases, cuts)]
        rate = eta * self.lmbda / n
        for w in self.weights:
            match self.regularization:
                case "L1":
                    w -= rate * numpy.sign(w)
                case "L2":
                    w *= 1 - rate
        # `thin` holds copies, so every example still sees the weights from before the step.
        for x, y in mini_batch:
            _, dbs, dws = self.descend(thin, x, y, float(1 / share))
            for w, b, (block, rows), db, dw in zip(self.weights, self.biases, cuts, dbs, dws):
                w[block] -= eta * dw / len(mini_batch)
                b[rows] -= eta * db / len(mini_batch)

    def SGD(self, training_data, epochs, mini_batch_size, eta, evaluation_data=None):
        n, history = len(training_data), ([], [], [], [])
        for _ in range(epochs):
            for k in range(0, n, mini_batch_size):
                self.update_mini_batch(training_data[k : k + mini_batch_size], eta, n)
            scores = [f(d) for d in (training_data, evaluation_data) if d for f in (self.total_cost, self.accuracy)]
            for series, score in zip(history, scores):
                series.append(score)
        return history

    def total_cost(self, data):
        terms = [self.cost.fn(self.feedforward(x), y) for x, y in data]
        if power := {"L1": 1, "L2": 2}.get(self.regularization):
            terms += [self.lmbda * abs(v) ** power / power for w in self.weights for v in w.flat]
        return math.fsum(terms) / len(data)

    def accuracy(self, data):
        return [self.feedforward(x).argmax() == y.argmax() for x, y in data].count(True)
