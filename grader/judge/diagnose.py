"""Names the mistake behind a failed comparison, or stays silent. It has no say in the points."""

from typing import Any

import numpy as np

from grader.judge.checks import Mistake
from grader.judge.compare import Mismatch, agree, within

NOT_FINITE = Mistake(
    "not-finite",
    "The result holds NaN or infinity. Look for a division by zero, or a logarithm or root of a number "
    "that is zero or negative.",
)


def by_lookalike(values: dict[int, Any], lookalikes: list[dict[str, Any]]) -> Mistake | None:
    """The known mistake that gives the same values on every case. `grader build` recorded what each gives."""
    matches = [
        known
        for known in lookalikes
        if all(
            known["values"][i] is not None and agree(value, known["values"][i]) for i, value in values.items()
        )
    ]
    best = [known for known in matches if known["rank"] == min(other["rank"] for other in matches)]
    return Mistake(best[0]["id"], best[0]["text"]) if len({known["text"] for known in best}) == 1 else None


def by_form(mismatch: Mismatch) -> Mistake | None:
    got, expected = mismatch.got, mismatch.expected
    if got is None:
        return Mistake("no-return", "Nothing comes back. Does every path end in a `return`?")
    if not isinstance(expected, np.ndarray):
        if isinstance(got, np.ndarray) and isinstance(expected, float) and agree(float(got.sum()), expected):
            return Mistake("not-summed", "The terms are right, but they must be combined into one number.")
    elif isinstance(got, np.ndarray):
        if agree(got, expected.T):
            return Mistake("transposed", "The numbers are right, but rows and columns are swapped.")
        if got.ndim < expected.ndim and agree(got.ravel(), expected.ravel()):
            return Mistake("flat", "The numbers are right, but the array has lost a dimension.")
        if agree(got.ravel(), expected.ravel()):
            return Mistake("reshaped", "The numbers are right, but the array has another shape.")
    return None


def by_numbers(got: Any, expected: Any) -> Mistake | None:
    """Takes the numbers of all cases together, so that a pattern is not a coincidence of one."""
    if not got.any():
        return Mistake(
            "all-zeros", "Every value is zero. Is the result filled in, and is that what is returned?"
        )
    if within(got, -expected).all():
        return Mistake(
            "wrong-sign", "The sizes are right, but the sign is the opposite of what it should be."
        )
    if (got == np.trunc(expected)).all():
        return Mistake(
            "truncated", "The values are cut to whole numbers. Is an array of integers holding them?"
        )
    if np.count_nonzero(expected) >= 3:
        factor = got @ expected / (expected @ expected)
        if abs(factor - 1) > 1e-3 and within(got / factor, expected).all():
            return Mistake("constant-factor", f"Every value is {factor:.4g} times what it should be.")
    return None
