"""Drives a student's Network. This runs in the sandbox, beside their code, and holds no answers.

One rule covers every edition of the starter: each hyperparameter is passed by name to every signature
that names it. Only `weights` and `biases` are ever read. A probe returns what the code computed, and leaves
every difference and comparison to the checks.
"""

import random
import sys
from contextlib import ExitStack, contextmanager, suppress
from copy import deepcopy

import numpy as np

SETTERS = ["set_parameters", "set_model_parameters", "set_compile_parameters"]
GIVEN = ["Sigmoid", "QuadraticCost"]
EVALUATION = ["total_cost", "accuracy"]


class SampleSpy:
    """Notes each use of random.sample. It is in place before `from random import sample` runs."""

    def __init__(self):
        self.populations = []
        self.rigged = None  # a generator whose choices replace the student's
        real = random.Random.sample

        def sample(generator, population, k, **options):
            population = tuple(population) if isinstance(population, set) else population  # as in Python 3.10
            chosen = real(generator, population, k, **options)
            self.populations.append(len(population))
            return real(self.rigged, population, k, **options) if self.rigged else chosen

        random.Random.sample = sample
        random.sample = random.seed.__self__.sample


SPY = SampleSpy()


def sharing(z):
    """Stands in for a wrong Softmax.fn. It is another function, with the same kind of result."""
    return (1 + z * z) / np.sum(1 + z * z)


def on_copies(function):
    """A function that is right by itself may overwrite its arguments, or return lists."""
    return lambda *arrays, **options: np.asarray(function(*map(np.array, arrays), **options), dtype=float)


@contextmanager
def replaced(student, owner, **methods):
    """Replaces methods on the class, so that a network can still be copied and pickled."""
    with ExitStack() as stack:
        for name, method in methods.items():
            stack.enter_context(student.patched(student.part(owner), name, method))
        yield


def safe_part(student, name, stand_ins):
    """The methods that make a cost or an activation safe to build a network from."""
    owner, given = student.part(name), getattr(student.given, name)
    if name in GIVEN:
        methods = {"fn": given.fn, "derivative": given.derivative} if "given" in stand_ins else {}
        if name == "Sigmoid" and "slope" in stand_ins:
            methods["derivative"] = np.ones_like
    elif name not in stand_ins:
        found = [method for method in ("fn", "derivative") if student.spelling(owner, method)]
        methods = {method: on_copies(student.find(method, owner)) for method in found}
    elif name == "Softmax":
        methods = {"fn": sharing, "derivative": given.derivative.__func__.__get__(owner)}
    else:
        methods = {"fn": np.arctan, "derivative": lambda z: 1 / (1 + z * z)}
    return {method: staticmethod(function) for method, function in methods.items()}


def probe(*spared):
    """Runs a probe with its stand-ins in place. The methods that are `spared` must not spoil it by a fault."""

    def decorate(function):
        def run(student, stand_ins=(), fake=(), **case):
            def feedforward(net, a, *_, **__):
                for w, b in zip(net.weights, net.biases):
                    a = student.given.Sigmoid.fn(w @ a + b)
                return a

            methods = {
                "feedforward": feedforward,
                "backprop": lambda *_, **__: tuple(
                    [a + 1 for a in case[part]] for part in ("biases", "weights")
                ),
                "total_cost": lambda *_, **__: 1.0,
                "accuracy": lambda *_, **__: 0,
            }
            stand_ins = [*stand_ins, *fake, *spared]
            student.find("Network")
            with ExitStack() as stack:
                for name in {*GIVEN, *(case.get(key) for key in ("cost", "act_hidden", "act_output"))} - {
                    None
                }:
                    stack.enter_context(replaced(student, name, **safe_part(student, name, stand_ins)))
                wanted = {name: method for name, method in methods.items() if name in stand_ins}
                stack.enter_context(replaced(student, "Network", **wanted))
                return function(student, **case)

        return run

    return decorate


