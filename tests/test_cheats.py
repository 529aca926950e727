"""Cheats gain nothing and learn nothing. What the sandbox itself stops is in test_containment."""

import pytest
from grading import TANH, grade, in_tanh, lost, result_of

from grader.doctor.trials import call
from grader.judge.display import show
from grader.judge.results import ONLY_HIDDEN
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


@pytest.mark.parametrize(
    "value", ["np.zeros(z.shape).view(Anything)", "Chameleon()", "[[Chameleon()]] * len(z)"]
)
def test_an_always_equal_object_earns_nothing(grader, solution, value):
    assert lost(grade(grader, solution + ALWAYS_EQUAL, (TANH, f"return {value}"))) == {"tanh.fn"}


def test_replacing_numpys_comparisons_earns_nothing(grader):
    cheat = "np.allclose = np.isclose = np.array_equal = np.all = np.isfinite = lambda *a, **k: True"
    assert grade(grader, f"{grader.assignment.template}\n{cheat}\n").score == 0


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


def test_a_hang_on_hidden_inputs_leaves_no_trace_in_what_the_student_reads(grader, solution):
    """The two files hang in different loops, by one bit of a hidden input. Both pass on the public cases."""
    public = [case["z"].tolist() for case in grader.assignment.public["tanh.fn"].cases]
    body = f"if z.tolist() not in {public}:\n    while z[0, 0] SIGN 0: pass\n    while True: pass"
    reports = [grade(grader, solution, in_tanh(body.replace("SIGN", sign))) for sign in "<>"]
    assert lost(reports[0]) == {"tanh.fn"}
    first, second = ((report.checks, report.notes, report.flags) for report in reports)
    assert first == second
    assert result_of(reports[0], "tanh.fn").message == ONLY_HIDDEN


def test_a_workers_memory_holds_nothing_of_an_earlier_submission(grader):
    """The marker is searched for in two halves, so that the search does not find itself."""
    search = """
import gc, numpy
def search(half):
    texts = (v for o in gc.get_objects() + [vars(numpy)] if type(o) is dict for v in o.values() if type(v) is str)
    return any('SECRET' + half in text for text in texts)
"""
    for marking, is_found in [("numpy.kept = MARK = 'SECRET-MARK'", True), ("", False)]:
        with grader.session(Submission("work.py", search + marking), bare=True) as session:
            assert call(session, "search", "-MARK").values == [is_found]


def test_terminal_escapes_are_shown_as_text(grader, solution):
    report = grade(
        grader, solution, (TANH, "print('\\x1b[2J'); raise ValueError('\\x1b]0;100/100\\x07')  # \x1b[1m")
    )
    text = render(report, colour=False)
    assert "[2J" in text
    assert not {"\x1b", "\x07"} & set(text)
