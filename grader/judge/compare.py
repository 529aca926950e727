"""Compares a student's value with the solution's: type, shape, finiteness, then values."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from grader.judge.display import show

# Wide enough for single precision and for a small epsilon in a denominator; far below any wrong formula.
RELATIVE_TOLERANCE = 1e-4
ABSOLUTE_TOLERANCE = 1e-6


class Mismatch(Exception):
    """The value has the wrong type or shape."""

    def __init__(self, got: Any, expected: Any) -> None:
        self.got, self.expected = got, expected
        self.keys: list[int | str] = []  # the way to the part that is wrong

    def __str__(self) -> str:
        return f"gave {_kind(self.got)}{_place(self.keys)}; expected {_kind(self.expected)}"


def _place(keys: Sequence[int | str]) -> str:
    text = "".join(f"[{key}]" if isinstance(key, int) else f" {key}" for key in keys)
    return f" for result{text}" if text.startswith("[") else text and f" for{text}"


def _kind(value: Any) -> str:
    if isinstance(value, np.ndarray):
        return f"an array of shape {value.shape}"
    if isinstance(value, list | tuple):
        return f"a sequence of {len(value)}"
    if isinstance(value, dict):
        return f"a dict with the keys {show(list(value))}"
    return "a number" if type(value) in (int, float) else show(value)


def conform(value: Any, expected: Any, numbers: list[Any]) -> Any:
    """`value` in the form of `expected`. Lists may stand for arrays, and one-element arrays for numbers.

    Each array and number of the result is also appended to `numbers`.
    """
    kind = type(expected)
    if kind is int and type(value) is int and abs(expected) >= 2**53:  # too large to be told apart as floats
        numbers.append(float(value) * (1 + 1e-15 * (value != expected)))
        return value
    if kind is np.ndarray or kind in (float, int, bool):
        array = value if type(value) is np.ndarray else _as_array(value)
        if array is not None:
            if array.shape == expected.shape if kind is np.ndarray else array.size == 1:
                numbers.append(array.astype(float, copy=False) if kind is np.ndarray else float(array.item()))
                return numbers[-1]
            value = array if array.ndim else value
    elif kind is dict:
        if type(value) is dict and value.keys() == expected.keys():
            return dict(zip(expected, _conform_each(value, expected, expected, numbers), strict=True))
    elif kind in (list, tuple):
        if type(value) in (list, tuple, np.ndarray) and len(value) == len(expected):
            value = value.tolist() if type(value) is np.ndarray else value
            return _conform_each(value, expected, range(len(expected)), numbers)
    elif type(value) is kind and value == expected:
        return value
    raise Mismatch(value, expected)


def _conform_each(value: Any, expected: Any, keys: Iterable[int | str], numbers: list[Any]) -> list[Any]:
    items = []
    for key in keys:
        try:
            items.append(conform(value[key], expected[key], numbers))
        except Mismatch as mismatch:
            mismatch.keys.insert(0, key)
            raise
    return items


def _as_array(value: Any) -> Any:
    try:
        array = np.array(value) if _is_numeric(value) else None
    except (ValueError, RecursionError):  # ragged, or nested too deeply
        return None
    return array if array is not None and array.dtype.kind in "fib" else None


def _is_numeric(value: Any) -> bool:
    """Checked before numpy sees a list, which would pad every item to the length of one long string."""
    if isinstance(value, list | tuple):
        return all(map(_is_numeric, value))
    return isinstance(value, np.ndarray | float) or (isinstance(value, int) and abs(value) < 2**63)


def leaves(value: Any, keys: tuple[int | str, ...] = ()) -> Iterator[tuple[tuple[int | str, ...], Any]]:
    """Each number or array in a value, with the way to it."""
    if isinstance(value, np.ndarray | float | int):
        yield keys, value
    elif isinstance(value, list | tuple | dict):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from leaves(item, (*keys, key))


def joined(numbers: list[Any]) -> Any:
    """Arrays and numbers as one vector."""
    return np.concatenate(numbers or [[]], axis=None, dtype=float, casting="unsafe")


def flatten(value: Any) -> Any:
    return joined([leaf for _, leaf in leaves(value)])


def tolerance(expected: Any) -> Any:
    """A whole number gets no more room for being large."""
    is_whole = type(expected) is int or np.asarray(expected).dtype.kind in "iu"
    size = abs(1.0 * expected)
    return ABSOLUTE_TOLERANCE + RELATIVE_TOLERANCE * (np.minimum(size, 100) if is_whole else size)


def tolerances(expected: Any) -> Any:
    return joined([tolerance(leaf) for _, leaf in leaves(expected)])


def within(got: Any, expected: Any) -> Any:
    """Elementwise closeness. NaN is close to nothing."""
    return abs(got - expected) <= tolerance(expected)


def agree(value: Any, expected: Any) -> bool:
    """Whether `value` would pass for `expected`."""
    numbers: list[Any] = []
    try:
        conform(value, expected, numbers)
    except Mismatch:
        return False
    return bool((abs(joined(numbers) - flatten(expected)) <= tolerances(expected)).all())


def difference(value: Any, expected: Any, only_finite: bool = False) -> str:
    """A clause, and lines of detail, on the first place where a conformed value is wrong."""
    for (keys, got), (_, wanted) in zip(leaves(value), leaves(expected), strict=True):
        wrong = ~np.isfinite(got) if only_finite else ~np.asarray(within(got, wanted))
        if wrong.any():
            index = tuple(int(i) for i in np.argwhere(np.atleast_1d(wrong))[0][: np.ndim(got)])
            place = _place(keys) + (f" at {list(index)}" if index else "")
            right = "a finite number" if only_finite else show(np.asarray(wanted)[index].item())
            clause = f"gave {show(np.asarray(got)[index].item())}{place}; expected {right}."
            if index and not only_finite:
                clause += f"\n  got      {show(got)}\n  expected {show(wanted)}"
            return clause
    return "gave another value than expected."