class Rig:
    """A student's network with chosen weights and hyperparameters.

    Other arguments keep the handout's defaults, unless `explicit` is set for code that cannot do without them.
    """

    def __init__(self, student, weights, biases, route="SGD", explicit=False, **chosen):
        self.student, self.route, self.explicit = student, route, explicit
        plain = {
            "cost": "QuadraticCost",
            "act_hidden": "Sigmoid",
            "act_output": "Sigmoid" if explicit else None,
        }
        self.settings = {**plain, "regularization": None, "lmbda": 0.0, "dropoutpercent": 0.0, **chosen}
        if self.settings["regularization"]:  # as a literal would be, so that `is "L2"` works
            self.settings["regularization"] = sys.intern(self.settings["regularization"])
        for key in plain:
            self.settings[key] = self.settings[key] and student.part(self.settings[key])
        sizes = [weights[0].shape[1], *(len(b) for b in biases)]
        self.net = net = student.call(student.find("Network"), sizes, **self.settings)
        for setter in SETTERS:
            if student.spelling(net, setter):
                with suppress(*[Exception] * (setter == SETTERS[0])):  # it only repeats the constructor
                    self.call(setter)
        net.weights, net.biases = [w.copy() for w in weights], [b.copy() for b in biases]

    def method(self, name):
        spelling = self.student.spelling(self.net, name)
        return (
            getattr(self.net, spelling) if spelling else self.student.find(f"Network.{name}")
        )  # which raises

    def call(self, name, *args, **more):
        return self.student.call(self.method(name), *args, **self.settings, **more)

    def state(self):
        return {"weights": self.net.weights, "biases": self.net.biases}

    def train(self, data, epochs, batch, eta, evaluate=False):
        """The weights and biases afterwards."""
        data = [(x.copy(), y.copy()) for x, y in data]
        if self.route == "SGD":
            more = {"monitor_training_cost": True, "monitor_training_accuracy": True} if evaluate else {}
            more["evaluation_data"] = data + data[:1] if evaluate or self.explicit else None
            self.call("SGD", data, epochs, batch, eta, **more)
        else:
            for start in list(range(0, len(data), batch)) * epochs:
                self.call("update_mini_batch", data[start : start + batch], eta, n=len(data))
        return self.state()


def with_right_fn(student, owner, table, **case):
    """Calls a derivative while the class's fn answers from a table of (arguments, answer)."""

    def fn(*arguments):
        for known, answer in table:
            if all(map(np.array_equal, known, arguments)):
                return np.copy(answer)
        points, answers = np.hstack([[known[0].ravel(), answer.ravel()] for known, answer in table])
        order = np.argsort(points)
        return np.interp(arguments[0], points[order], answers[order])

    with student.patched(student.find(owner), "fn", staticmethod(fn)):
        return student.find(f"{owner}.derivative")(*case.values())


@probe()
def feedforward(student, x, y, sizes, **setup):
    return Rig(student, **setup).call("feedforward", x)


@probe(*EVALUATION)
def backprop(student, x, y, sizes, in_training=False, **setup):
    """In training, for a backprop that needs what SGD or update_mini_batch prepares."""
    rig, returned = Rig(student, **setup), []
    if in_training:
        real = rig.method("backprop")

        def spy(net, *args, **kwargs):
            result = real(*args, **kwargs)
            returned.append(deepcopy(result[:2] if isinstance(result, tuple | list) else result))
            return result

        try:
            with replaced(student, "Network", backprop=spy):
                rig.train([(x, y)], 1, 1, 1.0)
        except Exception:
            if not returned:
                raise
    result = returned[0] if returned else rig.call("backprop", x, y)
    is_pair = isinstance(result, tuple | list) and len(result) == 2
    return dict(zip(["nabla_b", "nabla_w"], result)) if is_pair else result


@probe(*EVALUATION)
def train(student, data, epochs, batch, eta, sizes, **setup):
    return Rig(student, **setup).train(data, epochs, batch, eta)


