"""Drives a student's Network. This runs in the sandbox, beside their code, and holds no answers.

One rule covers every edition of the starter: each hyperparameter is passed by name to every signature
that names it. Only `weights` and `biases` are ever read.
"""

import random
import sys
from contextlib import ExitStack, contextmanager, nullcontext, suppress

import numpy as np

SETTERS = ["set_parameters", "set_model_parameters", "set_compile_parameters"]
GIVEN = ["Sigmoid", "QuadraticCost"]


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
PLAIN_RUNS = {}  # each is the baseline of all three penalties


def sharing(z):
    """Stands in for a wrong Softmax.fn. It is another function, with the same kind of result."""
    return (1 + z * z) / np.sum(1 + z * z)


def on_copies(function):
    """A function that is right by itself may overwrite its arguments, or return lists."""
    return lambda *arrays, **options: np.asarray(function(*map(np.array, arrays), **options), dtype=float)


@contextmanager
def parts(student, names, stand_ins):
    """Makes the named classes safe to build a network from, replacing the methods of those in `stand_ins`."""
    with ExitStack() as stack:
        for name in dict.fromkeys(filter(None, names)):
            owner, given = student.part(name), getattr(student.given, name)
            if name in GIVEN:
                methods = {"fn": given.fn, "derivative": given.derivative} if "given" in stand_ins else {}
            elif name not in stand_ins:
                found = [method for method in ("fn", "derivative") if student.spelling(owner, method)]
                methods = {method: on_copies(student.find(method, owner)) for method in found}
            elif name == "Softmax":
                methods = {"fn": sharing, "derivative": given.derivative.__func__.__get__(owner)}
            else:
                methods = {"fn": np.arctan, "derivative": lambda z: 1 / (1 + z * z)}
            for method, function in methods.items():
                stack.enter_context(student.patched(owner, method, staticmethod(function)))
        yield


class Rig:
    """A student's network with chosen weights and hyperparameters."""

    def __init__(self, student, weights, biases, route="SGD", stand_ins=(), **chosen):
        self.student, self.route, self.start = student, route, (weights, biases)
        plain = {"cost": "QuadraticCost", "act_hidden": "Sigmoid", "act_output": "Sigmoid"}
        self.settings = {**plain, "regularization": None, "lmbda": 0.0, "dropoutpercent": 0.0, **chosen}
        if self.settings["regularization"]:  # as a literal would be, so that `is "L2"` works
            self.settings["regularization"] = sys.intern(self.settings["regularization"])
        for key in plain:
            self.settings[key] = self.settings[key] and student.part(self.settings[key])
        sizes = [weights[0].shape[1], *(len(b) for b in biases)]
        self.net = net = student.call(student.find("Network"), sizes, **self.settings)
        for setter in SETTERS:
            if student.spelling(net, setter):
                self.call(setter)
        net.weights, net.biases = [w.copy() for w in weights], [b.copy() for b in biases]
        if "backprop" in stand_ins:
            self.replace("backprop", lambda *_, **__: ([b + 1 for b in biases], [w + 1 for w in weights]))
        if "feedforward" in stand_ins:
            self.replace("feedforward", lambda a, *_, **__: student.given.Network.feedforward(net, a))

    def method(self, name):
        spelling = self.student.spelling(self.net, name)
        return (
            getattr(self.net, spelling) if spelling else self.student.find(f"Network.{name}")
        )  # which raises

    def call(self, name, *args, **more):
        return self.student.call(self.method(name), *args, **self.settings, **more)

    def replace(self, name, function):
        name, kind = self.student.spelling(self.net, name) or name, type(self.net)
        if hasattr(self.net, "__dict__"):
            vars(self.net)[name] = function
        else:
            self.net.__class__ = type(kind.__name__, (kind,), {"__slots__": (), name: staticmethod(function)})

    def train(self, data, epochs, batch, eta, evaluate=False):
        """The changes in the weights and biases. A fault in evaluation is not training's, so it is off."""
        data = [(x.copy(), y.copy()) for x, y in data]
        if not evaluate:
            self.replace("total_cost", lambda *_, **__: 1.0)
            self.replace("accuracy", lambda *_, **__: 0)
        if self.route == "SGD":
            monitors = {"monitor_training_cost": True, "monitor_training_accuracy": True} if evaluate else {}
            self.call("SGD", data, epochs, batch, eta, evaluation_data=data + data[:1], **monitors)
        else:
            for start in list(range(0, len(data), batch)) * epochs:
                self.call("update_mini_batch", data[start : start + batch], eta, n=len(data))
        return minus((self.net.weights, self.net.biases), self.start)


