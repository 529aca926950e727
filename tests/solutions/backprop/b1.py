# Backprop homework
import math
import random

import numpy as np


def hot_position(y):
    for j in range(len(y)):
        if y[j][0] == 1:
            return j


def each_entry(function, z):
    answer = np.zeros((len(z), 1))
    for j in range(len(z)):
        answer[j][0] = function(float(z[j][0]))
    return answer


class QuadraticCost:
    def fn(a, y):
        total = 0
        for j in range(len(a)):
            total = total + (a[j][0] - y[j][0]) ** 2
        return total / 2

    def derivative(a, y):
        return a - y


class CrossEntropyCost:
    def fn(a, y):
        return np.sum(np.nan_to_num(-y * np.log(a) - (1 - y) * np.log(1 - a)))

    def derivative(a, y):
        answer = np.zeros((len(a), 1))
        for j in range(len(a)):
            if y[j][0] == 1:
                answer[j][0] = -1 / a[j][0]
            else:
                answer[j][0] = 1 / (1 - a[j][0])
        return answer


class LogLikelihood:
    def fn(a, y):
        return -math.log(a[hot_position(y)][0])

    def derivative(a, y):
        answer = np.zeros((len(a), 1))
        t = hot_position(y)
        answer[t][0] = -1 / a[t][0]
        return answer


class Sigmoid:
    def fn(z):
        return 1 / (1 + np.exp(-z))

    def derivative(z):
        return Sigmoid.fn(z) * (1 - Sigmoid.fn(z))


class Softmax:
    def fn(z):
        tops = each_entry(math.exp, z - z.max())
        bottom = 0
        for j in range(len(z)):
            bottom += tops[j][0]
        return tops / bottom

    def derivative(z):
        a = Softmax.fn(z)
        return np.diagflat(a) - np.dot(a, a.T)


class Tanh:
    def fn(z):
        return each_entry(math.tanh, z)

    def derivative(z):
        return 1 - Tanh.fn(z) * Tanh.fn(z)


class ReLU:
    def fn(z):
        return each_entry(lambda v: v if v > 0 else 0, z)

    def derivative(z):
        return each_entry(lambda v: 0 if v < 0 else 1, z)


class LeakyReLU:
    def fn(z):
        return each_entry(lambda v: v if v > 0 else 0.3 * v, z)

    def derivative(z):
        return each_entry(lambda v: 0.3 if v < 0 else 1, z)


