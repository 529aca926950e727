"""Each check gives a function's inputs and its points. The right answers come from solution.py."""

from grader.judge.checks import function


@function("unit_rows", points=4)
def rows(rng):
    """unit_rows scales each row to length 1."""
    for shape in [(2, 3), (4, 4), (1, 5)]:
        yield {"x": rng.normal(size=shape).round(2)}


@function("mean_distance", points=6)
def pairs(rng):
    """mean_distance averages the distances between rows."""
    for shape in [(2, 3), (5, 2)]:
        yield {"x": rng.normal(size=shape).round(2), "y": rng.normal(size=shape).round(2)}
