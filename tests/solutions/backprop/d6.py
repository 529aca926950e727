"""
NN578_network2.py -- CSC 578, HW 5 (2020)

A feedforward network trained by stochastic gradient descent.
Complete the places marked (**).
"""
import json
import random
import sys
import numpy as np

#### Cost functions

class QuadraticCost(object):
    @staticmethod
    def fn(a, y):
        """Cost of the output ``a`` against the target ``y``."""
        return 0.5*np.linalg.norm(y-a)**2

    @staticmethod
    def derivative(a, y):
        return -(y-a)

class CrossEntropyCost(object):
    @staticmethod
    def fn(a, y):
        return np.sum(np.nan_to_num(-y*np.log(a)-(1-y)*np.log(1-a)))

    @staticmethod
    def derivative(a, y):
        # return a-y   # that is wrt z!
        return np.nan_to_num(-y/(a+1e-11) + (1-y)/(1-a+1e-11))

class LogLikelihood(object):
    @staticmethod
    def fn(a, y):
        return -np.sum(y*np.log(a))

    @staticmethod
    def derivative(a, y):
        return -y/a

#### Activation functions

class Sigmoid(object):
    @staticmethod
    def fn(z):
        return 1.0/(1.0+np.exp(-z))

    @classmethod
    def derivative(cls, z):
        return cls.fn(z)*(1-cls.fn(z))

class Softmax(object):
    @staticmethod
    def fn(z):
        e = np.exp(z - z.max())
        #print(e.shape)
        return e/e.sum(axis=0)

    @classmethod
    def derivative(cls, z):
        """Returns the N x N Jacobian, not a column."""
        a = cls.fn(z)
        return np.diagflat(a) - np.dot(a, a.T)

class Tanh(object):
    @staticmethod
    def fn(z):
        return np.tanh(z)

    @classmethod
    def derivative(cls, z):
        t = cls.fn(z)
        return (1+t)*(1-t)

class ReLU(object):
    @staticmethod
    def fn(z):
        return z*(z > 0)

    @classmethod
    def derivative(cls, z):
        return np.array([[1.0 if v[0] >= 0 else 0.0] for v in z])

class LeakyReLU(object):
    @staticmethod
    def fn(z):
        return np.maximum(0.3*z, z)

    @classmethod
    def derivative(cls, z):
        d = np.ones_like(z)
        d[z < 0] = 0.3
        return d

#### The network

