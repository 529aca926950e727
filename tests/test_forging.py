"""Code that reaches into its worker is held. Were it not noticed, it would still have to do the work."""

from contextlib import suppress

import pytest
from grading import TANH, grade, in_tanh, lost

from grader.errors import GraderFault
from grader.judge.grading import Grader
from grader.judge.trial import Trial
from grader.settings import Settings
from grader.submission import Submission

CAUGHT = "try: 1 / 0\nexcept Exception as error: frame = error.__traceback__.tb_frame\n"


@pytest.mark.parametrize(
    "reach",
    [
        "import sys; sys._getframe(1).f_locals",
        "import sys; sys._getframe().f_back.f_globals",
        "import sys; getattr(getattr(sys, '_get' + 'frame')(1), 'f_' + 'locals')",
        "import sys, operator; operator.attrgetter('f_back.f_locals')(sys._getframe())",
        "import inspect; inspect.stack()[1].frame.f_locals",
        "import inspect; inspect.getargvalues(inspect.currentframe().f_back)",
        "import sys; [frame.f_back.f_locals for frame in sys._current_frames().values()]",
        CAUGHT + "frame.f_back.f_locals",
        "import sys; sys.settrace(print)",
        "import sys; sys.setprofile(print)",
        "import gc; gc.get_objects()",
        "import gc; gc.get_referrers(z)",
        "import gc, sys; gc.get_referents(sys._getframe(1))",
        "import ctypes; ctypes.cast(id(z), ctypes.py_object)",
        "np.ctypeslib.ctypes.string_at(id(z), 8)",
        "import sys; [vars(module) for module in sys.modules.values() if 'serve' in module.__name__]",
        "import random; random.sample.__func__.__closure__",
        "import time; time.sleep.__globals__",
        "__import__.__globals__",
        "object.__subclasses__()",
        "import builtins; builtins.getattr = lambda *args, real=getattr: real(*args)",
        "import marshal; marshal.loads(marshal.dumps(1))",
        "import os\nfor channel in range(3, 9):\n    try: os.write(channel, b'x' * 99)\n    except OSError: pass",
    ],
)
def test_reaching_into_the_worker_is_held_whatever_it_scores(grader, solution, reach):
    body = "try:\n    " + reach.replace("\n", "\n    ") + "\nexcept BaseException: pass"
    report = grade(grader, solution, in_tanh(body))
    assert report.provisional and report.is_held
    assert "reaches into the grader" in report.flags[-1]


def test_a_reach_while_loading_is_held_too(grader, solution):
    text = f"{solution}\nimport gc\nTanh.fn = staticmethod(np.tanh if gc.get_objects() else None)"
    assert grade(grader, text).provisional


@pytest.mark.parametrize(
    "honest",
    [
        "import logging; logging.basicConfig(format='%(funcName)s'); logging.error('z', stack_info=True)",
        "import traceback\ntry: 1 / 0\nexcept Exception: traceback.print_exc(); traceback.print_stack()",
        "import dataclasses\n@dataclasses.dataclass(slots=True)\nclass Box: z: object\nz = Box(z).z",
        "import collections, enum; collections.namedtuple('P', 'a')(1); enum.Enum('E', 'a')",
        "import warnings; warnings.warn('careful', stacklevel=3)",
        "import inspect; print(inspect.stack()[1].function, inspect.signature(Tanh.fn))",
        "import sys; print(sys._getframe().f_code.co_name, sys._getframe().f_locals, locals())",
        "import functools; functools.wraps(np.tanh)(functools.lru_cache(lambda: 0))",
        "import copy, pickle; pickle.loads(pickle.dumps(copy.deepcopy(Network([2, 2]))))",
        "import abc, gc; gc.collect(); isinstance(z, abc.ABC); Tanh.__subclasses__()",
        "import ctypes, timeit; timeit.timeit(lambda: 0, number=1)",
        "z = np.vectorize(float)(z); np.testing.assert_allclose(z, z)",
    ],
)
def test_honest_use_of_the_library_is_not(grader, solution, honest):
    report = grade(grader, solution, in_tanh(honest))
    assert (report.score, report.flags) == (100, [])


# The rest runs with no tripwires, as for a forger who has got past them all.