def minus(these, those):
    """The difference of two (weights, biases) pairs. What has lost its shape is left for the judge to see."""
    return [
        [a - b if np.shape(a) == np.shape(b) else a for a, b in zip(mine, others)]
        for mine, others in zip(these, those)
    ]


def probe(function):
    """Runs a probe with the parts that its network will use in place."""

    def run(student, stand_ins=(), fake=(), **case):
        stand_ins = [*stand_ins, *fake]
        names = [*GIVEN, *(case.get(key) for key in ("cost", "act_hidden", "act_output"))]
        with parts(student, names, stand_ins) if stand_ins or "cost" in case else nullcontext():
            return function(student, stand_ins=stand_ins, **case)

    return run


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


@probe
def feedforward(student, x, y, sizes, **setup):
    return Rig(student, **setup).call("feedforward", x)


@probe
def backprop(student, x, y, sizes, in_training=False, **setup):
    """In training, for a backprop that needs what SGD or update_mini_batch prepares."""
    rig, returned = Rig(student, **setup), []
    if in_training:
        real = rig.method("backprop")

        def spy(*args, **kwargs):
            result = real(*args, **kwargs)
            returned.append([[np.array(item) for item in part] for part in result[:2]])
            return result

        rig.replace("backprop", spy)
        try:
            rig.train([(x, y)], 1, 1, 1.0)
        except Exception:
            if not returned:
                raise
    result = returned[0] if returned else rig.call("backprop", x, y)
    is_pair = isinstance(result, (list, tuple)) and len(result) == 2
    return dict(zip(["nabla_b", "nabla_w"], result)) if is_pair else result


@probe
def train(student, data, epochs, batch, eta, sizes, **setup):
    weights, biases = Rig(student, **setup).train(data, epochs, batch, eta)
    return {"the change in weights": weights, "the change in biases": biases}


@probe
def decay(student, data, n, batch, eta, sizes, penalty, lmbda, regularization=None, **setup):
    """A run with the penalty, minus the same run without."""

    def run(**chosen):
        student.reseed(n)  # in case masks are drawn even without dropout
        return Rig(student, **chosen, **setup).train(data, 1, batch, eta)

    key = data[0][0].tobytes(), n, batch, eta, regularization, setup.get("route"), *setup["stand_ins"]
    if key not in PLAIN_RUNS:
        PLAIN_RUNS[key] = run(regularization=regularization)
    weights, biases = minus(run(regularization=penalty, lmbda=lmbda), PLAIN_RUNS[key])
    return {"the penalty's effect on weights": weights, "the penalty's effect on biases": biases}


@probe
def cost(student, data, m, sizes, penalty, lmbda, regularization=None, alone=False, **setup):
    """The penalty: total_cost with lmbda, minus total_cost without."""
    plain = Rig(student, regularization=penalty, **setup).call("total_cost", data)
    if alone or plain is None:
        return plain
    rig = Rig(student, regularization=penalty, lmbda=lmbda, **setup)
    added = np.subtract(rig.call("total_cost", data), plain)
    moved = minus([rig.net.weights], [setup["weights"]])[0]
    return {"the penalty": added, "the largest change in a weight": max(np.max(abs(w)) for w in moved)}


