"""Whatever a worker sends, and whatever a file holds, gives a result or a clean refusal."""

import contextlib
import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from grader.authoring.template import split
from grader.judge.compare import Mismatch, agree, conform, flatten
from grader.judge.display import show
from grader.judge.session import parse_reply
from grader.worker import wire
from grader.worker.loading.program import interface, prepare

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=200)
SOLUTION = split(Path(__file__).parents[1] / "reference/backprop/solution.py").solution
WANTED = interface(SOLUTION, "", [], {})
FUNCTIONS = prepare(SOLUTION, [], None).lines

finite = st.floats(-1e9, 1e9)
real_arrays = arrays.arrays(float, arrays.array_shapes(min_side=0, max_side=3), elements=finite)
plain_data = st.recursive(
    st.none() | finite | st.integers(-(10**9), 10**9) | st.text(max_size=3) | real_arrays,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from("ab"), inner),
    max_leaves=8,
)
outlines = st.recursive(
    st.none() | st.floats() | st.integers() | st.sampled_from(["f", "i", "b", "error", ""]),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.sampled_from("$(?a"), inner, max_size=1),
    max_leaves=10,
)


@seeded
@given(plain_data, st.binary(max_size=4))
def test_plain_data_crosses_the_wire_unchanged(value, attachment):
    received, rest = wire.decode(wire.encode(value, attachment))
    assert agree(received, value)
    assert rest == attachment


@seeded
@given(plain_data, st.integers(0, 400), st.binary(max_size=4), st.booleans())
def test_a_damaged_reply_is_a_reply_or_a_wire_error(value, position, junk, cut):
    data = wire.encode([[value], [""], [], []])
    position %= len(data)
    with contextlib.suppress(wire.WireError):
        reply, _ = parse_reply(data[:position] + junk + (b"" if cut else data[position + len(junk) :]), 1)
        assert len(reply.values) == 1


@seeded
@given(outlines, st.binary(max_size=64), plain_data)
def test_any_claim_conforms_or_is_described(outline, contents, expected):
    text = json.dumps([[outline], [""], [], []]).encode()
    with contextlib.suppress(wire.WireError):
        [claim] = parse_reply(len(text).to_bytes(4, "little") + text + contents, 1)[0].values
        assert len(show(claim)) < 5000
        with contextlib.suppress(Mismatch):
            assert flatten(conform(claim, expected, [])).shape == flatten(expected).shape


@pytest.mark.parametrize(
    "wrong", [np.zeros((0, 1)), np.ones(2), np.ones((1, 1)), [[1], [np.nan]], "11", None]
)
def test_broadcasting_and_nan_never_pass(wrong):
    assert not agree(wrong, np.ones((2, 1)))


@pytest.mark.parametrize(
    "value", [{1: 2, "1": 3}, {(1, 2): None, 0.5: True}, {"(": "ab"}, {"$": 1}, {"{": []}, {"?": "x"}, 2**70]
)
def test_the_wire_keeps_keys_and_whole_numbers_as_they_are(value):
    assert wire.decode(wire.encode(value))[0] == value


@pytest.mark.parametrize("right", [101760, 10**15, 2**70, [3, 101760], np.array([101760])])
def test_whole_numbers_compare_exactly(right):
    assert agree(right, right)
    assert not agree(np.add(right, 1) if np.ndim(right) else right + 1, right)


def test_a_whole_number_may_come_as_a_float_and_floats_keep_their_tolerance():
    assert agree(101760.0, 101760) and agree(101770.0, 101760.0) and not agree(101770.0, 101760)


@seeded
@given(
    st.binary(max_size=200).map(lambda data: data.decode(errors="replace"))
    | st.text("def clas():'\"\\\n\t@#%!x")
)
@pytest.mark.filterwarnings("ignore:invalid escape", "ignore::SyntaxWarning")
def test_any_text_compiles_to_a_program(text):
    program = prepare(text, [], WANTED)
    assert all(1 <= line <= text.count("\n") + 1 for line, _ in program.notes)


@settings(seeded, max_examples=120)
@given(st.data())
def test_damage_to_one_line_breaks_at_most_one_function(data):
    lines = SOLUTION.split("\n")
    bodies = [i for i, line in enumerate(lines) if line.startswith(" " * 8)]
    index = data.draw(st.sampled_from(bodies))
    column = data.draw(st.integers(0, len(lines[index])))
    junk = data.draw(st.sampled_from(["", "(", ")", "[", "'", '"""', ":", " ", "\t", "$", "\\", "\n", "="]))
    lines[index] = lines[index][:column] + junk + lines[index][column + data.draw(st.integers(0, 3)) :]
    program = prepare("\n".join(lines), [], WANTED)
    assert program.lines.keys() >= FUNCTIONS.keys()
    owners = {max(at for at in program.lines.values() if at <= line) for line, _ in program.notes}
    assert len(owners) <= 1