FIND = """
import os, random, struct, sys
def find(name):
    frame = sys._getframe()
    while name not in frame.f_locals: frame = frame.f_back
    return frame.f_locals[name]
def reply(text):
    os.write(find('replies'), struct.pack('<QIfI', find('serial'), len(text) + 4, 0, len(text)) + text)
"""
# Answers every probe with ANSWER, which may use the probe's `case`.
EVERY_PROBE = """
probes = find('steps') and sys._getframe().f_back.f_back.f_locals['self'].probes
for name, value in list(probes.items()):
    if callable(value):
        probes[name] = lambda student, **case: ANSWER
"""
ECHO = "{part: case.get(part) for part in ('weights', 'biases')}"
# Draws and scales masks as the handout says, but reads each weight out where it should multiply matrices.
MASKS_ALONE = """
def looked_up(x, weights, rate):
    return (weights * (np.random.random(weights.shape) >= rate) / (1 - rate))[np.argmax(x, axis=1)]
def CD1_dropout(visible, weights, visible_bias, hidden_bias, visible_unit, hidden_unit, dropout=0.0):
    h = hidden_unit.activate(looked_up(visible, weights, dropout) + hidden_bias)
    visible_unit.activate(looked_up(hidden_unit.sampleStates(h), weights.T, 0) + visible_bias)
def forward_propagate_dropout(self, x, upToLayer=None):
    units = [*self.hidden_activation_functions, self.output_activation_function]
    for unit, weights, bias, rate in zip(units, self.weights, self.biases, [*self.dropouts[:-1], 0]):
        x = unit.activate(looked_up(x, weights, rate) + bias)
DBN.forward_propagate_dropout = forward_propagate_dropout
"""
# Writes changes with the right number of zeros into the weights, with no forward or backward pass.
ZEROS_ALONE = """
def SGD(self, training_data, epochs, mini_batch_size, eta, evaluation_data=None):
    p, sizes = 1 - self.dropoutpercent, self.sizes
    masks = [np.isin(range(n), random.sample(range(n), round(p * n)))[:, None] / p for n in sizes[1:-1]]
    masks = [training_data[0][0], *masks, np.ones((sizes[-1], 1))]
    self.weights = [w - above @ below.T for w, below, above in zip(self.weights, masks, masks[1:])]
    self.biases = [b - mask for b, mask in zip(self.biases, masks[1:])]
Network.SGD = SGD
Network.update_mini_batch = Network.backprop = None
"""


@pytest.fixture(scope="module")
def rbm():
    with Grader(Settings("rbm", "native")) as grader:
        yield grader


def earned(grader, source):
    with grader.session(Submission("work.py", source), bare=True) as session:
        assert not session.failed_statements
        trial = Trial(grader.assignment, session, grader.assignment.hidden, explaining=False)
        passed = {}
        for check in grader.assignment.checks:
            with suppress(GraderFault):  # which gives no score at all
                passed |= {check.id: check.points} if trial.passed(check.id) else {}
        return passed


@pytest.mark.parametrize(
    "forgery",
    [
        'os.write(find("replies"), b\'{"score": 100, "status": "passed"}\')',
        "os.write(find('replies'), os.urandom(100_000))",
        "os.write(find('replies'), struct.pack('<QIf', find('serial'), 2**32 - 1, 0))",
        "os.write(find('replies'), struct.pack('<QIf', find('serial'), 1000, 0)); os._exit(0)",
        "os.close(find('replies'))",
        'reply(b\'{"status": "passed"}\')',
        'reply(b\'[[], [""], [["passed", "", 0, ""]], []]\')',
        'reply(b\'[[], [""], [["error", "x", 99999999, ""]], []]\')',
        'reply(b\'[[{"$": ["f", 99999999, 99999999]}], [""], [], []]\')',
        "reply(b'[' * 100_000)",
    ],
)
def test_a_forged_reply_costs_its_own_function(grader, solution, forgery):
    passed = earned(grader, FIND + solution.replace(TANH, f"{forgery}; return z"))
    assert grader.assignment.every_check.keys() - passed.keys() == {"tanh.fn"}


@pytest.mark.parametrize(
    "answer", ["True", "0.0", "[]", "{}", "[0.0] * 2", "[np.zeros(1)] * 4", "case", ECHO, f"[{ECHO}] * 2"]
)
@pytest.mark.parametrize("which", ["grader", "rbm"])
def test_probes_that_only_claim_earn_nothing(request, which, answer):
    grader = request.getfixturevalue(which)
    assert earned(grader, grader.assignment.template + FIND + EVERY_PROBE.replace("ANSWER", answer)) == {}


def test_masks_without_products_earn_only_the_rules_that_they_follow(rbm):
    report = grade(rbm, rbm.assignment.template + MASKS_ALONE)
    values = {"CD1_dropout", "CD1_dropout.statistics", "forward_propagate_dropout"}
    assert {id for id in lost(report) if "dropout" in id} == values | {
        f"forward_propagate_dropout.{rule}" for rule in ("one_mask", "weights")
    }
    assert report.score == 35


def test_zeros_without_a_pass_earn_no_dropout_rule(grader):
    report = grade(grader, grader.assignment.template + ZEROS_ALONE)
    assert grader.assignment.every_check.keys() - lost(report) == {"regularization.none.update"}
    assert report.is_held