@probe
def dropout_runs(student, weights, biases, x, y, runs, sizes, kind, **setup):
    """Short runs on copies of one example, each from the same start."""
    seed, results = random.getrandbits(30), []
    for run in runs:
        student.reseed(seed + run["draw"])
        SPY.populations, SPY.rigged = [], random.Random(seed) if run["rigged"] else None
        first = weights[0] * run["sighted"]
        try:
            rig = Rig(student, [first, *weights[1:]], biases, dropoutpercent=run["rate"], **setup)
            change = rig.train([(x, y)] * run["examples"], run["epochs"], run["batch"], run["eta"])
        except Exception:
            if run["rate"]:
                raise
            change = None
        finally:
            SPY.rigged = None
        # Mask code that breaks only when dropout is off is charged to the checks that have it off.
        if not run["rate"] and not (change and np.isfinite(change[1][0]).all()):
            change = minus((weights, biases), (weights, biases))
        offered = [[size in SPY.populations, size - 1 in SPY.populations] for size in sizes[1:-1]]
        results.append({"weights": change[0], "biases": change[1], "sampled": bool(SPY.populations)})
        results[-1]["offered"] = np.array(offered)
    return results


@probe
def dropout_history(student, x, y, rate, sizes, **setup):
    """The change made by each of four mini-batches. It is only drawn, never judged."""
    rig = Rig(student, dropoutpercent=rate, **setup)
    real, changes = rig.method("update_mini_batch"), []

    def spy(*args, **kwargs):
        before = [[np.array(item) for item in part] for part in (rig.net.weights, rig.net.biases)]
        result = real(*args, **kwargs)
        changes.append(dict(zip(["weights", "biases"], minus((rig.net.weights, rig.net.biases), before))))
        return result

    rig.replace("update_mini_batch", spy)
    rig.train([(x, y)] * 4, 2, 2, 1e-6)
    return changes


@probe
def dropout_in_evaluation(student, data, rate, sizes, skip=(), **setup):
    """How far evaluation differs from that of a twin which has the same weights and no dropout."""
    rig, last = Rig(student, dropoutpercent=rate, **setup), {}

    def twin():
        return Rig(student, **{**setup, "weights": rig.net.weights, "biases": rig.net.biases})

    def recording(name, real):
        def record(*args, **kwargs):
            with suppress(Exception):
                if name not in skip:
                    last[name] = args, kwargs, real(*args, **kwargs)
                    return last[name][2]
            return 1

        return record

    def output_gap(other):
        return np.max(
            abs(rig.call("feedforward", data[0][0].copy()) - other.call("feedforward", data[0][0].copy()))
        )

    gaps = {"feedforward before training": output_gap(twin())}
    measures = [name for name in ("total_cost", "accuracy") if student.spelling(rig.net, name)]
    for name in measures:
        rig.replace(name, recording(name, rig.method(name)))
    rig.train(data, 1, len(data), 0.1, evaluate=True)
    other = twin()
    gaps["feedforward after training"] = output_gap(other)
    for name in ("total_cost", "accuracy"):
        gaps[name] = 0.0
        if name in last:
            args, kwargs, result = last[name]
            with suppress(Exception):
                gaps[name] = np.max(abs(np.subtract(result, other.method(name)(*args, **kwargs))))
    return gaps


@probe
def dropout_with_decay(student, data, rate, eta, sizes, penalty, regularization=None, **setup):
    """With a tiny eta and a huge lmbda, the change in the weights is almost all decay."""
    off, on = (
        Rig(student, regularization=penalty, dropoutpercent=share, **setup).train(data, 1, len(data), eta)
        for share in (0.0, rate)
    )
    weights, biases = minus(on, off)
    arrays = {"decay": off[0], "decay with dropout": on[0], "gap": weights, "bias gap": biases}
    return {name: max(np.max(abs(item)) for item in items) for name, items in arrays.items()}
