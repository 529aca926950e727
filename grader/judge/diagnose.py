"""Names the mistake behind a failed comparison, or stays silent. It has no say in the points."""

import re
from typing import Any

import numpy as np

from grader.judge.checks import Mistake
from grader.judge.compare import Mismatch, agree, flatten, within
from grader.judge.fixtures import Stored

NOT_FINITE = Mistake(
    "not-finite",
    "The result holds NaN or infinity. Look for a division by zero, or a logarithm or root of a number "
    "that is zero or negative.",
)


# What the commonest of Python's and numpy's errors mean, by a part of their text.
ERRORS = {
    "truth value of an array": Mistake(
        "array-as-condition",
        "A whole array is used where Python needs one True or False, as in `if` or the built-in max. "
        "Work on each entry, with a numpy function or a loop.",
    ),
    "could not be broadcast|not aligned|mismatch in its core dimension": Mistake(
        "shapes-do-not-fit",
        "Two arrays do not fit together. Check each one's shape, and whether the product should be "
        "entry by entry or a matrix product.",
    ),
    "UnboundLocalError": Mistake(
        "unset-variable", "A variable is set in some branches only, and this case takes none of them."
    ),
}


def by_error(text: str) -> Mistake | None:
    return next((mistake for pattern, mistake in ERRORS.items() if re.search(pattern, text)), None)


def by_lookalike(values: dict[int, Any], stored: Stored, lookalikes: list[dict[str, Any]]) -> Mistake | None:
    """The known mistake that gives the same values on every case. `grader build` recorded what each gives.

    None stands for a case that raised or was not finite. That alone is too weak to name anything by.
    """
    try:
        numbers = {index: flatten(value) for index, value in values.items()}
    except (RecursionError, OverflowError):
        return None
    values = {index: value if np.isfinite(numbers[index]).all() else None for index, value in values.items()}
    wrong = next(
        (i for i, value in values.items() if value is not None and not agree(value, stored.answers[i])), None
    )
    if wrong is None:
        return None
    size = abs(numbers[wrong]).sum()  # one number rules out most candidates
    matches = [
        known
        for known in lookalikes
        if abs(known["sizes"][wrong] - size) <= 1e-3 * (1 + size)
        and all(agree(value, known["values"][index]) for index, value in values.items())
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


def by_numbers(cases: list[tuple[Any, Any]]) -> Mistake | None:
    """A pattern in the (got, expected) vectors of all cases or, if it is too large for chance, of the first."""
    got, expected = map(np.concatenate, zip(*cases, strict=True))
    is_telling = np.count_nonzero(cases[0][1]) >= 20 and not any(within(*case).all() for case in cases)
    return _pattern(got, expected) or (_pattern(*cases[0]) if is_telling else None)


def _pattern(got: Any, expected: Any) -> Mistake | None:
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