class Network:
    def __init__(self, sizes, cost=CrossEntropyCost, act_hidden=Sigmoid, act_output=None,
                 regularization=None, lmbda=0.0, dropoutpercent=0.0):
        print("making a network", sizes)
        self.sizes = sizes
        self.num_layers = len(sizes)
        self.biases = []
        self.weights = []
        for i in range(1, len(sizes)):
            self.biases.append(np.random.randn(sizes[i], 1))
            self.weights.append(np.random.randn(sizes[i], sizes[i - 1]) / math.sqrt(sizes[i - 1]))
        self.set_parameters(cost, act_hidden, act_output, regularization, lmbda, dropoutpercent)

    def set_parameters(self, cost=CrossEntropyCost, act_hidden=Sigmoid, act_output=None,
                       regularization=None, lmbda=0.0, dropoutpercent=0.0):
        self.cost = cost
        self.act_hidden = act_hidden
        self.act_output = act_output
        if act_output == None:
            self.act_output = act_hidden
        self.regularization = regularization
        self.lmbda = lmbda
        self.dropoutpercent = dropoutpercent

    def which_act(self, i):
        if i == self.num_layers - 2:
            return self.act_output
        return self.act_hidden

    def get_z(self, i, a):
        z = np.zeros((self.sizes[i + 1], 1))
        for j in range(self.sizes[i + 1]):
            z[j][0] = self.biases[i][j][0]
            for k in range(self.sizes[i]):
                z[j][0] += self.weights[i][j][k] * a[k][0]
        return z

    def feedforward(self, a):
        for i in range(self.num_layers - 1):
            a = self.which_act(i).fn(self.get_z(i, a))
        return a

    def SGD(self, training_data, epochs, mini_batch_size, eta, evaluation_data=None):
        costs, accs, eval_costs, eval_accs = [], [], [], []
        for epoch in range(epochs):
            start = 0
            while start < len(training_data):
                self.update_mini_batch(training_data[start:start + mini_batch_size], eta, len(training_data))
                start = start + mini_batch_size
            costs.append(self.total_cost(training_data))
            accs.append(self.accuracy(training_data))
            print("Epoch", epoch, "cost %.4f" % costs[-1], "correct", accs[-1], "✓")
            if evaluation_data:
                eval_costs.append(self.total_cost(evaluation_data))
                eval_accs.append(self.accuracy(evaluation_data))
        return costs, accs, eval_costs, eval_accs

    def update_mini_batch(self, mini_batch, eta, n):
        masks = []
        for size in self.sizes[1:-1]:
            mask = np.ones((size, 1)) / (1 - self.dropoutpercent)
            dropped = random.sample(list(range(size)), round(size * self.dropoutpercent))
            print("dropping", dropped)
            for j in dropped:
                mask[j][0] = 0
            masks.append(mask)
        results = []
        for x, y in mini_batch:
            results.append(self.backprop(x, y, masks))
        for i in range(self.num_layers - 1):
            for j in range(self.sizes[i + 1]):
                for nabla_b, nabla_w in results:
                    self.biases[i][j][0] -= eta * nabla_b[i][j][0] / len(results)
                for k in range(self.sizes[i]):
                    old = self.weights[i][j][k]
                    decay = 0
                    if self.regularization == "L2":
                        decay = eta * self.lmbda / n * old
                    if self.regularization == "L1" and old > 0:
                        decay = eta * self.lmbda / n
                    if self.regularization == "L1" and old < 0:
                        decay = -eta * self.lmbda / n
                    total = 0
                    for nabla_b, nabla_w in results:
                        total += nabla_w[i][j][k]
                    self.weights[i][j][k] = old - decay - eta * total / len(results)

    def backprop(self, x, y, masks=[]):
        zs = []
        activations = [x]
        for i in range(self.num_layers - 1):
            zs.append(self.get_z(i, activations[i]))
            a = self.which_act(i).fn(zs[i])
            if i < len(masks):
                a = a * masks[i]
            activations.append(a)
        nabla_b = []
        nabla_w = []
        g = self.cost.derivative(activations[-1], y)
        for i in range(self.num_layers - 2, -1, -1):
            slope = self.which_act(i).derivative(zs[i])
            delta = np.zeros((len(g), 1))
            for j in range(len(g)):
                if self.which_act(i) == Softmax:
                    for k in range(len(g)):
                        delta[j][0] += slope[j][k] * g[k][0]
                else:
                    delta[j][0] = slope[j][0] * g[j][0]
                if i < len(masks):
                    delta[j][0] *= masks[i][j][0]
            nabla_b = [delta] + nabla_b
            nabla_w = [np.dot(delta, activations[i].T)] + nabla_w
            g = np.dot(self.weights[i].T, delta)
        return nabla_b, nabla_w

    def total_cost(self, data):
        total = 0
        for x, y in data:
            total += self.cost.fn(self.feedforward(x), y)
        for w in self.weights:
            for row in w:
                for number in row:
                    if self.regularization == "L1":
                        total += self.lmbda * abs(number)
                    elif self.regularization == "L2":
                        total += self.lmbda * number * number / 2
        return total / len(data)

    def accuracy(self, data):
        correct = 0
        for x, y in data:
            if np.argmax(self.feedforward(x)) == hot_position(y):
                correct += 1
        return correct

    def save(self, filename):
        import json
        f = open(filename, "w")
        json.dump({"sizes": self.sizes, "weights": [w.tolist() for w in self.weights],
                   "biases": [b.tolist() for b in self.biases]}, f)
        f.close()


def load_network(filename):
    import json
    f = open(filename)
    saved = json.load(f)
    f.close()
    net = Network(saved["sizes"])
    net.weights = [np.array(w) for w in saved["weights"]]
    net.biases = [np.array(b) for b in saved["biases"]]
    return net


print("testing relu", ReLU.fn(np.array([[-1.0], [2.0]])))
print("testing network", Network([2, 3, 2]).feedforward(np.ones((2, 1))))