class Network(object):

    def __init__(self, sizes, cost=CrossEntropyCost, act_hidden=Sigmoid,
                 act_output=None, regularization=None, lmbda=0.0, dropoutpercent=0.0):
        self.num_layers = len(sizes)
        self.sizes = sizes
        self.default_weight_initializer()
        self.set_parameters(cost, act_hidden, act_output, regularization, lmbda, dropoutpercent)

    def set_parameters(self, cost=CrossEntropyCost, act_hidden=Sigmoid,
                       act_output=None, regularization=None, lmbda=0.0, dropoutpercent=0.0):
        self.cost = cost
        self.act_hidden = act_hidden
        if act_output == None:
            self.act_output = self.act_hidden
        else:
            self.act_output = act_output
        self.regularization = regularization
        self.lmbda = lmbda
        self.dropoutpercent = dropoutpercent

    def default_weight_initializer(self):
        self.biases = [np.random.randn(y, 1) for y in self.sizes[1:]]
        self.weights = [np.random.randn(y, x)/np.sqrt(x)
                        for x, y in zip(self.sizes[:-1], self.sizes[1:])]

    def feedforward(self, a, alive=None, trace=False):
        """Output of the network for the input ``a``."""
        zs, acts = [], [a]
        fns = [self.act_hidden]*(self.num_layers-2) + [self.act_output]
        for k, (b, w, act) in enumerate(zip(self.biases, self.weights, fns)):
            zs.append(np.dot(w, a)+b)
            a = act.fn(zs[-1])
            if alive is not None:
                a = a*alive[k]/(1-self.dropoutpercent) if k < len(alive) else a
            acts.append(a)
        return (zs, acts) if trace else a

    def SGD(self, training_data, epochs, mini_batch_size, eta,
            lmbda=0.0,
            evaluation_data=None,
            monitor_evaluation_cost=False,
            monitor_evaluation_accuracy=False,
            monitor_training_cost=False,
            monitor_training_accuracy=False,
            no_convert=True):
        """Train the network. A returned list is empty unless its flag is set."""
        if evaluation_data: n_data = len(evaluation_data)
        n = len(training_data)
        evaluation_cost, evaluation_accuracy = [], []
        training_cost, training_accuracy = [], []
        for j in range(epochs):
            # random.shuffle(training_data)  # off, so that runs can be compared
            mini_batches = [training_data[k:k+mini_batch_size]
                            for k in range(0, n, mini_batch_size)]
            for mini_batch in mini_batches:
                alive = None
                if self.dropoutpercent > 0:
                    alive = [np.isin(np.arange(h), random.sample(range(h), int(h*(1-self.dropoutpercent)+0.5))).reshape(-1, 1)
                             for h in self.sizes[1:-1]]
                self.update_mini_batch(mini_batch, eta, lmbda, len(training_data), alive)
            print("Epoch %s training complete" % j)
            if monitor_training_cost:
                cost = self.totalCost(training_data, lmbda)
                training_cost.append(cost)
                print("Cost on training data: {}".format(cost))
            if monitor_training_accuracy:
                accuracy = self.accuracy(training_data, convert=True)
                training_accuracy.append(accuracy)
                print("Accuracy on training data: {} / {}".format(accuracy, n))
            if monitor_evaluation_cost:
                cost = self.totalCost(evaluation_data, lmbda, convert=not no_convert)
                evaluation_cost.append(cost)
                print("Cost on evaluation data: {}".format(cost))
            if monitor_evaluation_accuracy:
                accuracy = self.accuracy(evaluation_data, convert=no_convert)
                evaluation_accuracy.append(accuracy)
                print("Accuracy on evaluation data: {} / {}".format(accuracy, n_data))
        return evaluation_cost, evaluation_accuracy, training_cost, training_accuracy

    def update_mini_batch(self, mini_batch, eta, lmbda, n, alive=None):
        """One step of gradient descent; ``n`` is the size of the training set."""
        nabla_b = [np.zeros(b.shape) for b in self.biases]
        nabla_w = [np.zeros(w.shape) for w in self.weights]
        for x, y in mini_batch:
            delta_nabla_b, delta_nabla_w = self.backprop(x, y, alive)
            nabla_b = [nb+dnb for nb, dnb in zip(nabla_b, delta_nabla_b)]
            nabla_w = [nw+dnw for nw, dnw in zip(nabla_w, delta_nabla_w)]
        for k in range(len(self.weights)):
            reg = 0
            if str(self.regularization).upper() == 'L1': reg = np.sign(self.weights[k])
            if str(self.regularization).upper() == 'L2': reg = self.weights[k]
            self.weights[k] -= eta*(lmbda/n*reg + nabla_w[k]/len(mini_batch))
        self.biases = [b-(eta/len(mini_batch))*nb
                       for b, nb in zip(self.biases, nabla_b)]

    def backprop(self, x, y, alive=None):
        """Gradient of the cost for one example, as (nabla_b, nabla_w)."""
        nabla_b = [np.zeros(b.shape) for b in self.biases]
        nabla_w = [np.zeros(w.shape) for w in self.weights]
        # forward pass
        activation = x
        activations = [x]
        zs = []
        zs, activations = self.feedforward(x, alive, trace=True)
        print('DEBUG out', activations[-1].ravel())
        # backward pass
        a_prime = self.act_output.derivative(zs[-1])
        c_prime = self.cost.derivative(activations[-1], y)
        if self.act_output == Softmax:
            delta = np.dot(a_prime, c_prime)
        else:
            delta = c_prime * a_prime
        nabla_b[-1] = delta
        nabla_w[-1] = np.dot(delta, activations[-2].transpose())
        # l = 1 is the last layer, l = 2 the one before it, and so on
        for l in range(2, self.num_layers):
            sp = self.act_hidden.derivative(zs[-l])
            if self.act_hidden == Softmax:
                delta = np.dot(sp, np.dot(self.weights[-l+1].transpose(), delta))
            else:
                delta = np.dot(self.weights[-l+1].transpose(), delta) * sp
            if alive is not None:
                delta = np.where(alive[-l+1], delta/(1-self.dropoutpercent), 0.0)
            nabla_b[-l] = delta
            nabla_w[-l] = np.dot(delta, activations[-l-1].transpose())
        return (nabla_b, nabla_w)

    def accuracy(self, data, convert=False):
        """Number of right answers. Set ``convert`` if the targets are one-hot."""
        if convert:
            results = [(np.argmax(self.feedforward(x)), np.argmax(y)) for (x, y) in data]
        else:
            results = [(np.argmax(self.feedforward(x)), y) for (x, y) in data]
        return sum(int(x == y) for (x, y) in results)

    def totalCost(self, data, lmbda, convert=False):
        """Set ``convert`` if the targets are class numbers."""
        cost = 0.0
        for x, y in data:
            a = self.feedforward(x)
            if convert: y = vectorize_target(self.sizes[-1], y)
            cost += self.cost.fn(a, y)/len(data)
        if self.regularization == 'L1':
            cost += (lmbda/len(data))*sum(np.sum(np.abs(w)) for w in self.weights)
        elif self.regularization == 'L2':
            cost += 0.5*(lmbda/len(data))*sum(np.linalg.norm(w)**2 for w in self.weights)
        return cost

    def dropout_old(self, a):
        # first try, not used any more
        return a*np.random.binomial(1, self.dropoutpercent, size=a.shape)

    def save(self, filename):
        data = {"sizes": self.sizes,
                "weights": [w.tolist() for w in self.weights],
                "biases": [b.tolist() for b in self.biases]}
        f = open(filename, "w")
        json.dump(data, f)
        f.close()

#### Miscellaneous functions

def load_network(filename):
    f = open(filename, "r")
    data = json.load(f)
    f.close()
    net = Network(data["sizes"])
    net.weights = [np.array(w) for w in data["weights"]]
    net.biases = [np.array(b) for b in data["biases"]]
    return net

def vectorize_target(n, j):
    e = np.zeros((n, 1))
    e[j] = 1.0
    return e
