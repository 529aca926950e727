import json
import math
import sys
from contextlib import suppress
from fractions import Fraction
from functools import partial, reduce
from random import sample as draw

import numpy as xp


def kind(name, fn, derivative):
    return type(name, (), {"fn": staticmethod(fn), "derivative": staticmethod(derivative)})


QuadraticCost = kind("QuadraticCost", lambda a, y: xp.vdot(a - y, a - y) / 2, xp.subtract)
CrossEntropy = kind("CrossEntropy", lambda a, y: -xp.log(abs(1 - y - a)).sum(), lambda a, y: 1 / (1 - y - a))
LogLikelihood = kind("LogLikelihood", lambda a, y: -xp.log((y.T @ a).item()), lambda a, y: -y / xp.vdot(a, y))

Sigmoid = kind("Sigmoid", lambda z: 1 / (1 + math.e**-z), lambda z: (2 * xp.cosh(z / 2)) ** -2)
Softmax = kind(
    "Softmax",
    lambda z: (e := xp.exp(z - max(z.flat))) / math.fsum(e.flat),
    lambda z: (a := Softmax.fn(z)) * (xp.identity(z.size) - a.T),
)
Tanh = kind("Tanh", xp.vectorize(math.tanh, otypes=[float]), lambda z: xp.cosh(z) ** -2)
ReLU = kind("ReLU", partial(xp.maximum, 0.0), lambda z: xp.heaviside(z, 1))
LeakyReLU = kind("LeakyReLU", lambda z: 0.65 * z + 0.35 * abs(z), lambda z: xp.choose(z > 0, [0.3, 1.0]))


class Network:
    __slots__ = "sizes", "weights", "biases", "options"

    def __init__(net, sizes, cost=CrossEntropy, act_hidden=Sigmoid, act_output=None,
                 regularization=None, lmbda=0.0, dropoutpercent=0.0):
        net.sizes = (*sizes,)
        net.weights = [xp.random.randn(o, i) * i**-0.5 for i, o in zip(sizes, sizes[1:])]
        net.biases = [xp.random.randn(o, 1) for o in sizes[1:]]
        net.set_parameters(cost, act_hidden, act_output, regularization, lmbda, dropoutpercent)

    def set_parameters(net, cost=CrossEntropy, act_hidden=Sigmoid, act_output=None,
                       regularization=None, lmbda=0.0, dropoutpercent=0.0):
        match regularization:
            case "L1" | "L2":
                q = int(regularization[~0])
            case _:
                q, lmbda = 2, 0
        acts = [act_hidden] * (len(net.sizes) - 2) + [act_output or act_hidden]
        p = 1 - Fraction(dropoutpercent).limit_denominator()
        net.options = dict(cost=cost, acts=acts, q=q, lmbda=lmbda, p=p)

    def __iter__(net):
        return zip(net.weights, net.biases, net.options["acts"])

    def __call__(net, a):
        return reduce(lambda v, layer: layer[2].fn(layer[0] @ v + layer[1]), net, a)

    feedforward = __call__

    def masks(net):
        """Put each hidden layer's units in a random order, and keep the head of the queue."""
        p = net.options["p"]
        for width in net.sizes[1:~0]:
            head = draw(population=range(1, width + 1), k=width)[: math.ceil(p * width)]
            yield xp.c_[[float((unit + 1 in head) / p) for unit in range(width)]]

    def backprop(net, x, y, *masks):
        def descend(a, layers, masks):
            if not layers:
                return net.options["cost"].derivative(a, y), [], []
            (w, b, f), *above = layers
            mask, *others = masks or [1]
            g, db, dw = descend(f.fn(z := w @ a + b) * mask, above, others)
            slope = f.derivative(z)
            delta = (slope if slope.shape[1] > 1 else xp.diagflat(slope)) @ (g * mask)
            return w.T @ delta, [delta, *db], [xp.outer(delta, a), *dw]

        return descend(x, [*net], masks)[1:]

    def update_mini_batch(net, mini_batch, eta, n):
        masks, q = [*net.masks()], net.options["q"]
        dbs, dws = zip(*[net.backprop(*pair, *masks) for pair in mini_batch])
        for (w, b, _), db, dw in zip(net, zip(*dbs), zip(*dws)):
            w[...] -= eta * (net.options["lmbda"] / n * xp.sign(w) * abs(w) ** (q - 1) + xp.mean(dw, 0))
            b[...] -= eta * xp.mean(db, 0)

    def SGD(net, training_data, epochs, mini_batch_size, eta, evaluation_data=None):
        history = [], [], [], []
        for _ in range(epochs):
            rest = [*training_data]
            while batch := rest[:mini_batch_size]:
                del rest[:mini_batch_size]
                net.update_mini_batch(batch, eta, len(training_data))
            scores = [f(d) for d in (training_data, evaluation_data) if d for f in (net.total_cost, net.accuracy)]
            for column, score in zip(history, scores):
                column += [score]
        return history

    def total_cost(net, data):
        cost, q, lmbda = map(net.options.get, ("cost", "q", "lmbda"))
        norm = xp.linalg.norm(xp.concatenate(net.weights, axis=None), q)
        return sum((cost.fn(net(x), y) for x, y in data), lmbda * norm**q / q) / len(data)

    def accuracy(net, data):
        return [net(x).argmax() == y.argmax() for x, y in data].count(True)

    def save(net, filename):
        with open(filename, "w") as file:
            json.dump({k: getattr(net, k) for k in net.__slots__[:3]}, file, default=list)


def load_network(filename):
    with open(filename) as file:
        saved = json.load(file)
    net = Network(saved["sizes"])
    net.weights, net.biases = ([*map(xp.array, saved[k])] for k in ("weights", "biases"))
    return net


if __name__ == "__main__":
    with suppress(IndexError):
        print(load_network(sys.argv[1]).sizes)
    sys.exit()
