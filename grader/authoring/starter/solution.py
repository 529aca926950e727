"""Lengths of rows, and distances between them. handout.md has the formulas."""

import numpy as np


def unit_rows(x):
    """x, of shape (n, d), with each row scaled to length 1."""
    # BEGIN SOLUTION
    return x / np.sqrt(np.sum(x**2, axis=1, keepdims=True))
    # END SOLUTION


def mean_distance(x, y):
    """The mean distance from a row of x to the same row of y: a number."""
    # BEGIN SOLUTION
    return np.mean(np.sqrt(np.sum((x - y) ** 2, axis=1)))
    # END SOLUTION
