"""Compares a student's value with the solution's: type, shape, finiteness, then values."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from grader.judge.display import show

# Wide enough for single precision and for a small epsilon in a denominator; far below any wrong formula.
RELATIVE_TOLERANCE = 1e-4
ABSOLUTE_TOLERANCE = 1e-6


class Mismatch(Exception):
    """The value has the wrong type or shape."""

    def __init__(self, path: str, got: Any, expected: Any) -> None:
        super().__init__(f"gave {_kind(got)}{path and ' for ' + path}; expected {_kind(expected)}")
        self.got, self.expected = got, expected


def _kind(value: Any) -> str:
    if isinstance(value, np.ndarray):
        return f"an array of shape {value.shape}"
    if isinstance(value, list | tuple):
        return f"a sequence of {len(value)}"
    if isinstance(value, dict):
        return f"a dict with the keys {show(list(value))}"
    return "a number" if type(value) in (int, float) else show(value)


def conform(value: Any, expected: Any, path: str = "") -> Any:
    """`value` in the form of `expected`. Lists may stand for arrays, and one-element arrays for numbers."""
    if isinstance(expected, np.ndarray | float | int):
        array = value if isinstance(value, np.ndarray) else _as_array(value)
        if array is not None:
            if not isinstance(expected, np.ndarray):
                if array.size == 1:
                    return float(array.item())
            elif array.shape == expected.shape:
                return array.astype(float, copy=False)
            value = array if array.ndim else value
    elif isinstance(expected, list | tuple):
        is_sequence = isinstance(value, list | tuple | np.ndarray)
        if is_sequence and len(value) == len(expected):
            return [conform(value[i], item, f"{path or 'result'}[{i}]") for i, item in enumerate(expected)]
    elif isinstance(expected, dict):
        if isinstance(value, dict) and value.keys() == expected.keys():
            return {key: conform(value[key], item, f"{path} {key}".strip()) for key, item in expected.items()}
    elif type(value) is type(expected) and value == expected:
        return value
    raise Mismatch(path, value, expected)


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
    return isinstance(value, np.ndarray | float | int)


def leaves(value: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    """Each number or array in a value, with its path."""
    if isinstance(value, np.ndarray | float | int):
        yield path, value
    elif isinstance(value, list | tuple):
        for index, item in enumerate(value):
            yield from leaves(item, f"{path or 'result'}[{index}]")
    elif isinstance(value, dict):
        for key, item in value.items():
            yield from leaves(item, f"{path} {key}".strip())


def flatten(value: Any) -> Any:
    """Every number in a value, as one vector."""
    if isinstance(value, np.ndarray):
        return value.ravel().astype(float, copy=False)
    return np.concatenate([np.zeros(0), *(leaf for _, leaf in leaves(value))], axis=None)


def within(got: Any, expected: Any) -> Any:
    """Elementwise closeness. NaN is close to nothing."""
    return abs(got - expected) <= ABSOLUTE_TOLERANCE + RELATIVE_TOLERANCE * abs(expected)


def agree(value: Any, expected: Any) -> bool:
    """Whether `value` would pass for `expected`."""
    try:
        return bool(within(flatten(conform(value, expected)), flatten(expected)).all())
    except Mismatch:
        return False


def difference(value: Any, expected: Any, only_finite: bool = False) -> str:
    """A clause, and lines of detail, on the first place where a conformed value is wrong."""
    for (path, got), (_, wanted) in zip(leaves(value), leaves(expected), strict=True):
        wrong = ~np.isfinite(got) if only_finite else ~np.asarray(within(got, wanted))
        if wrong.any():
            index = tuple(int(i) for i in np.argwhere(np.atleast_1d(wrong))[0][: np.ndim(got)])
            place = (f" for {path}" if path else "") + (f" at {list(index)}" if index else "")
            right = "a finite number" if only_finite else show(np.asarray(wanted)[index].item())
            clause = f"gave {show(np.asarray(got)[index].item())}{place}; expected {right}."
            if index and not only_finite:
                clause += f"\n  got      {show(got)}\n  expected {show(wanted)}"
            return clause
    return "gave another value than expected."
