"""What the cases of the RBM and the DBN have in common.

Each case belongs to a family. "usual" decides for correct code. The others are asked only when a mistake
that is charged elsewhere spoils the usual ones, and are chosen so that it makes no difference to them.
"""

from dataclasses import replace

# With no input to a masked product, or no weights in it, the mask's rate and scale cannot matter.
BLIND = ("no input", "no weights")
EMPTY = "empty hidden layers"  # nor can its place, if every hidden net input and activation is 0


def numbers(rng, *shape):
    """Between 0.2 and 1 in size, so that no term is too small to be missed."""
    return (rng.uniform(0.2, 1, shape) * rng.choice([-1, 1], shape)).round(2)


def of(*families):
    return lambda case: case["family"] in families


def asking(some_calls, probe, read=None, **fixed):
    """The usual cases, and some that are blind, put to a probe that answers with something else."""

    def cases(rng):
        return ({**case, **fixed} for case in some_calls.cases(rng) if of("usual", BLIND[1], EMPTY)(case))

    return replace(some_calls, name=f"{some_calls.name}.{probe}", cases=cases, probe=probe, read=read)