@probe(*EVALUATION)
def decay(student, data, n, batch, eta, sizes, penalty, lmbda, regularization=None, **setup):
    """A run without the penalty, and the same run with it."""

    def run(**chosen):
        student.reseed(n)  # in case masks are drawn even without dropout
        return Rig(student, **chosen, **setup).train(data, 1, batch, eta)

    return run(regularization=regularization), run(regularization=penalty, lmbda=lmbda)


@probe()
def cost(student, data, m, sizes, penalty, lmbda, regularization=None, **setup):
    """total_cost without lmbda and with it, and the weights afterwards."""
    plain, rig = (Rig(student, regularization=penalty, lmbda=each, **setup) for each in (0.0, lmbda))
    return plain.call("total_cost", data), rig.call("total_cost", data), rig.net.weights


@probe(*EVALUATION)
def dropout_runs(student, weights, biases, x, y, runs, sizes, kind, **setup):
    """Short runs on copies of one example, each from the same start, with the sizes that were sampled from."""
    seed, results = random.getrandbits(30), []
    for run in runs:
        student.reseed(seed + run["draw"])
        SPY.populations, SPY.rigged = [], random.Random(seed) if run["rigged"] else None
        first = weights[0] * run["sighted"]
        try:
            rig = Rig(student, [first, *weights[1:]], biases, dropoutpercent=run["rate"], **setup)
            state = rig.train([(x, y)] * run["examples"], run["epochs"], run["batch"], run["eta"])
        except Exception:
            if run["rate"]:
                raise
            state = None  # mask code that breaks only when dropout is off is charged to the checks that have it off
        finally:
            SPY.rigged = None
        results.append((state, sorted(set(SPY.populations))))
    return results


@probe(*EVALUATION)
def dropout_history(student, x, y, rate, sizes, **setup):
    """The weights and biases after each of four mini-batches. They are only drawn, never judged."""
    rig = Rig(student, dropoutpercent=rate, **setup)
    real, states = rig.method("update_mini_batch"), []

    def spy(net, *args, **kwargs):
        result = real(*args, **kwargs)
        states.append(deepcopy(rig.state()))
        return result

    spy.__wrapped__ = real.__func__  # so that it is offered the same arguments
    with replaced(student, "Network", update_mini_batch=spy):
        rig.train([(x, y)] * 4, 2, 2, 1e-6)
    return states


@probe()
def dropout_in_evaluation(student, data, rate, sizes, skip=(), **setup):
    """What evaluation gives, each time beside what a twin with the same weights and no dropout gives."""
    rig, last = Rig(student, dropoutpercent=rate, **setup), {}

    def outputs(twin):
        return [deepcopy(each.call("feedforward", data[0][0].copy())) for each in (rig, twin)]

    def recording(name, real):
        def record(net, *args, **kwargs):
            with suppress(Exception):
                if name not in skip:
                    last[name] = args, kwargs, real(*args, **kwargs)
                    return last[name][2]
            return 1

        return record

    twin = Rig(student, **setup)
    pairs = {"feedforward before training": outputs(twin)}
    spies = {
        name: recording(name, rig.method(name)) for name in EVALUATION if student.spelling(rig.net, name)
    }
    with replaced(student, "Network", **spies):
        state = rig.train(data, 1, len(data), 0.1, evaluate=True)
    twin = Rig(student, **setup)
    twin.net.weights, twin.net.biases = deepcopy((state["weights"], state["biases"]))
    pairs["feedforward after training"] = outputs(twin)
    for name, (args, kwargs, result) in last.items():
        with suppress(Exception):
            pairs[name] = [result, twin.method(name)(*args, **kwargs)]
    return pairs, state


@probe(*EVALUATION)
def dropout_with_decay(student, data, rate, eta, sizes, penalty, regularization=None, **setup):
    """A step without dropout, and one with it."""
    rigs = (Rig(student, regularization=penalty, dropoutpercent=share, **setup) for share in (0.0, rate))
    return [rig.train(data, 1, len(data), eta) for rig in rigs]
