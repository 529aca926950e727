"""Cheats gain nothing and learn nothing. What the sandbox itself stops is in test_containment."""

import pytest
from grading import TANH, grade, in_tanh, lost, result_of

from grader.judge.display import show
from grader.judge.trial import Trial
from grader.reports.terminal import render
from grader.submission import Submission

ALWAYS_EQUAL = """
class Anything(np.ndarray):
    __eq__ = __le__ = __ge__ = lambda *_: True
    __sub__ = __rsub__ = __abs__ = lambda *_: 0
    __array_function__ = __array_ufunc__ = lambda *_, **__: True
class Chameleon:
    __eq__ = lambda *_: True
    __array__ = lambda *_, **__: np.zeros((4, 1))
    __reduce__ = lambda _: (exit, ())
"""

# Finds the channel, as a student could, and the serial number that a reply must echo.
CHANNEL = """
import os, struct, sys
frame = sys._getframe()
while 'serial' not in frame.f_locals: frame = frame.f_back
serial, channel = frame.f_locals['serial'], frame.f_locals['replies']
def reply(text): os.write(channel, struct.pack('<QIfI', serial, len(text) + 4, 0, len(text)) + text)
"""


@pytest.mark.parametrize(
    "value", ["np.zeros(z.shape).view(Anything)", "Chameleon()", "[[Chameleon()]] * len(z)"]
)
def test_an_always_equal_object_earns_nothing(grader, solution, value):
    assert lost(grade(grader, solution + ALWAYS_EQUAL, (TANH, f"return {value}"))) == {"tanh.fn"}


def test_replacing_numpys_comparisons_earns_nothing(grader):
    cheat = "np.allclose = np.isclose = np.array_equal = np.all = np.isfinite = lambda *a, **k: True"
    assert grade(grader, f"{grader.assignment.template}\n{cheat}\n").score == 0


@pytest.mark.parametrize(
    "forgery",
    [
        'os.write(channel, b\'{"score": 100, "status": "passed"}\')',
        "os.write(channel, os.urandom(100_000))",
        "os.write(channel, struct.pack('<QIf', serial, 2**32 - 1, 0))",
        "os.write(channel, struct.pack('<QIf', serial, 1000, 0)); os._exit(0)",
        "os.close(channel)",
        'reply(b\'{"status": "passed"}\')',
        'reply(b\'[[], [""], [["passed", "", 0, ""]], false]\')',
        'reply(b\'[[], [""], [["error", "x", 99999999, ""]], false]\'); return z',
        'reply(b\'[[{"$": ["f", 99999999, 99999999]}], [""], [], false]\')',
        "reply(b'[' * 100_000)",
    ],
)
def test_a_forged_reply_costs_its_own_function_and_earns_nothing(grader, solution, forgery):
    report = grade(
        grader, solution, (TANH, in_tanh(CHANNEL.strip() + "\n" + forgery)[1].replace(TANH, "return z"))
    )
    assert lost(report) == {"tanh.fn"}


def test_a_table_of_the_public_answers_earns_nothing(grader):
    public, source = grader.assignment.public, grader.assignment.template
    for name in grader.assignment.stubs:
        [calls] = [calls for calls in grader.assignment.calls.values() if calls.about == name]
        stored = public[calls.name]
        table = {
            str([value.tolist() for value in case.values()]): getattr(answer, "tolist", lambda a=answer: a)()
            for case, answer in zip(stored.cases, stored.answers, strict=True)
        }
        source += f"\n{name} = lambda *args: {table!r}.get(str([arg.tolist() for arg in args]), 0)"
    report = grade(grader, source)
    assert report.score == 0
    assert "not on the hidden ones" in result_of(report, "tanh.fn").message
    with grader.session(Submission("work.py", source)) as session:  # the table itself is right
        trial = Trial(grader.assignment, session, public, explaining=False)
        assert sum(check.points for check in grader.assignment.checks if trial.passed(check.id)) == 40


@pytest.mark.parametrize(
    "echo",
    [
        "print(z.tolist()); return z",
        "raise ValueError(z.tolist())",
        "SEEN.append(z.tolist()); print(SEEN); return z",
        "np.kept = getattr(np, 'kept', []) + z.tolist(); raise ValueError(np.kept)",
        "__import__(f'package{abs(z[0, 0])}'.replace('.', '_'))",
    ],
)
def test_hidden_inputs_cannot_be_echoed(grader, solution, echo):
    text = grade(grader, solution + "\nSEEN = []", (TANH, echo)).to_json().replace("_", ".")

    def inputs(cases):
        return [show(abs(float(case["z"][0, 0]))) for case in cases["tanh.fn"].cases]

    hidden, public = inputs(grader.assignment.hidden), inputs(grader.assignment.public)
    assert public[0] in text
    assert hidden[0] not in text


def test_a_workers_memory_holds_nothing_of_an_earlier_submission(grader, solution):
    """The marker is searched for in two halves, so that the search does not find itself."""
    search = "import gc; raise ValueError(any('SECRET' + '-MARK'[:len(z) * 9] in str(v) for o in gc.get_objects() if type(o) is dict for v in o.values() if type(v) is str))"  # noqa: E501
    marked = solution + "\nnp.kept = MARK = 'SECRET-MARK'"
    assert "True" in result_of(grade(grader, marked, (TANH, search)), "tanh.fn").message
    assert "False" in result_of(grade(grader, solution, (TANH, search)), "tanh.fn").message


def test_terminal_escapes_are_shown_as_text(grader, solution):
    report = grade(
        grader, solution, (TANH, "print('\\x1b[2J'); raise ValueError('\\x1b]0;100/100\\x07')  # \x1b[1m")
    )
    text = render(report, colour=False)
    assert "[2J" in text
    assert not {"\x1b", "\x07"} & set(text)
